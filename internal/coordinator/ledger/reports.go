package ledger

import (
	"cmp"
	"slices"
	"time"

	"salvo/schema"
)

// maxRetryDelay is where the delay before a retry stops doubling.
const maxRetryDelay = 10 * time.Minute

// IsFinal reports whether a task runs no more after an attempt that ended so.
func IsFinal(task *schema.Task, status schema.Status) bool {
	if status.Failed() {
		return !task.HasRetry()
	}
	return status != schema.Interrupted && status != schema.Lost
}

// MarkWithdrawn rewrites the result of an attempt that Withdraw ended, which its worker takes for cancelled.
func MarkWithdrawn(result *schema.Result) {
	result.Status, result.Final, result.Reason = schema.Interrupted, false, "a task that it depends on runs again"
}

// settle closes the account of one task of an assignment. It reports false if that was
// closed before, which is how a repeated report is dropped, or one from a worker that was
// given up for lost.
func (l *Ledger) settle(a *assignment, index int) bool {
	if a == nil || index < 0 || index >= len(a.states) || a.states[index].settled {
		return false
	}
	a.states[index].settled = true
	if a.left--; a.left == 0 {
		delete(l.assignments, a.ID)
		if l.leaveStream(a); a.shared != "" {
			l.line.free = l.line.free.Plus(a.shared)
			l.config.Selector.Wake()
		}
		if a.queue.open--; a.holder != nil {
			delete(a.holder.cancelled, a.ID)
		}
	}
	return true
}

// Settle takes in one report. Reports must come in the result stream's order.
func (l *Ledger) Settle(report *schema.Report, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	from := l.worker(report.Worker)
	from.failed = max(from.failed, report.Failed)
	var a *assignment
	for i := range report.Attempts {
		attempt := &report.Attempts[i]
		if a == nil || a.ID != attempt.Ref.Assignment {
			a = l.assignments[attempt.Ref.Assignment]
		}
		if l.settle(a, attempt.Ref.Index) {
			l.judge(a, attempt, from)
		}
	}
	for _, ref := range report.Returned {
		l.giveBack(l.assignments[ref.Assignment], ref.Index, now)
	}
	l.noteRedelivered(report.Redelivered)
	if report.Gone != "" && !l.worker(report.Gone).gone {
		gone := l.worker(report.Gone)
		gone.gone = true
		l.leaveGang(gone, report.Crashed)
		for _, a := range oldestFirst(l.assignments, func(a *assignment) bool { return a.holder == gone && a.gang == nil }) {
			l.lose(a, report.Crashed, now)
		}
	}
	if len(l.gangs.running) > 0 && (report.Gone != "" || from.running != nil) {
		l.steerGangs(now)
	}
}

// giveBack returns a task that has not started to the selector.
func (l *Ledger) giveBack(a *assignment, index int, now time.Time) {
	if l.settle(a, index) {
		l.line.noteUnstarted(a, now)
		task := &a.tasks()[index]
		l.open.remove(load{1, task.Weight()})
		l.config.Selector.Return(a.source, uint32(task.ID), a.avoid, 0, now)
	}
}

// noteRedelivered starts the wait for the holder of each assignment that nobody has claimed.
func (l *Ledger) noteRedelivered(ids []uint64) {
	for _, id := range ids {
		if a := l.assignments[id]; a != nil && a.holder == nil {
			l.orphans[id] = a
		}
	}
}

// judge makes the row of an attempt that a worker has reported, and decides what follows.
func (l *Ledger) judge(a *assignment, attempt *schema.Attempt, from *worker) {
	index, result := attempt.Ref.Index, &attempt.Result
	row := Row{Attempt: attempt, source: a.source, bytes: int(a.states[index].weight)}
	result.Final = result.Status == schema.Success || IsFinal(&a.tasks()[index], result.Status)
	if result.Status == schema.Memory {
		l.grow(&a.tasks()[index], result)
	}
	if a.shared != "" {
		a.queue.noteRan()
	}
	switch suspect := a.gang != nil && l.judgeGang(a.gang, result); {
	case result.Status == schema.Cancelled && a.states[index].withdrawn:
		MarkWithdrawn(result)
	case suspect, result.Status == schema.Interrupted && result.Elapsed < soon: // it may have sent the signal that stopped its worker
		l.afterCrash(&row, result.Elapsed)
	case result.Status.Failed() && !result.Final && result.NextMemory == 0:
		row.next = sequel{wait: l.retryDelay(a.tasks()[index].Retry), avoid: from.group}
		fallthrough
	default:
		l.crashes.forget(result.ID)
	}
	if result.Status != schema.Cancelled {
		a.queue.note(result.Elapsed)
	}
	l.conclude(row)
}

func (l *Ledger) conclude(row Row) {
	if row.Result.Final && row.Result.Status.Failed() {
		l.failures++
	}
	l.emit(row)
}

func (l *Ledger) retryDelay(retriesUsed int) time.Duration {
	wait := l.config.RetryDelay
	for n := 0; n < retriesUsed && wait < maxRetryDelay; n++ {
		wait = min(2*wait, maxRetryDelay)
	}
	return wait
}

// lose gives each unreported task of an assignment a lost row and a new attempt.
func (l *Ledger) lose(a *assignment, crashed bool, now time.Time) {
	reason := "its worker vanished"
	if crashed {
		reason = "its worker died"
	}
	for index := range a.states {
		if !l.settle(a, index) {
			continue
		}
		task := &a.tasks()[index]
		row := Row{Attempt: &schema.Attempt{Result: task.Result(schema.Lost, reason)}, source: a.source, bytes: task.Weight()}
		if row.Result.Start = now; a.holder != nil {
			if row.Result.Host = a.holder.host; a.gang != nil {
				row.Result.Ranks = schema.FormatParts(a.gang.parts)
			}
			if held := now.Sub(a.claimed); crashed || held < l.config.WorkerTimeout+soon {
				l.afterCrash(&row, held)
			}
		}
		l.conclude(row)
	}
}

func oldestFirst(among map[uint64]*assignment, match func(*assignment) bool) []*assignment {
	var found []*assignment
	for _, a := range among {
		if match(a) {
			found = append(found, a)
		}
	}
	slices.SortFunc(found, func(a, b *assignment) int { return cmp.Compare(a.ID, b.ID) })
	return found
}
