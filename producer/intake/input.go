package intake

import (
	"context"
	"errors"
	"io"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/jobdir"
	"salvo/internal/units"
	"salvo/producer/selector"
	"salvo/schema"
)

// inputState is how far the input has been read. After New only the writer changes it, under the
// lock, so the writer may read it without.
type inputState struct {
	known     *known
	wasUnread bool // at the start

	reading   bool // it has lines to give, or may have, without waiting
	partial   bool // that, or it is a stream that has yet to give some known tasks again
	ended     bool
	abandoned bool // it was a stream, whose unread rest is no longer to be had
	lines     uint64
	size      uint64 // in tasks, if sized
	sized     bool
	removed   *roaring.Bitmap // the known tasks that it no longer has; nil until that is certain
	told      bool            // the user knows how it has changed

	barriers       bool // it has had one so far
	addedHaveEnded bool // some added task had, at the start
	unsettled      bool // it may make results stale, which is known only at its end
}

func (in *Intake) startInput(settings *jobdir.Settings, ids, added *roaring.Bitmap) {
	config, input := in.config, &in.input
	input.known, input.wasUnread = newKnown(config.Journal, ids), settings.Unread
	if source := config.Source; source != nil {
		if settings.Unread = true; settings.Accounted == 0 && !in.ended.IsEmpty() {
			settings.Accounted, _ = config.Journal.Count()
		}
		input.size, input.sized = source.Count()
		input.addedHaveEnded = added.Intersects(in.ended)
		ofInput, ofAdded := in.mayOutdate(&matcher{})
		input.unsettled = ofInput || ofAdded
		in.setReading(!source.Stream)
		if left := roaring.AndNot(ids, settings.Removed); source.Stream && !left.IsEmpty() {
			left.AndNot(in.ended)
			in.setPartial(true, !left.IsEmpty())
		}
		return
	}
	if config.OnlyReplays && input.wasUnread && !config.Stream {
		in.setPartial(true, true)
	}
	input.ended, input.abandoned = true, config.Stream && !config.OnlyReplays
	if _, added := config.Journal.Count(); !input.abandoned && input.wasUnread && !config.Before.Counting {
		input.size, input.sized = config.Before.Total-min(added, config.Before.Total), true
	}
}

func (in *Intake) setReading(reading bool) {
	in.update(func() { in.input.reading = reading })
	in.setPartial(reading, reading)
}

// setPartial says whether added tasks may have parents in the input that it has yet to give, and
// whether their barriers are to wait for those.
func (in *Intake) setPartial(partial, wait bool) {
	in.update(func() { in.input.partial, in.shape = partial, in.shape+1 })
	in.Selector.SetReading(selector.Input, wait)
}

func (in *Intake) total() (total uint64, counting bool) {
	last, added := in.config.Journal.Count()
	if in.input.sized {
		return max(in.input.size, in.input.lines) + added, false
	}
	settings := in.settings.Load()
	return last - settings.Removed.GetCardinality(), settings.Unread && !in.input.abandoned
}

// closeInput ends an input that was waited for only while the job was open.
func (in *Intake) closeInput() error {
	switch source := in.config.Source; {
	case source == nil || in.input.ended:
	case source.follower != nil:
		in.setReading(true) // for a last look
		close(source.follower.closed)
	case source.Optional && in.input.lines == 0:
		return in.abandonStream()
	}
	return nil
}

// abandonStream lets the journal stand in for a stream that gave nothing. An empty
// pipe is more often a failed producer than a wish to remove every task.
func (in *Intake) abandonStream() error {
	in.offerFromJournal(selector.Input)
	in.update(func() { in.input.ended, in.input.abandoned, in.input.unsettled = true, true, false })
	in.setReading(false)
	return in.change(func(s *jobdir.Settings) { s.Unread = in.input.wasUnread })
}

// survey reads a long input a second time, ahead of the job, to learn its size
// and what an edit has removed. Errors are left for the reader to meet.
func (in *Intake) survey(ctx context.Context) {
	source := in.config.Source
	opened, err := source.input.Open(source.folder, nil)
	if err != nil {
		return
	}
	defer opened.Close()
	size, sized := opened.Count()
	m, lines := in.input.known.matcher(), make([]schema.Line, linesPerRead)
	for ids := []uint32(nil); err == nil && (!sized || m.left > 0); {
		var n int
		if n, err = opened.Read(lines); err == nil {
			ids, err = m.match(ids[:0], lines[:n])
		}
		if ctx.Err() != nil {
			return
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return
	}
	_ = in.write(func() error {
		if !in.settings.Load().Unread {
			return nil
		}
		// Where results may go stale, the removed tasks are saved only along with those.
		ofInput, ofAdded := in.mayOutdate(m)
		in.update(func() { in.input.unsettled = ofInput || ofAdded })
		if removed := in.noteSize(m, max(size, m.lines)); !in.input.unsettled && !removed.Equals(in.settings.Load().Removed) {
			return in.change(func(s *jobdir.Settings) { s.Removed = removed })
		}
		return nil
	})
}

// noteSize takes in what a pass over the input has found, and returns the known tasks that the
// input no longer has.
func (in *Intake) noteSize(m *matcher, size uint64) (removed *roaring.Bitmap) {
	input, before := &in.input, in.settings.Load().Removed
	removed = roaring.AndNot(input.known.ids, m.seen)
	removed.RunOptimize()
	gone, back := roaring.AndNot(removed, before).GetCardinality(), roaring.AndNot(before, removed).GetCardinality()
	kept := m.seen.GetCardinality() - back
	if !input.told && !input.known.ids.IsEmpty() && (gone+back > 0 || m.inserted || size > kept && !input.wasUnread) {
		in.config.Say("%s has changed: %s kept, %d added, %d removed", in.config.Label, units.Counted(kept, "task"), size-kept, gone)
	}
	in.update(func() { input.size, input.sized, input.told, input.removed = size, true, true, removed })
	return removed
}

// Removed returns the tasks that edits have taken out of the input. Until known is set, the input is
// still being matched: they may be those of the last start, and further results may turn out stale.
func (in *Intake) Removed() (ids *roaring.Bitmap, known bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.input.removed != nil {
		return in.input.removed.Clone(), !in.input.unsettled
	}
	return in.settings.Load().Removed.Clone(), in.input.ended || in.input.known.ids.IsEmpty() && !in.input.unsettled
}
