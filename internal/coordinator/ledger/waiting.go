package ledger

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/node/slots"
	"salvo/producer/selector"
	"salvo/schema"
)

// ForSlot is the Wait of a task that lacks nothing in particular.
var ForSlot = schema.Wait{Kind: schema.ForSlot, Text: "a free slot"}

// Backlog is where the tasks are that have no final row, with the number in each of its Sets that
// run, as of the last heartbeats.
type Backlog struct {
	schema.Backlog
	Running []uint64
}

// snapshot is what Backlog copies under the lock.
type snapshot struct {
	selector.Waiting
	published []published
	shared    map[int]string // by queue, the resource of the job that its first task lacks
	gathered  map[string]bool
	suspects  *roaring.Bitmap
}

// published is a copy of what an assignment holds, so that it can be unpacked without the lock.
type published struct {
	schema.Packed
	firstID, lastID uint64
	states          []taskState
	holder          schema.Holder
	gang            bool
}

func (p *published) addUnsettled(to *roaring.Bitmap) {
	var tasks []schema.Task
	if p.lastID-p.firstID+1 != uint64(len(p.states)) {
		tasks = p.Unpack().Tasks
	}
	for i, state := range p.states {
		switch {
		case state.settled:
		case tasks == nil:
			to.Add(uint32(p.firstID) + uint32(i))
		default:
			to.Add(uint32(tasks[i].ID))
		}
	}
}

func (l *Ledger) snapshot() snapshot {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := snapshot{Waiting: l.config.Selector.Waiting(), shared: map[int]string{}, gathered: map[string]bool{}, suspects: roaring.New()}
	for id, q := range l.queues {
		for amount := range q.wants.All() {
			if s.shared[id] == "" && amount.N > l.line.freeFor(q).Of(amount.Name) {
				s.shared[id] = amount.Name
			}
		}
	}
	for _, a := range l.assignments {
		p := published{a.Packed, a.firstID, a.lastID, slices.Clone(a.states), schema.Holder{}, a.gang != nil}
		if a.holder != nil {
			p.holder = schema.Holder{Worker: a.holderID, Host: a.holder.host}
		}
		s.published = append(s.published, p)
	}
	for w := range l.gangs.held {
		s.gathered[w.id] = w.running == nil
	}
	for _, task := range l.crashes.waiting {
		s.suspects.Add(task.ID)
	}
	return s
}

// Backlog says why each task waits, given what the workers last told of themselves.
func (l *Ledger) Backlog(workers []schema.Worker) Backlog {
	s := l.snapshot()
	b := Backlog{Backlog: schema.Backlog{Sets: s.Sets, Rest: ForSlot, Ending: s.Admitted}, Running: make([]uint64, len(s.Sets))}
	add := func(ids *roaring.Bitmap, wait schema.Wait, running uint64) {
		if !ids.IsEmpty() {
			b.Sets, b.Running = append(b.Sets, schema.WaitSet{Wait: wait, IDs: ids}), append(b.Running, min(running, ids.GetCardinality()))
		}
	}
	add(s.suspects, schema.Wait{Kind: schema.ForRetry, Text: "its turn to run again: workers have died with it"}, 0)

	out, holders, gangs := map[int]*roaring.Bitmap{}, map[string]int{}, roaring.New()
	claimed := map[int]uint64{}
	for _, q := range s.Queues {
		out[q.ID] = roaring.New()
	}
	for i := range s.published {
		p, ids := &s.published[i], roaring.New()
		if p.addUnsettled(ids); p.gang && p.holder.Worker != "" {
			gangs.Or(ids)
		} else if out[p.Queue] != nil {
			out[p.Queue].Or(ids)
		}
		if p.holder.Worker == "" {
			continue
		}
		claimed[p.Queue] += ids.GetCardinality()
		if at, known := holders[p.holder.Worker]; known {
			b.Holders[at].IDs.Or(ids)
		} else {
			holders[p.holder.Worker], p.holder.IDs = len(b.Holders), ids
			b.Holders = append(b.Holders, p.holder)
		}
	}
	add(gangs, selector.Gathering, gangs.GetCardinality())

	byID, running := make(map[string]*schema.Worker, len(workers)), map[int]uint64{}
	for i := range workers {
		w := &workers[i]
		byID[w.ID] = w
		for queue, n := range w.ByQueue {
			if w.Running > 0 { // it is 0 once the worker has gone
				running[queue] += uint64(n)
			}
		}
	}
	for _, q := range s.Queues {
		wait := q.Wait
		if wait.Kind == "" {
			wait = lackOfRoom(&q, byID, s.gathered)
		}
		if wait.Kind == "" { // there was room at the last heartbeat, so what workers hold has started since
			wait, running[q.ID] = ForSlot, claimed[q.ID]
		}
		add(out[q.ID], wait, running[q.ID])
		if name := s.shared[q.ID]; name != "" {
			wait = forResource(name)
		}
		add(q.IDs, wait, 0)
	}
	b.Ending.AndNot(s.Unsorted)
	for _, set := range b.Sets {
		set.IDs.RunOptimize()
		b.Ending.AndNot(set.IDs)
	}
	return b
}

func forResource(name string) schema.Wait {
	return schema.Wait{Kind: schema.ForResource, Text: "the resource " + name}
}

// lackOfRoom names what a queue's tasks lack on the worker that comes nearest to having room for one.
// It is zero if that has room.
func lackOfRoom(q *selector.WaitingQueue, workers map[string]*schema.Worker, gathered map[string]bool) schema.Wait {
	wait, nearest := ForSlot, -1
	for _, id := range q.Workers {
		w := workers[id]
		if w == nil {
			continue
		}
		spare := slots.Minus(w.Capacity, w.Busy)
		lacks, nearness := lack(q.Least, spare)
		if lacks.Kind == "" && gathered[id] {
			lacks = schema.Wait{Kind: schema.ForNodes, Text: "an MPI task, for which the free nodes are being gathered"}
		} else if lacks.Kind == "" && q.Most.Cores > 0 {
			lacks, _ = lack(q.Most, spare)
		}
		if nearness > nearest {
			wait, nearest = lacks, nearness
		}
	}
	return wait
}

// lack returns the scarcest thing that a need lacks, if any, and how many of the others it has before that.
func lack(need, spare schema.Resources) (wait schema.Wait, nearness int) {
	for amount := range need.Needs.All() {
		if amount.N > spare.Needs.Of(amount.Name) {
			return forResource(amount.Name), 0
		}
	}
	switch {
	case !need.FitsGPUs(spare):
		return schema.Wait{Kind: schema.ForGPUs, Text: "free GPUs"}, 1
	case need.Memory > spare.Memory:
		return schema.Wait{Kind: schema.ForMemory, Text: "free memory"}, 2
	case need.Cores > max(spare.Cores, 1):
		return schema.Wait{Kind: schema.ForCores, Text: "enough free cores on one node"}, 3
	case spare.Cores == 0:
		return ForSlot, 3
	}
	return schema.Wait{}, 4
}

// Locate returns the worker that holds a task, without its IDs, or the zero Holder.
func (l *Ledger) Locate(id uint64) schema.Holder {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range l.assignments {
		if a.holder == nil || id < a.firstID || id > a.lastID {
			continue
		}
		if i := slices.IndexFunc(a.tasks(), func(t schema.Task) bool { return t.ID == id }); i >= 0 && !a.states[i].settled {
			return schema.Holder{Worker: a.holderID, Host: a.holder.host}
		}
	}
	return schema.Holder{}
}
