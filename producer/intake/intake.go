package intake

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/node/slots"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/producer/graph"
	"salvo/producer/selector"
	"salvo/schema"
)

// Config says where tasks come from.
type Config struct {
	Dir      *jobdir.Dir
	Settings jobdir.Settings // from here on only the Intake saves them
	Journal  *jobdir.Journal
	Tally    func(func(*tally.Tally))

	// Source is the input, opened. Without it the journal stands in.
	Source *Source
	Label  string // of the input, in messages
	Stream bool   // the input can be read only once
	// Replay, if set, is carried out first. With OnlyReplays no other task runs,
	// unless it is added meanwhile.
	Replay      *schema.Request
	OnlyReplays bool
	KeepResults bool       // a result stands, though a task that it depends on has changed
	Repaired    bool       // this start has found the log damaged
	Before      schema.Run // of the last start, which knew the size of an input that this one does not read

	Defaults  schema.Task
	Declared  slots.Declared
	MaxWeight int    // of a task that one message can carry
	First     uint64 // admit only so many; 0 for all
	Open      bool   // wait for more tasks until Close
	Awaited   bool   // someone waits for each result
	Sizes     bool   // as in selector.Config

	// These must not block, or call the Intake.
	Say      func(format string, args ...any)
	Invalid  func(message string)  // names an invalid line, as file:line: reason
	Changed  func()                // State may have changed
	Withdraw func(*roaring.Bitmap) // interrupts published tasks, whose results would be stale
}

// Intake takes in the tasks of one start of a job.
type Intake struct {
	config       Config
	Selector     *selector.Selector
	replayAnswer schema.Answer

	// turn is held by the publisher for each pass, and by the writer while it reopens tasks.
	turn chan struct{}
	// gate is nil until some task has parents. It belongs to the holder of turn.
	gate atomic.Pointer[graph.Gate]

	// settings is what is on disk. The writer replaces it, and nobody changes what it points to.
	settings atomic.Pointer[jobdir.Settings]
	writes   chan func()
	writing  sync.WaitGroup
	stop     func() // ends the writer

	mu sync.Mutex
	// Only the writer changes these, so it may read them without the lock.
	input  inputState
	ended  *roaring.Bitmap // before this start, and not reopened since
	aside  *roaring.Bitmap // left for a later start, by OnlyReplays
	orders [2]schema.Order // what each source has offered
	shape  uint64          // counts the changes of orders and of input.partial

	indexed uint64 // the last shape that the gate has taken in whole
	open    bool
	pending int // writes
	sealed  bool
}

// New works out which tasks are due. The caller must save its Settings before it reads or publishes
// any, and must Seal the Intake.
func New(ctx context.Context, config Config) (*Intake, error) {
	in := &Intake{config: config, open: config.Open, writes: make(chan func()), aside: roaring.New(), turn: make(chan struct{}, 1)}
	in.Selector = selector.New(selector.Config{First: config.First, Declared: config.Declared, Sizes: config.Sizes, Failed: in.failedAbove})
	settings := config.Settings.Clone()
	if err := in.reopenAfterRepair(settings); err != nil {
		return nil, err
	}
	if config.KeepResults {
		in.keepResults(settings)
		config.Tally(func(t *tally.Tally) { t.SetScope(settings.Scope()) })
	}
	if config.Replay != nil {
		if err := in.replayFirst(ctx, settings, *config.Replay); err != nil {
			return nil, err
		}
	}
	config.Tally(func(t *tally.Tally) {
		t.SetScope(settings.Scope())
		in.ended = t.DoneIDs()
	})
	in.Selector.Cancel(roaring.AndNot(settings.Cancelled, in.ended))

	input, added := config.Journal.IDs()
	if config.OnlyReplays {
		in.aside = roaring.Or(input, added)
		in.aside.AndNot(roaring.FastOr(append(settings.Scope().Replays, in.ended, settings.Removed)...))
	}
	in.settings.Store(settings)
	in.startInput(settings, input, added)
	if in.offerFromJournal(selector.Added); config.Source == nil {
		in.offerFromJournal(selector.Input)
	}
	in.startWriter()
	return in, nil
}

// Settings returns the job's settings, which the caller must not change.
func (in *Intake) Settings() jobdir.Settings { return *in.settings.Load() }

// failedAbove counts the failures that a barrier check is about. One in the input ignores added
// tasks, and one among added tasks covers all the input.
func (in *Intake) failedAbove(source selector.Source, above *roaring.Bitmap) (failed uint64) {
	input, _ := in.config.Journal.IDs()
	if source == selector.Input {
		input.And(above)
	} else {
		input.Or(above)
	}
	in.config.Tally(func(t *tally.Tally) { failed = t.FailedIDs().AndCardinality(input) })
	return failed
}

// State is how far the job has come with its tasks.
type State struct {
	selector.Census
	Total    uint64
	Counting bool // Total may yet grow, because the input is not read to its end
	Open     bool // it waits for added tasks
	Over     bool // it is Quiet, and nothing more is to come; Hold says why if tasks are Left
	Left     bool // some task has no final row
	Cut      bool // the input is a stream whose end no start has seen, so tasks may be missing
}

// State returns how far the job has come.
func (in *Intake) State() State {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.state()
}

func (in *Intake) state() State {
	s := State{Census: in.Selector.Census(), Open: in.open}
	s.Total, s.Counting = in.total()
	s.Left = s.Offered+s.Blocked+s.Admitted > 0 || !in.aside.IsEmpty() || in.settings.Load().Unread && !in.input.abandoned
	s.Cut = in.settings.Load().Unread && in.input.abandoned
	if !s.Quiet {
		return s
	}
	held, full := s.Hold.Reason != "", !in.Selector.HasRoom(selector.Input)
	indexing := in.indexed != in.shape && s.Ever > 0 && in.config.Journal.HasParents()
	s.Quiet = in.pending == 0 && !indexing && (!in.input.reading || held || full)
	s.Over = s.Quiet && (held || !in.open && in.input.ended || s.TooLong > 0 && (full || s.Offered > 0))
	if s.TooLong > 0 && !held {
		s.Hold = selector.Hold{Reason: "the maxtime of the tasks that are left would outlast the walltime", Cause: schema.OutOfTime}
	}
	return s
}

// SealIfOver makes the intake refuse all further tasks if none is to come.
func (in *Intake) SealIfOver() State {
	in.mu.Lock()
	defer in.mu.Unlock()
	s := in.state()
	in.sealed = in.sealed || s.Over
	return s
}

// Seal makes the intake refuse all further tasks. It writes no file once Seal has returned.
func (in *Intake) Seal() State {
	in.update(func() { in.sealed = true })
	in.stop()
	return in.State()
}

// Close lets an open job end, in this start and in later ones.
func (in *Intake) Close() error {
	return unlessSealed(in.write(func() error {
		if !in.State().Open {
			return nil
		}
		if err := in.change((*jobdir.Settings).Close); err != nil {
			return err
		}
		in.update(func() { in.open = false })
		return in.closeInput()
	}))
}

// AcceptCut takes what was read of a stream that was cut off as all of it.
func (in *Intake) AcceptCut() error {
	return unlessSealed(in.write(func() error {
		if !in.State().Cut {
			return nil
		}
		return in.change(func(s *jobdir.Settings) { s.Unread = false })
	}))
}

// Skips reports whether a task is known to get no final row in this start,
// short of a later replay.
func (in *Intake) Skips(id uint64) bool {
	task := uint32(id)
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.aside.Contains(task) || in.ended.Contains(task) || in.settings.Load().Removed.Contains(task)
}

// update changes the state under the lock, and says that it has.
func (in *Intake) update(change func()) {
	in.mu.Lock()
	change()
	in.mu.Unlock()
	in.config.Changed()
}
