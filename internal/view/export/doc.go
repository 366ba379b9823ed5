// Package export writes a job's rows, output and task lines in the forms that
// other programs read. Whatever tasks hold stays text there, also in a spreadsheet
// or on a terminal.
//
// cli calls it. Each writer reuses its buffer, and so belongs to one goroutine.
package export
