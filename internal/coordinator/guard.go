package coordinator

import (
	"errors"
	"os"
	"time"

	"salvo/internal/store/tally"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

const (
	guardEvery = 250 * time.Millisecond
	// stallLimit is how long a job that was told to stop may take to start or to end. It leaves
	// time for flush to give up first.
	stallLimit = 2*leaveWithin + 2*time.Second
	// insistedLimit takes its place after a second signal.
	insistedLimit = leaveWithin
	// printLimit and sayLimit bound its wait for the readers of stdout and of stderr.
	printLimit = 5 * time.Second
	sayLimit   = time.Second
)

// ending is what Run returns.
type ending struct {
	summary Summary
	err     error
}

// guard waits for the job's own goroutine, and passes signals on to it. No call can end a wait for
// a file server, so once a stop is overdue it leaves that goroutine behind. To the job's files,
// that is as safe as kill -9.
func (j *job) guard(ended <-chan ending) ending {
	ticker := time.NewTicker(guardEvery)
	defer ticker.Stop()
	var signalled time.Time
	// Ticks are counted, and not the clock, so that a suspension adds nothing.
	for waited, limit := time.Duration(0), stallLimit; waited < limit; {
		select {
		case e := <-ended:
			return e
		case signal := <-j.config.Signals:
			if j.hurry(); signalled.IsZero() {
				signalled = time.Now()
			} else if time.Since(signalled) > echoWithin {
				limit = insistedLimit
			}
			select {
			case j.signals <- signal:
			default: // it has not yet taken the earlier ones
			}
		case <-ticker.C:
			if stopAt, _ := j.stopTime(); !stopAt.IsZero() && time.Now().After(stopAt) {
				j.hurry()
			}
			if waited += guardEvery; j.responsive.Swap(false) || j.hurried.Err() == nil {
				waited = 0
			}
		}
	}
	return j.abandon()
}

// abandon describes a job that could not end in order. It touches no file.
func (j *job) abandon() ending {
	stalled := "the file system of " + j.config.Dir + ", or of its store, may have stalled"
	if !j.started.Load() {
		return ending{err: errors.New("gave up a start that was still under way when it had to stop: " + stalled)}
	}
	j.sayf("gave up saving the job's last state: %s. Tasks without a row will run again", stalled)
	run := j.describe()
	j.mu.Lock()
	run.End(schema.Stopped, j.stopping.reason, j.stopping.cause)
	j.mu.Unlock()
	if run.Open = false; run.Reason == "" {
		run.Reason = "its files could not be saved"
	}
	summary := Summary{Replay: j.intake.ReplayAnswer(), Stalled: true}
	j.collector.Tally(func(t *tally.Tally) { summary.Status = terminal.NewStatus(j.config.Dir, run, t) })
	return ending{summary: summary}
}

// hurry notes that the job has been told to stop, by a signal, by cancel or by its walltime. Until
// then it waits as long as it takes for a file server, or for the reader of its output.
func (j *job) hurry() {
	if j.markHurried(); j.config.Hurry != nil {
		j.config.Hurry()
	}
}

// await reports whether done closed before another signal came, or within limit of a call of hurry.
func (j *job) await(done <-chan struct{}, signals <-chan os.Signal, limit time.Duration) bool {
	hurried := j.hurried.Done()
	var overdue <-chan time.Time
	for {
		select {
		case <-done:
			return true
		case <-hurried:
			hurried, overdue = nil, time.After(limit)
		case <-overdue:
			return false
		case <-signals:
			return false
		}
	}
}
