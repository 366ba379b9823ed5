package live

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// Outcome is how far some tasks have come.
type Outcome struct {
	IDs          *roaring.Bitmap // those that the job has read
	Left, Failed uint64
	Whole        bool       // no further task can be among them
	Run          schema.Run // the job's saved state
}

// Ended reports whether nothing is left to wait for.
func (o Outcome) Ended() bool { return o.Whole && o.Left == 0 }

// Waiter follows the tasks that a filter selects, across the starts of their job.
type Waiter struct {
	Patience
	Filter schema.Filter // as ByLine gives it; the zero Filter waits for the job itself

	journal  journal
	start    time.Time // of the job, when journal was opened: a start may replace the file
	searched uint64    // the last id that was tried
	matching *roaring.Bitmap
	scope    tally.Scope
}

// Wait looks until enough says so, or the job can get no further. It returns the last Outcome also with an error.
func (w *Waiter) Wait(ctx context.Context, enough func(Outcome) (bool, error)) (o Outcome, err error) {
	defer w.journal.close()
	for began := time.Now(); ; {
		run, live, goesOn, err := w.look(ctx)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return o, err
		}
		reading := time.Now()
		now, err := w.count(ctx, run, live, goesOn)
		if err != nil {
			return o, err
		}
		o = now
		took := time.Since(reading)
		if done, err := enough(o); done || err != nil || !goesOn {
			return o, err
		}
		if err := pause(ctx, time.Since(began), took); err != nil {
			return o, err
		}
	}
}

func (w *Waiter) count(ctx context.Context, run schema.Run, live, goesOn bool) (Outcome, error) {
	settings, err := w.Dir.Settings()
	if err != nil {
		return Outcome{}, err
	}
	w.scope = settings.Scope()
	t, err := tally.Load(w.Dir.Files(), w.scope)
	if err != nil {
		return Outcome{}, err
	}
	finished := run.State == schema.Finished && !goesOn
	if w.Filter.IsZero() {
		counts := t.Counts()
		return Outcome{Left: max(run.Total, counts.Done) - counts.Done, Failed: counts.Failed, Whole: finished, Run: run}, nil
	}
	if err := w.search(ctx, run, &settings, t); err != nil {
		return Outcome{}, err
	}
	o := Outcome{IDs: roaring.AndNot(w.matching, settings.Clone().Removed), Run: run}
	o.Left, o.Failed = o.IDs.GetCardinality()-o.IDs.AndCardinality(t.DoneIDs()), o.IDs.AndCardinality(t.FailedIDs())
	// A start that has not saved its state yet may be about to reopen tasks, or to find new ones. A
	// finished job is queued for no other reason.
	starting := live && run.State == schema.Stopped || goesOn && run.State == schema.Finished
	if unread := func(r schema.Range) bool { return r.Last > w.journal.last }; len(w.Filter.IDs) > 0 {
		o.Whole = !slices.ContainsFunc(w.Filter.IDs, unread)
	}
	o.Whole = finished || !starting && (o.Whole || !settings.Unread && !o.IDs.IsEmpty() && (len(w.Filter.IDs) == 0 || !run.Open))
	return o, nil
}

// search adds to matching what the job has read since the last time.
func (w *Waiter) search(ctx context.Context, run schema.Run, settings *jobdir.Settings, t *tally.Tally) error {
	if w.matching == nil || !w.start.Equal(run.Started) {
		w.journal.close()
		w.start, w.searched, w.matching = run.Started, 0, roaring.New()
	}
	if err := w.journal.catchUp(w.Dir); err != nil {
		return err
	}
	ids, f := w.journal.idsAfter(w.searched, w.Filter), w.Filter
	w.searched, f.IDs = w.journal.last, nil
	if f.IsZero() || ids.IsEmpty() {
		w.matching.Or(ids)
		return nil
	}
	for pages := newPages(w.journal.loader(settings, t, schema.Task{}), ids); ; {
		tasks, err := pages.next(ctx)
		if len(tasks) == 0 {
			return err
		}
		for i := range tasks {
			if selects(f, &tasks[i]) {
				w.matching.Add(uint32(tasks[i].ID))
			}
		}
	}
}

// Rows is Wait until the tasks have ended. Meanwhile it calls fn with each row that settles a task and that f
// selects, or with attempts each that f selects, once and in the order of the log. It calls caughtUp whenever no more are there.
func (w *Waiter) Rows(ctx context.Context, f schema.Filter, attempts bool, fn func(*schema.Result) error, caughtUp func() error) (Outcome, error) {
	var mark tasklog.Mark
	given := map[int]*roaring.Bitmap{} // by attempt, since a repair of the log moves its rows
	give := func(r *schema.Result) error {
		stands := w.scope.Settles(r) && (w.scope.Removed == nil || !w.scope.Removed.Contains(uint32(r.ID)))
		if !attempts && !stands || !f.Match(r) {
			return nil
		}
		if given[r.Attempt] == nil {
			given[r.Attempt] = roaring.New()
		}
		if !given[r.Attempt].CheckedAdd(uint32(r.ID)) {
			return nil
		}
		return fn(r)
	}
	return w.Wait(ctx, func(o Outcome) (ended bool, err error) {
		if mark, err = scanAfter(w.Dir, mark, give); err != nil {
			return false, err
		}
		return o.Ended(), caughtUp()
	})
}

// scanAfter is tasklog.ScanAfter, but begins anew if a start has rewritten the log.
func scanAfter(dir *jobdir.Dir, from tasklog.Mark, fn func(*schema.Result) error) (tasklog.Mark, error) {
	mark, err := tasklog.ScanAfter(dir.Files().Log, from, fn)
	if errors.Is(err, tasklog.ErrRewritten) {
		return tasklog.ScanAfter(dir.Files().Log, tasklog.Mark{}, fn)
	}
	return mark, err
}
