package ledger

import (
	"cmp"
	"math"
	"time"

	"salvo/internal/node/slots"
	"salvo/producer/selector"
	"salvo/schema"
)

// A task takes its share of the job's named resources when it is published, in an assignment of its own, and
// gives it back when that is settled. So no worker can run more tasks than there are shares, whatever
// is lost or repeated. Queues whose first task lacks its share stand in a line, in which each reserves.
//
// A published task may find no slot. If another queue waits for its share, it is taken back, and its
// queue steps aside for yieldRatio times as long as it had the share. It may keep the next one for a
// yieldRatio-th of the time since that first happened, so that it does start in the end.
const yieldRatio = 8

// sharing is a queue's dealings with the job's named resources.
type sharing struct {
	of selector.Queue // as of the last Plan

	ticket   uint64         // its place in the line; 0 if it is not there
	wants    schema.Amounts // for its first task
	reserved schema.Amounts // of that

	stalled  time.Time     // since when its tasks are taken back, with none ending
	patience time.Duration // with its published tasks, if more than slots.MaxWait
	aside    time.Time     // until when it lets other queues go first
}

// line holds what is left of the job's named resources, and the queues that wait for them.
type line struct {
	free    schema.Amounts
	waiting map[*queue]bool
	tickets uint64
	now     time.Time // of the last Plan
}

func (n *line) leave(q *queue) {
	if q.ticket != 0 {
		q.ticket, q.wants, q.reserved = 0, "", ""
		delete(n.waiting, q)
	}
}

func (n *line) isAside(q *queue) bool { return n.now.Before(q.aside) }

// precedes reports whether a queue in the line goes before another, which need not be in it.
func (n *line) precedes(q, other *queue) bool {
	if n.isAside(q) != n.isAside(other) {
		return n.isAside(other)
	}
	return cmp.Or(cmp.Compare(other.of.Priority, q.of.Priority), cmp.Compare(q.ticket, cmp.Or(other.ticket, math.MaxUint64))) < 0
}

// freeFor returns what the queues before one leave to it.
func (n *line) freeFor(q *queue) schema.Amounts {
	free := n.free
	for other := range n.waiting {
		if other != q && n.precedes(other, q) {
			free = free.Minus(other.reserved)
		}
	}
	return free
}

// contested reports whether another queue waits for a resource that the tasks of q need, and has a claim to it.
func (n *line) contested(q *queue) bool {
	for other := range n.waiting {
		if other == q || n.isAside(other) || other.of.Priority < q.of.Priority {
			continue
		}
		for amount := range other.reserved.All() {
			if q.of.Shared.Of(amount.Name) > 0 {
				return true
			}
		}
	}
	return false
}

// limit cuts the room of a queue down to the tasks that may get their shares, and one more whose
// request is to stand in the line.
func (n *line) limit(q *queue, room int) int {
	if n.contested(q) {
		if room = min(room, q.of.Fit-q.open); n.isAside(q) {
			room = 0
		}
	}
	if room <= 0 {
		n.leave(q)
		return 0
	}
	free := n.freeFor(q)
	if q.reserved = slots.Reserve(q.wants, free, q.reserved); !q.wants.Within(free) {
		return 0
	}
	return min(room, 1+slots.Times(schema.Resources{Cores: 1, Needs: q.of.Shared}, schema.Resources{Cores: room, Needs: free}))
}

// admit returns the first tasks, for which there are shares. The queue then waits for those of the next.
func (n *line) admit(q *queue, tasks []schema.Task) []schema.Task {
	free := n.freeFor(q)
	for i := range tasks {
		wants := tasks[i].Shared
		if wants.Within(free) {
			free = free.Minus(wants)
			continue
		}
		if i > 0 || q.ticket == 0 {
			n.tickets++
			q.ticket, n.waiting[q] = n.tickets, true
		}
		q.wants, q.reserved = wants, slots.Reserve(wants, free, "")
		return tasks[:i]
	}
	n.leave(q)
	return tasks
}

func (q *sharing) yieldAfter() time.Duration { return max(q.patience, slots.MaxWait) }

// mustYield reports whether a task has kept its share from other queues for too long without starting.
func (n *line) mustYield(a *assignment, now time.Time) bool {
	return a.shared != "" && now.Sub(a.published) >= a.queue.yieldAfter() && n.contested(a.queue)
}

// noteUnstarted hears that an assignment comes back without having run.
func (n *line) noteUnstarted(a *assignment, now time.Time) {
	if q := a.queue; n.mustYield(a, now) {
		if q.stalled.IsZero() {
			q.stalled = now
		}
		q.aside, q.patience = now.Add(yieldRatio*q.yieldAfter()), now.Sub(q.stalled)/yieldRatio
	}
}

// noteRan hears that one of the queue's tasks has run, and so has left room for the next.
func (q *sharing) noteRan() { q.stalled, q.patience, q.aside = time.Time{}, 0, time.Time{} }

// tell fills in what a worker must know of the queues that draw on the job's resources.
func (l *Ledger) tell(queues []schema.Queue) {
	for i := range queues {
		if told, q := &queues[i], l.queues[queues[i].ID]; told.Shared != "" && q != nil {
			if told.Backlog = q.of.Waiting > 0; l.line.contested(q) {
				told.YieldAfter = q.yieldAfter()
			}
		}
	}
}

// Resources describes the named resources of the job, and then those of its workers.
func (l *Ledger) Resources(workers []schema.Worker) (list []schema.NamedResource) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for total := range l.config.Shared.All() {
		r := schema.NamedResource{Name: total.Name, Size: total.Size, Total: total.N, InUse: total.N - l.line.free.Of(total.Name)}
		for q := range l.line.waiting {
			if q.wants.Of(r.Name) > l.line.freeFor(q).Of(r.Name) {
				r.Waiting += q.of.Waiting
			}
		}
		list = append(list, r)
	}
	var capacity, busy, lacking schema.Amounts
	for _, w := range workers {
		if w.State != schema.WorkerLeft && w.State != schema.WorkerLost {
			capacity, busy, lacking = capacity.Plus(w.Capacity.Needs), busy.Plus(w.Busy.Needs), lacking.Plus(w.Lacking)
		}
	}
	for total := range capacity.All() {
		r := schema.NamedResource{Name: total.Name, OnNodes: true, Size: total.Size, Total: total.N, InUse: busy.Of(total.Name)}
		r.Waiting = uint64(lacking.Of(r.Name))
		for _, q := range l.queues {
			if r.Waiting > 0 && q.ticket == 0 && q.of.Need.Needs.Of(r.Name) > 0 {
				r.Waiting += q.of.Waiting + uint64(q.unclaimed.tasks)
			}
		}
		list = append(list, r)
	}
	return list
}
