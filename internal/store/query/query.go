package query

import (
	"cmp"
	"context"
	"errors"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/tally"
	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// Query says which rows are wanted. The zero Query asks for the last row of
// every task that has one and was not removed from the source.
type Query struct {
	Filter schema.Filter
	// Among, unless nil, has the only tasks that may match, and Named, unless nil, must accept their names.
	Among *roaring.Bitmap
	Named func(string) bool
	// Search asks for the last rows of the task with that id, then of those with that name, and then of
	// those that have it, in any letter case, in any attempt: in its name, labels, command, host, status,
	// signal, reason or output, or as its exit code, alone or after "exit".
	Search string
	// Attempts asks for every row that matches, not only last ones, and of
	// removed tasks too.
	Attempts bool

	Offset int // matching rows to pass over
	Limit  int // 0 for none
}

func (q *Query) takesName(r *schema.Result) bool { return q.Named == nil || q.Named(r.Name) }

// Log answers queries on one job, live or not. Keeping it makes later queries
// quick. It is safe for concurrent use.
type Log struct {
	files tally.Files
	index *tasklog.Index
}

// New returns the Log of a job. It opens no file until it is asked.
func New(files tally.Files) *Log {
	return &Log{files: files, index: tasklog.NewIndex(files.Log, 0)}
}

var errEnough = errors.New("the limit is reached")

// Each calls fn with the rows that match q, in id order but for a Search. The Result
// is reused from call to call, but may be copied.
func (l *Log) Each(ctx context.Context, scope tally.Scope, q Query, fn func(*schema.Result) error) error {
	if q.Search != "" {
		return l.search(ctx, scope, q, fn)
	}
	ids, exact, err := l.candidates(scope, q)
	if err != nil {
		return err
	}
	if q.Among != nil {
		ids = roaring.And(cmp.Or(ids, q.Among), q.Among)
	}
	if exact && q.Offset > 0 {
		if uint64(q.Offset) >= ids.GetCardinality() {
			return nil
		}
		first, _ := ids.Select(uint32(q.Offset)) // within the set, as just checked
		ids.RemoveRange(0, uint64(first))
		q.Offset = 0
	}
	return l.walk(ctx, scope, q, ids, fn)
}

// Page is Each for a q with a Limit, and also reports whether more rows follow.
func (l *Log) Page(ctx context.Context, scope tally.Scope, q Query, fn func(*schema.Result)) (more bool, err error) {
	limit, rows := q.Limit, 0
	if limit > 0 {
		q.Limit++
	}
	err = l.Each(ctx, scope, q, func(r *schema.Result) error {
		if more = limit > 0 && rows == limit; !more {
			rows++
			fn(r)
		}
		return nil
	})
	return more, err
}

// IDs returns the tasks whose last row matches f, less removed ones. It reads
// no rows if the tally can tell.
func (l *Log) IDs(ctx context.Context, scope tally.Scope, f schema.Filter) (*roaring.Bitmap, error) {
	t, err := tally.Load(l.files, scope)
	if err != nil {
		return nil, err
	}
	candidates, exact, err := t.Candidates(f)
	if err != nil || exact {
		return candidates, err
	}
	ids := roaring.New()
	err = l.walk(ctx, scope, Query{Filter: f}, candidates, func(r *schema.Result) error {
		ids.Add(uint32(r.ID))
		return nil
	})
	ids.RunOptimize()
	return ids, err
}

// candidates narrows the tasks to read; nil means all. If exact, each of them
// gives just one row.
func (l *Log) candidates(scope tally.Scope, q Query) (ids *roaring.Bitmap, exact bool, err error) {
	f := q.Filter
	tallyHelps := len(f.Causes) > 0 || !q.Attempts && (f.Failed || len(f.Statuses) > 0 || q.Offset > 0)
	if !tallyHelps {
		if len(f.IDs) > 0 {
			ids = tally.RangeIDs(f.IDs)
		}
		return ids, false, nil
	}
	t, err := tally.Load(l.files, scope)
	if err != nil {
		return nil, false, err
	}
	if q.Attempts {
		if ids, err = t.CauseIDs(f.Causes); err == nil && len(f.IDs) > 0 {
			ids.And(tally.RangeIDs(f.IDs))
		}
		return ids, false, err
	}
	ids, exact, err = t.Candidates(f)
	return ids, exact && q.Named == nil, err
}

func (l *Log) walk(ctx context.Context, scope tally.Scope, q Query, ids *roaring.Bitmap, fn func(*schema.Result) error) error {
	rows, removed := tasklog.LastRow, scope.Removed
	if q.Attempts {
		rows, removed = tasklog.AllRows, nil
	}
	q.Filter.Causes, q.Filter.IDs = nil, nil // ids stands for them
	matches := 0
	err := l.index.Search(ctx, ids, rows, tasklog.Sieve{Filter: q.Filter}, func(r *schema.Result) error {
		if removed != nil && removed.Contains(uint32(r.ID)) || !q.Filter.Match(r) || !q.takesName(r) {
			return nil
		}
		if matches++; matches <= q.Offset {
			return nil
		}
		if err := fn(r); err != nil || matches-q.Offset != q.Limit {
			return err
		}
		return errEnough
	})
	if errors.Is(err, errEnough) {
		return nil
	} else if err == nil && matches == 0 {
		return l.files.CheckLog()
	}
	return err
}
