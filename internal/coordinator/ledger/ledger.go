// Package ledger tracks the bounded set of tasks that a job has read and not yet
// finished. It cuts them into assignments, judges what workers report of them,
// and so decides every row of the task log: one an attempt, whatever is
// delivered or reported twice. It does no I/O and reads no clock.
package ledger

import (
	"context"
	"sync"
	"time"

	"salvo/internal/node/slots"
	"salvo/schema"
)

// The window of each Lane holds baseTasks and what the fleet needs to stay fed,
// or fewer if their text averages more than bytesPerTask.
const (
	baseTasks      = 32 << 10
	tasksPerSlot   = 3
	tasksPerWorker = 192
	bytesPerTask   = 512
)

// Lane is the way by which a task came. Each has its own share of the window,
// so that none keeps another out.
type Lane uint8

// The lanes.
const (
	Input Lane = iota
	Added
	Replayed
	lanes
)

// Config holds the job's settings that a window obeys.
type Config struct {
	AssignmentSize int           // 0 for adaptive
	RetryDelay     time.Duration // before the first retry; it doubles
	WorkerTimeout  time.Duration
	OrphanWait     time.Duration // for the holder of a redelivered assignment to speak up
}

// Row is a result that is due in the task log.
type Row struct {
	*schema.Attempt
	lane Lane
}

type item struct {
	schema.Task
	lane Lane
}

type load struct {
	tasks, bytes int
	shelved      uint64 // dropped for this start, because they cannot end in time
	more         bool   // other tasks lack only room
}

// Window is safe for concurrent use.
type Window struct {
	config Config
	// Ready has a value when Cut may have something new, and RowsDue when TakeRows has.
	Ready, RowsDue chan struct{}

	mu       sync.Mutex
	lighter  *sync.Cond // some load fell, or the limit rose
	loads    [lanes]load
	classes  [slots.Classes]*class
	used     []int // classes, in order of first use
	flights  map[uint64]*flight
	lastID   uint64
	rows     []Row
	delayed  delays
	parked   []item // fit no worker that is there
	fleet    fleetView
	gone     map[string]bool
	suspects suspects
	cancels  []schema.Ref
	deadline time.Time
}

// New returns an empty window.
func New(config Config) *Window {
	w := &Window{
		config: config, Ready: make(chan struct{}, 1), RowsDue: make(chan struct{}, 1),
		flights: map[uint64]*flight{}, gone: map[string]bool{},
	}
	w.lighter = sync.NewCond(&w.mu)
	w.suspects.records = map[uint64]*record{}
	return w
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// await waits until holds does, or ctx is done.
func (w *Window) await(ctx context.Context, holds func() bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !holds() {
		defer context.AfterFunc(ctx, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.lighter.Broadcast()
		})()
	}
	for !holds() && ctx.Err() == nil {
		w.lighter.Wait()
	}
	return ctx.Err()
}

// AwaitRoom waits until the lane may take another batch.
func (w *Window) AwaitRoom(ctx context.Context, lane Lane) error {
	return w.await(ctx, func() bool {
		limit := baseTasks + tasksPerSlot*w.fleet.slots + tasksPerWorker*w.fleet.active
		return w.loads[lane].tasks < limit && w.loads[lane].bytes < limit*bytesPerTask
	})
}

// AwaitQuiet waits until each task of the lanes has a final row on disk or was
// shelved, and reports whether any was shelved.
func (w *Window) AwaitQuiet(ctx context.Context, of ...Lane) (shelved bool, err error) {
	err = w.await(ctx, func() bool {
		for _, lane := range of {
			if shelved = shelved || w.loads[lane].shelved > 0; w.loads[lane].tasks > 0 {
				return false
			}
		}
		return true
	})
	return shelved, err
}

// Admit takes tasks that are to run, and the rows of those that are not.
func (w *Window) Admit(lane Lane, tasks []schema.Task, rows []schema.Result) {
	w.mu.Lock()
	defer w.mu.Unlock()
	l := &w.loads[lane]
	l.tasks += len(tasks) + len(rows)
	for i := range tasks {
		l.bytes += len(tasks[i].Command)
		w.class(tasks[i].Resources).fresh.push(&tasks[i], lane)
	}
	for _, row := range rows {
		l.bytes += len(row.Command)
		w.emit(&schema.Attempt{Result: row}, lane)
	}
	signal(w.Ready)
}

// Expect says whether more tasks wait for room in the lane, with no barrier
// before them. Assignments shrink only toward the last.
func (w *Window) Expect(lane Lane, more bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.loads[lane].more = more
}

func (w *Window) emit(outcome *schema.Attempt, lane Lane) {
	if w.rows = append(w.rows, Row{outcome, lane}); len(w.rows) == 1 {
		signal(w.RowsDue)
	}
}

// decide writes the row of an attempt that no worker will report.
func (w *Window) decide(it *item, status schema.Status, reason, host string, now time.Time) {
	result := it.Result(status, reason)
	result.Host, result.Start = host, now
	w.emit(&schema.Attempt{Result: result}, it.lane)
}

// TakeRows returns the rows that are due, in order. spare is reused for the next.
func (w *Window) TakeRows(spare []Row) []Row {
	w.mu.Lock()
	defer w.mu.Unlock()
	rows := w.rows
	clear(spare)
	w.rows = spare[:0]
	return rows
}

// Committed says that rows are on disk. Only that makes room, or opens a barrier.
func (w *Window) Committed(rows []Row) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, row := range rows {
		if row.Result.Final {
			w.loads[row.lane].tasks--
			w.loads[row.lane].bytes -= len(row.Result.Command)
		}
	}
	w.lighter.Broadcast()
}

// Census counts the tasks in a window.
type Census struct {
	Tasks   int    // all of them
	Delayed int    // wait for a retry
	Parked  int    // fit no worker that is there
	Shelved uint64 // no longer in it: their maxtime outlasts the walltime
}

// Census counts the tasks in the window now.
func (w *Window) Census() Census {
	w.mu.Lock()
	defer w.mu.Unlock()
	c := Census{Delayed: len(w.delayed), Parked: len(w.parked)}
	for _, l := range w.loads {
		c.Tasks += l.tasks
		c.Shelved += l.shelved
	}
	return c
}
