package live

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/schema"
)

// Task is one of a Page. Now is nil if it has ended.
type Task struct {
	schema.Result
	Now *schema.Now
}

// Page is some of the tasks of a List.
type Page struct {
	Tasks []Task
	More  bool
	Total uint64 // of all pages; 0 if only reading them would tell
}

var errEnough = errors.New("the page is full")

// Page returns the tasks that the query's Offset and Limit ask for, in id order but for a Search. It has
// workers measure only those. It needs a List that is Unfinished, which is used up afterwards.
func (l *List) Page(ctx context.Context) (page Page, err error) {
	q := l.query
	l.query.Offset, l.query.Limit, l.query.Search = 0, 0, ""
	var ids []uint32
	switch f := q.Filter; {
	case q.Search != "":
		ids, err = l.search(ctx, q.Search, q.Offset+q.Limit+1)
		ids = ids[min(q.Offset, len(ids)):]
	case q.Named == nil && len(f.Names)+len(f.Labels)+len(f.Hosts) == 0:
		ids, page.Total, err = l.pick(q.Offset, q.Limit+1)
	default:
		ids, err = l.scan(ctx, q.Offset, q.Limit+1)
	}
	if page.More = len(ids) > q.Limit; err != nil {
		return page, err
	}
	ids = ids[:min(len(ids), q.Limit)]
	l.query.Among = roaring.BitmapOf(ids...)
	l.wanted = roaring.And(l.wanted, l.query.Among)
	l.present.askWorkers(ctx, l.wanted, true)
	err = l.Each(ctx, func(r *schema.Result, now *schema.Now) error {
		task := Task{Result: *r}
		if now != nil {
			task.Now = new(*now)
		}
		page.Tasks = append(page.Tasks, task)
		return nil
	})
	slices.SortFunc(page.Tasks, func(a, b Task) int { return slices.Index(ids, uint32(a.ID)) - slices.Index(ids, uint32(b.ID)) })
	return page, err
}

// pick reads no task, for a filter that the sets of ids decide.
func (l *List) pick(offset, limit int) (ids []uint32, total uint64, err error) {
	all := l.wanted.Clone()
	if admitsRows(l.query.Filter) {
		rows, _, err := l.tally.Candidates(l.query.Filter)
		if err != nil {
			return nil, 0, err
		}
		rows.And(cmp.Or(l.query.Among, rows))
		all.Or(roaring.AndNot(rows, l.left))
	}
	if first, err := all.Select(uint32(offset)); err == nil {
		next := all.Iterator()
		for next.AdvanceIfNeeded(first); len(ids) < limit && next.HasNext(); {
			ids = append(ids, next.Next())
		}
	}
	return ids, all.GetCardinality(), nil
}

func (l *List) scan(ctx context.Context, offset, limit int) (ids []uint32, err error) {
	l.noReasons = true
	defer func() { l.noReasons = false }()
	err = l.Each(ctx, func(r *schema.Result, _ *schema.Now) error {
		if offset--; offset < 0 {
			ids = append(ids, uint32(r.ID))
		}
		if len(ids) == limit {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return ids, err
}

// search returns the first tasks that a search finds, in its order. One that runs or waits is also
// found by its earlier attempts.
func (l *List) search(ctx context.Context, text string, limit int) ([]uint32, error) {
	q, ranks := l.query, map[uint32]int{}
	q.Search, q.Limit = text, limit
	rank := q.Ranker()
	if admitsRows(q.Filter) {
		if err := l.job.Log.Each(ctx, l.scope, q, func(r *schema.Result) error {
			if id := uint32(r.ID); !l.left.Contains(id) || l.wanted.Contains(id) {
				ranks[id], _ = rank(r)
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	l.noReasons = true
	defer func() { l.noReasons = false }()
	counts := map[int]int{}
	err := l.newCursor(func(r *schema.Result, _ *schema.Now) error {
		if n, found := rank(r); found && counts[n] < limit {
			ranks[uint32(r.ID)], counts[n] = n, counts[n]+1
		}
		return nil
	}).through(ctx, l.journal.last)
	ids := slices.SortedFunc(maps.Keys(ranks), func(a, b uint32) int { return cmp.Or(ranks[a]-ranks[b], cmp.Compare(a, b)) })
	return ids[:min(len(ids), limit)], err
}
