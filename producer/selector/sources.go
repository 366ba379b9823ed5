package selector

import (
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/units"
	"salvo/schema"
)

// source is the state of one Source.
type source struct {
	// offers holds the tasks that are not admitted yet. Each replay has one of its own,
	// since two replays may cover the same ids with their runs.
	offers   []*backlog
	above    roaring.Bitmap // the runs before the next barrier
	admitted uint64         // and without a final row
	reading  bool           // more may be offered at any moment
	held     bool           // it admits no more in this start

	measured, bytes uint64 // tasks whose size is known, and their text
}

func (src *source) unsorted() (tasks, runs uint64) {
	for _, offer := range src.offers {
		tasks, runs = tasks+offer.len(), runs+uint64(offer.runs.Len())
	}
	return tasks, runs
}

// Offer is tasks that are due, in the order of their source.
type Offer struct {
	IDs  *roaring.Bitmap
	Runs []Run // they cover IDs, and the tasks among them that have ended

	// Where the text is at hand: how many lines it has, and their bytes.
	Lines, Bytes int
}

// Offer adds tasks at the end of a source.
func (s *Selector) Offer(to Source, offer Offer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	src := &s.sources[to]
	if len(src.offers) == 0 || to == Replayed {
		src.offers = append(src.offers, &backlog{})
	}
	b := src.offers[len(src.offers)-1]
	b.ids.Or(offer.IDs)
	for _, run := range offer.Runs {
		b.pushBack(run)
	}
	src.measured, src.bytes = src.measured+uint64(offer.Lines), src.bytes+uint64(offer.Bytes)
	s.Wake()
}

// SetReading says whether a source has more to give without waiting. The barriers of
// later sources hold while it has.
func (s *Selector) SetReading(of Source, reading bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sources[of].reading = reading
	s.Wake()
}

// Fail notes that a source cannot be read further. What it has offered still runs, but the
// barriers of later sources stay shut, since tasks before them are missing.
func (s *Selector) Fail(of Source, why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sources[of].reading = true
	s.hold = Hold{Reason: why.Error()} // it matters more than any earlier one
}

func (s *Selector) noteHold(hold Hold) {
	if s.hold.Reason == "" {
		s.hold = hold
	}
}

// advance takes a source past the barriers that are open. It returns the offer whose first
// run starts with a task to admit, or nil.
func (s *Selector) advance(of Source) *backlog {
	src := &s.sources[of]
	for len(src.offers) > 0 && !src.held {
		b := src.offers[0]
		if b.runs.Len() == 0 {
			src.offers = src.offers[1:]
			continue
		}
		run := b.runs.Front()
		if run.Barrier != schema.NoBarrier {
			if !s.opens(of, run.Barrier) {
				return nil
			}
			run.Barrier = schema.NoBarrier
			b.runs.Set(0, run)
		}
		if !b.ids.IntersectsWithInterval(uint64(run.First), uint64(run.Last)+1) {
			src.pass(b, run.Last)
			s.room.Broadcast()
			continue
		}
		if first := s.config.First; first == 0 || s.admitted < first {
			return b
		}
		src.held = true
		s.noteHold(Hold{Reason: fmt.Sprintf("--first %d", s.config.First)})
	}
	return nil
}

// pass moves the source on, to just after an id of its first run.
func (src *source) pass(b *backlog, id uint32) Run {
	run := b.dropThrough(id)
	src.above.AddRange(uint64(run.First), uint64(run.Last)+1)
	return run
}

// opens reports whether a source may pass the barrier at its head. A check that finds a
// failure holds the source for the rest of this start.
func (s *Selector) opens(of Source, barrier schema.Barrier) bool {
	src := &s.sources[of]
	if src.admitted > 0 {
		return false
	}
	for earlier := range of {
		s.advance(earlier)
		if other := &s.sources[earlier]; other.admitted > 0 || other.reading || len(other.offers) > 0 {
			return false
		}
	}
	if barrier == schema.BarrierCheck && of != Replayed {
		if failed := s.config.Failed(of, &src.above); failed > 0 {
			src.held = true
			s.noteHold(Hold{fmt.Sprintf("barrier check: %s before it did not succeed", units.Counted(failed, "task")), schema.AtBarrier})
		}
	}
	return !src.held
}
