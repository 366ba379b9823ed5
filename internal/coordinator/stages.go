package coordinator

import (
	"context"
	"errors"
	"sync"
	"time"

	"salvo/broker"
	"salvo/internal/coordinator/collector"
	"salvo/internal/coordinator/ledger"
	"salvo/producer/intake"
	"salvo/schema"
)

// stage is a set of goroutines that end together.
type stage struct {
	ctx    context.Context
	cancel context.CancelFunc
	group  sync.WaitGroup
}

func newStage(ctx context.Context) *stage {
	s := &stage{}
	s.ctx, s.cancel = context.WithCancel(ctx)
	return s
}

// run calls work, and failed if that fails before the stage has ended.
func (s *stage) run(work func(context.Context) error, failed func(error)) {
	s.group.Go(func() {
		if err := work(s.ctx); err != nil && s.ctx.Err() == nil {
			failed(err)
		}
	})
}

func (s *stage) end() {
	s.cancel()
	s.group.Wait()
}

// startStages starts feeding, which ends when the job begins to stop, and
// collecting, which ends when the workers have left.
func (j *job) startStages(ctx context.Context) {
	j.printer = j.startPrinter(ctx)
	j.feeding.group.Go(func() { j.intake.Run(j.feeding.ctx) })
	j.feeding.run(func(ctx context.Context) error { return intake.Publish(ctx, j.broker, j.window, j.roster.SetClasses) }, j.breakDown)
	j.feeding.group.Go(func() { j.watchDeadline(j.feeding.ctx) })
	j.collecting.run(func(ctx context.Context) error {
		return j.collector.Run(ctx, j.broker, j.window, collector.Hooks{Decided: j.judge, Committed: j.committed})
	}, j.breakDown)
	j.collecting.run(j.keepRecords, j.breakDown)
}

func (j *job) judge(rows []ledger.Row) {
	j.roster.Observe(rows)
	failures := 0
	for _, row := range rows {
		if r := &row.Result; r.Final && (r.Status == schema.Failure || r.Status == schema.Timeout || r.Status == schema.Memory) {
			failures++
		}
	}
	if failures > 0 && j.config.Halt.N > 0 {
		j.noteFailures(failures)
	}
}

func (j *job) committed(rows []ledger.Row) {
	j.mu.Lock()
	for _, row := range rows {
		if row.Result.Final {
			j.rate.ended++
		}
	}
	j.moved = j.moved || len(rows) > 0
	j.mu.Unlock()
	j.printer.wake()
	j.poke()
}

// reportLoss tells the window of a lost worker by way of the result stream, so
// that all which the worker did report is judged first.
func (j *job) reportLoss(worker string, crashed bool) {
	j.losses.Go(func() {
		_ = j.broker.Report(j.collecting.ctx, &schema.Report{Gone: worker, Crashed: crashed}) // it fails only as the job ends
	})
}

// serve answers workers and clients.
func (j *job) serve() error {
	b := j.broker
	return errors.Join(
		broker.Terms.Serve(b, j.roster.Terms),
		broker.Heartbeat.Serve(b, j.roster.Heartbeat),
		broker.Claim.Serve(b, func(claim schema.Claim) (struct{}, error) {
			j.window.Claim(claim.Worker, []uint64{claim.Assignment}, time.Now())
			return struct{}{}, nil
		}),
		broker.Store.Serve(b, j.collector.Store),
		broker.Add.Serve(b, func(batch schema.Batch) (schema.Receipt, error) {
			if err := j.collector.Check(); err != nil {
				return schema.Receipt{}, err
			}
			return j.intake.Add(batch)
		}),
		broker.Steer.Serve(b, j.steer),
		broker.Describe.Serve(b, func(struct{}) (schema.Run, error) { return j.describe(), nil }),
	)
}

func (j *job) steer(request schema.Request) (answer schema.Answer, err error) {
	switch verb := request.Verb; {
	case verb == schema.VerbClose:
		return answer, j.intake.Close()
	case verb == schema.VerbPause, verb == schema.VerbUnpause:
		defer j.awaitObeyed()
		return answer, j.roster.Pause(request.Filter.Hosts, verb == schema.VerbPause)
	case verb == schema.VerbReplay:
		if j.stopMode() != schema.Work {
			return schema.Answer{Ending: true}, nil
		}
		return j.intake.Replay(j.feeding.ctx, request)
	case verb != schema.VerbCancel:
		return answer, errors.New("the job runs an older salvo, which cannot do that")
	case !request.Filter.IsZero():
		return j.cancelTasks(request.Filter)
	case request.Drain:
		j.stop(schema.Drain, "cancelled")
		j.awaitObeyed()
	default:
		j.stop(schema.Stop, "cancelled")
	}
	return answer, nil
}

// awaitObeyed lets a user rely on an order once it is answered. It waits only a
// few beats for a worker that is silent.
func (j *job) awaitObeyed() {
	for giveUp := time.Now().Add(3 * j.broker.Access().Beat()); !j.roster.Count().Obeyed && time.Now().Before(giveUp); {
		time.Sleep(time.Millisecond)
	}
}

func (j *job) cancelTasks(filter schema.Filter) (schema.Answer, error) {
	answer, refs, err := j.intake.Cancel(filter)
	if err == nil && len(refs) > 0 {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.roster.SetCancelled(refs)
		j.unswept = true
	}
	return answer, err
}

// sweepCancelled ends the cancelled tasks that lie in the stream, once every
// worker knows to skip them.
func (j *job) sweepCancelled() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.unswept && j.roster.Count().Obeyed {
		j.window.CancelUnclaimed(time.Now())
		j.unswept = false
	}
}
