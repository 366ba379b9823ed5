package selector

import (
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/schema"
)

// Waiting tells where the tasks are that have no final row. All its sets are new.
type Waiting struct {
	Sets     []schema.WaitSet // of those that are in no queue
	Queues   []WaitingQueue
	Admitted *roaring.Bitmap // past their barriers
	Unsorted *roaring.Bitmap // of those, the ones that are on their way to a queue
}

// WaitingQueue is one queue of a Waiting.
type WaitingQueue struct {
	ID  int
	IDs *roaring.Bitmap
	// Wait is set if no worker takes its tasks now. If not, they wait for room on one of Workers.
	Wait        schema.Wait
	Workers     []string
	Least, Most schema.Resources // that its tasks need; Most is of those that were published lately
}

// Gathering is the Wait of the MPI tasks that need several workers.
var Gathering = schema.Wait{Kind: schema.ForNodes, Text: "whole nodes, which are being gathered for MPI"}

// Waiting says why tasks are not published. Its cost grows with their sets, not with their number.
func (s *Selector) Waiting() Waiting {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := Waiting{Admitted: roaring.New(), Unsorted: roaring.New()}
	add := func(ids *roaring.Bitmap, wait schema.Wait) {
		if !ids.IsEmpty() {
			w.Sets = append(w.Sets, schema.WaitSet{Wait: wait, IDs: ids.Clone()})
		}
	}
	for of := range sources {
		src := &s.sources[of]
		w.Admitted.Or(&src.open)
		add(&src.blocked, schema.Wait{Kind: schema.ForParent, Text: "a parent"})
		add(&src.aside, schema.Wait{Kind: schema.ForStart, Text: "the job's next start: this one only replays"})
		if wait := s.offeredWait(src); wait.Kind != "" {
			add(&src.offered.ids, wait)
		}
	}
	for key, ids := range s.returned {
		if key.due.IsZero() {
			w.Unsorted.Or(ids)
		} else {
			add(ids, schema.Wait{Kind: schema.ForRetry, Text: "a retry", Until: key.due})
		}
	}
	for _, q := range s.queues {
		ids := roaring.New()
		for of := range sources {
			ids.Or(&q.again[of])
			ids.Or(&q.fresh[of].ids)
		}
		w.Queues = append(w.Queues, WaitingQueue{q.id, ids, s.fleet.waitOf(q), q.told.Workers, q.least.Resources, q.most.Resources})
	}
	return w
}

// offeredWait is zero if nothing but the publisher's pace keeps a source's tasks from being admitted.
func (s *Selector) offeredWait(src *source) schema.Wait {
	atBarrier := src.offered.runs.Len() > 0 && src.offered.runs.Front().Barrier != schema.NoBarrier
	switch {
	case src.held && s.config.First > 0 && s.admitted >= s.config.First:
		return schema.Wait{Kind: schema.ForStart, Text: fmt.Sprintf("the job's next start: this one has --first %d", s.config.First)}
	case src.held && atBarrier:
		return schema.Wait{Kind: schema.ForBarrier, Text: "a barrier check, before which a task has failed"}
	case atBarrier:
		return schema.Wait{Kind: schema.ForBarrier, Text: "the tasks before a barrier"}
	case src.blocked.GetCardinality() >= schema.MaxBacklog:
		return schema.Wait{Kind: schema.ForParent, Text: "earlier tasks, which wait for their parents"}
	}
	return schema.Wait{}
}

// waitOf is zero for a queue from which some worker pulls.
func (f *fleet) waitOf(q *queue) schema.Wait {
	largeEnough := func(w Worker) bool { return q.least.FitsWorker(w.Capacity) }
	switch a := q.audience; {
	case a.fate == refused, len(q.told.Workers) > 0:
		return schema.Wait{}
	case a.gang == gangReady:
		return Gathering
	case a.fate == served:
		return schema.Wait{Kind: schema.ForUnpause, Text: "its workers, which are paused, benched or leaving"}
	case a.fate == tooLong:
		return schema.Wait{Kind: schema.ForWalltime, Text: "more walltime: its maxtime is longer than what is left"}
	case len(f.Workers) == 0:
		return schema.Wait{Kind: schema.ForWorker, Text: "a worker to join"}
	case slices.ContainsFunc(f.Workers, largeEnough):
		return schema.Wait{Kind: schema.ForWalltime, Text: "a worker with enough walltime left for its maxtime"}
	}
	need := q.least
	need.MaxTime = 0
	return schema.Wait{Kind: schema.ForWorker, Text: "a worker that has " + describe(need)}
}
