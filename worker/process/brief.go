package process

import (
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// briefTime is under the 10 ms after which the runtime preempts a goroutine.
const briefTime = 8 * time.Millisecond

// briefRoom is how many more attempts may keep one of the runtime's processors
// while they wait.
var briefRoom atomic.Int32

// makeBriefRoom adds a processor, which is always left for other goroutines.
func makeBriefRoom() {
	processors := runtime.GOMAXPROCS(0)
	runtime.GOMAXPROCS(processors + 1)
	briefRoom.Store(int32(processors))
}

// awaitBriefly waits for a leader that is likely to exit soon, and reports whether
// it did. The kernel then wakes this very thread. Through the runtime's poller, the
// exit would wake another thread first.
func (a *attempt) awaitBriefly() bool {
	return a.slot.brief && a.pidfd >= 0 && pollBriefly([]unix.PollFd{{Fd: int32(a.pidfd), Events: unix.POLLIN}})
}

// pollBriefly reports whether a descriptor became ready within briefTime.
func pollBriefly(fds []unix.PollFd) bool {
	defer briefRoom.Add(1)
	if briefRoom.Add(-1) < 0 {
		return false
	}
	// The kernel counts the timeout down in place.
	timeout := unix.NsecToTimespec(int64(briefTime))
	for {
		n, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&fds[0])), uintptr(len(fds)), uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
		if errno != unix.EINTR {
			return errno == 0 && n > 0
		}
		// The runtime has sent a signal, to stop the world or to preempt this goroutine.
		// Going on through its poller could leave the slot idle for 10 ms or more: while
		// other slots wait here, no thread may be looking at that.
		runtime.Gosched()
	}
}
