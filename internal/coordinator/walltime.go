package coordinator

import (
	"context"
	"time"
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
	j.setDeadline(deadline)
	return nil
}

func (j *job) setDeadline(deadline time.Time) {
	j.mu.Lock()
	j.run.Deadline = deadline
	j.mu.Unlock()
	if stopAt, _ := j.stopTime(); !j.config.Terms.StartAnyway {
		j.roster.SetDeadline(stopAt)
	}
}

// stopTime returns when to begin stopping, or zero, and the grace that then
// leaves time to write the last rows.
func (j *job) stopTime() (at time.Time, grace time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.run.Deadline.IsZero() {
		return time.Time{}, 0
	}
	// A limit that is lowered while the job runs can no longer be refused.
	margin, grace, _ := j.config.Terms.StopMargin(j.run.Deadline.Sub(j.run.Started))
	return j.run.Deadline.Add(-margin), grace
}

func (j *job) watchDeadline(ctx context.Context) {
	ticker := time.NewTicker(askAgainEvery)
	defer ticker.Stop()
	for j.config.Walltime == 0 {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if deadline, err := j.config.Allocation.Deadline(ctx); err == nil {
				j.setDeadline(deadline)
			}
		}
	}
}
