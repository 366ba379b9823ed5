package ledger

import (
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/schema"
)

// Held returns the tasks that workers hold and that a filter selects.
func (l *Ledger) Held(filter schema.Filter) *roaring.Bitmap {
	l.mu.Lock()
	defer l.mu.Unlock()
	ids := roaring.New()
	for _, a := range l.assignments {
		for i := 0; i < len(a.states) && a.holder != nil; i++ {
			row := a.tasks()[i].Result(schema.Cancelled, "")
			if row.Host = a.holder.host; !a.states[i].settled && filter.Match(&row) {
				ids.Add(uint32(row.ID))
			}
		}
	}
	return ids
}

// Cancel ends tasks, wherever they are. Unclaimed ones are recalled, and the selector gives
// them their verdict. It returns the workers that hold others, and now have new Orders.
func (l *Ledger) Cancel(ids *roaring.Bitmap) (workers []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	workers = l.end(ids, false)
	l.config.Selector.Cancel(ids)
	return workers
}

// Withdraw is Cancel for published tasks that are to wait for another task, and then run again.
func (l *Ledger) Withdraw(ids *roaring.Bitmap) (workers []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.end(ids, true)
}

func (l *Ledger) end(ids *roaring.Bitmap, withdrawn bool) (workers []string) {
	holders := map[string]bool{}
	for _, a := range l.assignments {
		if !ids.IntersectsWithInterval(a.firstID, a.lastID+1) {
			continue
		}
		for i := range a.states {
			if a.states[i].settled || !ids.Contains(uint32(a.tasks()[i].ID)) {
				continue
			}
			a.states[i].withdrawn = withdrawn
			if a.states[i].cancelled = true; a.holder == nil {
				a.queue.cancelled = true
			} else {
				a.holder.noteCancelled(a)
				holders[a.holderID] = true
			}
		}
	}
	for q := range l.line.waiting {
		q.wants, q.reserved = "", "" // its first task may be another now
	}
	l.releaseSuspects(ids.Contains)
	return slices.Collect(maps.Keys(holders))
}

func (w *worker) noteCancelled(a *assignment) {
	if w.cancelled == nil {
		w.cancelled = map[uint64]*assignment{}
	}
	w.cancelled[a.ID] = a
}

// Orders fills in the ledger's part of a worker's orders.
func (l *Ledger) Orders(workerID string, orders *schema.Orders) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tell(orders.Queues)
	w := l.worker(workerID)
	orders.Gang = w.gangOrders()
	for _, a := range w.cancelled {
		for i, state := range a.states {
			if state.cancelled && !state.settled {
				orders.Cancel = append(orders.Cancel, schema.Ref{Assignment: a.ID, Index: i})
			}
		}
	}
	if l.haltAfter > 0 {
		if orders.MayFail = w.failed + l.haltAfter - l.failures; l.failures >= l.haltAfter {
			orders.Mode = max(orders.Mode, schema.Hold)
		}
	}
}

// Halts sets how many tasks may fail for good before the job halts, or 0 for any number. It
// returns how many have, and whether that is enough.
func (l *Ledger) Halts(after int) (failures int, halts bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.haltAfter = after
	return l.failures, after > 0 && l.failures >= after
}
