package intake

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/jobdir"
	"salvo/producer/selector"
	"salvo/schema"
)

const linesPerRead = 1024

// reader is the pass over the input that gives ids. The methods that take no context run on the
// writer, while the reader waits for them.
type reader struct {
	in        *Intake
	matcher   *matcher
	lastKnown uint32 // the highest id that the input had before this start
	edited    bool
	warned    int
}

// ReadInput starts to read the job's input, if it has one, as far ahead as the selector allows.
// Nothing can end a read from a pipe, so its goroutine may outlast ctx; it then changes nothing.
func (in *Intake) ReadInput(ctx context.Context) {
	source := in.config.Source
	if source == nil {
		return
	}
	r := &reader{in: in, matcher: in.input.known.matcher()}
	if known := in.input.known.ids; !known.IsEmpty() {
		r.lastKnown = known.Maximum()
	}
	if source.follower != nil {
		source.follower.atEnd = func(reached bool) error { return in.write(func() error { return r.followedTo(reached) }) }
	}
	go func() {
		if err := unlessSealed(r.run(ctx)); err != nil && ctx.Err() == nil {
			in.Selector.Fail(selector.Input, err)
			in.config.Changed()
		}
	}()
}

func (r *reader) run(ctx context.Context) error {
	in, source := r.in, r.in.config.Source
	survey := sync.OnceFunc(func() { go in.survey(ctx) })
	lines := make([]schema.Line, linesPerRead)
	var ids []uint32
	for {
		n, err := source.Read(lines)
		for _, warning := range source.Warnings()[r.warned:] {
			in.config.Say("%s", warning)
			r.warned++
		}
		if errors.Is(err, io.EOF) {
			return in.write(r.end)
		} else if err != nil {
			return err
		}
		if ids, err = r.matcher.match(ids[:0], lines[:n]); err != nil {
			return err
		}
		if err := in.write(func() error { return r.accept(ids, lines[:n]) }); err != nil {
			return err
		}
		if in.Selector.HasRoom(selector.Input) && ctx.Err() == nil {
			continue
		}
		if !source.Stream {
			survey()
		}
		if err := in.Selector.AwaitRoom(ctx, selector.Input); err != nil {
			return err
		}
	}
}

// accept gives ids to the lines that have none, and offers those that are due.
func (r *reader) accept(ids []uint32, lines []schema.Line) error {
	in := r.in
	if in.input.ended {
		return errSealed
	}
	// A new line before some known task shows an edit, which no cancel was about.
	if m := r.matcher; !r.edited && m.fresh > 0 && m.left > in.settings.Load().Removed.GetCardinality() {
		r.edited = true
		last, _ := in.config.Journal.Count()
		if err := in.change(func(s *jobdir.Settings) { boundCancels(s, last) }); err != nil {
			return err
		}
	}
	if err := r.journalNew(ids, lines); err != nil {
		return err
	}
	r.noteShape(lines)
	in.offerLines(selector.Input, ids, lines, r.lastKnown)
	if in.input.partial && !in.input.reading && r.matcher.left <= in.settings.Load().Removed.GetCardinality() {
		in.setPartial(false, false)
	}
	return nil
}

func (r *reader) journalNew(ids []uint32, lines []schema.Line) error {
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
	for i := range ids {
		if ids[i] == 0 {
			ids[i], next = uint32(next), next+1
		}
	}
	return nil
}

// noteShape acts on what the lines so far tell of an edit. Where that may make results stale, a file is
// read to its end before any further task starts. A stream may not end for long, so its tasks start,
// and those that turn out to have run too early run again.
func (r *reader) noteShape(lines []schema.Line) {
	in, m := r.in, r.matcher
	if !in.input.barriers && slices.ContainsFunc(lines, func(line schema.Line) bool { return line.Barrier != schema.NoBarrier }) {
		in.update(func() { in.input.barriers = true })
	}
	ofInput, ofAdded := in.mayOutdate(m)
	if ofInput && !in.config.Source.Stream {
		in.Selector.Freeze(true)
	}
	in.update(func() {
		in.input.unsettled = in.input.unsettled || ofInput || ofAdded
		if in.input.lines = m.lines; m.left == 0 && in.input.removed == nil {
			in.input.removed = roaring.New()
		}
	})
}

// finish takes in that all the input's tasks are in the journal.
func (r *reader) finish() error {
	in := r.in
	removed := in.noteSize(r.matcher, r.matcher.lines)
	if settings := in.settings.Load(); !settings.Unread && removed.Equals(settings.Removed) {
		return nil
	}
	last, _ := in.config.Journal.Count()
	err := in.settleInput(r.matcher, removed, func(s *jobdir.Settings) {
		if s.Order = nil; r.matcher.reshaped && in.linked() {
			s.Order = in.orders[selector.Input]
		}
		s.Removed, s.Unread, s.Accounted = removed, false, 0
		boundCancels(s, last)
	})
	if err == nil {
		in.update(func() { in.input.unsettled = false })
		in.Selector.Freeze(false)
	}
	return err
}

// followedTo hears that a followed file has been read to its present end, or has grown again.
func (r *reader) followedTo(end bool) error {
	if end {
		if err := r.finish(); err != nil {
			return err
		}
	}
	r.in.setReading(!end || !r.in.State().Open)
	return nil
}

func (r *reader) end() error {
	in := r.in
	switch {
	case in.input.ended:
		return nil
	case in.config.Source.Stream && r.matcher.lines == 0:
		return in.abandonStream()
	}
	if err := r.finish(); err != nil {
		return err
	}
	in.update(func() { in.input.ended = true })
	in.setReading(false)
	return nil
}
