package coordinator

import (
	"context"
	"sync"

	"salvo/internal/coordinator/collector"
	"salvo/internal/coordinator/ledger"
	"salvo/internal/wake"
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
	j.intake.ReadInput(j.feeding.ctx)
	j.feeding.run(func(ctx context.Context) error {
		return j.intake.Publish(ctx, intake.Outlet{Broker: j.broker, Ledger: j.ledger, Announce: j.roster.SetQueues})
	}, j.breakDown)
	j.feeding.group.Go(func() { j.watchDeadline(j.feeding.ctx) })
	if j.config.Pool != nil {
		j.feeding.group.Go(func() { j.keepPool(j.feeding.ctx) })
	}
	if j.config.ReleaseIdle > 0 && j.config.Allocation.CanShrink() {
		j.feeding.group.Go(func() { j.releaseNodes(j.feeding.ctx) })
	}
	j.collecting.run(func(ctx context.Context) error {
		return j.collector.Run(ctx, j.broker, j.ledger, collector.Hooks{Decided: j.decided, Committed: j.committed})
	}, j.breakDown)
	j.collecting.run(j.keepRecords, j.breakDown)
}

func (j *job) decided(rows []ledger.Row) {
	j.roster.Observe(rows)
	if j.config.Halt.N > 0 {
		j.checkHalt(j.intake.State())
	}
}

func (j *job) committed(rows []ledger.Row) {
	j.mu.Lock()
	for i := range rows {
		j.rate.count(&rows[i].Result)
	}
	j.moved = j.moved || len(rows) > 0
	j.mu.Unlock()
	j.printer.wake()
	wake.Up(j.logged)
	j.poke()
}

// reportLoss tells the ledger of a lost worker by way of the result stream, so
// that all which the worker did report is judged first.
func (j *job) reportLoss(worker string, crashed bool) {
	j.losses.Go(func() {
		_ = j.broker.Report(j.collecting.ctx, &schema.Report{Gone: worker, Crashed: crashed}) // it fails only as the job ends
	})
}
