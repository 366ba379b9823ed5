package coordinator

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"salvo/internal/units"
	"salvo/schema"
)

// end takes the job down, in the order that loses nothing: no more tasks, no
// more workers, the last rows, the broker, the records, and last the lock.
func (j *job) end() Summary {
	j.feeding.end()
	stragglers := j.roster.Count().Present > 0
	j.roster.GiveUp()
	missing := j.roster.Missing(true)
	if j.intake.State().Admitted > 0 {
		j.flush()
	}
	state := j.intake.Seal()
	j.collecting.end()
	j.losses.Wait()
	j.closeBroker()
	if stragglers || len(missing) > 0 || j.roster.Count().Expected > 0 {
		j.launcher.Close(0)
	} else {
		j.launcher.Close(leaveWithin) // a scheduler takes a moment to close its step
	}

	var files errgroup.Group
	files.Go(j.collector.Check)
	// The loss of the directory is the cause of whatever else has failed.
	if lost, err := j.lock.Confirm(), files.Wait(); lost != nil {
		j.broken, j.stopping.why = true, why{reason: lost.Error()}
	} else if err != nil && !j.broken {
		j.broken, j.stopping.why = true, why{reason: err.Error()}
	}
	run := j.describe()
	run.End(schema.Finished, "", "")
	run.Missing, run.Open = missing, false
	switch {
	case state.Left || state.Open || j.broken:
		run.State, run.Cause = schema.Stopped, j.stopping.cause
		run.Reason = cmp.Or(j.stopping.reason, "the replay is over, and other tasks have yet to run")
	case state.Cut:
		run.State, run.Reason = schema.Stopped, j.input.Label()+" was not read to its end, so tasks may be missing"
	default:
		j.removeStore()
	}
	summary := Summary{Replay: j.intake.ReplayAnswer(), Signalled: j.stopping.signalled}
	if summary.Idle = run.State == schema.Finished && j.before.State == schema.Finished && state.Ever == 0; summary.Idle {
		j.before.Total, j.before.Rounds, j.before.Granted = run.Total, run.Rounds, run.Granted
		run = j.before
	}
	var err error
	if summary.Status, err = j.save(run); err != nil && !j.broken {
		j.sayf("%v", err)
	}
	defer awaitLaterStamps(time.Now())
	j.release()
	summary.Unprinted = j.endPrinter()
	return summary
}

// flush logs what the workers reported before they left.
func (j *job) flush() {
	j.mu.Lock()
	broken := j.broken
	j.mu.Unlock()
	if broken {
		return
	}
	ctx, cancel := context.WithTimeout(j.collecting.ctx, 2*leaveWithin)
	defer cancel()
	defer context.AfterFunc(ctx, j.collecting.cancel)()
	j.losses.Wait()
	if err := j.collector.Flush(ctx, j.broker); err != nil {
		j.sayf("the last results were not logged in %s, so their tasks may run again", units.RoughTime(2*leaveWithin))
	}
}

func (j *job) closeBroker() {
	j.brokerClosed.Do(func() {
		j.background.Go(func() error {
			j.dir.RemoveAccess()
			return nil
		})
		j.broker.Close()
	})
}
