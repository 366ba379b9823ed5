package process

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// This file is for a caller that talks to a program while Run supervises it.

// Attachment gives a process descriptors of the caller's, so that Run keeps none of its output.
type Attachment struct {
	Files []int // become descriptors 0, 1 and so on; they must stay open until Run returns
	pid   atomic.Int32

	task    atomic.Uint64
	charged atomic.Int64
}

// Serve says for which task the process works from now on, and how much of its CPU time was for earlier ones.
func (t *Attachment) Serve(task uint64, charged time.Duration) {
	t.task.Store(task)
	t.charged.Store(int64(charged))
}

// Pid returns the id of the leader, or 0 before there is one. Any goroutine may call it.
func (t *Attachment) Pid() int { return int(t.pid.Load()) }

// Recorder keeps one attempt's output as Run does, for a caller that reads it itself.
type Recorder struct {
	streams [2]stream
	errs    [2]error // later output is discarded
}

// NewRecorder returns an empty Recorder. Its Finish must be called.
func (r *Runner) NewRecorder() Recorder {
	s := stream{limit: r.outputLimit, tempDir: r.tempDir}
	return Recorder{streams: [2]stream{s, s}}
}

// Stdout adds to the attempt's stdout.
func (r *Recorder) Stdout(p []byte) { r.write(0, p) }

// Stderr adds to the attempt's stderr.
func (r *Recorder) Stderr(p []byte) { r.write(1, p) }

func (r *Recorder) write(i int, p []byte) {
	if r.errs[i] == nil {
		r.errs[i] = r.streams[i].write(p)
	}
}

// Failed reports whether some output could not be kept, so that the attempt should end.
func (r *Recorder) Failed() bool { return r.errs[0] != nil || r.errs[1] != nil }

// Finish gives the outcome its output, or says there why that was not kept.
func (r *Recorder) Finish(o *Outcome) { o.keep(r.streams[0], r.streams[1], r.errs[0], r.errs[1]) }

// Waiter waits for descriptors, and holds a thread only briefly. Only Interrupt may be called from
// another goroutine.
type Waiter struct {
	poller      *poller
	interrupted atomic.Bool
}

// NewWaiter returns a Waiter, which holds one descriptor.
func NewWaiter() (*Waiter, error) {
	p, err := newPoller()
	return &Waiter{poller: p}, err
}

// Close frees the descriptor.
func (w *Waiter) Close() { w.poller.close() }

// Interrupt ends the present Wait, or else the next.
func (w *Waiter) Interrupt() {
	w.interrupted.Store(true)
	w.poller.interrupt()
}

// Briefly waits for a few milliseconds at most, with one system call, and reports whether it set
// any Revents. Nothing interrupts it.
func (w *Waiter) Briefly(fds []unix.PollFd) bool { return pollBriefly(fds) }

// Wait returns when a descriptor is ready, ctx is done or the deadline has come, and sets the Revents.
func (w *Waiter) Wait(ctx context.Context, fds []unix.PollFd, deadline time.Time) {
	p := w.poller
	// The descriptors are watched only meanwhile, or each write would also wake the runtime's poller.
	for _, fd := range fds {
		if p.add(int(fd.Fd), uint32(fd.Events)) != nil {
			deadline = time.Now().Add(pollEvery)
		}
		defer p.remove(int(fd.Fd))
	}
	p.expired = true // an interrupt may have replaced the deadline
	p.setDeadline(deadline)
	defer context.AfterFunc(ctx, p.interrupt)()
	if !w.interrupted.Swap(false) {
		p.wait()
	}
	for _, err := unix.Poll(fds, 0); err == unix.EINTR; {
		_, err = unix.Poll(fds, 0)
	}
}

// Crowded returns an ErrCrowded if that is what err amounts to, or else err.
func Crowded(err error) error {
	if full := crowded(err); full != nil {
		return full
	}
	return err
}
