// Package producer adds tasks to a job and reads their results, from a Go
// program on any host that sees the job directory.
//
// Start the job with salvo run --open, or add to one that is not running and
// resume it later. A Job is safe for concurrent use. The packages below this one
// are the coordinator's side of taking tasks in, and are not for other programs.
package producer
