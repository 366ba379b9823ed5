package coordinator

import (
	"context"
	"errors"
	"os"
	"syscall"

	"salvo/internal/view/terminal"
	"salvo/schema"
)

// printer passes on the output of tasks. A nil printer does nothing.
type printer struct {
	wakes  chan struct{}
	cancel context.CancelFunc
	done   chan struct{}
}

func (j *job) startPrinter(ctx context.Context) *printer {
	if !j.config.Print && !j.config.InOrder {
		return nil
	}
	p := &printer{wakes: make(chan struct{}, 1), done: make(chan struct{})}
	ctx, p.cancel = context.WithCancel(ctx)
	files := j.dir.Files()
	config := terminal.FollowConfig{
		Log: files.Log, Pack: files.Pack, From: j.collector.End(), Stdout: j.meter.Above(j.config.Stdout), Stderr: j.meter,
		InOrder: j.config.InOrder, Skip: j.intake.Skips, Wake: p.wakes,
	}
	go func() {
		defer close(p.done)
		switch err := terminal.FollowOutput(ctx, config); {
		case errors.Is(err, syscall.EPIPE):
			j.stop(schema.Stop, "the reader of stdout has gone")
		case err != nil && ctx.Err() == nil:
			j.sayf("--print: %v; salvo output has it all", err)
			j.stop(schema.Stop, "output could not be printed")
		}
	}()
	return p
}

func (p *printer) wake() {
	if p == nil {
		return
	}
	select {
	case p.wakes <- struct{}{}:
	default:
	}
}

// end waits for a slow reader, or for a signal.
func (p *printer) end(signals <-chan os.Signal) {
	if p == nil {
		return
	}
	defer p.cancel()
	close(p.wakes)
	select {
	case <-p.done:
	case <-signals:
	}
}
