package intake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/coordinator/ledger"
	"salvo/internal/input/taskfile"
	"salvo/internal/store/tally"
	"salvo/internal/units"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

const (
	// maxInvalidShown bounds the messages of a start; every invalid line has a row.
	maxInvalidShown = 1000
	// maxShelved bounds the search for tasks short enough for the time that is left.
	maxShelved = 100_000
)

// AtBarrier starts State.Held if a barrier check has failed.
const AtBarrier = "barrier check"

var errWalltime = errors.New("the maxtime of the tasks that are left would outlast the walltime")

// batch is a run of due tasks with no barrier between them.
type batch struct {
	barrier schema.Barrier  // before them; there may be no task after it
	earlier *roaring.Bitmap // the tasks that a barrier check is about
	ids     []uint32
	lines   []schema.Line
}

// split returns the batches of those lines whose ids are due. earlier gives the
// tasks before the line at an index.
func split(ids []uint32, lines []schema.Line, due func(uint32) bool, earlier func(int) *roaring.Bitmap) []batch {
	var batches []batch
	for i := range lines {
		if barrier := lines[i].Barrier; barrier != schema.NoBarrier {
			if batches = append(batches, batch{barrier: barrier}); barrier == schema.BarrierCheck {
				batches[len(batches)-1].earlier = earlier(i)
			}
		}
		if !due(ids[i]) {
			continue
		}
		if len(batches) == 0 {
			batches = append(batches, batch{ids: make([]uint32, 0, len(lines)-i), lines: make([]schema.Line, 0, len(lines)-i)})
		}
		b := &batches[len(batches)-1]
		b.ids, b.lines = append(b.ids, ids[i]), append(b.lines, lines[i])
	}
	return batches
}

// passBarrier waits for what comes before a barrier: the lane's own tasks and
// replayed ones, and for an added barrier the input's too.
func (in *Intake) passBarrier(ctx context.Context, l *lane, b batch) error {
	lanes := []ledger.Lane{ledger.Replayed, ledger.Input, ledger.Added}
	lanes = lanes[:slices.Index(lanes, l.id)+1]
	err := in.await(ctx, func() bool {
		busy := func(id ledger.Lane) bool { return id != l.id && !in.lanes[id].idle() }
		return !slices.ContainsFunc(lanes, busy) && (l.id != ledger.Added || !in.inputBusy())
	})
	if err != nil {
		return err
	}
	if shelved, err := in.config.Window.AwaitQuiet(ctx, lanes...); err != nil {
		return err
	} else if shelved {
		return errWalltime
	}
	var failed uint64
	if b.barrier == schema.BarrierCheck && l.id != ledger.Replayed {
		in.config.Tally(func(t *tally.Tally) { failed = t.FailedIDs().AndCardinality(b.earlier) })
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.held != "": // some earlier task may not have run
		return errHeld
	case failed > 0:
		return fmt.Errorf("%s: %s before it did not succeed", AtBarrier, units.Counted(failed, "task"))
	}
	return nil
}

// scratch is memory that one lane uses again for each batch.
type scratch struct {
	tasks  []schema.Task
	faults []string
}

// admit puts a batch in the window, once its barrier is passed and there is room.
func (in *Intake) admit(ctx context.Context, l *lane, b batch, s *scratch) error {
	if b.barrier != schema.NoBarrier {
		in.config.Window.Expect(l.id, false)
		if err := in.passBarrier(ctx, l, b); err != nil {
			return err
		}
	}
	if len(b.ids) == 0 {
		return nil
	}
	if err := in.config.Window.AwaitRoom(ctx, l.id); err != nil {
		return err
	}
	if in.config.Window.Census().Shelved > maxShelved {
		return errWalltime
	}
	in.parse(b, s)

	in.mu.Lock()
	defer in.mu.Unlock()
	defer in.announce()
	count := len(b.ids)
	if in.config.First > 0 {
		count = int(min(uint64(count), in.config.First-in.admitted))
	}
	tasks, rows := in.decide(l, s.tasks[:count], s.faults)
	l.due.AndNot(roaring.BitmapOf(b.ids[:count]...))
	in.config.Window.Expect(l.id, count == len(b.ids) && !l.due.IsEmpty())
	in.config.Window.Admit(l.id, tasks, rows)
	in.admitted += uint64(count)
	if l.spooled = max(l.spooled-textSize(b.lines[:count]), 0); count < len(b.ids) {
		return fmt.Errorf("--first %d", in.config.First)
	}
	return nil
}

func (in *Intake) parse(b batch, s *scratch) {
	s.tasks, s.faults = s.tasks[:0], s.faults[:0]
	for i := range b.lines {
		line := &b.lines[i]
		task, err := taskfile.Parse(line.Text, in.config.Defaults)
		task.ID, task.Line = uint64(b.ids[i]), line.Number
		fault := line.Fault
		switch {
		case fault != "":
		case err != nil:
			fault = err.Error()
		case ledger.Weight(&task) > in.config.MaxWeight:
			fault = "the task is larger than the " + units.FormatSize(int64(in.config.MaxWeight)) + " that the NATS server can carry"
		}
		s.tasks, s.faults = append(s.tasks, task), append(s.faults, fault)
	}
	in.config.Tally(func(t *tally.Tally) {
		for i := range s.tasks {
			task := &s.tasks[i]
			task.Attempt, task.Retry, task.Replay = t.Next(task.ID)
		}
	})
}

// decide returns the tasks that are to run, in the memory of all, and the rows
// of those that are not.
func (in *Intake) decide(l *lane, all []schema.Task, faults []string) (tasks []schema.Task, rows []schema.Result) {
	for i := range all {
		task := &all[i]
		in.applyLimits(task)
		switch {
		case faults[i] != "":
			in.reportInvalid(l, task, faults[i])
			rows = append(rows, task.Result(schema.Invalid, faults[i]))
		case in.cancelled(l, task):
			rows = append(rows, task.Result(schema.Cancelled, schema.CancelReason))
		case len(rows) > 0:
			all[i-len(rows)] = *task
		}
	}
	now := time.Now()
	for i := range rows {
		rows[i].Start = now
	}
	return all[:len(all)-len(rows)], rows
}

func (in *Intake) reportInvalid(l *lane, task *schema.Task, reason string) {
	source := "added"
	if l.id == ledger.Input && in.settings.Input != nil {
		source = in.settings.Input.Label()
	}
	switch in.invalid++; {
	case in.invalid <= maxInvalidShown:
		fmt.Fprintln(in.config.Stderr, terminal.Printable(fmt.Sprintf("%s:%d: %s", source, task.Line, reason)))
	case in.invalid == maxInvalidShown+1:
		in.sayf("more lines are invalid: the task log has them all")
	}
}

func textSize(lines []schema.Line) (size int) {
	for i := range lines {
		size += len(lines[i].Text)
	}
	return size
}
