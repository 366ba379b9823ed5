// Package harness is what the end-to-end tests, the chaos campaign and the
// benchmarks share: the real binary, a way to find the processes that it has
// started, and a reader of the task log that uses none of Salvo's code. It keeps
// no state, so any goroutine may call it.
package harness
