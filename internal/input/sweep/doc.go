// Package sweep opens a job's input, which is a task file or a sweep, and makes
// a sweep's tasks from its template and its sources of values. docs/sweeps.md
// describes what users see. A line of a task file may be a sweep too (line.go).
//
// A template is compiled once:
//
//  1. Each placeholder is replaced by a marker (placeholder.go, braces.go).
//  2. The words are joined into one line of shell (words.go).
//  3. A parse of that line tells how a value must be quoted at each marker
//     (place.go, call.go).
//
// After that a task costs only appending (template.go, quote.go). The sources
// are arrays, lists and tables, and a Sweep steps through their product.
//
// A job finds its directory by Spec.Name and its tasks by their text, and it
// stores its Input by field name. None of these may change for an input that an
// earlier release read correctly.
//
// The coordinator's intake and the commands check and add call Input.Open. An
// Opened belongs to one goroutine; to read an input twice, open it twice.
package sweep
