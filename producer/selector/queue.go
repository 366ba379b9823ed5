package selector

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/node/slots"
	"salvo/schema"
)

const (
	// Sources take their turns in the order of their ids, but one that has been passed by
	// maxPassed tasks gets every other turn. So an add need not wait for a long input.
	maxPassed = 32 << 10
	// clockStep is how often eligibility is judged anew for the sake of deadlines.
	clockStep = 100 * time.Millisecond
)

// queue holds waiting tasks of one kind that had the same audience when they
// were sorted. Its own audience is that of the least of them. So after the fleet has changed
// it may be too wide for some, which Take then moves, but it is never too narrow.
type queue struct {
	id       int
	kind     slots.Kind
	least    slots.Demand
	sizes    []size
	audience *audience
	most     slots.Demand // of the tasks that may be unclaimed in the stream

	again  [sources]roaring.Bitmap // they go first
	fresh  [sources]backlog
	passed [sources]int // by how many tasks of other sources, since it was last empty
	last   Source       // that had a turn

	told Queue // its Workers, Fit and Smallest follow from audience
}

func (q *queue) len() (n uint64) {
	for of := range sources {
		n += q.again[of].GetCardinality() + q.fresh[of].len()
	}
	return n
}

// add puts tasks of a batch at the end, or at the front if they have waited for a parent or are
// replayed. run covers them.
func (q *queue) add(b Batch, run Run, tasks []schema.Task) {
	if b.Again {
		addTasks(&q.again[b.Source], tasks)
		return
	}
	fresh := &q.fresh[b.Source]
	if ahead := b.comeback.kind == unblocked; ahead && (fresh.runs.Len() == 0 || !fresh.runs.Front().covers(run)) {
		fresh.runs.PushFront(run)
	} else if !ahead && (fresh.runs.Len() == 0 || !fresh.runs.Back().covers(run)) {
		fresh.pushBack(run)
	}
	addTasks(&fresh.ids, tasks)
}

// queueFor finds or makes the queue whose audience is that of a demand.
func (s *Selector) queueFor(demand slots.Demand) *queue {
	demand = s.unlessRefused(demand)
	f, kind, want := &s.fleet, s.fleet.kindOf(demand), s.fleet.audienceOf(demand)
	if demand.Avoid != 0 && f.audienceOf(demand.Anywhere()).equal(want) {
		demand = demand.Anywhere()
	}
	for _, q := range s.queues {
		if q.kind != kind || q.least.Avoid != demand.Avoid || (q.least.Ranks > 1) != (demand.Ranks > 1) || !q.audience.equal(want) {
			continue
		}
		if least := q.least.Least(demand); least == q.least || f.audienceOf(least).equal(want) {
			q.least = least
			return q
		}
	}
	s.lastQueue++
	q := &queue{id: s.lastQueue, kind: kind, least: demand}
	q.setAudience(f)
	s.queues = append(s.queues, q)
	slices.SortStableFunc(s.queues, func(a, b *queue) int { return cmp.Compare(b.least.Priority, a.least.Priority) })
	s.Wake()
	return q
}

func (q *queue) setAudience(f *fleet) {
	q.audience = f.audienceOf(q.least)
	q.told = Queue{ID: q.id, Gang: q.audience.gang == gangReady}
	for i := range q.audience.workers.EachSet() {
		w := &f.Workers[i]
		fit := slots.Times(q.least.Resources, w.Capacity)
		if q.told.Workers = append(q.told.Workers, w.ID); q.told.Fit == 0 || fit < q.told.Smallest {
			q.told.Smallest = fit
		}
		q.told.Fit += fit
	}
	if q.told.Gang {
		q.told.Fit = 1
	}
}

// Queue describes one queue to the publisher.
type Queue struct {
	ID       int
	Need     schema.Resources // the least that its tasks need
	Shared   schema.Amounts   // likewise, of the job's named resources
	Priority schema.Priority
	Ready    bool // set by the publisher; see schema.Queue

	Gang     bool     // its tasks need several workers each, and those can be gathered now
	Workers  []string // that may pull from it
	Fit      int      // how many of its tasks they can run at once
	Smallest int      // and how many the smallest of them can

	Waiting     uint64
	Again       bool // some of those were published before, and should go first
	Misfits     bool // some of Workers cannot run all that was published since Drained
	Unplaceable bool // its tasks are to get that verdict
}

// Queues brings the Selector up to date with the fleet and the clock, and describes its
// queues, by falling priority. changed says that the Workers of some may differ from the last time.
func (s *Selector) Queues(now time.Time) (queues []Queue, changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := &s.fleet
	if changed = s.nextFleet != nil; changed {
		*f, s.nextFleet = newFleet(*s.nextFleet, now), nil
	} else if f.timed && now.Sub(f.now) >= clockStep {
		*f = newFleet(f.Fleet, now)
	}
	replaced := changed
	for _, q := range s.queues {
		if replaced || !q.audience.equal(f.audienceOf(q.least)) {
			q.setAudience(f)
			changed = true
		}
		told := q.told
		told.Need, told.Shared, told.Priority, told.Waiting = q.least.Resources, q.least.Shared, q.least.Priority, q.len()
		for of := range sources {
			told.Again = told.Again || !q.again[of].IsEmpty()
		}
		told.Misfits = q.most.Cores > 0 && !f.audienceOf(q.most).workers.IsSuperSet(&q.audience.workers)
		told.Unplaceable = q.audience.fate == refused || q.audience.fate == unfit && f.Complete && !s.expecting
		queues = append(queues, told)
	}
	return queues, changed
}

// UsesGPUs reports whether any task that was admitted asks for a GPU.
func (s *Selector) UsesGPUs() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.usesGPUs
}

func (s *Selector) queue(id int) *queue {
	return s.queues[slices.IndexFunc(s.queues, func(q *queue) bool { return q.id == id })]
}

// Drained says that the stream holds no task of a queue any more.
func (s *Selector) Drained(id int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue(id).most = slots.Demand{}
}

// Drop forgets a queue, if it is empty.
func (s *Selector) Drop(id int) (dropped bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.queues)
	s.queues = slices.DeleteFunc(s.queues, func(q *queue) bool { return q.id == id && q.len() == 0 })
	return len(s.queues) < before
}

// Pick returns up to limit of the first tasks of a queue.
func (s *Selector) Pick(id, limit int) Batch {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queue(id)
	for of := range sources {
		if !q.again[of].IsEmpty() {
			return Batch{Source: of, IDs: members(&q.again[of], 0, math.MaxUint32, limit), Again: true, Avoid: q.least.Avoid, queue: q}
		}
	}
	b, lowest := Batch{queue: q}, uint64(math.MaxUint64)
	for of := range sources {
		head, found := q.fresh[of].head()
		if !found {
			q.passed[of] = 0
			continue
		}
		rank := uint64(head)
		if q.passed[of] >= maxPassed && q.last != of {
			rank = 0
		}
		if rank < lowest {
			b.Source, lowest = of, rank
		}
	}
	if lowest != math.MaxUint64 {
		b.IDs = q.fresh[b.Source].peek(limit)
	}
	return b
}

// Take removes the first tasks of a batch from Pick, and returns those of them that are
// to be published to that queue, in the same memory. The others were cancelled meanwhile,
// or now have another audience, and so move to another queue.
func (s *Selector) Take(b Batch, tasks []schema.Task) []schema.Task {
	s.mu.Lock()
	defer s.mu.Unlock()
	q, last := b.queue, uint32(tasks[len(tasks)-1].ID)
	var run Run
	if b.Again {
		q.again[b.Source].RemoveRange(0, uint64(last)+1)
	} else {
		run = q.fresh[b.Source].dropThrough(last)
		for of := range sources {
			q.passed[of] += len(tasks)
		}
		q.passed[b.Source], q.last = q.passed[b.Source]-len(tasks), b.Source
	}
	s.room.Broadcast()

	kept, anyCancelled := 0, !s.cancelled.IsEmpty()
	var judged *schema.Task // only tasks that ask alike take its place
	var home *queue
	var demand slots.Demand // of judged
	for i := range tasks {
		if anyCancelled && s.cancelled.Contains(uint32(tasks[i].ID)) {
			continue // Cancel has moved it already
		}
		if home == nil || !slots.AskAlike(&tasks[i], judged) {
			demand = slots.DemandOf(&tasks[i])
			demand.Avoid = q.least.Avoid
			if home, judged = q, &tasks[i]; s.fleet.audienceOf(s.unlessRefused(demand)).equal(q.audience) && s.fleet.keeps(q, demand) {
				q.most = demand.Most(q.most)
			} else {
				home = s.queueFor(demand)
			}
		}
		if home != q {
			home.add(b, run, tasks[i:i+1])
			s.noteSize(home, demand, tasks[i:i+1])
			s.Wake()
			continue
		}
		if kept != i {
			tasks[kept] = tasks[i]
		}
		kept++
	}
	return tasks[:kept]
}

// PutBack returns to the front of a queue the tasks of one batch that nobody has claimed.
// To keep their order, put the last batch back first.
func (s *Selector) PutBack(id int, of Source, again bool, ids []uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queue(id)
	to := &q.again[of]
	if !again {
		to = &q.fresh[of].ids
		q.fresh[of].runs.PushFront(Run{First: ids[0], Last: ids[len(ids)-1]})
	}
	for _, task := range ids {
		switch {
		case s.redone(of, task):
		case s.cancelled.Contains(task):
			s.comingBack(comeback{source: of}).Add(task)
		default:
			to.Add(task)
		}
	}
}
