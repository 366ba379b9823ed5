// Package taskfile owns the task file format, which docs/task-file.md describes.
//
// A Reader cuts a stream into lines. It takes in barriers, and stops at a line
// that would change the meaning of those after it. Parse turns one line into a
// task, and Format and Quote write what Parse reads back. A line that CutSweep
// finds sources in is many tasks, which package sweep makes.
//
// A task is matched to its job's journal by the text of its line, so the text
// that a Reader gives for a valid line must never change.
//
// Package sweep opens a Reader for a job's input. The coordinator calls Parse
// for every task, so a line without options costs no allocation. A Reader
// belongs to one goroutine, and the functions may be called from any.
package taskfile
