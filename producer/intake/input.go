package intake

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/coordinator/ledger"
	"salvo/internal/store/jobdir"
	"salvo/internal/units"
	"salvo/schema"
)

const (
	linesPerRead = 1024
	// readAhead is the batches of a file that are read before they are admitted.
	readAhead = 8
	// maxSpooled is the tasks of a stream that are accepted before they are
	// admitted. Then the program that writes them is held back.
	maxSpooled = 1 << 18
	// maxStages bounds what is kept of an edited input's barriers. With more, a
	// replay goes by the barriers as they were first read.
	maxStages = 10_000
)

// inputState is how far the input has been read.
type inputState struct {
	known     *known
	wasUnread bool          // at the start
	abandoned chan struct{} // closed when the journal takes a stream's place

	reading bool // it has lines to give, or may have, without waiting
	ended   bool
	forgone bool // it was a stream, whose unread rest is no longer to be had
	lines   uint64
	size    uint64 // in tasks, if sized
	sized   bool
	told    bool // the user knows how it has changed
	allSeen bool // it still has every task that earlier starts read
}

func (in *Intake) startInput(ids *roaring.Bitmap) {
	config, input := in.config, &in.input
	input.known, input.wasUnread = newKnown(config.Journal, ids), in.settings.Unread
	input.abandoned = make(chan struct{})
	source := config.Source
	if source == nil {
		stream := in.settings.Input != nil && !in.settings.Input.Repeatable(in.settings.Folder)
		input.ended, input.forgone = true, stream && !config.OnlyReplays
		if _, added := config.Journal.Count(); !input.forgone && input.wasUnread && !config.Before.Counting {
			input.size, input.sized = config.Before.Total-min(added, config.Before.Total), true
		}
		return
	}
	in.settings.Unread, input.reading = true, !source.Stream
	input.size, input.sized = source.Count()
}

// leftOfInput returns the input's tasks in the journal that have yet to run.
func (in *Intake) leftOfInput() *roaring.Bitmap {
	left := roaring.AndNot(in.input.known.ids, in.settled)
	left.AndNot(in.settings.Removed)
	return left
}

func (in *Intake) inputBusy() bool { return in.input.reading && !in.lanes[ledger.Input].held }

func (in *Intake) total() (total uint64, counting bool) {
	last, added := in.config.Journal.Count()
	if in.input.sized {
		return max(in.input.size, in.input.lines) + added, false
	}
	return last - in.settings.Removed.GetCardinality(), in.settings.Unread && !in.input.forgone
}

func (in *Intake) closeInput() {
	switch source := in.config.Source; {
	case source == nil:
	case source.follower != nil:
		in.input.reading = !in.input.ended // for a last look
		close(source.follower.closed)
	case source.Optional && in.input.lines == 0:
		in.forgoStream()
	}
}

// forgoStream lets the journal stand in for a stream that gave nothing. An empty
// pipe is more often a failed producer than a wish to remove every task.
func (in *Intake) forgoStream() {
	if !in.input.ended {
		in.input.ended, in.input.forgone, in.settings.Unread = true, true, in.input.wasUnread
		in.lanes[ledger.Input].due.Or(in.leftOfInput())
		close(in.input.abandoned)
	}
}

// followInput admits the input's tasks in its own order, which after an edit is
// not that of their ids. It returns nil when the rest can come from the journal.
func (in *Intake) followInput(ctx context.Context) error {
	l, source := in.lanes[ledger.Input], in.config.Source
	r := &reading{in: in, matcher: in.input.known.matcher(), batches: make(chan batch, readAhead), newIDs: roaring.New()}
	if !in.input.known.ids.IsEmpty() {
		r.stages = []jobdir.Stage{{IDs: roaring.New()}}
	}
	r.blocked = sync.OnceFunc(func() {
		if !source.Stream {
			go in.survey(ctx)
		}
	})
	if source.follower != nil {
		source.follower.atEnd = r.atEnd
	}
	batches := r.batches
	r.leaveToJournal()
	// Nothing ends a read from a pipe, so Run does not wait for this goroutine.
	go r.run(ctx)
	var scratch scratch
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-in.input.abandoned:
			return nil
		case b, ok := <-batches:
			if !ok {
				return nil
			}
			if err := in.admit(ctx, l, b, &scratch); err != nil {
				return err
			}
		}
	}
}

// survey reads a long input a second time, ahead of the job, to learn its size
// and what an edit has removed. Errors are left for the other pass to meet.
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
	if err == nil || errors.Is(err, io.EOF) {
		in.update(func() {
			if in.settings.Unread {
				_ = in.noteSize(m, max(size, m.lines), false)
			}
		})
	}
}

// noteSize takes in what a pass over the input has found. whole says that all
// its tasks are in the journal.
func (in *Intake) noteSize(m *matcher, size uint64, whole bool) error {
	input, s := &in.input, &in.settings
	input.size, input.sized = size, true
	removed := roaring.AndNot(input.known.ids, m.seen)
	gone, back := roaring.AndNot(removed, s.Removed).GetCardinality(), roaring.AndNot(s.Removed, removed).GetCardinality()
	kept := m.seen.GetCardinality() - back
	if !input.told && !input.known.ids.IsEmpty() && (gone+back > 0 || m.inserted || size > kept && !input.wasUnread) {
		in.sayf("%s has changed: %s kept, %d added, %d removed", s.Input.Label(), units.Counted(kept, "task"), size-kept, gone)
	}
	input.told = true
	if gone+back == 0 && (!whole || !s.Unread) {
		return nil
	}
	removed.RunOptimize()
	if s.Removed = removed; whole {
		s.Unread = false
		in.boundCancels()
	}
	return in.saveUnlessSealed()
}

func (in *Intake) saveUnlessSealed() error {
	if in.sealed {
		return errSealed
	}
	return in.save()
}

// Removed returns the tasks that edits have taken out of the input. Until known
// is set, the input is still being matched, and they are those of the last start.
func (in *Intake) Removed() (ids *roaring.Bitmap, known bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.input.allSeen {
		return roaring.New(), true
	}
	return in.settings.Removed.Clone(), in.input.ended || in.input.told || in.input.known.ids.IsEmpty()
}
