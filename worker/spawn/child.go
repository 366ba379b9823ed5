package spawn

import (
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Everything in this file but fork runs in the child, which shares this process's
// memory until its exec, but is unknown to the runtime. So the code must not
// allocate, store a pointer outside its stack, grow its stack or be instrumented.

// child is a Request in the form that system calls take. The parent leaves it
// alone until the child has been collected.
type child struct {
	report    *report
	paths     []*byte // each is preceded by pathVariable
	search    bool
	argv, env []*byte
	pathEntry int // the place in env for pathVariable, or -1
	dirs      []*byte
	files     []int
	lastFile  int // no descriptor is likely to be higher
	redirects []redirect
	cpus      []uint64
	tripwire  [2]int
	inherited *inherited

	mask  uint64 // the signals that the parent's thread had blocked
	stat  unix.Stat_t
	stack [4096]byte // the linker holds a chain of nosplit functions to under 1 KiB
}

type redirect struct {
	Redirect
	path *byte
}

// report is what the kernel and the child tell the parent. It lies in a shared
// mapping, so it also works where the child's memory is a copy.
type report struct {
	pid     atomic.Int32 // stored by the kernel before the child runs
	path    int          // which of the paths was chosen
	failure Error
}

// clone is clone(2). It returns the child's id or a negated errno, and the child
// calls runChild on stack.
//
//go:noescape
func clone(flags uintptr, stack *byte, pid *atomic.Int32, c *child) int

// fork starts the child with every signal blocked, since it has the runtime's
// handlers at first. Nothing can move the goroutine to another thread meanwhile.
//
//go:nosplit
//go:norace
func (c *child) fork(flags uintptr) int {
	top := len(c.stack) - 128 // room for runChild's argument
	top -= int(uintptr(unsafe.Pointer(&c.stack[top])) % 16)
	all := ^uint64(0)
	setSignalMask(&all, &c.mask)
	pid := clone(flags|unix.CLONE_PARENT_SETTID|uintptr(unix.SIGCHLD), &c.stack[top], &c.report.pid, c)
	setSignalMask(&c.mask, nil)
	return pid
}

// Only assembly calls runChild, which linters do not see.
var _ = runChild

// runChild never returns.
//
//go:nosplit
//go:norace
//go:nocheckptr
func runChild(c *child) {
	c.report.failure.Step = Prepare
	self, _, _ := syscall.RawSyscall6(unix.SYS_GETPID, 0, 0, 0, 0, 0, 0)
	c.must(unix.SYS_SETPGID, 0, 0, 0, 0)
	c.must(unix.SYS_FCNTL, uintptr(c.tripwire[0]), unix.F_SETOWN, -self, 0)
	c.must(unix.SYS_FCNTL, uintptr(c.tripwire[1]), unix.F_SETOWN, -self, 0)
	c.resetSignals()
	c.keepOnlyFiles()
	c.must(unix.SYS_PRLIMIT64, 0, unix.RLIMIT_NOFILE, uintptr(unsafe.Pointer(&c.inherited.openFiles)), 0)
	if len(c.cpus) > 0 {
		c.report.failure.Step = Pin
		c.must(unix.SYS_SCHED_SETAFFINITY, 0, uintptr(8*len(c.cpus)), uintptr(unsafe.Pointer(&c.cpus[0])), 0)
	}

	// From here on, any call may wait for a file server.
	c.report.failure.Step = Chdir
	for _, dir := range c.dirs {
		c.must(unix.SYS_CHDIR, uintptr(unsafe.Pointer(dir)), 0, 0, 0)
	}
	c.report.failure.Step = Exec
	path := c.findProgram()
	c.report.failure.Step = Open
	for i := range c.redirects {
		c.redirect(&c.redirects[i])
	}
	c.report.failure.Step = Exec
	if c.pathEntry >= 0 {
		*(*uintptr)(unsafe.Pointer(&c.env[c.pathEntry])) = path - uintptr(len(pathVariable))
	}
	c.must(unix.SYS_EXECVE, path, uintptr(unsafe.Pointer(&c.argv[0])), uintptr(unsafe.Pointer(&c.env[0])), 0)
}

// resetSignals drops the runtime's handlers and unblocks signals, so that TERM
// ends the child. Signals that were ignored stay so.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) resetSignals() {
	const ignore = 1           // SIG_IGN
	var byDefault, old [4]uint // struct sigaction, which begins with the handler
	for signal := uintptr(1); signal <= 64; signal++ {
		_, _, errno := syscall.RawSyscall6(unix.SYS_RT_SIGACTION, signal, uintptr(unsafe.Pointer(&byDefault)), uintptr(unsafe.Pointer(&old)), 8, 0, 0)
		if errno == 0 && old[0] == ignore {
			c.must(unix.SYS_RT_SIGACTION, signal, uintptr(unsafe.Pointer(&old)), 0, 8)
		}
	}
	setSignalMask(&c.mask, nil)
}

// keepOnlyFiles does not leave the other descriptors for exec to close: a child
// that stalls would keep the parent's sockets and every tripwire open.
//
//go:nosplit
//go:norace
func (c *child) keepOnlyFiles() {
	for to, from := range c.files {
		c.must(unix.SYS_DUP3, uintptr(from), uintptr(to), 0, 0)
	}
	if _, _, errno := syscall.RawSyscall6(unix.SYS_CLOSE_RANGE, uintptr(len(c.files)), 1<<32-1, 0, 0, 0, 0); errno != 0 {
		for fd := len(c.files); fd <= c.lastFile; fd++ { // before Linux 5.9
			_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, uintptr(fd), 0, 0, 0, 0, 0)
		}
	}
}

// findProgram returns the address of the path to run.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) findProgram() uintptr {
	for i, path := range c.paths {
		c.report.path = i
		if !c.search {
			return uintptr(unsafe.Pointer(path))
		}
		if c.statFile(path, 0) == 0 && c.stat.Mode&unix.S_IFMT == unix.S_IFREG {
			if _, _, errno := syscall.RawSyscall6(unix.SYS_FACCESSAT, currentFolder, uintptr(unsafe.Pointer(path)), unix.X_OK, 0, 0, 0); errno == 0 {
				return uintptr(unsafe.Pointer(path))
			}
		}
	}
	c.fail(unix.ENOENT)
	return 0
}

//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) redirect(r *redirect) {
	from := uintptr(r.From)
	if r.path != nil {
		if r.OnlyRegular {
			errno := c.statFile(r.path, unix.AT_SYMLINK_NOFOLLOW)
			regular := errno == 0 && c.stat.Mode&unix.S_IFMT == unix.S_IFREG && c.stat.Dev != c.inherited.procDevice
			if !regular && errno != unix.ENOENT {
				c.fail(unix.EINVAL)
			}
		}
		from = c.must(unix.SYS_OPENAT, currentFolder, uintptr(unsafe.Pointer(r.path)), uintptr(r.Flags|unix.O_CLOEXEC), 0o666)
	}
	if from != uintptr(r.FD) {
		c.must(unix.SYS_DUP3, from, uintptr(r.FD), 0, 0)
	}
}

// currentFolder is AT_FDCWD as a register holds it.
const currentFolder = ^uintptr(-unix.AT_FDCWD - 1)

//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) statFile(path *byte, flags uintptr) syscall.Errno {
	_, _, errno := syscall.RawSyscall6(unix.SYS_NEWFSTATAT, currentFolder, uintptr(unsafe.Pointer(path)), uintptr(unsafe.Pointer(&c.stat)), flags, 0, 0)
	return errno
}

//go:nosplit
//go:norace
//go:nocheckptr
func setSignalMask(mask, old *uint64) {
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(mask)), uintptr(unsafe.Pointer(old)), 8, 0, 0)
}

// must makes a system call, and ends the child if it fails.
//
//go:nosplit
//go:norace
func (c *child) must(trap, a1, a2, a3, a4 uintptr) uintptr {
	result, _, errno := syscall.RawSyscall6(trap, a1, a2, a3, a4, 0, 0)
	if errno != 0 {
		c.fail(errno)
	}
	return result
}

//go:nosplit
//go:norace
func (c *child) fail(errno syscall.Errno) {
	c.report.failure.Errno = errno
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 127, 0, 0, 0, 0, 0)
	}
}
