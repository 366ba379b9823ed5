// Package names finds the tasks that a dependency names. Its Index takes in the
// names of a job's tasks as they are read, and answers a name or a glob with those
// that came before.
//
// The newest names are sorted in memory (recent.go). Older ones are in sorted runs,
// each an unlinked temporary file (run.go), and runs of like size are merged
// (table.go). So memory is nearly flat, and a small job touches no disk.
//
// The coordinator and package check call it. An Index belongs to one goroutine,
// and the functions may be called from any.
package names
