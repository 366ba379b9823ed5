package coordinator

import (
	"context"
	"time"

	"salvo/internal/node/suspension"
)

// askAgainEvery lets a job notice that its time limit was changed.
const askAgainEvery = 5 * time.Minute

// findDeadline returns the end of the walltime, or zero if none is known.
func (j *job) findDeadline(ctx context.Context) time.Time {
	if j.config.Walltime > 0 {
		return j.run.Started.Add(j.config.Walltime)
	}
	deadline, err := j.config.Allocation.Deadline(ctx)
	if err != nil {
		j.sayf("%v: running with no deadline; --walltime sets one", err)
	}
	return deadline
}

// setFirstDeadline refuses a grace for which the walltime has no room.
func (j *job) setFirstDeadline(deadline time.Time) error {
	if _, _, err := j.config.Terms.StopMargin(deadline.Sub(j.run.Started)); err != nil && !deadline.IsZero() {
		return err
	}
	j.deadline.Set(deadline)
	j.noteDeadline()
	return nil
}

// noteDeadline passes on a deadline that has moved. Call it before judging by the time.
func (j *job) noteDeadline() {
	deadline := j.deadline.Time()
	j.mu.Lock()
	moved := !deadline.Equal(j.run.Deadline)
	j.run.Deadline = deadline
	j.mu.Unlock()
	if !moved {
		return
	}
	if stopAt, _ := j.stopTime(); !j.config.Terms.StartAnyway {
		j.roster.SetDeadline(stopAt)
	}
}

// stopTime returns when to begin stopping, or zero, and the grace that then
// leaves time to write the last rows.
func (j *job) stopTime() (at time.Time, grace time.Duration) {
	deadline := j.deadline.Time()
	if deadline.IsZero() {
		return time.Time{}, 0
	}
	// A limit that is lowered while the job runs can no longer be refused.
	margin, grace, _ := j.config.Terms.StopMargin(deadline.Sub(j.run.Started) - suspension.Total())
	return deadline.Add(-margin), grace
}

// watchDeadline keeps asking the scheduler. For a deadline from --walltime it asks only
// after a suspension, which may not put that off beyond the scheduler's own.
func (j *job) watchDeadline(ctx context.Context) {
	if j.config.Walltime == 0 {
		j.deadline.Follow(ctx, time.Tick(askAgainEvery), j.config.Allocation.Deadline)
		return
	}
	j.deadline.Follow(ctx, nil, func(ctx context.Context) (time.Time, error) {
		limit, err := j.config.Allocation.Deadline(ctx)
		if end := j.deadline.Time(); limit.IsZero() || end.Before(limit) {
			return end, err
		}
		if given := j.run.Started.Add(j.config.Walltime); limit.Before(given) {
			return given, err
		}
		return limit, err
	})
}
