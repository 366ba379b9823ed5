package client

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"salvo/internal/input/taskfile"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/broker"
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
)

// Adder adds tasks to a job: through its coordinator if it has one, and else
// straight to its journal. Each task is added once, whatever becomes of the
// coordinator meanwhile. It is not safe for concurrent use.
type Adder struct {
	Dir *jobdir.Dir
	// Folder is where the tasks run, as from TaskFolder, or "" for the job's folder.
	// It may change between calls.
	Folder string
	// Yield makes Add wait while the job has jobdir.MaxBacklog added tasks waiting.
	Yield bool
	// Offline is set once some tasks went to a job that was not running.
	Offline bool

	conn *broker.Conn
	// dirs has the dir= for each Folder that was sent on conn.
	dirs map[string]string
	// These last while no coordinator has been seen.
	journal *jobdir.Journal
	uid     string
	backlog uint64
}

// Add returns once the lines are on disk. It adds their ids to ids, also those
// that it could add before an error.
func (a *Adder) Add(ctx context.Context, lines []schema.Line, ids *roaring.Bitmap) error {
	growth := len(taskfile.Quote(a.Folder)) // of a line that gains dir=
	for len(lines) > 0 {
		n, bytes := 1, len(lines[0].Text)
		for ; n < min(len(lines), batchLines) && bytes+len(lines[n].Text) < batchBytes; n++ {
			bytes += len(lines[n].Text) + growth
		}
		first, err := a.addBatch(ctx, schema.Batch{Yield: a.Yield, Lines: lines[:n]})
		if err != nil {
			return err
		}
		ids.AddRange(first, first+uint64(n))
		lines = lines[n:]
	}
	return nil
}

// AddBarrier puts a barrier before the next task that anyone adds.
func (a *Adder) AddBarrier(ctx context.Context, barrier schema.Barrier) error {
	_, err := a.addBatch(ctx, schema.Batch{Barrier: barrier})
	return err
}

func (a *Adder) addBatch(ctx context.Context, batch schema.Batch) (uint64, error) {
	_, _ = rand.Read(batch.Token[:]) // it never fails
	for wait := time.Duration(0); ; wait = min(2*wait+retryEvery, fullRetry) {
		if err := sleep(ctx, wait); err != nil {
			return 0, err
		}
		var first uint64
		var err error
		if a.conn == nil {
			a.conn, err = Dial(ctx, a.Dir)
			a.dirs = map[string]string{}
		}
		if err == nil {
			first, err = a.send(ctx, &batch)
		} else if errors.Is(err, ErrNotLive) {
			first, err = a.write(ctx, &batch)
		}
		if first > 0 || err != nil {
			return first, err
		}
	}
}

// send returns 0 if the batch is to be tried again.
func (a *Adder) send(ctx context.Context, batch *schema.Batch) (uint64, error) {
	a.closeJournal()
	if a.dirs[a.Folder] == "" {
		// A coordinator has saved its settings by the time that it takes connections.
		settings, err := a.Dir.Settings()
		if err != nil {
			return 0, err
		}
		a.dirs[a.Folder] = dirOption(a.Dir, settings, a.Folder)
	}
	asking, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	receipt, err := broker.Add.Ask(asking, a.conn, inDir(*batch, a.dirs[a.Folder]))
	if err == nil || errors.Is(err, broker.ErrRefused) {
		return receipt.First, err
	}
	a.conn.Close()
	a.conn, batch.Again = nil, true
	return 0, nil
}

// write returns 0 if the batch is to be tried again.
func (a *Adder) write(ctx context.Context, batch *schema.Batch) (first uint64, err error) {
	lock, err := a.Dir.Lock(ctx, "")
	if _, busy := errors.AsType[*jobdir.BusyError](err); busy && a.Dir.Live() {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer lock.Release()
	settings, err := a.Dir.Settings()
	if err != nil {
		return 0, err
	}
	if err := a.catchUp(settings); err != nil {
		return 0, err
	}
	if batch.Again {
		if first, err = a.journal.Find(batch.Token); first > 0 || err != nil {
			return first, errors.Join(err, a.journal.Sync())
		}
	}
	if batch.Yield && a.backlog >= jobdir.MaxBacklog {
		return 0, nil
	}
	placed := inDir(*batch, dirOption(a.Dir, settings, a.Folder))
	if first, err = a.journal.AppendBatch(&placed); err != nil {
		return 0, err
	}
	if err := a.journal.Sync(); err != nil {
		return 0, err
	}
	a.Offline, a.backlog = true, a.backlog+uint64(len(batch.Lines))
	if run, err := a.Dir.Run(); err == nil && len(batch.Lines) > 0 {
		if run.Total += uint64(len(batch.Lines)); run.State == schema.Finished {
			run.State, run.Reason = schema.Stopped, "tasks were added"
		}
		_ = a.Dir.SaveRun(run) // the tasks are safe, and the next start counts them anew
	}
	return first, nil
}

// catchUp brings the journal up to date. The caller holds the lock.
func (a *Adder) catchUp(settings jobdir.Settings) error {
	if a.journal != nil && settings.UID == a.uid {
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
	journal, err := a.Dir.WriteJournal()
	if err != nil {
		return err
	}
	if err = journal.CatchUp(); err == nil {
		err = journal.CutTail(rows.MaxID())
	}
	if err != nil {
		return errors.Join(err, journal.Close())
	}
	_, added := journal.IDs()
	a.journal, a.uid, a.backlog = journal, settings.UID, roaring.AndNot(added, rows.DoneIDs()).GetCardinality()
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
