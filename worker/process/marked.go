package process

import (
	"iter"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// RemoteShell is the name of the helper that waits for a command on another host of an MPI task. A
// launcher that gives up leaves those behind, which is nothing for the user to mend.
const RemoteShell = "salvo-rsh"

// Environs yields the id and the environment of this user's other processes on this node. Each
// entry of an environment ends in a NUL.
func Environs() iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for _, pid := range allPids() {
			if pid == os.Getpid() || !isOurs(pid) {
				continue
			}
			if environ, _ := os.ReadFile(procPath(pid, "environ")); !yield(pid, environ) {
				return
			}
		}
	}
}

// EndMarked kills those of Environs that match, and waits for them to end. It is for processes that
// a task had another program start, such as sshd, so that they are no descendants of the worker.
func EndMarked(match func(environ []byte) bool) {
	var killed []int
	for start := time.Now(); time.Since(start) < killTime; time.Sleep(time.Millisecond) {
		alive := false
		for pid, environ := range Environs() {
			if match(environ) {
				send(pid, unix.SIGKILL)
				killed, alive = append(killed, pid), true
			}
		}
		// A process loses its environment well before it has freed its memory and its devices.
		for _, pid := range killed {
			p, found := readProc(pid)
			alive = alive || found && !p.exited()
		}
		if !alive {
			return
		}
	}
}
