package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/broker"
	"salvo/internal/cluster/scheduler"
	"salvo/internal/input/sweep"
	"salvo/internal/input/taskfile"
	"salvo/internal/store/fence"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/schema"
)

const (
	// batchBytes is the text in one batch, unless a single line has more.
	batchBytes = 256 << 10
	batchLines = 4096
	// answerWithin is the wait before a batch is sent again.
	answerWithin = 10 * time.Second
	// fullRetry is the wait while a job has too many tasks waiting.
	fullRetry = 200 * time.Millisecond
	// heldPatience is how long a batch is held back before the user is told, or,
	// if the job is not going to run, before Add gives up.
	heldPatience = 5 * time.Second
)

// ErrNoRoom means that a job which is not running has taken all that it will
// take from an input that may be endless.
var ErrNoRoom = errors.New("the job is not running, and takes no more of this input until it runs")

// Adder adds tasks to a job: through its coordinator if it has one, and else
// straight to its journal. Each task is added once, whatever becomes of the
// coordinator meanwhile. It is not safe for concurrent use.
type Adder struct {
	Dir *jobdir.Dir
	// Folder is where the tasks run, as from TaskFolder, or "" for the job's folder.
	// It may change between calls.
	Folder string
	// Yield makes Add wait while a live job has schema.MaxBacklog added tasks
	// waiting. To a job that is not running it writes as many, and then ErrNoRoom
	// ends it, unless the job starts or waits in a batch queue.
	Yield bool
	// Finite lifts that bound as long as the job has not been seen live.
	Finite bool
	// Env tells whether a task of the job is adding. What its other attempts have added is not
	// added again. Env and Say are also needed with Yield, to ask the scheduler and to tell the user.
	Env []string
	Say func(format string, args ...any)
	// Offline is set once some tasks went to a job that was not running.
	Offline bool
	// Repeated is set once some tasks had been added by another attempt, and so may have ended.
	Repeated bool

	conn *broker.Conn
	// dirs has the dir= for each Folder that was sent on conn.
	dirs map[string]string
	// These are for writing to a job that is not running, and are reset when it runs.
	journal *jobdir.Journal
	uid     string
	written uint64 // tasks

	wasLive, told bool
	monitor       Monitor
	patience      time.Duration // replaces heldPatience in tests
}

// NewAdder returns an Adder that holds an input back as befits its kind. A task
// file is on disk already, and is never held back. Nor is a task of the job
// itself, which might hold the very slot that the waiting tasks need.
func NewAdder(dir *jobdir.Dir, input sweep.Input, env []string, say func(format string, args ...any)) *Adder {
	finite := input.Repeatable("")
	return &Adder{Dir: dir, Env: env, Say: say, Finite: finite, Yield: !IsTaskOf(dir, env) && (!finite || input.Uses("").Sweeps)}
}

// IsTaskOf reports whether env is that of one of the job's own tasks.
func IsTaskOf(dir *jobdir.Dir, env scheduler.Environ) bool {
	own := env.Get("SALVO_JOB_DIR")
	return own == dir.Path || own != "" && realPath(own) == realPath(dir.Path)
}

// Add returns once the lines are on disk. It adds their ids to ids, also those
// that it could add before an error.
func (a *Adder) Add(ctx context.Context, lines []schema.Line, ids *roaring.Bitmap) error {
	added, err := a.AddInOrder(ctx, lines)
	ids.AddMany(added)
	return err
}

// AddInOrder is Add for a caller that needs each line's id.
func (a *Adder) AddInOrder(ctx context.Context, lines []schema.Line) (ids []uint32, err error) {
	growth := len(taskfile.Quote(a.Folder)) // of a line that gains dir=
	for len(lines) > 0 {
		n, bytes := 1, lines[0].Size()
		for ; n < min(len(lines), batchLines) && bytes+lines[n].Size() < batchBytes; n++ {
			bytes += lines[n].Size() + growth
		}
		receipt, err := a.addBatch(ctx, schema.Batch{Yield: a.Yield, Lines: lines[:n]})
		if err != nil {
			return ids, err
		}
		a.Repeated = a.Repeated || slices.ContainsFunc(receipt.Earlier, func(id uint32) bool { return id > 0 })
		ids, lines = receipt.AppendIDs(ids, n), lines[n:]
	}
	return ids, nil
}

// AddBarrier puts a barrier before the next task that anyone adds.
func (a *Adder) AddBarrier(ctx context.Context, barrier schema.Barrier) error {
	_, err := a.addBatch(ctx, schema.Batch{Barrier: barrier})
	return err
}

func (a *Adder) addBatch(ctx context.Context, batch schema.Batch) (receipt schema.Receipt, err error) {
	_, _ = rand.Read(batch.Token[:]) // it never fails
	env := scheduler.Environ(a.Env)
	if parent, err := strconv.ParseUint(env.Get("SALVO_TASK_ID"), 10, 32); err == nil && IsTaskOf(a.Dir, env) {
		batch.Token = jobdir.Token(batch.Token).WithParent(uint32(parent))
		batch.Attempt, _ = strconv.Atoi(env.Get("SALVO_ATTEMPT")) // Salvo sets both
	}
	since := time.Now()
	for wait := time.Duration(0); ; wait = min(2*wait+retryEvery, fullRetry) {
		if err := sleep(ctx, wait); err != nil {
			return receipt, err
		}
		err = nil
		if a.conn == nil {
			a.conn, err = Dial(ctx, a.Dir)
			a.dirs = map[string]string{}
		}
		if err == nil {
			receipt, err = a.send(ctx, &batch)
		} else if errors.Is(err, ErrNotLive) {
			receipt, err = a.write(ctx, &batch)
		}
		switch {
		case receipt.First > 0, err != nil && !errors.Is(err, ErrNoRoom):
			return receipt, err
		case !batch.Yield || time.Since(since) < cmp.Or(a.patience, heldPatience):
		case err != nil && !a.isAboutToRun(ctx):
			return receipt, err
		default:
			// Starting over gives a job that stops later time to be resumed.
			if since = time.Now(); !a.told {
				a.told = true
				a.Say("the job is far behind, so the rest of this input is added as its tasks run")
			}
		}
	}
}

func (a *Adder) isAboutToRun(ctx context.Context) bool {
	a.monitor.Dir, a.monitor.Env = a.Dir, a.Env
	run, err := a.monitor.Run(ctx)
	return a.Dir.Live() || err == nil && run.State == schema.Queued
}

// send gives the batch to the coordinator. The receipt is zero if the batch is to be tried again.
func (a *Adder) send(ctx context.Context, batch *schema.Batch) (receipt schema.Receipt, err error) {
	a.closeJournal()
	a.wasLive, a.written = true, 0
	if a.dirs[a.Folder] == "" {
		// A coordinator has saved its settings by the time that it takes connections.
		settings, err := a.Dir.Settings()
		if err != nil {
			return receipt, err
		}
		a.dirs[a.Folder] = dirOption(a.Dir, settings, a.Folder)
	}
	asking, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	receipt, err = broker.Add.Ask(asking, a.conn, inDir(*batch, a.dirs[a.Folder]))
	if err == nil || errors.Is(err, broker.ErrRefused) {
		return receipt, err
	}
	a.conn.Close()
	a.conn = nil
	return receipt, nil
}

// write appends the batch to the journal. The receipt is zero if the batch is to be tried again.
func (a *Adder) write(ctx context.Context, batch *schema.Batch) (receipt schema.Receipt, err error) {
	lock, err := lockUnlessLive(func() (*jobdir.Lock, error) { return a.Dir.LockFor(ctx, jobdir.Claimant{Say: a.Say}) }, a.Dir.Live)
	if lock == nil {
		return receipt, err
	}
	defer lock.Release()
	settings, err := a.Dir.Settings()
	if err != nil {
		return receipt, err
	}
	if err := a.catchUp(lock.Dir(), settings); err != nil {
		return receipt, err
	}
	if receipt = a.journal.Receipt(batch.Token); receipt.First > 0 { // its first receipt was lost
		return a.confirm(lock, receipt)
	}
	if batch.Yield && a.written >= schema.MaxBacklog && (a.wasLive || !a.Finite) {
		return receipt, ErrNoRoom
	}
	placed := inDir(*batch, dirOption(a.Dir, settings, a.Folder))
	if receipt, err = a.journal.Accept(&placed); err != nil {
		return receipt, err
	}
	if receipt, err = a.confirm(lock, receipt); receipt.First == 0 {
		return receipt, err
	}
	a.Offline, a.written = true, a.written+uint64(len(placed.Lines))
	if run, err := a.Dir.Run(); err == nil && len(placed.Lines) > 0 {
		if run.Total += uint64(len(placed.Lines)); run.State == schema.Finished {
			run.State, run.Reason = schema.Stopped, "tasks were added"
		}
		_ = lock.Dir().SaveRun(run) // the tasks are safe, and the next start counts them anew
	}
	return receipt, nil
}

// confirm returns the receipt once the batch is safe. If this process stalled and lost the lock,
// it returns a zero one, since the batch may have gone to a journal that has been replaced.
func (a *Adder) confirm(lock *jobdir.Lock, receipt schema.Receipt) (schema.Receipt, error) {
	err := cmp.Or(a.journal.Sync(), lock.Confirm())
	if err == nil {
		return receipt, nil
	} else if errors.Is(err, fence.ErrLost) {
		err = nil
	}
	return schema.Receipt{}, err
}

// catchUp brings the journal up to date. held is the Dir of the caller's lock.
func (a *Adder) catchUp(held *jobdir.Dir, settings jobdir.Settings) error {
	if a.journal != nil && settings.UID == a.uid && a.journal.Check() == nil {
		if err := a.journal.CatchUp(); err != nil {
			return err
		}
		return a.journal.CutTail(0)
	}
	a.closeJournal()
	if err := a.Dir.CheckFiles(); err != nil {
		return err
	}
	rows, err := tally.Load(a.Dir.Files(), settings.Scope())
	if err != nil {
		return err
	}
	journal, err := held.WriteJournal()
	if err != nil {
		return err
	}
	if err = journal.CatchUp(); err == nil {
		err = journal.CutTail(rows.MaxID())
	}
	if err != nil {
		return errors.Join(err, journal.Close())
	}
	a.journal, a.uid = journal, settings.UID
	return nil
}

func (a *Adder) closeJournal() {
	if a.journal != nil {
		a.journal.Close()
		a.journal = nil
	}
}

// Close releases the connection and the files.
func (a *Adder) Close() {
	if a.closeJournal(); a.conn != nil {
		a.conn.Close()
		a.conn = nil
	}
}
