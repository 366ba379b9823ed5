package coordinator

import (
	"context"
	"errors"
	"sync/atomic"
	"syscall"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/tally"
	"salvo/internal/wake"

	"salvo/internal/view/terminal"
	"salvo/schema"
)

// printer carries out --print and -k on a goroutine of its own. A nil printer does nothing.
type printer struct {
	wakes  chan struct{}
	cancel context.CancelFunc
	done   chan struct{}
	failed atomic.Bool
}

func (j *job) startPrinter(ctx context.Context) *printer {
	if !j.config.Print && !j.config.InOrder {
		return nil
	}
	p := &printer{wakes: make(chan struct{}, 1), done: make(chan struct{})}
	ctx, p.cancel = context.WithCancel(ctx)
	files := j.dir.Files()
	config := terminal.FollowConfig{
		Log: files.Log, Pack: files.Pack, From: j.collector.End(), Stdout: j.console.meter.Above(j.config.Stdout), Stderr: j.console.meter,
		InOrder: j.config.InOrder, Skip: j.intake.Skips, Wake: p.wakes,
	}
	if j.config.Tag {
		config.Line = j.journal.Fetcher().Line
	}
	j.collector.Tally(func(t *tally.Tally) {
		if t.Rows() > 0 {
			config.Ended = j.endedTasks
		}
	})
	go func() {
		defer close(p.done)
		switch err := terminal.FollowOutput(ctx, config); {
		case errors.Is(err, syscall.EPIPE):
			j.stop(schema.Stop, "the reader of stdout has gone")
		case err != nil && ctx.Err() == nil:
			p.failed.Store(true)
			j.sayf("--print: %v; salvo output prints what is stored", err)
			j.stop(schema.Stop, "output could not be printed")
		}
	}()
	return p
}

// endedTasks returns the tasks whose stored output is part of the job's result.
// It leaves out those that an edit removed, or that a replay is to run again.
func (j *job) endedTasks() (ids *roaring.Bitmap, known bool) {
	removed, known := j.intake.Removed()
	j.collector.Tally(func(t *tally.Tally) { ids = t.DoneIDs() })
	ids.AndNot(removed)
	return ids, known
}

func (p *printer) wake() {
	if p != nil {
		wake.Up(p.wakes)
	}
}

// endPrinter waits for a slow reader. It reports whether some output was not printed.
func (j *job) endPrinter() (failed bool) {
	p := j.printer
	if p == nil {
		return false
	}
	defer p.cancel()
	close(p.wakes)
	j.responsive.Store(true)
	return !j.await(p.done, j.signals, printLimit) || p.failed.Load()
}
