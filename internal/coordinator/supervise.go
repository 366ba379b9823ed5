package coordinator

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"salvo/internal/coordinator/fleet"
	"salvo/internal/units"
	"salvo/internal/view/terminal"
	"salvo/producer/intake"
	"salvo/schema"
)

const (
	tickEvery = 100 * time.Millisecond
	// dozeEvery takes its place while the job has had no task for dozeAfter.
	dozeEvery = 250 * time.Millisecond
	dozeAfter = 3 * time.Second
	// maxTick is the most that one tick counts for. More means that this process
	// was suspended, and its workers could not be heard.
	maxTick = 3 * tickEvery
	// leaveWithin is how long workers may take to leave, beyond their tasks' grace.
	leaveWithin = 5 * time.Second
	// echoWithin tells a second signal from the first arriving by two ways.
	echoWithin = 50 * time.Millisecond
)

// stopping is how far a job is in stopping.
type stopping struct {
	mode   schema.Mode // Work until it begins
	reason string
	left   time.Duration // for the workers to leave, from Stop on
}

// stop has the workers leave. A later call can only hasten that.
func (j *job) stop(mode schema.Mode, reason string) {
	j.stopWithin(mode, reason, j.config.Terms.Grace)
}

func (j *job) stopWithin(mode schema.Mode, reason string, grace time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := &j.stopping
	if mode <= s.mode {
		return
	}
	if s.mode == schema.Work {
		s.reason = reason
	}
	left := grace + leaveWithin
	if mode == schema.Kill {
		left = leaveWithin / 2
	}
	if s.mode < schema.Stop || left < s.left {
		s.left = left
	}
	s.mode = mode
	j.feeding.cancel()
	j.roster.Dismiss(mode, grace)
	j.poke()
}

func (j *job) stopMode() schema.Mode {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.stopping.mode
}

// breakDown stops a job that can no longer record what its tasks do.
func (j *job) breakDown(err error) {
	j.stop(schema.Kill, err.Error())
	j.mu.Lock()
	defer j.mu.Unlock()
	j.broken, j.stopping.reason = true, err.Error()
}

func (j *job) noteFailures(count int) {
	state := j.intake.State()
	if state.Counting {
		state.Total = max(state.Total, 100) // a share of the first few would halt at once
	}
	j.mu.Lock()
	j.failures += count
	failures := j.failures
	j.mu.Unlock()
	if failures >= j.config.Halt.Of(int(state.Total)) {
		j.stop(schema.Drain, "halted after "+units.Counted(uint64(failures), "failure"))
	}
}

// watch is what the supervisor remembers between ticks.
type watch struct {
	signalled time.Time // by a user, or for good
	admitted  uint64
	heap      heapPacer
	// For how long the job has had no task, no worker, and no progress.
	idle, workerless, stalled time.Duration
}

func (w *watch) period() time.Duration {
	if w.idle > dozeAfter {
		return dozeEvery
	}
	return tickEvery
}

// supervise returns when the job is over and its workers have left.
func (j *job) supervise() {
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	var w watch
	for last, period := time.Now(), tickEvery; ; {
		var passed time.Duration
		select {
		case signal := <-j.config.Signals:
			j.onSignal(signal, &w)
		case <-j.wake:
		case <-ticker.C:
			now := time.Now()
			passed, last = min(now.Sub(last), maxTick), now
			j.roster.Tick(passed)
			j.window.Tick(passed, now)
			j.sweepCancelled()
			w.heap.adjust()
		}
		if j.stopMode() == schema.Work {
			j.work(passed, &w)
		} else if j.haveLeft(passed) {
			return
		}
		if passed > 0 && j.gauge(passed) {
			w.stalled = 0
		}
		if period != w.period() {
			period = w.period()
			ticker.Reset(period)
		}
	}
}

func (j *job) onSignal(signal os.Signal, w *watch) {
	name := unix.SignalName(signal.(syscall.Signal))
	switch insistent := signal == syscall.SIGINT || signal == syscall.SIGTERM; {
	case insistent && !w.signalled.IsZero():
		if time.Since(w.signalled) > echoWithin {
			j.stop(schema.Kill, name)
		}
		return
	case insistent:
		w.signalled = time.Now()
	}
	if j.stopMode() < schema.Signalled {
		j.sayf("%s: stopping; running tasks get %s to end, and a second signal ends them at once", name, units.RoughTime(j.config.Terms.Grace))
	}
	j.stop(schema.Signalled, name)
}

// work decides whether a job that is not yet stopping should.
func (j *job) work(passed time.Duration, w *watch) {
	state := j.intake.SealIfOver()
	if state.Over {
		j.stop(schema.Stop, state.Held)
		return
	}
	// A file may turn out to hold nothing to run. Other tasks must not wait for a worker.
	first := w.admitted == 0 && state.Admitted > 0
	if first || passed > 0 && state.Admitted > 0 || state.Admitted == 0 && (state.Open || j.source != nil && j.source.Stream) {
		j.launcher.Fill()
	}
	if first && j.elastic() && j.roster.Count().Joined == 0 {
		j.sayf("waiting for workers: start them with %s", terminal.Command("worker", j.config.Dir))
	}
	if w.idle += passed; !state.Quiet || state.Admitted != w.admitted {
		w.idle, w.admitted = 0, state.Admitted
	}
	if passed == 0 {
		return
	}
	if state.Open && j.config.Linger > 0 && w.idle > j.config.Linger {
		if err := j.intake.Close(); err != nil {
			j.breakDown(err)
		}
	}
	if stopAt, grace := j.stopTime(); !stopAt.IsZero() && time.Now().After(stopAt) {
		j.stopWithin(schema.Stop, "the walltime is nearly over", grace)
	}
	j.watchFleet(passed, state, j.roster.Count(), w)
}

// elastic reports whether all workers must come from elsewhere.
func (j *job) elastic() bool { return j.config.NoLocalWorker && len(j.config.Allocation.Remote()) == 0 }

// watchFleet stops a job that has tasks and cannot expect to run them.
func (j *job) watchFleet(passed time.Duration, state intake.State, count fleet.Count, w *watch) {
	timeout, census := j.config.Broker.Timeout, j.window.Census()
	if w.workerless += passed; count.Present+count.Expected > 0 || census.Tasks == 0 || state.Open || j.elastic() && count.Joined == 0 {
		w.workerless = 0
	}
	// Where none ever joined, there is nobody to wait for.
	if w.workerless > timeout || w.workerless > 0 && count.Joined == 0 {
		j.stop(schema.Stop, strings.TrimSuffix("no workers: "+count.Fault, ": "))
	}
	waiting := census.Tasks - census.Delayed
	if state.Open {
		waiting -= census.Parked
	}
	if w.stalled += passed; waiting == 0 || count.Running > 0 || count.Paused || count.Active == 0 || count.Active < count.Present {
		w.stalled = 0
	}
	switch limit := 2*timeout + leaveWithin; {
	case w.stalled < limit:
	case census.Parked > 0:
		j.stop(schema.Stop, fmt.Sprintf("no worker is large enough for %s", units.Counted(uint64(census.Parked), "task")))
	default:
		j.stop(schema.Stop, "no task has reached a worker for "+units.RoughTime(limit))
	}
}

// haveLeft reports whether the workers have left, or their time to is up.
func (j *job) haveLeft(passed time.Duration) bool {
	if stopAt, grace := j.stopTime(); !stopAt.IsZero() && time.Now().After(stopAt) {
		j.stopWithin(schema.Stop, "", grace) // a drain must not outlast the walltime
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.stopping.mode >= schema.Stop {
		if j.stopping.left -= passed; j.stopping.left < 0 {
			return true
		}
	}
	return j.roster.Count().Present == 0
}
