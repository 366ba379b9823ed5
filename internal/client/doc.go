// Package client reaches a job from another process: to add tasks, to steer or
// replay, to wait for results, to learn its state, or to find it as a worker. It
// talks to the coordinator while there is one, and otherwise reads the job
// directory, or writes it under the job's lock.
//
// cli, the dashboard and the Go API call it. The functions are safe for concurrent
// use. An Adder or a Monitor belongs to one goroutine at a time.
package client
