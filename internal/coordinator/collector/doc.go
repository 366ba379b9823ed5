// Package collector is the only writer of a job's task log and its output. It takes reports from the
// result stream, has the ledger judge them, appends the rows, syncs once for a group, and only then
// acknowledges.
//
// One goroutine writes rows: first in Salvage, then in Run. Uploads of large output are written beside
// it, into room that is reserved for them. Anyone may read the tally.
package collector
