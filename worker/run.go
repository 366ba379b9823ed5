package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"salvo/internal/node/slots"
	"salvo/schema"
	"salvo/worker/process"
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
	if s.mode != schema.Work || s.mayNotFail() || now.After(s.lease) || s.outbox.full() {
		return false
	}
	for {
		t, grant, ok := s.board.Start(now)
		if !ok {
			break
		}
		if !s.eligible(t.task(), now) { // the deadline has come nearer while it waited
			s.board.End(grant, 0, now)
			s.handBack(t)
			continue
		}
		r := free
		if r == nil || reused {
			r = &run{}
			r.ctx, r.stop = context.WithCancel(context.Background())
			s.runs[r] = struct{}{}
		}
		r.heldTask, r.grant, r.since, r.hideGPUs = t, grant, now, s.orders.HideGPUs
		if r == free {
			reused = true
		} else {
			s.group.Go(func() { s.keepRunning(r) })
		}
	}
	s.pull(now)
	return reused
}

// mayNotFail reports whether the failures here may have halted the job. Then nothing starts until
// the coordinator has judged them.
func (s *session) mayNotFail() bool { return s.orders.MayFail > 0 && s.failed >= s.orders.MayFail }

func (s *session) keepRunning(r *run) {
	defer r.stop()
	var env []string
	for again := true; again; {
		task := r.heldTask.task()
		env = s.node.variables(env[:0], task, r.grant, r.hideGPUs)
		outcome := s.node.run(r.ctx, task, r.grant, env)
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
	if p.counted = p.result.Status.Failed() && !p.task().HasRetry(); p.counted {
		s.failed++
	}
	if wait := signalDelay(outcome); wait > 0 && s.mode < schema.Stop && p.result.Status != schema.Interrupted {
		s.delayed = append(s.delayed, delayedResult{*p, now.Add(wait)})
		return
	}
	s.post(*p)
}
