// Package pool decides which worker jobs a job should have: it turns the tasks that wait, the workers
// that are there and the worker jobs in the queue into submissions and removals.
//
// It does no I/O and reads no clock. Package submit calls it on a timer, from one goroutine, and
// carries its decisions out.
package pool
