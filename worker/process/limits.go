package process

import (
	"math"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// A running task holds its slot's three descriptors, a pidfd, two pipes, and
	// at times two files of output or one that a pipeline reports to.
	filesPerTask = 8
	filesSpare   = 24
	// A shell and a short pipeline.
	processesPerTask = 4
	threadsSpare     = 16
	// A limit that tasks will not reach by accident.
	ampleProcesses = 16384
)

// MaxConcurrent returns how many tasks the limits on open files and on
// processes leave room for at once. It is at least 1.
func MaxConcurrent() int {
	room := (softLimit(unix.RLIMIT_NOFILE) - len(listIDs("/proc/self/fd")) - filesSpare) / filesPerTask
	free := freeProcesses()
	return max(min(room, (free-ownThreads(free))/processesPerTask), 1)
}

// freeProcesses returns what the user's other processes leave of `ulimit -u`,
// which counts threads too and does not bind root.
func freeProcesses() int {
	free := softLimit(unix.RLIMIT_NPROC)
	if free == math.MaxInt32 || os.Getuid() == 0 {
		return math.MaxInt32
	}
	for _, pid := range allPids() {
		if pid != os.Getpid() && isOurs(pid) {
			p, _ := readProc(pid)
			free -= p.threads
		}
	}
	return free
}

// ownThreads returns the part of free that this process keeps for itself.
func ownThreads(free int) int { return min(runtime.GOMAXPROCS(0)+threadsSpare, free/3) }

// reserveThreads starts this process's threads while there is room for them.
// The runtime dies if it is refused one later, and keeps idle ones for good.
func reserveThreads() {
	if softLimit(unix.RLIMIT_NPROC) > ampleProcesses || os.Getuid() == 0 {
		return
	}
	self, _ := readProc(os.Getpid())
	count := ownThreads(freeProcesses())
	if count <= self.threads {
		return
	}
	var locked sync.WaitGroup
	locked.Add(count)
	for range count {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		}()
	}
	locked.Wait()
}

func softLimit(resource int) int {
	var limit unix.Rlimit
	if unix.Getrlimit(resource, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
