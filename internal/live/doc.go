// Package live shows a job's tasks as they are now, from another process: those that run or wait beside
// those that have ended, the output of one while it runs, and the wait for their end. The command line
// and the dashboard call it.
//
// The reader does the work. It takes the tasks' text from the journal and their ends from the task log. The
// coordinator gives only sets of ids, and a worker is asked only about tasks that it holds.
//
// Each value belongs to the goroutine that made it.
package live
