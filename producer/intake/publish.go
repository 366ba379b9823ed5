package intake

import (
	"context"
	"fmt"
	"slices"
	"time"

	"salvo/broker"
	"salvo/internal/coordinator/ledger"
	"salvo/producer/selector"
	"salvo/schema"
)

const (
	// batchSize bounds the tasks that are read at once.
	batchSize = 2048
	// One pass publishes so many tasks of a queue, and sorts so many of a source, before the others get
	// their turn. It sorts more, so that a queue's length shows how many tasks are to come.
	publishesPerPass = 4 * batchSize
	sortsPerPass     = 2 * publishesPerPass
	// maxInvalidShown bounds the messages of a start; every invalid line has a row.
	maxInvalidShown = 1000
)

// Outlet is where tasks are published.
type Outlet struct {
	Broker *broker.Broker
	Ledger *ledger.Ledger
	// Announce tells the workers which queues to pull from, and whether any task asks for a GPU.
	Announce func(queues []selector.Queue, usesGPUs bool)
}

// publisher does the I/O that the selector and the ledger decide on.
type publisher struct {
	Outlet
	in       *Intake
	selector *selector.Selector
	loader   *Loader

	opened      map[int]bool // the queues that have a consumer
	usesGPUs    bool
	ready       readiness
	invalid     int // lines that were reported
	lastInvalid string
	verdicts    []schema.Status
	ended       []uint32
}

// Publish keeps the task stream filled until ctx is done.
func (in *Intake) Publish(ctx context.Context, outlet Outlet) error {
	p := &publisher{Outlet: outlet, in: in, selector: in.Selector, loader: in.loader(), opened: map[int]bool{}}
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	defer func() {
		if gate := in.gate.Load(); gate != nil {
			gate.Close()
		}
	}()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
			return nil
		case in.turn <- struct{}{}:
		}
		err := p.pass(ctx)
		if <-in.turn; err != nil {
			return err
		}
		if due, waits := p.selector.NextDue(); waits {
			timer.Reset(max(time.Until(due), time.Millisecond))
		}
		select {
		case <-ctx.Done():
		case <-p.selector.Ready:
		case <-timer.C:
		}
	}
	return nil
}

func (p *publisher) pass(ctx context.Context) error {
	if err := p.unblock(); err != nil {
		return err
	}
	now := time.Now()
	for _, source := range [...]selector.Source{selector.Input, selector.Added} {
		if err := p.sort(source, now); err != nil {
			return err
		}
	}
	queues, err := p.arrange(ctx, now)
	if err != nil {
		return err
	}
	var assignments []schema.Packed
	for _, q := range queues {
		if assignments, err = p.assign(assignments, q, now); err != nil {
			return err
		}
	}
	return p.Broker.Publish(ctx, assignments)
}

func (p *publisher) load(b selector.Batch) (tasks []schema.Task, faults []string, err error) {
	if tasks, faults, err = p.loader.Load(b.IDs); err == nil {
		p.selector.Renumber(b, tasks)
	}
	return tasks, faults, err
}

// sort reads the tasks that are ready, so that the selector learns what they need. Those that are
// invalid, cancelled or skipped get their rows.
func (p *publisher) sort(source selector.Source, now time.Time) error {
	for left := sortsPerPass; left > 0; {
		b := p.selector.Unsorted(source, batchSize, now)
		if len(b.IDs) == 0 || !p.Ledger.MayDecline() {
			return nil
		}
		tasks, faults, err := p.load(b)
		if err != nil {
			return err
		}
		settings := p.in.settings.Load()
		p.verdicts = append(p.verdicts[:0], make([]schema.Status, len(tasks))...)
		for i := range tasks {
			if faults[i] != "" {
				p.verdicts[i] = schema.Invalid
			} else if cancelledUnread(settings, source, &tasks[i]) {
				p.verdicts[i] = schema.Cancelled
			}
		}
		released, err := p.judge(source, tasks, faults)
		if err != nil {
			return err
		}
		if p.selector.Sort(b, tasks, p.verdicts); len(released) > 0 {
			p.selector.Unblock(released)
		}
		for i, verdict := range p.verdicts {
			switch verdict {
			case schema.Invalid:
				p.reportInvalid(source, &tasks[i], faults[i])
				fallthrough
			case schema.Skipped:
				p.Ledger.Decline(source, &tasks[i], verdict, faults[i], now)
			case schema.Cancelled:
				p.Ledger.Decline(source, &tasks[i], verdict, schema.CancelReason, now)
			}
		}
		if left -= len(tasks); len(tasks) < len(b.IDs) {
			left -= batchSize // their text is long
		}
		p.in.config.Changed()
	}
	p.selector.Wake()
	return nil
}

func (p *publisher) reportInvalid(source selector.Source, task *schema.Task, reason string) {
	label := "added"
	if source == selector.Input {
		label = p.in.config.Label
	}
	message := fmt.Sprintf("%s:%d: %s", label, task.Line, reason)
	if message == p.lastInvalid { // all the tasks of a sweep's line may have one fault
		return
	}
	p.lastInvalid = message
	switch p.invalid++; {
	case p.invalid <= maxInvalidShown:
		p.in.config.Invalid(message)
	case p.invalid == maxInvalidShown+1:
		p.in.config.Say("more lines are invalid: the task log has them all")
	}
}

// arrange makes the broker's queues match the selector's, and returns them. Workers hear of a queue
// only after the tasks that they cannot run have been recalled from it.
func (p *publisher) arrange(ctx context.Context, now time.Time) ([]selector.Queue, error) {
	all, changed := p.selector.Queues(now)
	queues := make([]selector.Queue, 0, len(all))
	for _, q := range all {
		var err error
		plan := p.Ledger.Plan(q, len(all), now)
		switch {
		case plan.Recall > 0:
			var drawn, redelivered []uint64
			drawn, redelivered, err = p.Broker.Recall(ctx, q.ID, plan.Recall)
			p.Ledger.Recalled(q.ID, drawn, redelivered)
			p.selector.Wake()
		case plan.Delete && p.opened[q.ID]:
			delete(p.opened, q.ID)
			err, changed = p.Broker.DeleteQueue(ctx, q.ID), true
		case !plan.Delete && !p.opened[q.ID] && len(q.Workers) > 0:
			p.opened[q.ID] = true
			err, changed = p.Broker.AddQueue(ctx, q.ID), true
		}
		if err != nil {
			return nil, err
		} else if !plan.Delete {
			q.Ready = plan.Ready
			queues = append(queues, q)
		}
	}
	if usesGPUs := p.selector.UsesGPUs(); p.ready.update(queues, changed || usesGPUs != p.usesGPUs, now) {
		p.usesGPUs = usesGPUs
		p.Announce(slices.Clone(queues), usesGPUs)
		p.in.config.Changed()
	}
	return queues, nil
}

// assign appends assignments for as many tasks of a queue as the stream has room for. The tasks of
// an unplaceable queue get their rows instead.
func (p *publisher) assign(list []schema.Packed, q selector.Queue, now time.Time) ([]schema.Packed, error) {
	for left := publishesPerPass; left > 0; {
		room := p.Ledger.Room(q)
		if q.Unplaceable && p.Ledger.MayDecline() {
			room = left
		}
		if room == 0 || q.Waiting == 0 {
			return list, nil
		}
		b := p.selector.Pick(q.ID, min(room, batchSize))
		if len(b.IDs) == 0 {
			return list, nil
		}
		tasks, _, err := p.load(b)
		if err != nil {
			return nil, err
		}
		// An id that a power cut took from the journal would be given again, and the new task
		// would get the result that the store holds for the old one.
		if err := p.in.config.Journal.SyncThrough(uint64(slices.Max(b.IDs))); err != nil {
			return nil, err
		}
		taken := len(tasks)
		for i := 0; i < taken && (p.in.config.Awaited || p.in.gate.Load() != nil); i++ {
			tasks[i].Parents, tasks[i].Awaited = nil, tasks[i].Name != ""
		}
		if !q.Unplaceable {
			list = p.Ledger.Assign(list, q, b, tasks, now)
		} else {
			for _, task := range p.selector.Take(b, tasks) {
				p.Ledger.Decline(b.Source, &task, schema.Unplaceable, p.selector.Misfit(&task), now)
			}
		}
		left, q.Waiting = left-taken, q.Waiting-min(uint64(taken), q.Waiting)
	}
	p.selector.Wake()
	return list, nil
}
