// Package process runs a task's command, keeps its output, holds it to its
// limits and ends whatever it leaves behind. Its Runner is the worker's usual
// Executor, and the keeper uses Adopt and EndChildren.
//
// The first process of an attempt is its leader, which leads a process group. The
// goroutine that calls Run does all the work for that attempt:
//
//	start.go, bash.go, script.go   choose what the leader runs
//	direct.go, probe.go            or run the line without bash, as bash was seen to
//	collation.go                   and sort its globs as bash was seen to
//	attempt.go                     waits for it, and signals it when a limit passes
//	capture.go, output.go          store what it writes
//	inspect.go                     hands pieces of that to whoever follows it
//	leftovers.go                   awaits or kills what outlives it
//
// Other goroutines touch only an attempt's atomic fields, and interrupt its poller.
// One of them, the patrol in family.go, collects orphans and samples memory. The
// family is shared by all attempts, under its own lock.
//
// A process that makes a Runner adopts its tasks' orphans. It must start no
// other children outside its own process group, which would be taken for such.
package process
