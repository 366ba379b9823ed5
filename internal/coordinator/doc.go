// Package coordinator runs one start of a job: it opens the parts in order, watches over them, and
// stops them in order. The rules are in those parts, which are the intake, the ledger, the collector
// and the fleet. Its own are where a job runs, and whether its results still hold for a new start.
//
// The goroutine that calls Run does no I/O, and sees to it that a stop comes to an end. A second one
// starts, supervises and ends the job. Others run the publisher, the
// collector, the renewal of the job's files, and the answers to workers and clients. They share only
// what job.mu guards. Steps of the start and the end that do not depend on each other run side by side,
// since each may wait for a file server.
package coordinator
