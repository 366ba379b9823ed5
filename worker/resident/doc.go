// Package resident is the worker's Executor for tasks that are calls to a program which
// stays running. docs/resident.md has the protocol. It passes all other tasks on to the
// process.Runner, which also starts, limits and ends the programs themselves.
//
//	executor.go   finds a task its program, and ends idle ones
//	room.go       keeps idle programs off the memory and GPUs that tasks are granted
//	program.go    one running program and its pipes
//	call.go       one attempt: writes the line, and waits for the reply
//	reply.go      reads the two forms of a reply
//	meter.go      shares a program's CPU time out among its tasks
//	record.go     remembers which programs do not flush, or cannot start
//
// A program belongs to the goroutine that runs its current task. While it is idle it belongs
// to the Executor, under its lock. One more goroutine for each program waits for its end.
package resident
