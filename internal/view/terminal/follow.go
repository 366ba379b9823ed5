package terminal

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/tasklog"
	"salvo/internal/view/export"
	"salvo/schema"
)

// askEndedEvery is the wait between two calls of FollowConfig.Ended.
const askEndedEvery = 20 * time.Millisecond

// FollowConfig says what to follow and where it goes.
type FollowConfig struct {
	Log, Pack      string
	From           int64 // the row boundary at which this run's rows begin
	Stdout, Stderr io.Writer
	// Line, if set, gives a task's line, whose tag then stands before each line of its output.
	Line func(id uint64) (schema.Line, error)

	// Ended returns a new set of the tasks that have ended, in this run or before.
	// Those whose last row lies before From are printed too. Nothing is printed
	// until the set is known, or Wake is closed. Nil prints only this run's.
	Ended func() (ids *roaring.Bitmap, known bool)

	// InOrder holds each task's output until that of all lower ids is passed on.
	InOrder bool
	// Skip reports, for InOrder, that a task will get no final row in this run,
	// as far as is known yet. It may also be true once that row is committed.
	// It is asked again after each Wake. Nil skips none.
	Skip func(id uint64) bool
	// Wake tells that more rows are committed. It is closed at the end.
	Wake <-chan struct{}
}

// FollowOutput writes the output of each final attempt, whole: its stdout, then
// its stderr. It reads what the collector has committed, so a slow reader never
// holds the job up. Once Wake is closed it writes all that it still holds and returns.
// It returns early with the error of a write, or of ctx.
func FollowOutput(ctx context.Context, cfg FollowConfig) error {
	p := &printer{ctx: ctx, pack: tasklog.NewPack(cfg.Pack), stdout: bufio.NewWriterSize(cfg.Stdout, 64<<10), stderr: cfg.Stderr, line: cfg.Line}
	defer p.pack.Close()
	rows := &logTail{path: cfg.Log, at: cfg.From}
	catchUp := func(bool) error {
		return rows.read(func(r *schema.Result) error { return p.print(placeOf(r)) })
	}
	earlier, err := endedEarlier(ctx, cfg)
	switch {
	case err != nil:
		return err
	case cfg.InOrder:
		catchUp = newSorter(cfg, rows, p, earlier).catchUp
	case !earlier.IsEmpty():
		err := lastPlaces(ctx, tasklog.NewIndex(cfg.Log, 0), earlier, func(_ uint64, out outputPlace) error { return p.print(out) })
		if err != nil {
			return err
		}
	}
	for open := true; ; {
		if err := catchUp(!open); err != nil {
			return err
		}
		if err := p.stdout.Flush(); err != nil || !open {
			return err
		}
		select {
		case _, open = <-cfg.Wake:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// endedEarlier waits for cfg.Ended, and returns those of its tasks that have no
// final row in this run.
func endedEarlier(ctx context.Context, cfg FollowConfig) (*roaring.Bitmap, error) {
	if cfg.Ended == nil {
		return roaring.New(), nil
	}
	ids, known := cfg.Ended()
	for open := true; open && !known; ids, known = cfg.Ended() {
		select {
		case _, open = <-cfg.Wake:
		case <-time.After(askEndedEvery):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	thisRun := &logTail{path: cfg.Log, at: cfg.From}
	return ids, thisRun.read(func(r *schema.Result) error {
		ids.Remove(uint32(r.ID))
		return nil
	})
}

// logTail reads the final rows that a log gains.
type logTail struct {
	path string
	at   int64
}

func (t *logTail) read(fn func(*schema.Result) error) (err error) {
	t.at, err = tasklog.Scan(t.path, t.at, func(r *schema.Result) error {
		if !r.Final {
			return nil
		}
		return fn(r)
	})
	return err
}

// outputPlace is where one attempt's output lies in the pack.
type outputPlace struct{ stdout, stderr tasklog.Section }

func placeOf(r *schema.Result) outputPlace { return outputPlace{tasklog.Stdout(r), tasklog.Stderr(r)} }

type printer struct {
	ctx    context.Context
	pack   *tasklog.Pack
	stdout *bufio.Writer
	stderr io.Writer
	line   func(id uint64) (schema.Line, error) // nil for no tags
}

func (p *printer) print(out outputPlace) error {
	if err := p.ctx.Err(); err != nil {
		return err
	}
	if err := p.copy(p.stdout, out.stdout); err != nil || out.stderr.Size == 0 {
		return err
	}
	// Stdout is flushed first, since both streams may go to the same file or terminal.
	if err := p.stdout.Flush(); err != nil {
		return err
	}
	return p.copy(p.stderr, out.stderr)
}

func (p *printer) copy(w io.Writer, section tasklog.Section) error {
	if p.line == nil || section.Size == 0 {
		return p.pack.Copy(w, section)
	}
	line, err := p.line(section.Task)
	if err != nil {
		return err
	}
	tagged := export.Tagged{W: w}
	tagged.Begin(line.Tag())
	return cmp.Or(p.pack.Copy(&tagged, section), tagged.End())
}
