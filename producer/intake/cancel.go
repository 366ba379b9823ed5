package intake

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/coordinator/ledger"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/producer/selector"
	"salvo/schema"
)

// Cancel ends the tasks that match: those in the journal now, and those that a file or a sweep has
// yet to give as they are read. It returns the workers that hold some of them.
func (in *Intake) Cancel(ctx context.Context, l *ledger.Ledger, filter schema.Filter) (answer schema.Answer, workers []string, err error) {
	if filter.Failed || len(filter.Statuses)+len(filter.Causes) > 0 {
		return answer, nil, errors.New("only tasks that have not ended can be cancelled: select them by --id, --name, --label or --host")
	}
	// The search may be long, so the writer is left only what has been read meanwhile.
	searched, _ := in.config.Journal.Count()
	ids, anywhere := roaring.New(), len(filter.Hosts) == 0
	if !anywhere {
		ids = l.Held(filter)
	} else if err := in.search(ctx, filter, 1, searched, ids); err != nil {
		return answer, nil, err
	}
	err = in.write(func() error {
		last, _ := in.config.Journal.Count()
		if anywhere {
			if err := in.search(ctx, filter, searched+1, last, ids); err != nil {
				return err
			}
			beyond := func(r schema.Range) bool { return r.Last > last }
			answer.More = in.settings.Load().Unread && !in.config.Stream && (len(filter.IDs) == 0 || slices.ContainsFunc(filter.IDs, beyond))
		}
		var done *roaring.Bitmap
		in.config.Tally(func(t *tally.Tally) { done = t.DoneIDs() })
		ids.AndNot(done)
		ids.AndNot(in.settings.Load().Cancelled)
		if answer.Tasks = ids.GetCardinality(); answer.Tasks == 0 && !answer.More {
			return nil
		}
		err := in.change(func(s *jobdir.Settings) {
			s.Cancelled.AndNot(done)
			s.Cancelled.Or(ids)
			if s.Cancelled.RunOptimize(); answer.More {
				cancelUnread(s, filter, last)
			}
		})
		if err == nil {
			workers = l.Cancel(ids)
		}
		return err
	})
	if errors.Is(err, errSealed) {
		return schema.Answer{Ending: true}, nil, nil
	}
	return answer, workers, err
}

func onlyIDs(filter schema.Filter) bool {
	filter.IDs = nil
	return filter.IsZero()
}

// search adds to found the tasks from first to last that have not ended, and that a filter selects.
func (in *Intake) search(ctx context.Context, filter schema.Filter, first, last uint64, found *roaring.Bitmap) error {
	candidates := tally.RangeIDs([]schema.Range{{First: first, Last: last}})
	if len(filter.IDs) > 0 {
		candidates.And(tally.RangeIDs(filter.IDs))
	}
	candidates.AndNot(in.settings.Load().Removed)
	if candidates.IsEmpty() || onlyIDs(filter) {
		found.Or(candidates)
		return nil
	}
	in.config.Tally(func(t *tally.Tally) { candidates.AndNot(t.DoneIDs()) })
	filter.IDs = nil
	loader, page := in.loader(), make([]uint32, batchSize)
	for next := candidates.ManyIterator(); ctx.Err() == nil; {
		ids := page[:next.NextMany(page)]
		if len(ids) == 0 {
			break
		}
		for len(ids) > 0 {
			tasks, _, err := loader.Load(ids)
			if err != nil {
				return err
			}
			for i := range tasks {
				if selects(filter, &tasks[i]) {
					found.Add(ids[i])
				}
			}
			ids = ids[len(tasks):]
		}
	}
	return ctx.Err()
}

func selects(filter schema.Filter, task *schema.Task) bool {
	row := task.Result(schema.Cancelled, "")
	return filter.Match(&row)
}

// cancelUnread makes a filter reach the tasks after last that the input has yet to give.
func cancelUnread(s *jobdir.Settings, filter schema.Filter, last uint64) {
	if !onlyIDs(filter) {
		s.Cancels = append(s.Cancels, jobdir.Cancel{Filter: filter, LastInput: math.MaxUint64, Replays: len(s.Replays)})
		return
	}
	unread := tally.RangeIDs(filter.IDs)
	unread.RemoveRange(0, last+1)
	s.CancelledUnread.Or(unread)
}

// boundCancels spares all tasks after last: the input has ended there, or was edited.
func boundCancels(s *jobdir.Settings, last uint64) {
	for i := range s.Cancels {
		s.Cancels[i].LastInput = min(s.Cancels[i].LastInput, last)
	}
	s.CancelledUnread.RemoveRange(last+1, jobdir.MaxTasks+1)
}

// cancelledUnread reports whether a cancel that came before a task was read is meant for it.
func cancelledUnread(s *jobdir.Settings, source selector.Source, task *schema.Task) bool {
	if source == selector.Input && s.CancelledUnread.Contains(uint32(task.ID)) {
		return true
	}
	return slices.ContainsFunc(s.Cancels, func(c jobdir.Cancel) bool {
		last := c.LastAdded
		if source == selector.Input {
			last = c.LastInput
		}
		return task.ID <= last && task.Replay <= c.Replays && selects(c.Filter, task)
	})
}
