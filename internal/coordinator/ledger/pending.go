package ledger

import "salvo/internal/node/slots"

// Pending is the Selector's Pending with the tasks that are published and unclaimed, and without
// those for which the job's named resources have no room.
func (l *Ledger) Pending() []slots.Pending {
	l.mu.Lock()
	defer l.mu.Unlock()
	backlog := l.config.Selector.Pending()
	for i := range backlog {
		tasks := &backlog[i]
		for amount := range tasks.Demand.Shared.All() {
			tasks.Waiting = min(tasks.Waiting, uint64(max(l.line.free.Of(amount.Name)/max(amount.N, 1), 0)))
		}
		if q := l.queues[tasks.Queue]; q != nil {
			tasks.Waiting += uint64(q.unclaimed.tasks)
			tasks.Open, tasks.Ended, tasks.Each = q.open > 0, q.ended, q.mean
		}
	}
	return backlog
}
