package spawn

import (
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The functions in this file run in the child, under the rules at the top of
// child.go. With a list, the child does what a shell would: it starts each command
// as a child of its own, and waits for it. Once one has started, nothing may call
// fail, which would tell the parent that nothing had run.

type command struct {
	Action
	operand           *byte
	program, fallback program
	pid               int
	ended             unix.WaitStatus
}

// listState is shared by the list's process and the command that it is starting.
// Only one of them runs at a time.
type listState struct {
	current       int // the command being started; -1 until the list has begun
	stdin, stdout int // its pipes, or 0
	pipe          [2]int32
	saved         [3]uintptr // its descriptors before their redirection
	commandStack  stack
}

// dumping are the signals that dump core. Before Linux 5.16 that kills every process
// on the same memory, the parent too, so they stay blocked until an exec.
var dumping uint64 = 1<<(unix.SIGQUIT-1) | 1<<(unix.SIGILL-1) | 1<<(unix.SIGTRAP-1) | 1<<(unix.SIGABRT-1) | 1<<(unix.SIGBUS-1) |
	1<<(unix.SIGFPE-1) | 1<<(unix.SIGSEGV-1) | 1<<(unix.SIGXCPU-1) | 1<<(unix.SIGXFSZ-1) | 1<<(unix.SIGSYS-1)

// listName is what ps shows as the name of a list's process.
const listName = "salvo-list\x00"

// notices describe a death by each signal, where a shell does.
var notices = func() (list [128]string) {
	for i := 1; i < len(list); i++ {
		if signal := syscall.Signal(i); signal != unix.SIGINT && signal != unix.SIGPIPE {
			list[i] = strings.ToUpper(signal.String()[:1]) + signal.String()[1:]
		}
	}
	return list
}()

// runList returns only when this process is to run the current command itself.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) runList() {
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_BLOCK, uintptr(unsafe.Pointer(&dumping)), 0, 8, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(unsafe.StringData(listName))), 0, 0, 0, 0)
	status := 0
	for first, end := 0, 0; first < len(c.list); first = end {
		for end++; end < len(c.list) && c.list[end].Join == Pipe; {
			end++
		}
		c.current, c.stdin, c.stdout = first, 0, 0
		switch next := &c.list[first]; {
		case next.Join == And && status != 0, next.Join == Or && status == 0:
		case next.Builtin == Enter:
			if _, _, errno := syscall.RawSyscall6(unix.SYS_CHDIR, uintptr(unsafe.Pointer(next.operand)), 0, 0, 0, 0, 0); errno != 0 {
				return
			}
			status = 0
		case next.InPlace:
			return
		default:
			c.startPipeline(end)
			status = c.awaitPipeline(first, end)
		}
		if signal := takeDumping(); signal != 0 {
			exit(128 + signal)
		}
	}
	exit(status)
}

// takeDumping clears the blocked signals, and returns one that would have ended a
// shell, or 0.
//
//go:nosplit
//go:norace
//go:nocheckptr
func takeDumping() (fatal int) {
	var now unix.Timespec
	for {
		signal, _, errno := syscall.RawSyscall6(unix.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&dumping)), 0, uintptr(unsafe.Pointer(&now)), 8, 0, 0)
		if errno != 0 {
			return fatal
		}
		if signal != uintptr(unix.SIGQUIT) {
			fatal = int(signal)
		}
	}
}

// startPipeline starts the commands from the current one up to end.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) startPipeline(end int) {
	for ; c.current < end; c.current++ {
		next := &c.list[c.current]
		c.pipe = [2]int32{}
		if c.current < end-1 {
			if _, _, errno := syscall.RawSyscall6(unix.SYS_PIPE2, uintptr(unsafe.Pointer(&c.pipe)), unix.O_CLOEXEC, 0, 0, 0, 0); errno != 0 {
				next.tell("Cannot make a pipe")
				exit(126)
			}
		}
		c.stdout = int(c.pipe[1])
		// Bash too tries again for 15 s when there are too many processes.
		for pause := (unix.Timespec{Sec: 1}); ; pause.Sec *= 2 {
			// The call returns once the new process has called exec or has exited.
			if next.pid = cloneChild(unix.CLONE_VM|unix.CLONE_VFORK|uintptr(unix.SIGCHLD), c.commandStack.top(), nil, c); next.pid > 0 {
				break
			}
			if c.current == 0 {
				c.report.failure.Step = Prepare
				c.fail(syscall.Errno(-next.pid))
			}
			if pause.Sec > 8 {
				next.tell("No room for another process")
				exit(254)
			}
			_, _, _ = syscall.RawSyscall6(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&pause)), 0, 0, 0, 0, 0)
		}
		closePipe(c.stdin)
		closePipe(c.stdout)
		c.stdin = int(c.pipe[0])
	}
}

//go:nosplit
//go:norace
func closePipe(fd int) {
	if fd != 0 {
		_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, uintptr(fd), 0, 0, 0, 0, 0)
	}
}

// awaitPipeline returns the exit status of the commands from first up to end.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) awaitPipeline(first, end int) int {
	decides, failed := end-1, -1
	for i := first; i < end; i++ {
		stage := &c.list[i]
		for errno := unix.EINTR; errno != 0; {
			if _, _, errno = syscall.RawSyscall6(unix.SYS_WAIT4, uintptr(stage.pid), uintptr(unsafe.Pointer(&stage.ended)), 0, 0, 0, 0); errno == unix.ECHILD {
				stage.tell("Lost the exit status")
				exit(127)
			}
		}
		if stage.ended != 0 && c.pipefail {
			decides = i
		}
		if stage.ended != 0 && failed < 0 && stage.status() != 128+int(unix.SIGPIPE) {
			failed = i
		}
	}
	last := &c.list[decides]
	if last.ended == 0 && failed >= 0 {
		c.report.stage, c.report.stageStatus = failed-first+1, c.list[failed].status()
	}
	if notice := notices[last.ended&0x7f]; notice != "" {
		last.tell(notice)
	}
	return last.status()
}

// status returns what $? would hold.
//
//go:nosplit
//go:norace
func (m *command) status() int {
	if signal := int(m.ended & 0x7f); signal != 0 {
		return 128 + signal
	}
	return int(m.ended >> 8 & 0xff)
}

// tell writes a message about the command to stderr.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (m *command) tell(message string) {
	parts := [...]string{message, ": ", m.Text, "\n"} // a string is laid out like an iovec
	_, _, _ = syscall.RawSyscall6(unix.SYS_WRITEV, 2, uintptr(unsafe.Pointer(&parts)), uintptr(len(parts)), 0, 0, 0)
}

// runCommand never returns.
//
//go:nosplit
//go:norace
func (c *child) runCommand(m *command, expanded bool) {
	if c.stdin != 0 {
		_, _, _ = syscall.RawSyscall6(unix.SYS_DUP3, uintptr(c.stdin), 0, 0, 0, 0, 0)
	}
	if c.stdout != 0 {
		_, _, _ = syscall.RawSyscall6(unix.SYS_DUP3, uintptr(c.stdout), 1, 0, 0, 0, 0)
	}
	saved := 0
	for ; len(m.program.redirects) > 0 && saved < len(c.saved); saved++ {
		c.saved[saved], _, _ = syscall.RawSyscall6(unix.SYS_FCNTL, uintptr(saved), unix.F_DUPFD_CLOEXEC, 3, 0, 0, 0)
	}
	if m.Builtin == External {
		setSignalMask(&c.mask, nil)
		if path := c.find(&m.program); expanded && path >= 0 && c.redirect(&m.program) == 0 {
			_ = m.program.exec(path)
		}
	} else if m.Builtin != Enter && c.redirect(&m.program) == 0 {
		c.runBuiltin(m)
	}
	for fd := range saved {
		_, _, _ = syscall.RawSyscall6(unix.SYS_DUP3, c.saved[fd], uintptr(fd), 0, 0, 0, 0)
	}
	takeDumping()
	setSignalMask(&c.mask, nil)
	_ = m.fallback.exec(0)
	m.tell("Cannot start a shell")
	exit(126)
}

// runBuiltin returns only if it failed and has had no effect.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) runBuiltin(m *command) {
	for done := 0; m.Builtin == Write && done < len(m.Operand); {
		n, _, errno := syscall.RawSyscall6(unix.SYS_WRITE, 1, uintptr(unsafe.Pointer(m.operand))+uintptr(done), uintptr(len(m.Operand)-done), 0, 0, 0)
		if errno != 0 && done == 0 {
			return
		} else if errno != 0 {
			m.tell("Write error")
			exit(1)
		}
		done += int(n)
	}
	holds := m.Builtin < Exists || c.statFile(m.operand, 0) == 0
	switch kind := c.stat.Mode & unix.S_IFMT; m.Builtin {
	case IsFile:
		holds = holds && kind == unix.S_IFREG
	case IsFolder:
		holds = holds && kind == unix.S_IFDIR
	case HasContent:
		holds = holds && c.stat.Size > 0
	}
	if holds == m.Negated {
		exit(1)
	}
	exit(0)
}
