package process

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"salvo/internal/node/suspension"
	"salvo/internal/units"
	"salvo/schema"
)

const (
	// pollEvery is for what nothing announces, such as the end of a leftover.
	pollEvery = 10 * time.Millisecond
	// killTime is how long to wait for processes that even KILL does not end, as
	// when they wait for a file server. It is under the time after the grace at which
	// a job takes a stopping worker for lost.
	killTime = 3 * time.Second
)

// attempt is one run of a task. Its first process is the leader.
type attempt struct {
	runner *Runner
	slot   *slot
	spec   Spec
	serial uint64 // unique in this process, and ascending
	dir    string
	memory int64 // the task's limit, for a patrol that may outlast spec

	// Other goroutines use these too.
	leaderGone atomic.Bool
	overLimit  atomic.Bool
	peak       atomic.Int64 // bytes; the most that a sample found
	orphanCPU  [2]atomic.Int64
	orphanExit atomic.Int32 // of the latest orphan that failed
	peeks      Mailbox

	strikes int // samples in a row over the memory limit; the patrol's own

	script     script
	list       bool // the leader starts the commands of a list, and may never call exec
	pid, pidfd int
	stuckPid   int // the process for which the slot is stuck
	captures   [2]capture
	polling    bool              // the poller lacks a descriptor, so waits must be short
	unstarted  bool              // it was ended before the leader reached its program
	timeoutAt  suspension.Moment // when its maxtime is over
	termAt     suspension.Moment // when it was sent TERM
	killAt     time.Time         // when it was sent KILL
	lookAt     time.Time         // when lookAtPeak is due
	seenPeak   int64             // bytes; the most that it found
	outcome    Outcome
}

func (r *Runner) newAttempt(s *slot, spec Spec) *attempt {
	a := &attempt{runner: r, slot: s, spec: spec, dir: r.resolve(spec.Task.Dir), memory: spec.Task.Memory, pidfd: -1}
	for i := range a.captures {
		a.captures[i] = capture{stream: stream{limit: r.outputLimit, tempDir: r.tempDir}, read: -1, write: -1}
	}
	a.outcome.Start, a.outcome.Exit = time.Now(), schema.NoExit
	if spec.Task.MaxTime > 0 {
		a.timeoutAt = suspension.At(a.outcome.Start.Add(spec.Task.MaxTime))
	}
	tasks.join(a)
	return a
}

// overBeforeStart reports whether the attempt has been stopped or is out of time,
// so that no process may start. If so, it completes the outcome.
func (a *attempt) overBeforeStart(ctx context.Context) bool {
	switch {
	case ctx.Err() != nil, a.slot.killed.Load():
		a.outcome.Ended = Stopped
	case a.limitPassed():
		a.outcome.Ended, a.outcome.Reason = TimedOut, a.pastMaxTime()
	default:
		return false
	}
	a.outcome.Elapsed = time.Since(a.outcome.Start)
	return true
}

func (a *attempt) pastMaxTime() string {
	return "ran past its maxtime of " + units.FormatTime(a.spec.Task.MaxTime)
}

// supervise follows a started leader to its end and completes the outcome, unless
// the leader never reached its program: then it returns why.
func (a *attempt) supervise(ctx context.Context) error {
	status, usage := a.awaitLeader(ctx)
	closeFD(&a.pidfd)
	if !a.slot.stuck && a.outcome.Ended == Exited {
		if _, err := a.slot.starter.Result(); err != nil {
			a.polling = false
			return err
		}
	}
	a.outcome.Elapsed = time.Since(a.outcome.Start)
	a.leaderGone.Store(true)
	if a.slot.stuck || tasks.mayHaveLeftovers(a) {
		a.endLeftovers(ctx)
	}

	o := &a.outcome
	o.UserCPU = time.Duration(usage.Utime.Nano() + a.orphanCPU[0].Load())
	o.SystemCPU = time.Duration(usage.Stime.Nano() + a.orphanCPU[1].Load())
	kernelPeak := ownPeak(usage.Maxrss << 10)
	o.MaxRSS = max(kernelPeak, a.seenPeak, a.peak.Load())
	if status.Signaled() {
		o.Signal = status.Signal()
	} else {
		o.Exit = status.ExitStatus()
	}
	a.judgeMemory(kernelPeak)
	a.collectOutput()
	if a.unstarted && o.Ended == TimedOut {
		o.Reason += " before its program started: a file server may have stalled"
	}
	return nil
}

func (a *attempt) awaitLeader(ctx context.Context) (status unix.WaitStatus, usage unix.Rusage) {
	p := a.slot.poller
	if tasks.pidfds {
		a.pidfd = openPidfd(a.pid)
		if a.awaitBriefly() && reap(a.pid, &status, &usage) {
			return status, usage
		}
		a.polling = a.pidfd < 0 || p.add(a.pidfd, unix.EPOLLIN|unix.EPOLLONESHOT) != nil
	}
	a.watchOutput()
	for {
		limit := a.nextLimit()
		deadline := units.Earlier(limit, a.lookAtPeak())
		if a.polling {
			deadline = units.Earlier(deadline, time.Now().Add(pollEvery))
		}
		p.setDeadline(deadline)
		if reap(a.pid, &status, &usage) {
			return status, usage
		}
		if !a.killAt.IsZero() && !time.Now().Before(limit) {
			if leader, _ := readProc(a.pid); leader.state != 'R' {
				a.slot.stuck, a.stuckPid = true, a.pid
				return unix.WaitStatus(unix.SIGKILL), usage
			}
			a.killAt = time.Now() // it is freeing much memory
		}
		if a.enforce(ctx) || !a.nextLimit().Equal(limit) {
			continue
		}
		a.wait()
	}
}

// nextLimit returns when the next signal is due or, after KILL, when to give up
// waiting. It returns the zero time for never.
func (a *attempt) nextLimit() time.Time {
	switch {
	case !a.killAt.IsZero():
		return a.killAt.Add(killTime)
	case !a.termAt.IsZero():
		return a.termAt.Time().Add(time.Duration(a.runner.grace.Load()))
	}
	return a.timeoutAt.Time()
}

// limitPassed reads the time first: a suspension after that can only put the limit off.
func (a *attempt) limitPassed() bool {
	now, limit := time.Now(), a.nextLimit()
	return !limit.IsZero() && !now.Before(limit)
}

// enforce sends the signal that is due, and reports whether there was one.
func (a *attempt) enforce(ctx context.Context) bool {
	due := a.limitPassed()
	switch {
	case !a.killAt.IsZero():
		return false
	case a.overLimit.Load():
		a.kill(OutOfMemory)
	case a.slot.killed.Load():
		a.kill(Stopped)
	case due && !a.termAt.IsZero():
		a.kill(a.outcome.Ended)
	case !a.termAt.IsZero():
		return false
	case due:
		a.outcome.Reason = a.pastMaxTime()
		a.terminate(TimedOut)
	case ctx.Err() != nil:
		a.terminate(Stopped)
	case a.captures[0].err != nil, a.captures[1].err != nil:
		a.terminate(Exited) // collectOutput says why
	default:
		return false
	}
	return true
}

func (a *attempt) terminate(cause Cause) {
	a.outcome.Ended, a.termAt = cause, suspension.At(time.Now())
	if leader, _ := readProc(a.pid); leader.beforeExec && !a.list && !a.leaderGone.Load() {
		a.unstarted = true
		a.kill(cause) // it has no state to save
		return
	}
	targets := []int{-a.pid}
	for _, m := range tasks.membersOf(a) {
		if m.group != a.pid {
			targets = append(targets, m.pid)
		}
	}
	for _, id := range targets {
		send(id, unix.SIGTERM)
		send(id, unix.SIGCONT) // a stopped process would not see it
	}
}

func (a *attempt) kill(cause Cause) {
	a.outcome.Ended, a.killAt = cmp.Or(a.outcome.Ended, cause), time.Now()
	send(-a.pid, unix.SIGKILL)
	if !a.leaderGone.Load() {
		send(a.pid, unix.SIGKILL) // it may have joined another group
	}
}

func (a *attempt) watchOutput() {
	for i := range a.captures {
		if c := &a.captures[i]; c.read >= 0 && !c.watched {
			c.watched = a.slot.poller.add(c.read, unix.EPOLLIN) == nil
			a.polling = a.polling || !c.watched
		}
	}
}

// wait blocks until something happens, and takes the output that is ready.
func (a *attempt) wait() {
	p := a.slot.poller
	a.peeks.answer(a.spec.Task, a.outcome.Start, &a.captures[0].stream, &a.captures[1].stream)
	events := p.wait()
	for i := range a.captures {
		c := &a.captures[i]
		ready := a.polling
		for _, event := range events {
			ready = ready || int(event.Fd) == c.read
		}
		if ready {
			c.drain(p)
		}
	}
}

func (a *attempt) collectOutput() {
	stdout, stderr := &a.captures[0], &a.captures[1]
	stdout.drain(a.slot.poller)
	stderr.drain(a.slot.poller)
	a.closePipes()
	a.slot.brief = a.outcome.Elapsed < briefTime && max(stdout.size, stderr.size) < pipeSize/2
	a.outcome.keep(stdout.stream, stderr.stream, stdout.err, stderr.err)
}

func (a *attempt) closePipes() {
	for i := range a.captures {
		a.captures[i].close(a.slot.poller)
	}
}
