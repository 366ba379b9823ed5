package coordinator

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"salvo/internal/units"
	"salvo/internal/view/terminal"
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
	// echoWithin is how soon after the first a signal counts as the same one, which came by two ways.
	echoWithin = 50 * time.Millisecond
)

// watch is what the supervisor remembers between ticks.
type watch struct {
	signalled  time.Time // when INT or TERM first came
	admitted   uint64    // tasks, at the last look
	lacking    string    // what the user was last told that some tasks wait for
	heap       heapPacer
	stagesSeen time.Duration // how long ago the stages were last looked at
	// For how long the job has had nothing that it can run, no worker, and no progress.
	idle, workerless, stalled time.Duration
	// For how long some tasks have had no worker that can run them, and a closed job only tasks that are too large.
	unserved, unfit time.Duration
	hopeless        time.Duration // for which all tasks have waited for workers that the pool cannot get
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
		j.responsive.Store(true)
		select {
		case signal := <-j.signals:
			j.onSignal(signal, &w)
		case <-j.wake:
		case <-ticker.C:
			now := time.Now()
			passed, last = min(now.Sub(last), maxTick), now
			j.roster.Tick(passed)
			j.ledger.Tick(passed, now)
			w.heap.adjust()
		}
		j.noteDeadline()
		if j.stopMode() == schema.Work {
			j.work(passed, &w)
		} else if j.haveLeft(passed) {
			return
		}
		if passed > 0 && j.gauge(passed, &w) {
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
		j.stopWithin(schema.Stop, why{state.Hold.Reason, state.Hold.Cause}, j.config.Terms.Grace)
		return
	}
	j.checkHalt(state)
	// For a file, workers start with its first due task, since it may have none. For a pipe or an
	// open job they start at once, so that the first task need not wait for them.
	first := w.admitted == 0 && state.Ever > 0
	if first || passed > 0 && state.Ever > 0 || state.Ever == 0 && (state.Open || j.source != nil && j.source.Stream) {
		j.launcher.Fill()
	}
	if first && j.elastic() && j.config.Pool == nil && j.roster.Count().Joined == 0 {
		j.sayf("waiting for workers: start them with %s", terminal.Command("worker", j.config.Dir))
	}
	if w.idle += passed; !state.Quiet && !j.onlyUnfit(state) || state.Ever != w.admitted {
		w.idle, w.admitted = 0, state.Ever
	}
	if passed == 0 {
		return
	}
	if state.Open && j.config.Linger > 0 && w.idle > j.config.Linger {
		if err := j.intake.Close(); err != nil {
			j.breakDown(err)
		}
	}
	j.checkWalltime()
	j.watchFleet(passed, state, j.roster.Count(), w)
}
