// Package printed reads a task's output as a person at a terminal would: what is left of it on
// the screen, and which line names the error.
//
// The worker calls it for a task that has failed, and the views for the output that they
// show. It has no state, so any goroutine may call it.
package printed
