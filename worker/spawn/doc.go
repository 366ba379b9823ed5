// Package spawn starts a program as the leader of a process group that cannot
// outlive this process. Package process is its only caller.
//
// It stands in for os.StartProcess, which suspends the calling thread until the
// child has called exec, without telling the runtime. If the program or its folder
// lies on a stalled file server, the next garbage collection then stops every
// goroutine. Here nothing waits for the child, and the child makes every access
// to a file itself: it enters the folder, expands globs, searches for the program
// and opens the redirections. A start that stalls is thus a process like any other,
// which can be timed and killed.
//
// The child can also run a list of commands and pipelines, as a shell would. It then
// stays on this process's memory, and starts each command as a child of its own.
//
// A Starter belongs to one goroutine at a time. Only Pid may be called by others.
package spawn
