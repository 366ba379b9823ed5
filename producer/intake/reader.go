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

const (
	linesPerRead = 1024
	// maxStages bounds what is kept of an edited input's barriers. With more, a
	// replay goes by the barriers as they were first read.
	maxStages = 10_000
)

// reader is the pass over the input that gives ids. The methods that take no context run on the
// writer, while the reader waits for them.
type reader struct {
	in        *Intake
	matcher   *matcher
	lastKnown uint32 // the highest id that the input had before this start
	edited    bool
	stages    []jobdir.Stage // so far; nil if the input is new, or has too many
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
		r.lastKnown, r.stages = known.Maximum(), []jobdir.Stage{{IDs: roaring.New()}}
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
	r.noteStages(ids, lines)
	in.update(func() {
		if in.input.lines = r.matcher.lines; r.matcher.left == 0 && in.input.removed == nil {
			in.input.removed = roaring.New()
		}
	})
	in.Selector.Offer(selector.Input, offerOf(ids, lines, in.settled, r.lastKnown))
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

func (r *reader) noteStages(ids []uint32, lines []schema.Line) {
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
func (r *reader) finish() error {
	in := r.in
	removed := in.noteSize(r.matcher, r.matcher.lines)
	if settings := in.settings.Load(); !settings.Unread && removed.Equals(settings.Removed) {
		return nil
	}
	last, _ := in.config.Journal.Count()
	return in.change(func(s *jobdir.Settings) {
		if s.Unread {
			s.Stages = r.reshapedStages()
		}
		s.Removed, s.Unread = removed, false
		boundCancels(s, last)
	})
}

// reshapedStages returns copies of the stages so far, or nil if the journal tells the same.
func (r *reader) reshapedStages() (stages []jobdir.Stage) {
	for i := 0; i < len(r.stages) && r.matcher.reshaped; i++ {
		r.stages[i].IDs.RunOptimize()
		stages = append(stages, jobdir.Stage{Barrier: r.stages[i].Barrier, IDs: r.stages[i].IDs.Clone()})
	}
	return stages
}

// followedTo hears that a followed file has been read to its present end, or has grown again.
func (r *reader) followedTo(end bool) error {
	if r.in.setReading(!end || !r.in.State().Open); !end {
		return nil
	}
	return r.finish()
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
