package worker

import (
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"salvo/internal/printed"
	"salvo/schema"
	"salvo/worker/process"
)

const stoppedReason = "its worker was stopped"

func setResult(r *schema.Result, task *schema.Task, outcome *process.Outcome, host string) {
	status := schema.Failure
	switch {
	case outcome.Ended == process.TimedOut:
		status = schema.Timeout
	case outcome.Ended == process.OutOfMemory:
		status = schema.Memory
	case outcome.Exit == 0:
		status = schema.Success
	}
	*r = task.Result(status, outcome.Reason)
	r.Host, r.Exit, r.Start, r.Elapsed = host, outcome.Exit, outcome.Start, outcome.Elapsed
	r.UserCPU, r.SystemCPU, r.MaxRSS = outcome.UserCPU, outcome.SystemCPU, outcome.MaxRSS
	r.OutputAt, r.Output = schema.Inline, outcome.Output.Tail()
	r.StdoutBytes, r.StderrBytes, r.DroppedBytes = outcome.Output.Stdout, outcome.Output.Stderr, outcome.Output.Dropped
	if status == schema.Failure && r.StderrBytes > 0 {
		r.ErrorLine = printed.ErrorLine(outcome.Output.EndOfStderr(printed.ErrorWindow))
	}
	if outcome.Signal != 0 {
		if r.Signal = unix.SignalName(outcome.Signal); r.Signal == "" {
			r.Signal = outcome.Signal.String()
		}
	}
}

// overrule replaces the status that the task's exit gave it.
func (e *entry) overrule(status schema.Status, reason string) {
	e.result.Status, e.result.Reason, e.result.ErrorLine = status, reason, ""
}

// delayedResult is a result that is held back, in case a signal to stop is on its way.
// A scheduler signals every process of a job, in no order, so a task can die of
// that signal, or catch it and exit, before its worker hears anything.
type delayedResult struct {
	entry
	until time.Time
}

// stopSignals are those with which schedulers and terminals end a job.
var stopSignals = []syscall.Signal{
	syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGKILL,
	syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGXCPU,
}

// signalDelay returns how long to hold a result back: the likelier that a signal
// ended the task, the longer. Brief tasks that exit are not delayed.
func signalDelay(outcome *process.Outcome) time.Duration {
	switch {
	case outcome.Ended != process.Exited:
		return 0
	case slices.Contains(stopSignals, outcome.Signal), slices.Contains(stopSignals, syscall.Signal(outcome.Exit-128)):
		return 2 * time.Second
	case outcome.Exit != 0 && outcome.Elapsed > 50*time.Millisecond:
		return 500 * time.Millisecond
	case outcome.Elapsed > 2*time.Second:
		return 50 * time.Millisecond
	}
	return 0
}

// releaseDelayed posts the results whose time is up, or all if the worker stops.
func (s *session) releaseDelayed(now time.Time) {
	s.delayed = slices.DeleteFunc(s.delayed, func(d delayedResult) bool {
		if s.mode < schema.Stop && now.Before(d.until) {
			return false
		}
		if s.mode >= schema.Signalled {
			d.overrule(schema.Interrupted, stoppedReason)
		}
		s.post(&d.entry)
		return true
	})
}
