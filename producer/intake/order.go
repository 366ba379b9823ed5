package intake

import (
	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/jobdir"
	"salvo/producer/selector"
	"salvo/schema"
)

// offerFromJournal offers tasks whose lines are not at hand: in the stages of an edited input if
// there are any, and otherwise in id order, with the barriers that the journal holds.
func (in *Intake) offerFromJournal(to selector.Source, due *roaring.Bitmap) {
	if due.IsEmpty() {
		return
	}
	barriers := in.config.Journal.Barriers()
	input, added := in.config.Journal.IDs()
	stages := in.settings.Load().Stages
	switch to {
	case selector.Input:
		barriers.All.And(input)
	case selector.Added:
		barriers.All.And(added)
		stages = nil
	}
	in.Selector.Offer(to, selector.Offer{IDs: due, Runs: journalOrder(due, stages, barriers)})
}

func journalOrder(due *roaring.Bitmap, stages []jobdir.Stage, barriers *jobdir.Barriers) (runs []selector.Run) {
	left := due.Clone()
	for _, stage := range stages {
		if left.IsEmpty() {
			break
		}
		barrier := stage.Barrier
		for first, end := range stage.IDs.Ranges() {
			runs, barrier = append(runs, selector.Run{First: first, Last: uint32(end - 1), Barrier: barrier}), schema.NoBarrier
		}
		left.AndNot(stage.IDs)
	}
	if left.IsEmpty() {
		return runs
	}
	// The first run starts at 1, so that a check finds the failures among tasks that have ended.
	run, last := selector.Run{First: 1}, left.Maximum()
	next := barriers.All.Iterator()
	for next.AdvanceIfNeeded(left.Minimum()); next.HasNext() && next.PeekNext() <= last; {
		id := next.Next()
		if run.Last = id - 1; id > run.First {
			runs = append(runs, run)
		}
		if run = (selector.Run{First: id, Barrier: schema.BarrierWait}); barriers.Checks.Contains(id) {
			run.Barrier = schema.BarrierCheck
		}
	}
	run.Last = last
	return append(runs, run)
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
			if i > from && lines[i].Number == lines[i-1].Number+1 {
				continue
			} else if i > from {
				run.Last = ids[i-1]
				offer.Runs = append(offer.Runs, run)
				run = selector.Run{First: ids[i], Last: ids[to-1]}
			}
			run.Line = lines[i].Number
		}
		offer.Runs = append(offer.Runs, run)
	}
	offer.IDs.AndNot(ended)
	return offer
}
