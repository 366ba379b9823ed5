package process

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// closeFD sets *fd to -1, and ignores one that is -1 already.
func closeFD(fd *int) {
	if *fd >= 0 {
		unix.Close(*fd)
		*fd = -1
	}
}

// openPidfd returns -1 on failure, as always before Linux 5.3.
func openPidfd(pid int) int {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return -1
	}
	return fd
}

// reap collects a child if it has exited.
func reap(pid int, status *unix.WaitStatus, usage *unix.Rusage) bool {
	got, _ := unix.Wait4(pid, status, unix.WNOHANG, usage)
	return got == pid
}

// peek looks at the children that idType and id select, and collects none. It
// returns one that has exited, or 0, and whether there are any at all.
func peek(idType, id int) (exited int, exist bool) {
	var info struct { // siginfo_t, on 64-bit machines
		_   [4]int32
		pid int32
		_   [27]int32
	}
	_, _, errno := unix.Syscall6(unix.SYS_WAITID, uintptr(idType), uintptr(id), uintptr(unsafe.Pointer(&info)), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, 0, 0)
	return int(info.pid), errno == 0
}

// send signals a process, or with a negative id a group, which may be gone.
func send(id int, signal syscall.Signal) { _ = unix.Kill(id, signal) }
