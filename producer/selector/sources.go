package selector

import (
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/units"
	"salvo/schema"
)

// source is the state of one Source.
type source struct {
	offered backlog        // the tasks that are not admitted yet
	above   roaring.Bitmap // the runs that have left offered, with the tasks among them that were not due
	open    roaring.Bitmap // admitted, and without a final row
	blocked roaring.Bitmap // those of open that wait for a parent
	aside   roaring.Bitmap // they have yet to run, but not in this start
	reading bool           // more may be offered at any moment
	held    bool           // it admits no more in this start

	measured, bytes uint64 // tasks whose size is known, and their text
}

// Offer is a further piece of a source.
type Offer struct {
	IDs   *roaring.Bitmap // the tasks that are due
	Aside *roaring.Bitmap // those that are left for a later start, and so keep barriers shut; may be nil
	Runs  []Run           // all its tasks, also those that have ended

	// Where the text is at hand: how many lines it has, and their bytes.
	Lines, Bytes int
}

// Offer adds tasks at the end of a source.
func (s *Selector) Offer(to Source, offer Offer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	src := &s.sources[to]
	if src.offered.ids.Or(offer.IDs); offer.Aside != nil {
		src.aside.Or(offer.Aside)
	}
	for _, run := range offer.Runs {
		src.offered.pushBack(run)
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

// Freeze says whether to admit no task for now, and to let the input be read without a bound.
func (s *Selector) Freeze(frozen bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.frozen = frozen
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

// advance takes a source past the barriers that are open. It reports whether the first run
// then has a task to admit.
func (s *Selector) advance(of Source) bool {
	src := &s.sources[of]
	for b := &src.offered; b.runs.Len() > 0 && !src.held && !s.frozen; {
		run := b.runs.Front()
		if run.Barrier != schema.NoBarrier && !s.opens(of, run.Barrier) {
			return false
		}
		if !b.ids.IntersectsWithInterval(uint64(run.First), uint64(run.Last)+1) {
			src.pass(run.Last)
			s.room.Broadcast()
			continue
		}
		if first := s.config.First; first == 0 || s.admitted < first {
			return src.blocked.GetCardinality() < schema.MaxBacklog
		}
		src.held = true
		s.noteHold(Hold{Reason: fmt.Sprintf("--first %d", s.config.First)})
	}
	return false
}

// pass moves the source on, to just after an id of its first run.
func (src *source) pass(id uint32) Run {
	run := src.offered.dropThrough(id)
	src.above.AddRange(uint64(run.First), uint64(run.Last)+1)
	return run
}

func (src *source) hasEndedAbove() bool {
	return !src.open.Intersects(&src.above) && !src.aside.Intersects(&src.above)
}

// opens reports whether a source may pass the barrier at its head. A check that finds a
// failure holds the source for the rest of this start, short of a replay.
func (s *Selector) opens(of Source, barrier schema.Barrier) bool {
	src := &s.sources[of]
	if !src.hasEndedAbove() {
		return false
	}
	for earlier := range of {
		s.advance(earlier)
		if other := &s.sources[earlier]; other.reading || other.offered.runs.Len() > 0 || !other.hasEndedAbove() {
			return false
		}
	}
	if barrier == schema.BarrierCheck {
		if failed := s.config.Failed(of, &src.above); failed > 0 {
			src.held = true
			s.noteHold(Hold{fmt.Sprintf("barrier check: %s before it did not succeed", units.Counted(failed, "task")), schema.AtBarrier})
		}
	}
	return !src.held
}
