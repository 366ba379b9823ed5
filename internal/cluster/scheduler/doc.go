// Package scheduler learns what a batch system granted to the job that this
// process runs in, and how to start a worker on each of its nodes. It also knows
// which of a scheduler's variables tasks should see. Each scheduler has a file.
//
// cli detects the Allocation, the coordinator launches workers from it, and workers
// and submit use Environ. An Allocation does not change once Detect has returned,
// so any goroutine may read it.
package scheduler
