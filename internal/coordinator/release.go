package coordinator

import (
	"context"
	"slices"
	"strings"
	"time"

	"salvo/internal/node/slots"
	"salvo/internal/units"
)

// atTail reports whether all the tasks that the job has left are running, each on one node, and no more can be
// expected. A job that was added to may be so again, as by its own tasks.
func (j *job) atTail() bool {
	state, count := j.intake.State(), j.roster.Count()
	_, added := j.journal.Count()
	return !state.Open && !state.Counting && added == 0 && !count.Paused && state.Offered+state.Blocked+state.Delayed == 0 &&
		state.Admitted > 0 && state.Admitted <= uint64(count.Running)+state.TooLong &&
		!slices.ContainsFunc(j.ledger.Pending(), func(tasks slots.Pending) bool { return tasks.Waiting > 0 || tasks.Open && tasks.Demand.Ranks > 1 })
}

// releaseNodes gives the nodes back that have been spare at the job's tail for Config.ReleaseIdle. Their workers
// leave first, so no task is ended by it.
func (j *job) releaseNodes(ctx context.Context) {
	ticker := time.NewTicker(max(j.config.ReleaseIdle/4, time.Second/2))
	defer ticker.Stop()
	var since map[string]time.Time
	var gone []string
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		var due []string
		before := since
		if since = map[string]time.Time{}; j.atTail() {
			for _, name := range j.roster.Spare() {
				if since[name] = units.Earlier(before[name], time.Now()); time.Since(since[name]) >= j.config.ReleaseIdle {
					due = append(due, name)
				}
			}
		}
		empty := j.roster.Release(due)
		if len(empty) == len(gone) {
			continue
		}
		if err := j.config.Allocation.Shrink(ctx, empty); ctx.Err() != nil {
			return
		} else if err != nil {
			j.sayf("the job keeps its idle nodes: %v", err)
			j.roster.Reclaim(func(name string) bool { return !slices.Contains(gone, name) })
			return
		}
		fresh := slices.DeleteFunc(slices.Clone(empty), func(name string) bool { return slices.Contains(gone, name) })
		j.sayf("no task is left to start, so the job has given %s back to the scheduler", strings.Join(fresh, ", "))
		gone = empty
		j.mu.Lock()
		for _, name := range fresh {
			j.released[name] = time.Now()
		}
		j.mu.Unlock()
	}
}
