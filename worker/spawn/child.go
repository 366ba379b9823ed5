package spawn

import (
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The runtime's hooks around a fork, which it keeps stable for callers outside
// the standard library (go.dev/issue/67401). They block signals, and give the
// child default handlers and the mask back.

//go:linkname beforeFork syscall.runtime_BeforeFork
func beforeFork()

//go:linkname afterFork syscall.runtime_AfterFork
func afterFork()

//go:linkname afterForkInChild syscall.runtime_AfterForkInChild
func afterForkInChild()

// vfork is clone(2) on the caller's stack. It returns the child's id, 0 in the
// child, or a negated errno.
//
//go:noescape
func vfork(flags uintptr, pid *atomic.Int32) int

// child is all that the new process needs before its exec, and where it leaves
// word of a failure. It shares the parent's memory until then.
type child struct {
	pid       atomic.Int32 // stored by the kernel before the child runs
	path, dir *byte
	argv, env **byte
	files     []int
	cpus      []uint64
	tripwire  [2]int
	openFiles *unix.Rlimit

	step  Step
	errno syscall.Errno
}

// fork returns in the parent only, once the child has called exec or failed.
// The caller must then call afterFork.
//
// The child runs on this frame, so the parent leaves it without reading a local
// variable. The child may not allocate, store a pointer or grow the stack.
//
//go:noinline
//go:norace
//go:nocheckptr
func (c *child) fork() int {
	beforeFork()
	if pid := vfork(unix.CLONE_VM|unix.CLONE_VFORK|unix.CLONE_PARENT_SETTID|uintptr(unix.SIGCHLD), &c.pid); pid != 0 {
		return pid
	}

	c.step = Prepare
	self, _, _ := syscall.RawSyscall(unix.SYS_GETPID, 0, 0, 0)
	c.call(unix.SYS_SETPGID, 0, 0, 0)
	c.call(unix.SYS_FCNTL, uintptr(c.tripwire[0]), unix.F_SETOWN, -self)
	c.call(unix.SYS_FCNTL, uintptr(c.tripwire[1]), unix.F_SETOWN, -self)
	for to, from := range c.files {
		c.call(unix.SYS_DUP3, uintptr(from), uintptr(to), 0)
	}
	if c.openFiles != nil {
		c.call(unix.SYS_PRLIMIT64, 0, unix.RLIMIT_NOFILE, uintptr(unsafe.Pointer(c.openFiles)))
	}
	if len(c.cpus) > 0 {
		c.step = Pin
		c.call(unix.SYS_SCHED_SETAFFINITY, 0, uintptr(8*len(c.cpus)), uintptr(unsafe.Pointer(&c.cpus[0])))
	}
	c.step = Chdir
	c.call(unix.SYS_CHDIR, uintptr(unsafe.Pointer(c.dir)), 0, 0)
	afterForkInChild()
	c.step = Exec
	c.call(unix.SYS_EXECVE, uintptr(unsafe.Pointer(c.path)), uintptr(unsafe.Pointer(c.argv)), uintptr(unsafe.Pointer(c.env)))
	return 0
}

// call makes a system call in the child, which exits if it fails.
//
//go:nosplit
//go:norace
func (c *child) call(trap, a1, a2, a3 uintptr) {
	_, _, c.errno = syscall.RawSyscall6(trap, a1, a2, a3, 0, 0, 0)
	for c.errno != 0 {
		_, _, _ = syscall.RawSyscall(unix.SYS_EXIT, 127, 0, 0)
	}
}
