package ledger

import (
	"container/heap"
	"slices"
	"time"

	"salvo/schema"
)

// maxRetryDelay is where the delay before a retry stops doubling.
const maxRetryDelay = 10 * time.Minute

// flight is a published assignment with tasks that are still unaccounted for.
type flight struct {
	schema.Assignment // not changed once it is cut: the publisher reads it
	class             *class
	seats             []seat
	left              int
	holder            string // the worker that claimed it
	claimed           time.Time
	orphaned          bool          // it was redelivered, and nobody had claimed it
	orphanedFor       time.Duration // since then
}

// seat is the state of one task of a flight.
type seat struct {
	lane      Lane
	settled   bool
	cancelled bool
}

// Claim notes that a worker holds assignments.
func (w *Window) Claim(worker string, assignments []uint64, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range assignments {
		f := w.flights[id]
		if f == nil || f.holder != "" {
			continue
		}
		f.holder, f.claimed = worker, now
		w.leaveStream(f)
		if w.gone[worker] {
			w.lose(f, false, now)
		}
	}
}

func (w *Window) leaveStream(f *flight) {
	f.class.unclaimed -= len(f.Tasks)
	if f.class.again.len+f.class.fresh.len > 0 {
		signal(w.Ready)
	}
}

// settle closes one seat. It returns nil if that was closed before, which is
// how a repeated report, or one from a worker given up for lost, is dropped.
func (w *Window) settle(ref schema.Ref) *flight {
	f := w.flights[ref.Assignment]
	if f == nil || ref.Index < 0 || ref.Index >= len(f.seats) || f.seats[ref.Index].settled {
		return nil
	}
	f.seats[ref.Index].settled = true
	f.class.flying--
	if f.left--; f.left == 0 {
		delete(w.flights, f.ID)
		if f.holder == "" {
			w.leaveStream(f)
		}
	}
	return f
}

func (f *flight) item(index int) *item { return &item{f.Tasks[index], f.seats[index].lane} }

// Settle takes in one report. Reports must come in the result stream's order.
func (w *Window) Settle(report *schema.Report, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range report.Attempts {
		w.record(&report.Attempts[i], now)
	}
	for _, ref := range report.Returned {
		if f := w.settle(ref); f != nil && !w.withdrawn(f, ref.Index, f.item(ref.Index), now) {
			w.requeue(f.item(ref.Index))
		}
	}
	for _, id := range report.Redelivered {
		if f := w.flights[id]; f != nil {
			f.orphaned = true
		}
	}
	if report.Gone != "" && !w.gone[report.Gone] {
		w.gone[report.Gone] = true
		for _, f := range w.flightsWhere(func(f *flight) bool { return f.holder == report.Gone }) {
			w.lose(f, report.Crashed, now)
		}
	}
	w.tryNextSuspect()
}

func (w *Window) record(outcome *schema.Attempt, now time.Time) {
	f, index, result := w.settle(outcome.Ref), outcome.Ref.Index, &outcome.Result
	if f == nil {
		return
	}
	w.emit(outcome, f.seats[index].lane)
	// It may have sent the signal that stopped its worker.
	suspect := result.Status == schema.Interrupted && result.Elapsed < soon
	if !suspect {
		w.acquit(result.ID)
	}
	if result.Status != schema.Cancelled {
		f.class.note(result.Elapsed)
	}
	if result.Final {
		return
	}
	next := f.item(index)
	next.Attempt++
	switch {
	case w.withdrawn(f, index, next, now):
	case suspect && (w.convict(next, result.Host, now) || w.detain(next, result.Elapsed)):
	case result.Status == schema.Interrupted:
		w.requeue(next)
	default:
		wait := w.config.RetryDelay
		for n := 0; n < next.Retry && wait < maxRetryDelay; n++ {
			wait = min(2*wait, maxRetryDelay)
		}
		next.Retry, next.Avoid = next.Retry+1, result.Host
		heap.Push(&w.delayed, &delay{*next, now.Add(wait)})
		signal(w.Ready)
	}
}

// flightsWhere returns the flights that match, oldest first.
func (w *Window) flightsWhere(match func(*flight) bool) []*flight {
	var found []*flight
	for _, f := range w.flights {
		if match(f) {
			found = append(found, f)
		}
	}
	slices.SortFunc(found, func(a, b *flight) int { return int(a.ID) - int(b.ID) })
	return found
}

// lose gives each unreported task of a flight a lost row and a new attempt.
func (w *Window) lose(f *flight, crashed bool, now time.Time) {
	host := w.fleet.hosts[f.holder]
	suspect := crashed || f.holder != "" && now.Sub(f.claimed) < w.config.WorkerTimeout+soon
	for index := range f.Tasks {
		if w.settle(schema.Ref{Assignment: f.ID, Index: index}) == nil {
			continue
		}
		it := f.item(index)
		if suspect && w.convict(it, host, now) {
			continue
		}
		reason := "its worker vanished"
		if crashed {
			reason = "its worker died"
		}
		w.decide(it, schema.Lost, reason, host, now)
		it.Attempt++
		if !w.withdrawn(f, index, it, now) && (!suspect || !w.detain(it, now.Sub(f.claimed))) {
			w.requeue(it)
		}
	}
}

// Tick lets time pass. A coordinator that was suspended must not count that
// time: its workers could not speak.
func (w *Window) Tick(passed time.Duration, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range w.flightsWhere(func(f *flight) bool { return f.orphaned && f.holder == "" }) {
		if f.orphanedFor += passed; f.orphanedFor > w.config.OrphanWait {
			w.lose(f, false, now)
		}
	}
	w.watchTrial(now)
	w.tryNextSuspect()
}
