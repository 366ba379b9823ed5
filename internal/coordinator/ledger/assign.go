package ledger

import (
	"slices"
	"time"

	"github.com/gammazero/deque"

	"salvo/internal/node/slots"
	"salvo/producer/selector"
	"salvo/schema"
)

const (
	// assignmentLasts is the work in one assignment, on the smallest worker.
	assignmentLasts = 50 * time.Millisecond
	// leastWork is about what an assignment costs. To share out less would end a job no sooner.
	leastWork = 200 * time.Microsecond
	maxSize   = 1024
	maxBytes  = 128 << 10
	// Headroom is what a message needs beyond the Weight of its heaviest task.
	Headroom = maxBytes + 128<<10

	// A queue's stream holds two rounds for every slot, and what the fleet does in
	// streamLasts, each up to maxStreamed tasks. More would fix the size of assignments
	// before their tasks have shown how long they take, and make a recall slow.
	streamLasts      = 200 * time.Millisecond
	maxStreamed      = 8192
	maxStreamedBytes = 8 << 20

	// The ledger holds baseTasks and what the fleet needs to stay fed, or fewer if their
	// text averages more than bytesPerTask. That holds workers back when the log is slow.
	baseTasks      = 64 << 10
	tasksPerSlot   = 3
	tasksPerWorker = 192
	bytesPerTask   = 512
)

// queue is the ledger's side of one of the selector's queues.
type queue struct {
	stream    deque.Deque[*assignment] // unclaimed ones, oldest first, among some that have left it
	unclaimed load
	messages  int // unclaimed assignments
	first     int // those of them that a recall may get, and whose tasks were not published before
	open      int // assignments, claimed or not

	mean  time.Duration // of its recent attempts
	ended int

	gathered uint64 // its last assignment to a gang

	cancelled  bool      // some unclaimed task was cancelled since the last recall
	inTheWay   bool      // its stream is to be recalled, so that tasks which come again can go first
	nextRecall time.Time // for any reason that can wait
	used       time.Time // when it last had a task
	sharing
}

// assignment is a published one with tasks that are still unaccounted for.
type assignment struct {
	schema.Packed                 // not changed once it is made: the publisher reads it
	unpacked        []schema.Task // see tasks
	firstID, lastID uint64        // of its tasks
	queue           *queue
	gang            *gang // if its one task needs several workers
	source          selector.Source
	again           bool
	avoid           slots.HostGroup
	shared          schema.Amounts // that its one task holds
	bytes           int
	states          []taskState
	left            int
	published       time.Time

	streamed    bool    // it counts as unclaimed
	first       bool    // and in its queue's first
	holder      *worker // that claimed it
	holderID    string
	claimed     time.Time
	orphanedFor time.Duration
}

type taskState struct {
	weight             int32
	settled, cancelled bool
	withdrawn          bool // it is cancelled only to run again later
}

// tasks unpacks the assignment. Tasks that succeed never need that, which keeps the ledger small.
func (a *assignment) tasks() []schema.Task {
	if a.unpacked == nil {
		a.unpacked = a.Unpack().Tasks
	}
	return a.unpacked
}

func (l *Ledger) queue(id int) *queue {
	if l.queues[id] == nil {
		l.queues[id] = &queue{}
	}
	return l.queues[id]
}

func (q *queue) note(elapsed time.Duration) {
	q.ended++
	q.mean += (elapsed - q.mean) / time.Duration(min(q.ended, 16))
}

// endsIn returns how many tasks end in a time if so many run at once, up to limit.
func (q *queue) endsIn(d time.Duration, atOnce, limit int) int {
	if q.ended == 0 {
		return 0
	}
	return int(min(float64(limit), float64(atOnce)*float64(d)/float64(q.mean+1)))
}

func (l *Ledger) limit() int { return baseTasks + tasksPerSlot*l.slots + tasksPerWorker*l.active }

// size returns the tasks for the next assignment. It starts at 1, grows only as
// tasks prove short, and shrinks when few are left to share among the workers.
func (l *Ledger) size(q *queue, of selector.Queue, left int) int {
	if of.Shared != "" {
		return 1
	} else if l.config.AssignmentSize > 0 {
		return l.config.AssignmentSize
	}
	size := min(q.endsIn(assignmentLasts, of.Smallest, maxSize), q.ended)
	if len(of.Workers) > 1 {
		size = min(size, max(left/2/len(of.Workers), q.endsIn(leastWork, of.Smallest, maxSize)))
	}
	return max(size, 1)
}

// Room returns how many more tasks of a queue to publish now.
func (l *Ledger) Room(of selector.Queue) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	q := l.queue(of.ID)
	if of.Shared == "" {
		return l.room(q, of)
	} else if of.Waiting == 0 {
		return 0
	}
	return l.line.limit(q, l.room(q, of))
}

func (l *Ledger) room(q *queue, of selector.Queue) int {
	if of.Gang {
		return l.gangRoom(q)
	} else if len(of.Workers) == 0 || q.inTheWay && q.first > 0 || q.unclaimed.bytes >= maxStreamedBytes {
		return 0
	}
	size, rounds := l.size(q, of, int(of.Waiting)), min(2*of.Fit, maxStreamed)
	room := rounds + q.endsIn(streamLasts, of.Fit, maxStreamed) + len(of.Workers)*size - q.unclaimed.tasks

	// Within the limit a queue takes what it can use. It keeps its rounds unless claimed
	// tasks alone reach the limit, so that full streams of other queues never starve it.
	claimed := l.open
	for _, other := range l.queues {
		claimed.remove(other.unclaimed)
	}
	switch limit := l.limit(); {
	case claimed.tasks >= limit, claimed.bytes >= limit*bytesPerTask && claimed.tasks > 2*l.slots:
		return 0
	case l.open.bytes >= limit*bytesPerTask:
		room = min(room, rounds-q.unclaimed.tasks)
	default:
		room = min(room, max(limit-l.open.tasks, rounds-q.unclaimed.tasks))
	}
	return (max(room, 0) + size - 1) / size * size
}

// Assign takes the first tasks of a batch from the selector, and appends their assignments
// to list. A task that comes again has one to itself, so that it waits for no other.
func (l *Ledger) Assign(list []schema.Packed, of selector.Queue, b selector.Batch, tasks []schema.Task, now time.Time) []schema.Packed {
	l.mu.Lock()
	defer l.mu.Unlock()
	q, left := l.queue(of.ID), int(of.Waiting)
	if of.Shared != "" {
		if tasks = l.line.admit(q, tasks); len(tasks) == 0 {
			return list
		}
		l.config.Selector.Wake() // the queue is ready now, and its place in the line is free
	}
	for tasks = l.config.Selector.Take(b, tasks); len(tasks) > 0; {
		size := min(l.size(q, of, left), len(tasks))
		if b.Again {
			size = 1
		}
		a := &assignment{queue: q, source: b.Source, again: b.Again, avoid: b.Avoid, published: now, streamed: true}
		for a.states = make([]taskState, 0, size); a.left < size && a.bytes < maxBytes; a.left++ {
			weight := tasks[a.left].Weight()
			a.states, a.bytes = append(a.states, taskState{weight: int32(weight)}), a.bytes+weight
		}
		if a.shared = tasks[0].Shared; a.shared != "" {
			l.line.free = l.line.free.Minus(a.shared)
		}
		l.lastID++
		a.Packed = (&schema.Assignment{ID: l.lastID, Queue: of.ID, Tasks: tasks[:a.left]}).Pack()
		a.firstID, a.lastID, tasks, left = tasks[0].ID, tasks[a.left-1].ID, tasks[a.left:], left-a.left

		l.assignments[a.ID] = a
		l.open.add(load{a.left, a.bytes})
		if l.crashes.notePublished(a); of.Gang {
			l.beginGang(a, now)
			continue
		}
		q.enter(a)
		list = append(list, a.Packed)
	}
	return list
}

func (q *queue) enter(a *assignment) {
	q.stream.PushBack(a)
	q.unclaimed.add(load{len(a.states), a.bytes})
	if q.messages, q.open = q.messages+1, q.open+1; !a.again {
		q.first, a.first = q.first+1, true
	}
}

// leaveStream notes that an assignment is no longer unclaimed.
func (l *Ledger) leaveStream(a *assignment) {
	if !a.streamed {
		return
	}
	q := a.queue
	a.streamed = false
	q.unclaimed.remove(load{len(a.states), a.bytes})
	if q.messages--; a.first {
		q.first--
	}
	for q.stream.Len() > 0 && !q.stream.Front().streamed {
		q.stream.PopFront()
	}
	// One that a dead worker drew stays at the front for long, and must not keep all after it.
	if n := q.stream.Len(); n > 2*q.messages+64 {
		for range n {
			if first := q.stream.PopFront(); first.streamed {
				q.stream.PushBack(first)
			}
		}
	}
	delete(l.orphans, a.ID)
	l.config.Selector.Wake()
}

// Claim notes that a worker holds assignments. It reports whether one has a cancelled task,
// of which the worker has yet to hear.
func (l *Ledger) Claim(workerID string, assignments []uint64, now time.Time) (cancelled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range assignments {
		a := l.assignments[id]
		if a == nil || a.holder != nil {
			continue
		}
		a.holder, a.holderID, a.claimed = l.worker(workerID), workerID, now
		l.leaveStream(a)
		if a.holder.gone {
			l.lose(a, false, now)
		} else if slices.ContainsFunc(a.states, func(s taskState) bool { return s.cancelled }) {
			a.holder.noteCancelled(a)
			cancelled = true
		}
	}
	return cancelled
}
