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
	program   program
	list      []command
	pipefail  bool
	dirs      []*byte
	files     []int
	lastFile  int // no descriptor is likely to be higher
	cpus      []uint64
	tripwire  [2]int
	inherited *inherited
	collation *Collation
	space     *globSpace // nil until a request has globs

	mask    uint64 // the signals that the parent's thread had blocked
	stat    unix.Stat_t
	folders [2]unix.Statx_t
	noPath  byte // an empty string
	stack   stack
	listState
}

// stack is ample: the linker holds a chain of nosplit functions to under 1 KiB.
type stack [4096]byte

//go:nosplit
//go:norace
//go:nocheckptr
func (s *stack) top() *byte {
	top := len(s) - 128 // room for runChild's argument
	return &s[top-int(uintptr(unsafe.Pointer(&s[top]))%16)]
}

type program struct {
	paths     []*byte // each is preceded by pathVariable
	search    bool
	argv, env []*byte
	globs     []glob
	arguments uintptr // the address of argv, or of what its globs have made of it
	pathEntry int     // the place in env for pathVariable, or -1
	redirects []redirect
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

	stage, stageStatus int // see FailedStage
}

// clone is clone(2). It returns the child's id or a negated errno, and the child
// calls runChild on stack.
//
//go:noescape
func clone(flags uintptr, stack *byte, pid *atomic.Int32, c *child) int

// cloneChild is a variable because the linker would follow a direct call into the
// child, as though that ran on the same stack.
var cloneChild = callClone

//go:nosplit
//go:norace
func callClone(flags uintptr, stack *byte, pid *atomic.Int32, c *child) int {
	return clone(flags, stack, pid, c)
}

// fork starts the child with every signal blocked, since it has the runtime's
// handlers at first. Nothing can move the goroutine to another thread meanwhile.
//
//go:nosplit
//go:norace
func (c *child) fork(flags uintptr) int {
	all := ^uint64(0)
	setSignalMask(&all, &c.mask)
	pid := cloneChild(flags|unix.CLONE_PARENT_SETTID|uintptr(unix.SIGCHLD), c.stack.top(), &c.report.pid, c)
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
	if c.current < 0 {
		c.prepare()
		if len(c.list) == 0 {
			c.runProgram(c.expand(&c.program))
		}
		c.runList()
	}
	c.runCommand(&c.list[c.current], c.expand(&c.list[c.current].program))
}

//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) prepare() {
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
		if !c.isIn(dir) {
			c.must(unix.SYS_CHDIR, uintptr(unsafe.Pointer(dir)), 0, 0, 0)
		}
	}
}

// isIn reports whether a path surely names the current folder. It goes by what the kernel has cached,
// where chdir asks some file servers for leave each time.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) isIn(dir *byte) bool {
	there, here := &c.folders[0], &c.folders[1]
	const flags = unix.AT_STATX_DONT_SYNC | unix.AT_EMPTY_PATH
	_, _, errno := syscall.RawSyscall6(unix.SYS_STATX, currentFolder, uintptr(unsafe.Pointer(dir)), flags, unix.STATX_INO, uintptr(unsafe.Pointer(there)), 0)
	if errno == 0 {
		_, _, errno = syscall.RawSyscall6(unix.SYS_STATX, currentFolder, uintptr(unsafe.Pointer(&c.noPath)), flags, unix.STATX_INO, uintptr(unsafe.Pointer(here)), 0)
	}
	return errno == 0 && there.Ino == here.Ino && there.Mnt_id == here.Mnt_id && there.Dev_major == here.Dev_major && there.Dev_minor == here.Dev_minor
}

// runProgram never returns.
//
//go:nosplit
//go:norace
func (c *child) runProgram(expanded bool) {
	if c.report.failure.Step = Exec; !expanded {
		c.fail(unix.E2BIG)
	}
	if c.report.path = c.find(&c.program); c.report.path < 0 {
		c.fail(unix.ENOENT)
	}
	if errno := c.redirect(&c.program); errno != 0 {
		c.report.failure.Step = Open
		c.fail(errno)
	}
	c.fail(c.program.exec(c.report.path))
}

// exec runs the program at one of its paths, or returns why it cannot.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (p *program) exec(index int) syscall.Errno {
	path := uintptr(unsafe.Pointer(p.paths[index]))
	if p.pathEntry >= 0 {
		*(*uintptr)(unsafe.Pointer(&p.env[p.pathEntry])) = path - uintptr(len(pathVariable))
	}
	_, _, errno := syscall.RawSyscall6(unix.SYS_EXECVE, path, p.arguments, uintptr(unsafe.Pointer(&p.env[0])), 0, 0, 0)
	return errno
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

// find returns which of the paths to run, or -1.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) find(p *program) int {
	for i, path := range p.paths {
		if !p.search {
			return i
		}
		if c.statFile(path, 0) == 0 && c.stat.Mode&unix.S_IFMT == unix.S_IFREG {
			if _, _, errno := syscall.RawSyscall6(unix.SYS_FACCESSAT, currentFolder, uintptr(unsafe.Pointer(path)), unix.X_OK, 0, 0, 0); errno == 0 {
				return i
			}
		}
	}
	return -1
}

//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) redirect(p *program) (errno syscall.Errno) {
	for i := 0; i < len(p.redirects) && errno == 0; i++ {
		r := &p.redirects[i]
		from := uintptr(r.From)
		if r.path != nil {
			if r.OnlyRegular {
				errno = c.statFile(r.path, unix.AT_SYMLINK_NOFOLLOW)
				regular := errno == 0 && c.stat.Mode&unix.S_IFMT == unix.S_IFREG && c.stat.Dev != c.inherited.procDevice
				if !regular && errno != unix.ENOENT {
					return unix.EINVAL
				}
			}
			from, _, errno = syscall.RawSyscall6(unix.SYS_OPENAT, currentFolder, uintptr(unsafe.Pointer(r.path)), uintptr(r.Flags|unix.O_CLOEXEC), 0o666, 0, 0)
		}
		if errno == 0 && from != uintptr(r.FD) {
			_, _, errno = syscall.RawSyscall6(unix.SYS_DUP3, from, uintptr(r.FD), 0, 0, 0, 0)
		}
	}
	return errno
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
	exit(127)
}

//go:nosplit
//go:norace
func exit(status int) {
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, uintptr(status), 0, 0, 0, 0, 0)
	}
}
