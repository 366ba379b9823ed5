package ledger

import (
	"container/heap"
	"slices"
	"time"

	"salvo/schema"
)

// Cancel ends the tasks that match, and returns how many those are. Published
// ones are left to the workers: refs lists all that they are to end or skip.
func (w *Window) Cancel(filter schema.Filter, now time.Time) (count uint64, refs []schema.Ref) {
	w.mu.Lock()
	defer w.mu.Unlock()
	matches := func(t *schema.Task, host string) bool {
		row := t.Result(schema.Cancelled, "")
		row.Host = host
		return filter.Match(&row)
	}
	cancel := func(it *item) bool {
		if !matches(&it.Task, "") {
			return false
		}
		count++
		w.cancel(it, now)
		return true
	}
	for _, id := range w.used {
		w.classes[id].again.filter(func(it *item) bool { return !cancel(it) })
		w.classes[id].fresh.filter(func(it *item) bool { return !cancel(it) })
	}
	w.parked = slices.DeleteFunc(w.parked, func(it item) bool { return cancel(&it) })
	w.suspects.waiting = slices.DeleteFunc(w.suspects.waiting, func(it item) bool { return cancel(&it) })
	w.delayed = slices.DeleteFunc(w.delayed, func(d *delay) bool { return cancel(&d.item) })
	heap.Init(&w.delayed)
	for _, f := range w.flights {
		for i := range f.seats {
			if s := &f.seats[i]; !s.settled && !s.cancelled && matches(&f.Tasks[i], w.fleet.hosts[f.holder]) {
				s.cancelled = true
				count++
				w.cancels = append(w.cancels, schema.Ref{Assignment: f.ID, Index: i})
			}
		}
	}
	return count, slices.Clip(w.cancels)
}

// CancelUnclaimed writes the rows of cancelled tasks that still lie in the
// stream. Call it once every worker knows to skip them.
func (w *Window) CancelUnclaimed(now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, ref := range w.cancels {
		if f := w.flights[ref.Assignment]; f != nil && f.holder == "" && w.settle(ref) != nil {
			w.cancel(f.item(ref.Index), now)
		}
	}
}

// withdrawn ends the task, in place of a new attempt, if it was cancelled.
func (w *Window) withdrawn(f *flight, index int, it *item, now time.Time) bool {
	if f.seats[index].cancelled {
		w.cancel(it, now)
	}
	return f.seats[index].cancelled
}

func (w *Window) cancel(it *item, now time.Time) {
	w.decide(it, schema.Cancelled, schema.CancelReason, "", now)
	w.acquit(it.ID)
}
