package intake

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/coordinator/ledger"
	"salvo/internal/store/jobdir"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

// reading is the pass over the input that gives ids.
type reading struct {
	in      *Intake
	matcher *matcher
	edited  bool
	newIDs  *roaring.Bitmap
	stages  []jobdir.Stage // so far; nil if there are too many
	batches chan batch     // nil once the lane reads the journal
	blocked func()         // the input is longer than what is read ahead
}

// leaveToJournal lets the lane read the journal as soon as a stream has only new
// tasks, so that those can be accepted far ahead of it.
func (r *reading) leaveToJournal() {
	if r.batches != nil && r.in.config.Source.Stream && r.matcher.left == 0 {
		close(r.batches)
		r.batches = nil
	}
}

func (r *reading) run(ctx context.Context) {
	in, l := r.in, r.in.lanes[ledger.Input]
	lines := make([]schema.Line, linesPerRead)
	var ids []uint32
	var err error
	for warned := 0; err == nil; {
		var n int
		if n, err = in.config.Source.Read(lines); err != nil {
			break
		}
		for _, warning := range in.config.Source.Warnings()[warned:] {
			in.sayf("%s", terminal.Printable(warning))
			warned++
		}
		if ids, err = r.matcher.match(ids[:0], lines[:n]); err == nil {
			err = r.accept(ctx, ids, lines[:n])
		}
		if r.leaveToJournal(); err == nil && r.batches == nil {
			err = in.await(ctx, func() bool { return l.hasRoom(maxSpooled) })
		}
	}
	if errors.Is(err, io.EOF) {
		err = r.end()
	}
	if r.batches != nil {
		close(r.batches)
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, errSealed) {
		in.hold(l, err)
	}
}

var errSealed = errors.New("the job is ending")

// accept gives ids to the lines that have none, and passes on those that are due.
func (r *reading) accept(ctx context.Context, ids []uint32, lines []schema.Line) error {
	batches, err := r.record(ids, lines)
	for i := 0; err == nil && i < len(batches) && r.batches != nil; i++ {
		if len(r.batches) == readAhead {
			r.blocked()
		}
		select {
		case r.batches <- batches[i]:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

func (r *reading) record(ids []uint32, lines []schema.Line) ([]batch, error) {
	in, l := r.in, r.in.lanes[ledger.Input]
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.sealed || in.input.ended {
		return nil, errSealed
	}
	// A new line before some known task shows an edit, which no cancel was about.
	if m := r.matcher; !r.edited && m.fresh > 0 && m.left > in.settings.Removed.GetCardinality() {
		r.edited = true
		in.boundCancels()
		if err := in.save(); err != nil {
			return nil, err
		}
	}
	if err := r.journalNew(ids, lines); err != nil {
		return nil, err
	}
	in.input.lines, in.input.allSeen = r.matcher.lines, r.matcher.left == 0
	if r.noteStages(ids, lines); len(ids) == 0 {
		return nil, nil
	}
	// Most often all of a resumed batch have ended.
	low, high := uint64(slices.Min(ids)), uint64(slices.Max(ids))+1
	over := in.settled.CardinalityInRange(low, high) == high-low
	batches := split(ids, lines, func(id uint32) bool { return !over && !in.settled.Contains(id) }, func(i int) *roaring.Bitmap {
		return roaring.AndNot(roaring.Or(r.matcher.seen, r.newIDs), roaring.BitmapOf(ids[i:]...))
	})
	for _, b := range batches {
		l.due.AddMany(b.ids)
		l.spooled += textSize(b.lines)
	}
	if len(batches) > 0 {
		in.announce()
	}
	return batches, nil
}

func (r *reading) journalNew(ids []uint32, lines []schema.Line) error {
	fresh := lines
	switch {
	case !slices.Contains(ids, 0):
		return nil
	case slices.Max(ids) > 0:
		fresh = nil
		for i, id := range ids {
			if id == 0 {
				fresh = append(fresh, lines[i])
			}
		}
	}
	next, err := r.in.config.Journal.Append(fresh, jobdir.Token{})
	if err != nil {
		return err
	}
	r.newIDs.AddRange(next, next+uint64(len(fresh)))
	for i := range ids {
		if ids[i] == 0 {
			ids[i], next = uint32(next), next+1
		}
	}
	return nil
}

func (r *reading) noteStages(ids []uint32, lines []schema.Line) {
	for from := 0; from < len(ids) && r.stages != nil; {
		if barrier := lines[from].Barrier; barrier != schema.NoBarrier {
			r.stages = append(r.stages, jobdir.Stage{Barrier: barrier, IDs: roaring.New()})
		}
		to := from + 1
		for to < len(ids) && lines[to].Barrier == schema.NoBarrier && ids[to] == ids[to-1]+1 {
			to++
		}
		r.stages[len(r.stages)-1].IDs.AddRange(uint64(ids[from]), uint64(ids[to-1])+1)
		if from = to; len(r.stages) > maxStages {
			r.stages = nil
		}
	}
}

// finish takes in that all the input's tasks are in the journal.
func (r *reading) finish() error {
	if s := &r.in.settings; s.Unread {
		if s.Stages = nil; r.matcher.reshaped {
			for _, stage := range r.stages {
				stage.IDs.RunOptimize()
				s.Stages = append(s.Stages, jobdir.Stage{Barrier: stage.Barrier, IDs: stage.IDs.Clone()})
			}
		}
	}
	return r.in.noteSize(r.matcher, r.matcher.lines, true)
}

// atEnd hears from a followed file.
func (r *reading) atEnd(reached bool) error {
	in := r.in
	in.mu.Lock()
	defer in.mu.Unlock()
	defer in.announce()
	if in.input.reading = !reached || !in.open; !reached {
		return nil
	}
	return r.finish()
}

func (r *reading) end() error {
	in := r.in
	in.mu.Lock()
	defer in.mu.Unlock()
	defer in.announce()
	if in.config.Source.Stream && r.matcher.lines == 0 {
		in.forgoStream()
		return in.saveUnlessSealed()
	}
	in.input.reading, in.input.ended = false, true
	return r.finish()
}
