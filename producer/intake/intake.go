// Package intake is the coordinator's half of the producer. It gives ids to the
// tasks of a job's input and to added ones, records them in the journal, feeds
// those that are due to the window, and publishes the window's assignments.
//
// Tasks come by three lanes: the input, add, and replay. Each has a set of the
// ids that it has yet to admit, and their text is read back from the journal, so
// a backlog costs next to no memory.
package intake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/coordinator/ledger"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/schema"
)

// Config says where tasks come from and where they go.
type Config struct {
	Dir      *jobdir.Dir
	Settings jobdir.Settings // from here on only the Intake saves them
	Journal  *jobdir.Journal
	Window   *ledger.Window
	Tally    func(func(*tally.Tally))

	// Source is the input, opened. Without it the journal stands in.
	Source *Source
	// Replay, if set, is carried out first. With OnlyReplays no other task runs,
	// unless it is added meanwhile.
	Replay      *schema.Request
	OnlyReplays bool
	Before      schema.Run // of the last start, which knew the size of an input that this one does not read

	Defaults  schema.Task
	MaxWeight int    // of a task that one message can carry
	First     uint64 // admit only so many; 0 for all
	Open      bool   // wait for more tasks until Close

	Stderr  io.Writer
	Changed func() // State may have changed; it must not block
}

// lane is what the intake knows of one way by which tasks come.
type lane struct {
	id      ledger.Lane
	due     *roaring.Bitmap // accepted, and not yet admitted
	spooled int             // about the bytes of those
	held    bool            // it admits no more in this start
}

func (l *lane) idle() bool { return l.held || l.due.IsEmpty() }

// Intake is safe for concurrent use.
type Intake struct {
	config Config
	// These do not change after New.
	settled      *roaring.Bitmap // the input and added lanes pass over them
	replayed     *roaring.Bitmap // of those, the ones due in the replay lane
	aside        *roaring.Bitmap // left for a later start, by OnlyReplays
	replayAnswer schema.Answer

	mu       sync.Mutex
	changed  *sync.Cond
	settings jobdir.Settings
	lanes    [3]*lane
	input    inputState
	open     bool
	sealed   bool
	held     string // why a lane is held
	admitted uint64
	invalid  int // lines that were reported
}

// New works out which tasks are due, and saves the settings.
func New(ctx context.Context, config Config) (*Intake, error) {
	in := &Intake{config: config, settings: config.Settings, open: config.Open}
	in.changed = sync.NewCond(&in.mu)
	if in.settings.Removed == nil {
		in.settings.Removed = roaring.New()
	}
	if config.Replay != nil {
		if err := in.replayFirst(ctx, *config.Replay); err != nil {
			return nil, err
		}
	}
	config.Tally(func(t *tally.Tally) {
		t.SetScope(in.settings.Scope())
		in.settled = t.DoneIDs()
	})
	in.replayed = roaring.FastOr(in.settings.Scope().Replays...)
	in.replayed.AndNot(in.settled)
	in.replayed.AndNot(in.settings.Removed)
	in.settled.Or(in.replayed)

	input, added := config.Journal.IDs()
	in.startInput(input)
	due := [...]*roaring.Bitmap{ledger.Input: roaring.New(), ledger.Added: roaring.AndNot(added, in.settled), ledger.Replayed: in.replayed.Clone()}
	if config.Source == nil {
		due[ledger.Input] = in.leftOfInput()
	}
	if in.aside = roaring.New(); config.OnlyReplays {
		in.aside = roaring.Or(due[ledger.Input], due[ledger.Added])
		due[ledger.Input], due[ledger.Added] = roaring.New(), roaring.New()
	}
	for id := range in.lanes {
		in.lanes[id] = &lane{id: ledger.Lane(id), due: due[id]}
	}
	return in, config.Dir.SaveSettings(in.settings)
}

// Run feeds the window until ctx is done. A lane that cannot go on is held, and
// State tells why.
func (in *Intake) Run(ctx context.Context) {
	defer context.AfterFunc(ctx, func() { in.update(func() {}) })()
	var lanes sync.WaitGroup
	for _, l := range in.lanes {
		lanes.Go(func() {
			var err error
			if l.id == ledger.Input && in.config.Source != nil {
				err = in.followInput(ctx)
			}
			if err == nil {
				err = in.followJournal(ctx, l)
			}
			if ctx.Err() == nil {
				in.hold(l, err)
			}
		})
	}
	lanes.Wait()
}

// errHeld ends a lane for a reason that was given already.
var errHeld = errors.New("held")

func (in *Intake) hold(l *lane, why error) {
	in.update(func() {
		if l.held = true; in.held == "" && !errors.Is(why, errHeld) {
			in.held = why.Error()
		}
	})
}

// update changes the state under the lock, and wakes all who wait for a change.
func (in *Intake) update(change func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	change()
	in.announce()
}

func (in *Intake) announce() {
	in.changed.Broadcast()
	in.config.Changed()
}

// await waits until holds does, or ctx is done. It calls holds under the lock.
func (in *Intake) await(ctx context.Context, holds func() bool) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	for ctx.Err() == nil && !holds() {
		in.changed.Wait()
	}
	return ctx.Err()
}

// State is how far the intake has come.
type State struct {
	Total    uint64
	Counting bool   // Total may yet grow, because the input is not read to its end
	Open     bool   // it waits for added tasks
	Admitted uint64 // tasks, in this start
	Quiet    bool   // the window is empty, and no lane has anything for it now
	Over     bool   // and nothing more is to come
	Left     bool   // some task has no final row
	Held     string // why, if that is so though it is Over
}

// State returns how far the intake has come.
func (in *Intake) State() State {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.state()
}

func (in *Intake) state() State {
	census := in.config.Window.Census()
	s := State{Open: in.open, Admitted: in.admitted, Held: in.held, Quiet: census.Tasks == 0 && !in.inputBusy()}
	s.Total, s.Counting = in.total()
	s.Left = census.Tasks > 0 || census.Shelved > 0 || !in.aside.IsEmpty() || in.settings.Unread && !in.input.forgone
	for _, l := range in.lanes {
		s.Quiet, s.Left = s.Quiet && l.idle(), s.Left || !l.due.IsEmpty()
	}
	s.Over = s.Quiet && (in.held != "" || !in.open && in.input.ended)
	if census.Shelved > 0 && s.Held == "" {
		s.Held = errWalltime.Error()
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

// Seal makes the intake refuse all further tasks. It writes no file after that.
func (in *Intake) Seal() State {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.sealed = true
	return in.state()
}

// Close lets an open job end, in this start and in later ones.
func (in *Intake) Close() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.open || in.sealed {
		return nil
	}
	in.open = false
	in.closeInput()
	in.settings.Close()
	in.announce()
	return in.save()
}

// Skips reports whether a task is known to get no final row in this start,
// short of a later replay.
func (in *Intake) Skips(id uint64) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	task := uint32(id)
	return !in.replayed.Contains(task) && (in.aside.Contains(task) || in.settled.Contains(task) || in.settings.Removed.Contains(task))
}

// save stores the settings, and tells the tally of them.
func (in *Intake) save() error {
	// They name tasks, which must not be given anew after a power cut.
	if err := in.config.Journal.Sync(); err != nil {
		return err
	}
	if err := in.config.Dir.SaveSettings(in.settings); err != nil {
		return err
	}
	in.config.Tally(func(t *tally.Tally) { t.SetScope(in.settings.Scope()) })
	return nil
}

func (in *Intake) sayf(format string, args ...any) {
	fmt.Fprintf(in.config.Stderr, "salvo: "+format+"\n", args...)
}
