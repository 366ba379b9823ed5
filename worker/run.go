package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"salvo/internal/node/slots"
	"salvo/internal/wake"
	"salvo/schema"
	"salvo/worker/process"
	"salvo/worker/resident"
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

// advance starts what may start and pulls what is wanted. A run whose task has just ended passes
// itself as free, to get the first task that starts; advance reports whether it got one.
func (s *session) advance(now time.Time, free *run) (reused bool) {
	if s.mode >= schema.Drain && s.board.Running()+len(s.delayed) == 0 {
		wake.Up(s.idle)
	}
	if s.tellIfReady(); s.mode != schema.Work || s.mayNotFail() || now.After(s.lease) || s.outbox.full() {
		return false
	}
	for {
		t, grant, ok := s.board.Start(now)
		if !ok {
			break
		}
		if t.task().MaxTime > 0 && !s.eligible(t.task(), now) { // the deadline has come nearer while it waited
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
	// Tasks that end within microseconds need not each work out what to pull.
	if !reused || len(s.sources) != 1 || s.board.Waiting() < s.limit || now.Sub(s.pulled) > pullEvery {
		s.pull(now)
	}
	return reused
}

// mayNotFail reports whether the failures here may have halted the job. Then nothing starts until
// the coordinator has judged them.
func (s *session) mayNotFail() bool { return s.orders.MayFail > 0 && s.failed >= s.orders.MayFail }

func (s *session) keepRunning(r *run) {
	defer r.stop()
	var kept variables
	var e entry
	for again := true; again; {
		task := r.heldTask.task()
		env := s.node.variables(&kept, task, r.grant, r.hideGPUs)
		var outcome process.Outcome
		if task.Ranks > 0 {
			outcome = s.runRanks(r, env, &e)
		} else {
			outcome = s.node.run(r.ctx, task, r.grant, env)
			s.record(&e, r.heldTask, &outcome)
		}

		s.mu.Lock()
		now := time.Now()
		s.board.End(r.grant, outcome.Elapsed, now)
		s.gang.noteEnded(r, outcome.Elapsed, now)
		s.conclude(&e, &outcome, now)
		free := r
		if r.ctx.Err() != nil {
			free = nil
		}
		if again = s.advance(now, free); !again {
			delete(s.runs, r)
		}
		if !s.mayLinger() {
			wake.Up(s.flush)
		}
		s.mu.Unlock()
	}
}

// conclude decides what to tell of an attempt that has ended.
func (s *session) conclude(e *entry, outcome *process.Outcome, now time.Time) {
	switch {
	case errors.Is(outcome.Err, process.ErrCrowded):
		s.board.Limit = s.board.Running() // the node has no room for more; each tick raises this by one again
		s.noteCrowded()
		if s.mode == schema.Work {
			s.board.Push(e.heldTask, slots.DemandOf(e.task()), now)
		} else {
			s.handBack(e.heldTask)
		}
		return
	case errors.Is(outcome.Err, resident.ErrUnfit):
		e.overrule(schema.Interrupted, outcome.Reason)
		s.fail(outcome.Err)
	case outcome.Err != nil:
		e.overrule(schema.Interrupted, "its output could not be kept: "+outcome.Err.Error())
		s.fail(fmt.Errorf("keep the output of task %d: %w", e.result.ID, outcome.Err))
	case outcome.Ended == process.Stopped && s.cancelled[e.ref()]:
		e.overrule(schema.Cancelled, schema.CancelReason)
	case e.lost != "" && s.mode < schema.Stop:
		e.overrule(schema.Lost, e.lost)
	case e.lost != "", outcome.Ended == process.Stopped, outcome.Ended == process.Exited && s.mode >= schema.Signalled:
		e.overrule(schema.Interrupted, stoppedReason)
	}
	s.ended++
	e.assignment.ended.Set(uint(e.index))
	s.lastBusy = now
	if e.counted = e.result.Status.Failed() && !e.task().HasRetry(); e.counted {
		s.failed++
	}
	if wait := signalDelay(outcome); wait > 0 && s.mode < schema.Stop && e.result.Status != schema.Interrupted && e.lost == "" {
		s.delayed = append(s.delayed, delayedResult{*e, now.Add(wait)})
		return
	}
	s.post(e)
}
