package intake

import (
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/coordinator/ledger"
	"salvo/internal/store/jobdir"
	"salvo/schema"
)

// walker admits a lane's tasks from the journal.
type walker struct {
	in      *Intake
	lane    *lane
	reader  *jobdir.Reader
	next    uint64 // the first id of the reader's next frame
	lines   []schema.Line
	ids     []uint32
	scratch scratch
}

// followJournal admits the lane's due tasks as they come: in the stages of an
// edited input if there are any, and otherwise in id order.
func (in *Intake) followJournal(ctx context.Context, l *lane) error {
	for w := (&walker{in: in, lane: l}); ; {
		var due *roaring.Bitmap
		var stages []jobdir.Stage
		err := in.await(ctx, func() bool {
			if !l.idle() {
				due, stages = l.due.Clone(), in.settings.Stages
			}
			return due != nil || l.held
		})
		if err != nil {
			return err
		} else if due == nil {
			return errHeld
		}
		if l.id == ledger.Replayed || l.id == ledger.Input && in.config.Source == nil {
			if err := w.walkStages(ctx, due, stages); err != nil {
				return err
			}
		}
		if err := w.walk(ctx, due, true); err != nil {
			return err
		}
	}
}

// walkStages takes out of due the tasks that it admits.
func (w *walker) walkStages(ctx context.Context, due *roaring.Bitmap, stages []jobdir.Stage) error {
	earlier := roaring.New()
	for _, stage := range stages {
		if due.IsEmpty() {
			break
		}
		if err := w.in.admit(ctx, w.lane, batch{barrier: stage.Barrier, earlier: earlier}, &w.scratch); err != nil {
			return err
		}
		if err := w.walk(ctx, roaring.And(due, stage.IDs), false); err != nil {
			return err
		}
		due.AndNot(stage.IDs)
		earlier.Or(stage.IDs)
	}
	return nil
}

// walk admits tasks in id order, with or without the journal's barriers between them.
func (w *walker) walk(ctx context.Context, due *roaring.Bitmap, barriers bool) error {
	if due.IsEmpty() {
		return nil
	}
	first, last := uint64(due.Minimum()), uint64(due.Maximum())
	if w.reader == nil || first < w.next || first > w.next+linesPerRead {
		w.reader, w.next = w.in.config.Journal.ReaderNear(first), 0
	}
	for w.next <= last {
		frame, err := w.reader.Next()
		if err != nil {
			return fmt.Errorf("read task %d from the journal: %w", max(first, w.next), err)
		}
		otherLane := w.lane.id != ledger.Replayed && frame.Added() != (w.lane.id == ledger.Added)
		if w.next = frame.End(); w.next <= first || otherLane {
			continue
		}
		w.lines, w.ids = frame.Lines(w.lines[:0]), w.ids[:0]
		for id := frame.First; id < w.next; id++ {
			if w.ids = append(w.ids, uint32(id)); !barriers || id < first || id > last {
				w.lines[id-frame.First].Barrier = schema.NoBarrier
			}
		}
		for _, b := range split(w.ids, w.lines, due.Contains, w.earlier) {
			if err := w.in.admit(ctx, w.lane, b, &w.scratch); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *walker) earlier(i int) *roaring.Bitmap {
	return roaring.Flip(roaring.New(), 1, uint64(w.ids[i]))
}
