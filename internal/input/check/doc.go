// Package check reads an input as a job would, and runs nothing. It counts the
// tasks, sums up their stages and what they ask for, and finds the invalid ones.
//
// The commands check, submit, add and run --dry-run call it. It prints nothing, and
// calls its callbacks on the caller's goroutine. A Graph belongs to one goroutine.
package check
