package process

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Tree is what /proc shows of a leader and its descendants.
type Tree struct {
	UserCPU, SystemCPU time.Duration // of all of them so far, with the children that they have collected
	LeaderCPU          time.Duration // the part of both that the leader used itself
	Peak               int64         // bytes; the most that any one of them has held
}

// eachBelow calls visit for a process and its descendants.
func eachBelow(pid int, visit func(proc)) {
	for pids := []int{pid}; len(pids) > 0; pids = pids[1:] {
		if p, ok := readProc(pids[0]); ok {
			visit(p)
			threads := []int{p.pid}
			if p.threads > 1 {
				threads = listIDs(procPath(p.pid, "task"))
			}
			for _, thread := range threads {
				pids = append(pids, childrenOf(thread)...)
			}
		}
	}
}

// ReadTree measures the processes from a leader down. Times count in steps of 10 ms.
func ReadTree(leader int) (t Tree) {
	eachBelow(leader, func(p proc) {
		t.UserCPU, t.SystemCPU = t.UserCPU+p.userCPU, t.SystemCPU+p.systemCPU
		if p.pid == leader {
			t.LeaderCPU = p.ownCPU
		}
		if !p.beforeExec || p.pid != leader {
			peak, _ := sumKilobytes(procPath(p.pid, "status"), "VmHWM:")
			t.Peak = max(t.Peak, peak)
		}
	})
	return t
}

// AwaitsOnly reports whether nothing but input on a pipe, of which fd is an end, can wake the
// processes from a leader down: one reads it, and every other thread waits without a timeout for a
// pipe, a child or a lock. It reports false where the kernel does not tell.
func AwaitsOnly(leader, fd int) bool {
	pipe, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	reads, others := false, false
	eachBelow(leader, func(p proc) {
		for _, thread := range listIDs(procPath(p.pid, "task")) {
			text, _ := os.ReadFile(procPath(p.pid, fmt.Sprint("task/", thread, "/syscall")))
			var call int
			var args [4]uint64
			if n, _ := fmt.Sscan(string(text), &call, &args[0], &args[1], &args[2], &args[3]); n < 5 {
				call = -1
			}
			switch call {
			case unix.SYS_READ, unix.SYS_READV:
				file, _ := os.Readlink(procPath(p.pid, fmt.Sprint("fd/", args[0])))
				reads = reads || file == pipe
				others = others || !strings.HasPrefix(file, "pipe:")
			case unix.SYS_WAIT4, unix.SYS_WAITID:
			case unix.SYS_FUTEX:
				others = others || args[3] != 0
			default:
				others = true
			}
		}
	})
	return reads && !others
}
