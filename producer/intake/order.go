package intake

import (
	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/jobdir"
	"salvo/producer/graph"
	"salvo/producer/selector"
	"salvo/schema"
)

// offer gives the selector a further piece of a source, and notes it in the job's order.
func (in *Intake) offer(to selector.Source, offer selector.Offer, order schema.Order) {
	in.mu.Lock()
	in.orders[to] = append(in.orders[to], order...)
	in.shape++
	in.mu.Unlock()
	in.Selector.Offer(to, offer)
}

// offerLines offers lines that were just read, and have these ids. Tasks up to lastKnown may have
// moved since the journal got their line numbers.
func (in *Intake) offerLines(to selector.Source, ids []uint32, lines []schema.Line, lastKnown uint32) {
	offer := offerOf(ids, lines, in.ended, lastKnown)
	var order schema.Order
	for i := 0; i < len(offer.Runs); {
		run := offer.Runs[i]
		for i++; i < len(offer.Runs) && offer.Runs[i].First == run.Last+1 && offer.Runs[i].Barrier == schema.NoBarrier; i++ {
			run.Last = offer.Runs[i].Last
		}
		order = order.Append(schema.Stretch{First: run.First, Last: run.Last, Barrier: run.Barrier})
	}
	in.offer(to, offer, order)
}

// offerFromJournal offers all the tasks of a source, whose lines are not at hand.
func (in *Intake) offerFromJournal(to selector.Source) {
	stored := in.storedOrder(in.settings.Load())
	order := [...]schema.Order{selector.Input: stored.Input, selector.Added: stored.Added}[to]
	left := roaring.AndNot(order.IDs(), in.ended)
	left.AndNot(in.settings.Load().Removed) // added tasks keep their places, since a script may restore them
	offer := selector.Offer{IDs: roaring.AndNot(left, in.aside), Aside: roaring.And(left, in.aside), Runs: runsOf(order, left)}
	in.offer(to, offer, order)
}

// runsOf returns an order as runs. A check with no task left before the next barrier was passed
// in an earlier start, and now only makes later tasks wait.
func runsOf(order schema.Order, left *roaring.Bitmap) (runs []selector.Run) {
	check := -1
	for s := range order.Stretches() {
		if s.Barrier != schema.NoBarrier {
			check = -1
		}
		if s.Barrier == schema.BarrierCheck {
			check, s.Barrier = len(runs), schema.BarrierWait
		}
		runs = append(runs, selector.Run{First: s.First, Last: s.Last, Barrier: s.Barrier})
		if check >= 0 && left.IntersectsWithInterval(uint64(s.First), uint64(s.Last)+1) {
			runs[check].Barrier = schema.BarrierCheck
		}
	}
	return runs
}

// storedOrder returns the order of the job as its input was last read.
func (in *Intake) storedOrder(s *jobdir.Settings) graph.Order {
	input, added := in.config.Journal.IDs()
	input.AndNot(s.Removed)
	barriers := in.config.Journal.Barriers()
	return graph.Order{Input: arrange(input, s.Order, barriers), Added: arrange(added, nil, barriers)}
}

// arrange puts tasks in order: first those that are in stored, as they stand there, and then the
// others by their ids, with the barriers that the journal has for them.
func arrange(tasks *roaring.Bitmap, stored schema.Order, barriers *jobdir.Barriers) (order schema.Order) {
	left, barrier := tasks.Clone(), schema.NoBarrier
	add := func(first, last uint32) {
		order, barrier = order.Append(schema.Stretch{First: first, Last: last, Barrier: barrier}), schema.NoBarrier
	}
	for s := range stored.Stretches() {
		first, end := uint64(s.First), uint64(s.Last)+1
		if barrier = max(barrier, s.Barrier); left.CardinalityInRange(first, end) == end-first {
			add(s.First, s.Last)
		} else {
			for from, to := range roaring.And(left, roaring.Flip(roaring.New(), first, end)).Ranges() {
				add(from, uint32(to-1))
			}
		}
		left.RemoveRange(first, end)
	}
	next := barriers.All.Iterator()
	for first, end := range left.Ranges() {
		for next.AdvanceIfNeeded(first); next.HasNext() && uint64(next.PeekNext()) < end; {
			id := next.Next()
			if id > first {
				add(first, id-1)
			}
			if first, barrier = id, max(barrier, schema.BarrierWait); barriers.Checks.Contains(id) {
				barrier = schema.BarrierCheck
			}
		}
		add(first, uint32(end-1))
	}
	return order
}

// offerOf returns the offer of lines that were just read, and have these ids. Those in ended are
// not due. Tasks up to lastKnown may have moved since the journal got their line numbers.
func offerOf(ids []uint32, lines []schema.Line, ended *roaring.Bitmap, lastKnown uint32) selector.Offer {
	offer := selector.Offer{IDs: roaring.New(), Lines: len(lines), Bytes: textSize(lines)}
	for from, to := 0, 0; from < len(ids); from = to {
		known := ids[from] <= lastKnown
		for to = from + 1; to < len(ids) && ids[to] == ids[to-1]+1 && lines[to].Barrier == schema.NoBarrier && (ids[to] <= lastKnown) == known; {
			to++
		}
		first, end := uint64(ids[from]), uint64(ids[to-1])+1
		run := selector.Run{First: ids[from], Last: ids[to-1], Barrier: lines[from].Barrier}
		// Most often all of a resumed stretch have ended.
		if ended.CardinalityInRange(first, end) == end-first {
			offer.Runs = append(offer.Runs, run)
			continue
		}
		offer.IDs.AddRange(first, end)
		for i := from; known && i < to; i++ {
			if i > from && (run.OneLine && lines[i].Number == run.Line || !run.OneLine && lines[i].Number == lines[i-1].Number+1) {
				continue
			} else if i > from {
				run.Last = ids[i-1]
				offer.Runs = append(offer.Runs, run)
				run = selector.Run{First: ids[i], Last: ids[to-1]}
			}
			run.Line, run.OneLine = lines[i].Number, i+1 < to && lines[i+1].Number == lines[i].Number
		}
		offer.Runs = append(offer.Runs, run)
	}
	offer.IDs.AndNot(ended)
	return offer
}
