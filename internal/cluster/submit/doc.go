// Package submit runs a job through a scheduler's queue. A Planner sizes the
// request from the user's options, the site's profile and the tasks. Its Plan
// writes the batch scripts and submits them. The file batch.jobs in the job
// directory records the batch jobs, so that they can be listed, cancelled, or
// followed by another round. A Pool submits and removes worker jobs from inside the main
// batch job, as package pool decides.
//
// cli calls it on a login node and inside the batch job, and client calls it to ask
// the queue. The coordinator runs the Pool in one goroutine. A Plan belongs to its caller. Several
// processes may append to the record at once.
package submit
