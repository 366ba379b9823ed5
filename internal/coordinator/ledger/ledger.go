package ledger

import (
	"sync"
	"time"

	"salvo/internal/node/slots"
	"salvo/internal/wake"
	"salvo/producer/selector"
	"salvo/schema"
)

// Config holds the job's settings that a Ledger obeys.
type Config struct {
	Selector       *selector.Selector
	AssignmentSize int           // 0 for adaptive
	RetryDelay     time.Duration // before the first retry; it doubles
	WorkerTimeout  time.Duration
	Shared         schema.Amounts // the named resources of the whole job
	OrphanWait     time.Duration  // for the holder of a redelivered assignment to speak up
	// Nudge tells workers that their part in gangs has changed. It must not block, or call the Ledger.
	Nudge func(workers ...string)
}

// Ledger holds the published tasks, and the rows that are on their way to the log.
type Ledger struct {
	config Config
	// RowsDue has a value when TakeRows may have something.
	RowsDue chan struct{}

	mu          sync.Mutex
	queues      map[int]*queue
	assignments map[uint64]*assignment
	lastID      uint64
	orphans     map[uint64]*assignment // redelivered, and never claimed
	rows        []Row
	ended       []selector.Ended // scratch for Committed
	open        load             // tasks that are published, or have a row that is not on disk
	line        line

	fleet         selector.Fleet
	workers       map[string]*worker // all that ever joined
	slots, active int                // of the workers that take tasks
	crashes       crashes
	gangs         gangs
	failures      int // final ones, in this start
	haltAfter     int
}

// load measures tasks.
type load struct{ tasks, bytes int }

func (l *load) add(other load) { l.tasks, l.bytes = l.tasks+other.tasks, l.bytes+other.bytes }

func (l *load) remove(other load) { l.add(load{-other.tasks, -other.bytes}) }

// worker is what the ledger knows of one worker.
type worker struct {
	host  string
	group slots.HostGroup
	gone  bool // it will report no more
	// failed is the Failed of its last report.
	failed    int
	cancelled map[uint64]*assignment // those that it holds with cancelled tasks in them
	gangWorker
}

// New returns an empty Ledger.
func New(config Config) *Ledger {
	return &Ledger{
		config: config, RowsDue: make(chan struct{}, 1),
		queues: map[int]*queue{}, assignments: map[uint64]*assignment{}, orphans: map[uint64]*assignment{},
		line:    line{free: config.Shared, waiting: map[*queue]bool{}},
		workers: map[string]*worker{}, crashes: crashes{records: map[uint64]*crashRecord{}}, gangs: gangs{held: map[*worker]bool{}},
	}
}

func (l *Ledger) worker(id string) *worker {
	if l.workers[id] == nil {
		l.workers[id] = &worker{gangWorker: gangWorker{id: id}}
	}
	return l.workers[id]
}

// SetFleet replaces what the ledger and the selector know of the workers.
func (l *Ledger) SetFleet(fleet selector.Fleet) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fleet, l.slots, l.active = fleet, 0, 0
	for _, w := range fleet.Workers {
		known := l.worker(w.ID)
		if known.host, known.group = w.Host, w.Group; w.Active {
			l.slots, l.active = l.slots+w.Capacity.Cores, l.active+1
		}
	}
	l.config.Selector.SetFleet(fleet)
}

// Row is a result that is due in the task log.
type Row struct {
	*schema.Attempt
	source selector.Source
	bytes  int
	next   sequel // if the result is not final
}

// sequel says how a task runs again.
type sequel struct {
	wait  time.Duration
	avoid slots.HostGroup
	alone bool // only when no other suspect of a crash does
}

func (l *Ledger) emit(row Row) {
	if l.rows = append(l.rows, row); len(l.rows) == 1 {
		wake.Up(l.RowsDue)
	}
}

// Decline gives a final row to an admitted task that is not to run.
func (l *Ledger) Decline(of selector.Source, task *schema.Task, status schema.Status, reason string, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	result := task.Result(status, reason)
	result.Start, result.Final = now, true
	l.open.add(load{1, task.Weight()})
	l.crashes.forget(task.ID)
	l.emit(Row{Attempt: &schema.Attempt{Result: result}, source: of, bytes: task.Weight()})
}

// MayDecline reports whether the log is near enough to keep up with more rows.
func (l *Ledger) MayDecline() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.rows) < baseTasks/8 && (len(l.rows) == 0 || l.open.bytes < baseTasks*bytesPerTask)
}

// TakeRows returns the rows that are due, in order. spare is reused for the next.
func (l *Ledger) TakeRows(spare []Row) []Row {
	l.mu.Lock()
	defer l.mu.Unlock()
	rows := l.rows
	clear(spare)
	l.rows = spare[:0]
	return rows
}

// Committed says that rows are on disk. Only now do their tasks end or run again, since the
// next attempt takes its numbers from the log.
func (l *Ledger) Committed(rows []Row, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = l.ended[:0]
	for _, row := range rows {
		l.open.remove(load{1, row.bytes})
		switch task := (selector.Ended{Source: row.source, ID: uint32(row.Result.ID)}); {
		case row.Result.Final:
			l.ended = append(l.ended, task)
		case row.next.alone:
			l.crashes.waiting = append(l.crashes.waiting, task)
		default:
			l.config.Selector.Return(task.Source, task.ID, row.next.avoid, row.next.wait, now)
		}
	}
	l.config.Selector.Done(l.ended)
	l.isolateNext(now)
}

// Tick lets time pass. A coordinator that was suspended must not count that
// time: its workers could not speak.
func (l *Ledger) Tick(passed time.Duration, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range oldestFirst(l.orphans, func(*assignment) bool { return true }) {
		if a.orphanedFor += passed; a.orphanedFor > l.config.OrphanWait {
			l.lose(a, false, now)
		}
	}
	l.steerGangs(now)
	l.crashes.watch(now)
	l.isolateNext(now)
	l.config.Selector.Wake() // deadlines have come nearer, and a recall may be due
}
