package process

import (
	"math"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

const (
	// A running task holds its slot's three descriptors, a pidfd, two pipes, and
	// at times two files of output.
	filesPerTask = 8
	filesSpare   = 24
	// A shell and a short pipeline.
	processesPerTask = 4
	threadsSpare     = 16
)

// MaxConcurrent returns how many tasks the limits on open files and on
// processes leave room for at once. It is at least 1.
func MaxConcurrent() int {
	room := (softLimit(unix.RLIMIT_NOFILE) - len(listIDs("/proc/self/fd")) - filesSpare) / filesPerTask
	if limit := softLimit(unix.RLIMIT_NPROC); limit < math.MaxInt32 && os.Getuid() != 0 {
		// The limit counts all the user's threads, and the runtime dies if it is refused one.
		free := limit - runtime.GOMAXPROCS(0) - threadsSpare
		for _, pid := range allPids() {
			if isOurs(pid) {
				p, _ := readProc(pid)
				free -= p.threads
			}
		}
		room = min(room, free/processesPerTask)
	}
	return max(room, 1)
}

func softLimit(resource int) int {
	var limit unix.Rlimit
	if unix.Getrlimit(resource, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
