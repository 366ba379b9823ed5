package process

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// poller waits for the descriptors of one task. It is an epoll instance inside
// the runtime's own, so a waiting task holds no thread.
//
// Only interrupt may be called from another goroutine. Whoever calls it first
// stores the reason, and the owner looks for reasons between setDeadline and wait.
type poller struct {
	fd       int
	file     *os.File
	conn     syscall.RawConn
	poll     func(uintptr) bool
	deadline time.Time
	expired  bool
	events   [3]unix.EpollEvent
	ready    int
}

func newPoller() (*poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("make an epoll instance: %w", err)
	}
	_ = unix.SetNonblock(fd, true) // if not, the deadline below fails
	p := &poller{fd: fd, file: os.NewFile(uintptr(fd), "epoll")}
	if err = p.file.SetReadDeadline(time.Time{}); err == nil {
		p.conn, err = p.file.SyscallConn()
	}
	if err != nil {
		p.close()
		return nil, fmt.Errorf("watch an epoll instance: %w", err)
	}
	p.poll = func(fd uintptr) bool {
		n, _ := unix.EpollWait(int(fd), p.events[:], 0)
		p.ready = max(n, 0)
		return n != 0
	}
	return p, nil
}

func (p *poller) close() { p.file.Close() }

func (p *poller) add(fd int, events uint32) error {
	return unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

func (p *poller) remove(fd int) { _ = unix.EpollCtl(p.fd, unix.EPOLL_CTL_DEL, fd, nil) }

// setDeadline bounds the following waits. The zero time lifts the bound.
func (p *poller) setDeadline(t time.Time) {
	if p.expired || !t.Equal(p.deadline) {
		p.deadline, p.expired = t, false
		_ = p.file.SetReadDeadline(t)
	}
}

func (p *poller) interrupt() { _ = p.file.SetReadDeadline(time.Unix(1, 0)) }

// wait returns the events that are ready, or none after the deadline or an interrupt.
func (p *poller) wait() []unix.EpollEvent {
	p.ready = 0
	p.expired = p.conn.Read(p.poll) != nil
	return p.events[:p.ready]
}
