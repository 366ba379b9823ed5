package ledger

import (
	"slices"
	"time"

	"salvo/internal/node/slots"
	"salvo/producer/selector"
	"salvo/schema"
)

const (
	// After a recall, one that can wait does so for recallPause, and for recallCost more for
	// each assignment. That keeps recalls to a small share of the publisher's time.
	recallPause = 100 * time.Millisecond
	recallCost  = time.Millisecond
	// Beyond keptQueues, one that has had no task for queueIdle is deleted. Each costs a
	// consumer, and a pull on each of its workers. One of a high or low priority is deleted anyway, since
	// it changes how workers pull from the others.
	keptQueues = 8
	queueIdle  = 2 * time.Second
)

// Plan says what is to become of one queue's part of the stream.
type Plan struct {
	Recall int  // take back so many assignments, which are all that are unclaimed
	Ready  bool // it has tasks that lack only a worker
	Delete bool // the selector has forgotten the queue
}

// Plan decides for one of so many queues. Tasks are recalled if some were cancelled, if a
// worker that is about to be told of the queue cannot run them, if no worker pulls them, or if
// they move slowly and stand before tasks that should go first or keep the job's resources from others.
func (l *Ledger) Plan(of selector.Queue, queues int, now time.Time) Plan {
	l.mu.Lock()
	defer l.mu.Unlock()
	q := l.queue(of.ID)
	if q.of, l.line.now = of, now; of.Waiting == 0 {
		l.line.leave(q)
	}
	plan := Plan{Ready: q.messages > 0 || of.Waiting > 0 && of.Shared == ""}
	if of.Waiting > 0 || q.open > 0 || q.used.IsZero() {
		q.used = now
	}
	if q.messages == 0 {
		q.cancelled, q.inTheWay = false, false
		l.config.Selector.Drained(of.ID)
		if (queues > keptQueues || of.Priority != schema.Normal) && now.Sub(q.used) > queueIdle && l.config.Selector.Drop(of.ID) {
			delete(l.queues, of.ID)
			return Plan{Delete: true}
		}
		return plan
	}
	q.inTheWay = of.Again && q.first > 0 && q.movesSlowly(of, now)
	if q.cancelled || of.Misfits || now.After(q.nextRecall) && (len(of.Workers) == 0 || q.inTheWay || l.line.mustYield(q.stream.Front(), now)) {
		q.cancelled, q.nextRecall = false, now.Add(recallPause+time.Duration(q.messages)*recallCost)
		plan.Recall = q.messages
	}
	return plan
}

// movesSlowly reports whether a task that is published now would wait long for those before it.
func (q *queue) movesSlowly(of selector.Queue, now time.Time) bool {
	const long = slots.MaxWait / 2
	return now.Sub(q.stream.Front().published) > long || q.ended > 0 && q.endsIn(long, of.Fit, q.unclaimed.tasks) < q.unclaimed.tasks
}

// Recalled gives back to the selector the assignments that the coordinator has drawn from a
// queue itself, so that no worker has them. Those that it drew as redeliveries had gone to a
// worker before.
func (l *Ledger) Recalled(queue int, drawn, redelivered []uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.config.Selector.Drained(queue)
	slices.Sort(drawn)
	for _, id := range slices.Backward(drawn) {
		a := l.assignments[id]
		if a == nil || !a.streamed {
			continue
		}
		l.line.noteUnstarted(a, l.line.now)
		var ids []uint32
		for i := range a.states {
			if l.settle(a, i) {
				ids = append(ids, uint32(a.tasks()[i].ID))
				l.open.remove(load{1, int(a.states[i].weight)})
			}
		}
		l.config.Selector.PutBack(queue, a.source, a.again, ids)
	}
	// Workers have drawn the rest. One that died before its claim must not keep the queue waiting.
	q := l.queue(queue)
	for a := range q.stream.Iter() {
		a.first = false
	}
	q.first = 0
	l.noteRedelivered(redelivered)
}
