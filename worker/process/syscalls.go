package process

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// None of these calls can block, so they are made without telling the runtime.
// Telling it wakes its monitor thread, which costs more than the calls.

func setNonblocking(fd int) {
	_, _, _ = unix.RawSyscall(unix.SYS_FCNTL, uintptr(fd), unix.F_SETFL, unix.O_NONBLOCK)
}

// closeFast is for descriptors with nothing to flush. It sets *fd to -1, and
// ignores one that is -1 already.
func closeFast(fd *int) {
	if *fd >= 0 {
		_, _, _ = unix.RawSyscall(unix.SYS_CLOSE, uintptr(*fd), 0, 0)
		*fd = -1
	}
}

func readPipe(fd int, buf []byte) (int, syscall.Errno) {
	n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(&buf[0])), uintptr(len(buf)))
	return int(n), errno
}

func readFromStart(fd int, buf []byte) []byte {
	n, _, errno := unix.RawSyscall6(unix.SYS_PREAD64, uintptr(fd), uintptr(unsafe.Pointer(&buf[0])), uintptr(len(buf)), 0, 0, 0)
	if errno != 0 {
		return nil
	}
	return buf[:n]
}

// openPidfd returns -1 on failure, as always before Linux 5.3.
func openPidfd(pid int) int {
	fd, _, errno := unix.RawSyscall(unix.SYS_PIDFD_OPEN, uintptr(pid), 0, 0)
	if errno != 0 {
		return -1
	}
	return int(fd)
}

// reap collects a child if it has exited.
func reap(pid int, status *unix.WaitStatus, usage *unix.Rusage) bool {
	got, _, _ := unix.RawSyscall6(unix.SYS_WAIT4, uintptr(pid), uintptr(unsafe.Pointer(status)), unix.WNOHANG, uintptr(unsafe.Pointer(usage)), 0, 0)
	return int(got) == pid
}

// peek looks at the children that idType and id select, and collects none. It
// returns one that has exited, or 0, and whether there are any at all.
func peek(idType, id int) (exited int, exist bool) {
	var info struct { // siginfo_t, on 64-bit machines
		_   [4]int32
		pid int32
		_   [27]int32
	}
	_, _, errno := unix.RawSyscall6(unix.SYS_WAITID, uintptr(idType), uintptr(id), uintptr(unsafe.Pointer(&info)), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, 0, 0)
	return int(info.pid), errno == 0
}

// discardSIGCHLD takes the runtime's handler away, so that a child's exit wakes
// no thread to run it. Ignoring the signal would discard exit statuses too.
func discardSIGCHLD() {
	var defaultAction [4]uint64
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGCHLD), uintptr(unsafe.Pointer(&defaultAction)), 0, 8, 0, 0)
}

// send signals a process, or with a negative id a group, which may be gone.
func send(id int, signal syscall.Signal) { _ = unix.Kill(id, signal) }
