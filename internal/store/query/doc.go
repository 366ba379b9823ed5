// Package query picks rows out of a job's task log, in id order and in bounded
// memory, and parses the filters that users type. It changes no file.
//
// The command line, the dashboard and the Go API read rows through a Log, and
// the coordinator uses one to find the tasks of a replay. A Log is safe for
// concurrent use; each callback runs on the goroutine that asked.
package query
