package coordinator

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"salvo/internal/cluster/submit"
	"salvo/internal/store/tally"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

const (
	checkEvery = time.Second
	// saveEvery leaves time to write the job log, which is promised every 5 s.
	saveEvery = 4 * checkEvery
	// saveAfterRows bounds what status must read of the log.
	saveAfterRows = 100_000
)

// describe returns what the task log does not tell of the job.
func (j *job) describe() schema.Run {
	state := j.intake.State()
	g := j.gaugeNow(state, j.roster.Count())
	j.mu.Lock()
	run, reason := j.run, j.stopping.reason
	j.mu.Unlock()
	if run.State, run.Rate, run.SecondsLeft = g.State, g.Rate, g.SecondsLeft; run.State == schema.Stopping {
		run.Reason = reason
	}
	run.Updated, run.Total, run.Counting, run.Open = time.Now(), state.Total, state.Counting, state.Open
	run.Stages, run.Replay = j.intake.Stages(), j.intake.ReplayAnswer()
	run.Workers, run.Missing = j.roster.Workers(), j.roster.Missing(false)
	j.addUp(&run)
	run.Resources = j.ledger.Resources(run.Workers)
	run.Waits = j.countWaits(&run)
	run.Waiting = waitingText(j.unserved(state), run.Resources)
	run.Unfit = state.Unfit > 0 && j.unserved(state) != "" && !j.config.Invites && !j.elastic() && j.config.Pool == nil
	return run
}

// keepRecords renews the job's files, and watches the health of its store.
func (j *job) keepRecords(ctx context.Context) error {
	ticker := time.NewTicker(checkEvery / 2)
	defer ticker.Stop()
	checked, saved := time.Now(), time.Time{}
	var rested time.Time // until when a slow file server is spared a save that is not due
	var last schema.Run
	var savedRows, rows uint64
	for ctx.Err() == nil {
		// Tasks from a pipe have no other copy, and may not be published for long.
		if err := j.journal.Sync(); err != nil {
			return err
		}
		if time.Since(checked) >= checkEvery {
			if err := cmp.Or(j.collector.Check(), j.broker.Check()); err != nil {
				return err
			}
			checked = time.Now()
		}
		// Someone who finds the job killed should know how large it was.
		state := j.intake.State()
		if time.Since(saved) >= saveEvery || last.Counting && !state.Counting && time.Now().After(rested) {
			last, saved = j.describe(), time.Now()
			if _, err := j.save(last); err != nil {
				return err
			}
			rested = time.Now().Add(2 * time.Since(saved))
		}
		if j.collector.Tally(func(t *tally.Tally) { rows = t.Rows() }); rows-savedRows > saveAfterRows {
			savedRows = rows
			if err := j.collector.Save(); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
	return nil
}

// save writes the job's state for other commands and for people. It returns the
// status also with an error.
func (j *job) save(run schema.Run) (status terminal.Status, err error) {
	if j.config.Broker.Listen != "" || len(j.config.Broker.URLs) > 0 { // or else no worker job could join
		run.WorkerJobs, run.WorkersGranted = submit.SumOfGrants(j.dir.Path)
	}
	run.Submitted = run.Rounds > 0 && !run.State.Live() && submit.WasSubmitted(j.dir.Path)
	j.collector.Tally(func(t *tally.Tally) { status = terminal.NewStatus(j.config.Dir, run, t) })
	if err := j.lock.Check(); err != nil {
		return status, err
	}
	var text bytes.Buffer
	if err := terminal.WriteJobLog(&text, status); err != nil {
		return status, err
	}
	var snapshot errgroup.Group
	snapshot.Go(j.collector.Save)
	return status, cmp.Or(j.dir.SaveRecords(run, text.Bytes()), snapshot.Wait())
}
