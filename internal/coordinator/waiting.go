package coordinator

import (
	"cmp"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/broker"
	"salvo/internal/coordinator/ledger"
	"salvo/internal/store/tally"
	"salvo/internal/units"
	"salvo/schema"
)

// serveViews answers those who look at tasks that have not ended. They get sets of ids, and read
// the rest from the job's files and from the workers, so that a long list costs the job nothing.
func (j *job) serveViews() error {
	return errors.Join(
		broker.Backlog.Serve(j.broker, func(struct{}) (schema.Backlog, error) { return j.backlog(j.roster.Workers()).Backlog, nil }),
		broker.Locate.Serve(j.broker, func(id uint64) (schema.Holder, error) { return j.ledger.Locate(id), nil }),
		broker.Parents.Serve(j.broker, func(ids *roaring.Bitmap) (schema.Parentage, error) { return j.intake.Parentage(j.feeding.ctx, ids) }),
	)
}

// backlog is the ledger's, but what holds up the whole job comes before a lack of room.
func (j *job) backlog(workers []schema.Worker) ledger.Backlog {
	b, count := j.ledger.Backlog(workers), j.roster.Count()
	stopping := j.stopMode() != schema.Work
	switch {
	case stopping:
		b.Rest = schema.Wait{Kind: schema.ForStart, Text: "the job's next start: it is stopping"}
	case count.Paused:
		b.Rest = schema.Wait{Kind: schema.ForUnpause, Text: "the end of the job's pause"}
	case count.Present == 0:
		b.Rest = schema.Wait{Kind: schema.ForWorker, Text: "a worker to join"}
	default:
		return b
	}
	ownReasons := []schema.WaitKind{schema.ForParent, schema.ForBarrier, schema.ForRetry, schema.ForWalltime, schema.ForStart}
	for i := range b.Sets {
		if stopping || !slices.Contains(ownReasons, b.Sets[i].Kind) {
			b.Sets[i].Wait = b.Rest
		}
	}
	return b
}

// countWaits sums the backlog up, largest first.
func (j *job) countWaits(run *schema.Run) (counts []schema.WaitCount) {
	b := j.backlog(run.Workers)
	add := func(wait schema.Wait, tasks uint64) {
		at := slices.IndexFunc(counts, func(c schema.WaitCount) bool { return c.Kind == wait.Kind && c.Text == wait.Text })
		if at >= 0 {
			counts[at].Tasks, counts[at].Until = counts[at].Tasks+tasks, units.Earlier(counts[at].Until, wait.Until)
		} else if tasks > 0 {
			counts = append(counts, schema.WaitCount{Wait: wait, Tasks: tasks})
		}
	}
	placed := b.Ending.GetCardinality()
	for i, set := range b.Sets {
		placed += set.IDs.GetCardinality()
		add(set.Wait, set.IDs.GetCardinality()-b.Running[i])
	}
	j.collector.Tally(func(t *tally.Tally) { placed += t.Counts().Done })
	if run.Total > placed && j.intake.Settings().Unread {
		add(schema.Wait{Kind: b.Rest.Kind, Text: "earlier tasks: the job has not read so far"}, run.Total-placed)
	} else if run.Total > placed {
		add(b.Rest, run.Total-placed)
	}
	slices.SortStableFunc(counts, func(a, b schema.WaitCount) int { return cmp.Compare(b.Tasks, a.Tasks) })
	return counts
}
