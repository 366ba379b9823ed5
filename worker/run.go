package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"salvo/broker"
	"salvo/internal/node/slots"
	"salvo/schema"
	"salvo/worker/process"
)

const (
	// maxInline is the most output that travels with its result.
	maxInline = 64 << 10
	chunkSize = 256 << 10
)

// run is a goroutine that runs one task after another. Starting the next task
// where the last one ended spares a wake-up between them.
type run struct {
	ctx  context.Context
	stop context.CancelFunc

	heldTask heldTask
	grant    slots.Grant
	since    time.Time
	hideGPUs bool
}

// advance starts what may start and pulls what is wanted. The first task goes
// to free, if that is given, and advance reports whether there was one for it.
func (s *session) advance(now time.Time, free *run) (reused bool) {
	if s.mode >= schema.Drain && s.board.Running()+len(s.delayed) == 0 {
		signal(s.idle)
	}
	if s.mode != schema.Work || s.halted || now.After(s.lease) || s.outbox.full() {
		return false
	}
	for {
		t, grant, ok := s.board.Start(now)
		if !ok {
			break
		}
		if limit := t.task().MaxTime; limit > 0 && !s.deadline.IsZero() && limit > s.deadline.Sub(now) {
			s.board.End(grant, 0, now)
			s.handBack(t)
			s.standAside(slots.ClassOf(t.task().Resources), now)
			if s.deadline.Equal(s.leaveAt) && !s.tooLate {
				s.tooLate, s.notes = true, append(s.notes, "leaves to others the tasks whose maxtime outlasts its own batch job")
			}
			continue
		}
		r := free
		if r == nil || reused {
			r = &run{}
			r.ctx, r.stop = context.WithCancel(context.Background())
			s.runs[r] = struct{}{}
		}
		r.heldTask, r.grant, r.since, r.hideGPUs = t, grant, now, s.hideGPUs
		if r == free {
			reused = true
		} else {
			s.group.Go(func() { s.keepRunning(r) })
		}
	}
	s.pull(now)
	return reused
}

func (s *session) keepRunning(r *run) {
	defer r.stop()
	for again := true; again; {
		task := r.heldTask.task()
		outcome := s.node.run(r.ctx, task, r.grant, s.node.variables(task, r.grant, r.hideGPUs))
		p := s.entryOf(r.heldTask, &outcome)

		s.mu.Lock()
		now := time.Now()
		s.board.End(r.grant, outcome.Elapsed, now)
		s.conclude(&p, &outcome, now)
		free := r
		if r.ctx.Err() != nil {
			free = nil
		}
		if again = s.advance(now, free); !again {
			delete(s.runs, r)
			if s.board.Running() == 0 {
				signal(s.flush) // the job may be waiting for just this
			}
		}
		s.mu.Unlock()
	}
}

// entryOf makes the result of an attempt, and sees to its output. If that
// cannot be kept it sets outcome.Err.
func (s *session) entryOf(t heldTask, outcome *process.Outcome) entry {
	defer outcome.Output.Close()
	p := entry{heldTask: t, result: resultOf(t.task(), outcome, s.node.Name)}
	size := outcome.Output.Stdout + outcome.Output.Stderr
	switch {
	case outcome.Err != nil || size == 0:
	case size <= maxInline:
		p.output, outcome.Err = outcome.Output.AppendTo(nil)
		p.result.SumOutput(0, p.output)
	default:
		p.result.OutputAt, outcome.Err = s.store(outcome.Output.Reader(), size, &p.result)
	}
	if outcome.Err != nil {
		p.output, p.result.OutputAt, p.result.StdoutBytes, p.result.StderrBytes = nil, schema.Inline, 0, 0
		p.result.StdoutSum, p.result.StderrSum = 0, 0
	}
	return p
}

// store sends large output to the collector a chunk at a time, and returns its place.
// It sets the checksums of result.
func (s *session) store(output io.Reader, size int64, result *schema.Result) (int64, error) {
	start, buf := int64(schema.Inline), make([]byte, min(size, chunkSize))
	for sent := int64(0); sent < size; {
		chunk := schema.Chunk{At: start + sent, Size: size, Data: buf[:min(size-sent, chunkSize)]}
		if _, err := io.ReadFull(output, chunk.Data); err != nil {
			return 0, err
		}
		result.SumOutput(sent, chunk.Data)
		at, err := s.storeChunk(chunk)
		if err != nil {
			return 0, err
		}
		start, sent = at-sent, sent+int64(len(chunk.Data))
	}
	return start, nil
}

func (s *session) storeChunk(chunk schema.Chunk) (int64, error) {
	for {
		ctx, cancel := context.WithTimeout(s.alive, s.config.Access.Timeout)
		at, err := broker.Store.Ask(ctx, s.conn, chunk)
		if errors.Is(err, broker.ErrGone) {
			select { // perhaps only while a cluster fails over
			case <-ctx.Done():
			case <-time.After(s.config.Access.Beat()):
			}
		}
		cancel()
		if err == nil || errors.Is(err, broker.ErrRefused) || s.alive.Err() != nil {
			return at, err
		}
	}
}

// conclude decides what to tell of an attempt that has ended.
func (s *session) conclude(p *entry, outcome *process.Outcome, now time.Time) {
	switch {
	case errors.Is(outcome.Err, process.ErrCrowded):
		s.board.Limit = s.board.Running() // each tick tries one more
		s.noteCrowded()
		if s.mode == schema.Work {
			s.board.Push(p.heldTask, p.task().Resources, now)
		} else {
			s.handBack(p.heldTask)
		}
		return
	case outcome.Err != nil:
		p.overrule(schema.Interrupted, "its output could not be kept: "+outcome.Err.Error())
		s.fail(fmt.Errorf("keep the output of task %d: %w", p.result.ID, outcome.Err))
	case outcome.Ended == process.Stopped && s.cancelled[p.ref()]:
		p.overrule(schema.Cancelled, schema.CancelReason)
	case outcome.Ended == process.Stopped, outcome.Ended == process.Exited && s.mode >= schema.Signalled:
		p.overrule(schema.Interrupted, stoppedReason)
	}
	s.ended++
	s.lastBusy = now
	if p.result.Final && p.result.Status != schema.Success && p.result.Status != schema.Cancelled && s.failures > 0 {
		// The order to halt will come too late for the tasks that wait here.
		if s.failures--; s.failures == 0 {
			s.halted = true
			s.handBack(s.board.Remove(func(heldTask) bool { return true })...)
		}
	}
	if wait := signalDelay(outcome); wait > 0 && s.mode < schema.Stop && p.result.Status != schema.Interrupted {
		s.delayed = append(s.delayed, delayedResult{*p, now.Add(wait)})
		return
	}
	s.post(*p)
}
