package selector

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/schema"
)

// Admitted returns a new set of the tasks that are past their barriers, and have not been Done.
func (s *Selector) Admitted() *roaring.Bitmap {
	s.mu.Lock()
	defer s.mu.Unlock()
	return roaring.Or(&s.sources[Input].open, &s.sources[Added].open)
}

// Reopen makes the tasks in again due once more, and shuts the barriers after them. The tasks in
// below, and all that are blocked, must pass their barriers and be sorted anew. It returns those of
// again that are published: each is due once more when it comes back, whatever its row says.
//
// orders has all that each source has offered. Reopen must not come between Unsorted and Sort,
// or between Pick and Take.
func (s *Selector) Reopen(again, below *roaring.Bitmap, orders [2]schema.Order) (published *roaring.Bitmap) {
	s.mu.Lock()
	defer s.mu.Unlock()
	published, shut := roaring.New(), false
	for of := range sources {
		src, members := &s.sources[of], orders[of].IDs()
		members.And(again)
		waiting := s.pull(of, roaring.FastOr(members, below, &src.blocked))
		published.Or(roaring.AndNot(roaring.And(members, &src.open), waiting))
		s.comingBack(comeback{source: of, kind: reopened}).Or(waiting)
		src.rewind(orders[of], members, shut)
		s.readmit(of, members)
		s.placeReopened(of) // now, or --first would count those that go back behind a barrier
		if shut = shut || !members.IsEmpty(); shut && s.hold.Cause == schema.AtBarrier {
			src.held = false
		}
	}
	if !s.sources[Input].held && !s.sources[Added].held && s.hold.Cause == schema.AtBarrier {
		s.hold = Hold{}
	}
	s.redo.Or(published)
	return published
}

// TakeUp makes tasks due that were offered as Aside.
func (s *Selector) TakeUp(of Source, ids *roaring.Bitmap) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readmit(of, ids)
}

// readmit has Unsorted find the place of tasks whose runs have been offered before.
func (s *Selector) readmit(of Source, ids *roaring.Bitmap) {
	src := &s.sources[of]
	ids = roaring.AndNot(ids, &src.open)
	ids.AndNot(&src.offered.ids)
	src.aside.AndNot(ids)
	src.open.Or(ids)
	s.admitted += ids.GetCardinality()
	s.comingBack(comeback{source: of, kind: reopened}).Or(ids)
}

// rewind offers again the runs that the source has passed, from the first barrier after any of some
// tasks, or from the very first if shut is set.
func (src *source) rewind(order schema.Order, after *roaring.Bitmap, shut bool) {
	var runs []Run
	for stretch := range order.Stretches() {
		first, end := uint64(stretch.First), uint64(stretch.Last)+1
		passed := src.above.CardinalityInRange(first, end)
		if passed == 0 {
			break
		}
		if len(runs) > 0 || shut && stretch.Barrier != schema.NoBarrier {
			runs = append(runs, Run{First: stretch.First, Last: uint32(first + passed - 1), Barrier: stretch.Barrier})
		}
		shut = shut || after.IntersectsWithInterval(first, end)
	}
	for _, run := range slices.Backward(runs) {
		src.above.RemoveRange(uint64(run.First), uint64(run.Last)+1)
		src.offered.runs.PushFront(run)
	}
}

// placeReopened puts each reopened task where it belongs now: among the offered ones if the source has
// yet to pass it, and otherwise among those to be sorted.
func (s *Selector) placeReopened(of Source) {
	key := comeback{source: of, kind: reopened}
	ids, src := s.returned[key], &s.sources[of]
	if ids == nil {
		return
	}
	delete(s.returned, key)
	ahead := roaring.AndNot(ids, &src.above)
	src.open.AndNot(ahead)
	src.offered.ids.Or(ahead)
	s.admitted -= ahead.GetCardinality()
	ids.AndNot(ahead)
	s.comingBack(comeback{source: of, kind: unblocked}).Or(ids)
}

// redone reports whether a task that comes back from the ledger was reopened meanwhile, and if so
// makes it due.
func (s *Selector) redone(of Source, id uint32) bool {
	if s.redo.IsEmpty() || !s.redo.CheckedRemove(id) {
		return false
	}
	s.comingBack(comeback{source: of, kind: reopened}).Add(id)
	return true
}

// pull takes tasks out of the queues, and from among those that are blocked or wait for a retry. It
// returns those that it found.
func (s *Selector) pull(of Source, ids *roaring.Bitmap) *roaring.Bitmap {
	found := roaring.New()
	pull := func(from *roaring.Bitmap) {
		if from.Intersects(ids) {
			found.Or(roaring.And(from, ids))
			from.AndNot(ids)
		}
	}
	for key, waiting := range s.returned {
		if key.source == of {
			pull(waiting)
		}
	}
	for _, q := range s.queues {
		pull(&q.again[of])
		pull(&q.fresh[of].ids)
	}
	pull(&s.sources[of].blocked)
	s.room.Broadcast()
	return found
}
