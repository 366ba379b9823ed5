package live

import (
	"cmp"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/jobdir"
	"salvo/internal/store/query"
	"salvo/internal/store/tally"
	"salvo/schema"
)

// Job is a job whose tasks are to be listed.
type Job struct {
	Dir *jobdir.Dir
	Log *query.Log
	// Defaults gives what a task gets from the job's stored flags. It may be nil.
	Defaults func(flags map[string][]string) schema.Task
}

// List is the tasks of a job at about one moment, as far as a query may select them.
type List struct {
	// Unread counts the tasks that the job has yet to read from its input, which no list has. It is 0 if
	// there are none, or their number is not known.
	Unread uint64
	// Silent says that the job is live, and did not answer.
	Silent bool
	// Superseded counts the rows that Each left out, though they match, because their tasks are to run again.
	Superseded uint64

	job      Job
	query    query.Query
	settings jobdir.Settings
	scope    tally.Scope

	// These are set if the query may select a task that has not ended, and the job may have one.
	left    *roaring.Bitmap
	wanted  *roaring.Bitmap // those of left that it may select
	tally   *tally.Tally
	journal journal
	present *present

	noReasons bool // only the ids are wanted, so Each need not find out why tasks wait
}

// List looks at the job. It reads only the task log of one that has finished. A query with a Limit is for Page, and one
// for Each has no Offset or Search. Neither has Attempts. The caller must Close the List.
func (j Job) List(ctx context.Context, q query.Query) (*List, error) {
	run, err := j.Dir.Run() // before the log: a job that reads as finished has all its rows
	if err != nil {
		return nil, err
	}
	l, f := &List{job: j, query: q}, q.Filter
	if (admits(f, schema.TaskRunning) || admits(f, schema.TaskWaiting)) && (run.State != schema.Finished || j.Dir.Live()) {
		var ids *roaring.Bitmap
		if len(f.IDs) > 0 {
			ids = tally.RangeIDs(f.IDs)
		}
		// The files are read afterwards, so that a task which ends meanwhile has its row.
		if l.present = askPresent(ctx, j.Dir); q.Limit == 0 || NamesState(f) || len(f.Hosts) > 0 {
			l.present.askWorkers(ctx, ids, q.Limit == 0 && admits(f, schema.TaskRunning))
		}
		l.Silent = l.present.Rest.Kind == schema.ForUnknown
	}
	if l.settings, err = j.Dir.Settings(); err == nil {
		if l.scope = l.settings.Scope(); l.present != nil {
			err = l.findLeft(run)
		}
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *List) findLeft(run schema.Run) (err error) {
	if l.tally, err = tally.Load(l.job.Dir.Files(), l.scope); err != nil {
		return err
	}
	if err := l.journal.catchUp(l.job.Dir); err != nil {
		return err
	}
	f, removed := l.query.Filter, l.settings.Clone().Removed
	l.left = l.journal.idsAfter(0, f)
	l.left.AndNot(removed)
	l.left.AndNot(l.tally.DoneIDs())
	if read := l.journal.last - removed.GetCardinality(); l.settings.Unread && run.Total > read && admits(f, schema.TaskWaiting) &&
		(len(f.IDs) == 0 || slices.ContainsFunc(f.IDs, func(r schema.Range) bool { return r.Last > l.journal.last })) {
		l.Unread = run.Total - read
	}
	l.wanted = roaring.And(l.left, cmp.Or(l.query.Among, l.left))
	running := roaring.New()
	for id := range l.present.attempts {
		if next, _, _ := l.tally.Next(uint64(id)); l.present.runs(id, next) {
			running.Add(id)
		}
	}
	if !admits(f, schema.TaskWaiting) {
		l.wanted.And(running)
	} else if !admits(f, schema.TaskRunning) {
		l.wanted.AndNot(running)
	}
	return nil
}

// Close ends the connection to the job.
func (l *List) Close() {
	if l.journal.close(); l.present != nil {
		l.present.close()
	}
}

// Unfinished reports whether Each may give a task that runs or waits.
func (l *List) Unfinished() bool { return l.wanted != nil && !l.wanted.IsEmpty() }

// Each calls fn with the tasks that match, in id order. A task that has ended comes as its last row, with
// a nil Now. One that runs or waits comes as the start of the record of that attempt. Both are reused.
func (l *List) Each(ctx context.Context, fn func(*schema.Result, *schema.Now) error) error {
	var unfinished *cursor
	if l.Unfinished() {
		unfinished = l.newCursor(fn)
	}
	if admitsRows(l.query.Filter) {
		err := l.job.Log.Each(ctx, l.scope, l.query, func(r *schema.Result) error {
			if err := unfinished.through(ctx, r.ID); err != nil {
				return err
			}
			if !l.isSuperseded(r) {
				return fn(r, nil)
			} else if unfinished == nil || unfinished.given != r.ID {
				if len(l.query.Filter.Statuses) > 0 && (r.Status == schema.Interrupted || r.Status == schema.Lost) {
					return fn(r, nil) // no task ends so, so the filter can mean only this
				}
				l.Superseded++
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return unfinished.through(ctx, jobdir.MaxTasks)
}

func (l *List) isSuperseded(r *schema.Result) bool {
	if l.left != nil {
		return l.left.Contains(uint32(r.ID))
	}
	return !l.scope.Settles(r)
}
