package slots

import (
	"cmp"
	"slices"
	"time"

	"github.com/gammazero/deque"

	"salvo/schema"
)

const (
	// horizon is how far ahead a worker pulls: what it ends in about this time.
	horizon = 100 * time.Millisecond
	// MaxWait is how long a task waits here before others should have it.
	MaxWait = 4 * horizon
	// patience is how long narrow tasks may pass a wide one before it reserves cores or
	// a shared GPU. Without it, wide tasks in a row would leave a node one narrow task
	// between them: the others are still on their way from the broker.
	patience = horizon
	// maxAhead bounds the tasks pulled beyond the free slots.
	maxAhead = 4096
)

// Board holds a worker's waiting tasks, of type T, and its free resources. Tasks of one
// kind start in order of arrival. It is not safe for concurrent use.
type Board[T any] struct {
	Limit int // the most tasks to run at once, whatever is free

	capacity schema.Resources
	pool     pool
	room     room             // what next has left of the pool
	sharing  schema.Resources // held by the tasks that have a share of the job's resources
	running  int
	waiting  int
	arrivals uint64

	kinds  []*kindQueue[T] // in the order in which they choose, once sorted
	byID   []*kindQueue[T]
	byKind map[Kind]*kindQueue[T]
	last   *kindQueue[T] // that was looked up
}

type entry[T any] struct {
	item    T
	need    schema.Resources
	arrival uint64
	since   time.Time
}

// kindQueue holds the waiting tasks of one kind.
type kindQueue[T any] struct {
	Kind
	id       int
	queue    deque.Deque[entry[T]]
	rank     uint64           // within its priority; see Board.sort
	blocked  time.Time        // since when its first task lacks only what narrower tasks may take
	reserved schema.Amounts   // by its first task
	typical  schema.Resources // the need of its last task
	pace     pace
	coming
}

// NewBoard returns an empty board.
func NewBoard[T any](capacity schema.Resources) *Board[T] {
	return &Board[T]{Limit: capacity.Cores, capacity: capacity, pool: newPool(capacity), byKind: map[Kind]*kindQueue[T]{}}
}

func (b *Board[T]) kindOf(d Demand) *kindQueue[T] {
	kind := KindOf(d)
	if b.last != nil && b.last.Kind == kind {
		return b.last
	}
	if b.last = b.byKind[kind]; b.last == nil {
		b.last = &kindQueue[T]{Kind: kind, id: len(b.byID), typical: d.Resources}
		b.byKind[kind], b.byID, b.kinds = b.last, append(b.byID, b.last), append(b.kinds, b.last)
	}
	return b.last
}

// Push adds a waiting task, whose resources must fit the board's capacity.
func (b *Board[T]) Push(item T, d Demand, now time.Time) {
	b.kindOf(d).typical = d.Resources
	b.PushAlike(item, now)
}

// PushAlike adds a task with the same demand as the last. It must directly follow Push or itself.
func (b *Board[T]) PushAlike(item T, now time.Time) {
	l := b.last
	b.arrivals++
	b.waiting++
	l.queue.PushBack(entry[T]{item, l.typical, b.arrivals, now})
	l.queue.SetBaseCap(min(l.queue.Cap(), 2*maxAhead)) // or it would shrink and grow with each assignment
	l.noteArrival()
}

// Start takes the next task that may start now, if there is one.
func (b *Board[T]) Start(now time.Time) (item T, grant Grant, ok bool) {
	if b.running >= b.Limit || b.waiting == 0 || b.pool.free.Cores == 0 {
		return item, grant, false
	}
	b.sort()
	var l *kindQueue[T]
	within := &b.room
	if first := b.kinds[0]; first.queue.Len() > 0 && first.queue.Front().need.Fits(b.pool.free.Resources) {
		l, within = first, &b.pool.free // nothing is reserved before it
	}
	for i := 0; i < len(b.kinds) && l == nil; i++ {
		if priority := b.kinds[i].priority; i == 0 || priority != b.kinds[i-1].priority {
			l = b.next(priority, nil, now)
		}
	}
	if l == nil {
		return item, grant, false
	}
	first := l.queue.PopFront()
	l.blocked, l.reserved = time.Time{}, ""
	b.waiting--
	b.running++
	grant = b.pool.take(first.need, within)
	if grant.kind = l.id; l.shared != "" {
		b.noteSharing(first.need, 1)
	}
	return first.item, grant, true
}

// sort orders the kinds by priority, and within that by the arrival of their first tasks.
func (b *Board[T]) sort() {
	if len(b.kinds) < 2 {
		return
	}
	for _, l := range b.kinds {
		if l.rank = l.firstArrival(); l.shared != "" && b.favours(l) {
			l.rank = 0
		}
	}
	slices.SortFunc(b.kinds, func(x, y *kindQueue[T]) int {
		return cmp.Or(cmp.Compare(y.priority, x.priority), cmp.Compare(x.rank, y.rank), cmp.Compare(x.firstArrival(), y.firstArrival()))
	})
}

// next returns the kind, of at least a priority, whose first task may start. It leaves in b.room what is
// free beyond the reservations of those before. A task that cannot start reserves what it lacks, so that
// it is not starved, and leaves the rest to later ones: one that waits for a GPU holds up no task that
// needs none. pulling is the kind for which the room is wanted, if any. The kinds must be sorted.
func (b *Board[T]) next(priority schema.Priority, pulling *kindQueue[T], now time.Time) *kindQueue[T] {
	room := &b.room
	room.Resources, room.parts = b.pool.free.Resources, append(room.parts[:0], b.pool.free.parts...)
	for _, l := range b.kinds {
		switch {
		case l.priority < priority:
			return nil
		case l.queue.Len() > 0:
			need := l.queue.Front().need
			if need.Fits(room.Resources) {
				return l
			}
			room.reserve(l.reservation(need, room, l.priority == priority, now))
		case l != pulling && (l.expected || l.keptSlots > 0):
			l.keepRoom(room, priority, now)
		}
	}
	return nil
}

// reservation returns what the first task, which does not fit, keeps from later ones. It is patient only
// with those of its own priority.
func (l *kindQueue[T]) reservation(need schema.Resources, room *room, patient bool, now time.Time) schema.Resources {
	letsPass := func(somethingFree bool) bool {
		if l.blocked.IsZero() && somethingFree {
			l.blocked = now
		}
		return patient && now.Sub(l.blocked) < patience
	}
	switch {
	case !need.Needs.Within(room.Needs):
		l.reserved = Reserve(need.Needs, room.Needs, l.reserved)
		need = schema.Resources{}
	case !need.FitsGPUs(room.Resources):
		need = schema.Resources{GPUs: need.Devices()}
		if len(room.parts) > 0 && letsPass(room.GPUShare > 0) {
			need.GPUs = room.GPUs
		}
	case need.Memory > room.Memory, letsPass(room.Cores > 0):
		need.Cores = 0
	}
	need.Needs = l.reserved
	return need
}

func (l *kindQueue[T]) firstArrival() uint64 {
	if l.queue.Len() == 0 {
		return ^uint64(0)
	}
	return l.queue.Front().arrival
}

// End frees what a task held.
func (b *Board[T]) End(grant Grant, elapsed time.Duration, now time.Time) {
	for _, l := range b.kinds {
		if l.sparing() && helps(grant.Need, l.typical, b.pool.free.Resources) {
			l.invited, l.keeping = true, time.Time{}
		}
	}
	b.running--
	b.pool.release(grant)
	l := b.byID[grant.kind]
	if l.pace.note(elapsed, now); l.shared != "" {
		b.noteSharing(grant.Need, -1)
		l.keepSlot(elapsed, now)
	}
}

// Want returns how many more tasks to pull of the kind of a demand: those that could start now, and
// those that will soon. Where kinds compete it is at least one waiting task, because only a waiting
// task can reserve.
func (b *Board[T]) Want(d Demand, compete bool, now time.Time) int {
	l := b.kindOf(d)
	b.sort()
	b.next(l.priority, l, now)
	want := min(b.room.times(l.typical), max(b.Limit-b.running, 0)) + min(int(l.pace.endsIn(horizon, now)), maxAhead)
	if compete && l.mayWaitHere() {
		want = max(want, 1)
	}
	l.invited = false
	return max(want-l.queue.Len(), 0)
}

// Overdue takes out the tasks that have waited longer than MaxWait. Where kinds compete, the first of
// each stays for its reservation's sake, unless another worker could start it now.
func (b *Board[T]) Overdue(startsElsewhere func(T) bool, compete bool, now time.Time) []T {
	return b.take(func(l *kindQueue[T], e entry[T], first bool) bool {
		stays := first && compete && !b.betterElsewhere(l, e.need)
		return now.Sub(e.since) > MaxWait && (!stays || startsElsewhere(e.item))
	})
}

// Remove takes out the waiting tasks that match. It also tells match since when each has waited.
func (b *Board[T]) Remove(match func(item T, since time.Time) bool) []T {
	return b.take(func(_ *kindQueue[T], e entry[T], _ bool) bool { return match(e.item, e.since) })
}

func (b *Board[T]) take(match func(l *kindQueue[T], e entry[T], first bool) bool) []T {
	var taken []T
	for _, l := range b.kinds {
		first := l.firstArrival()
		for range l.queue.Len() {
			if e := l.queue.PopFront(); match(l, e, e.arrival == first) {
				taken = append(taken, e.item)
			} else {
				l.queue.PushBack(e)
			}
		}
		if l.firstArrival() != first {
			l.blocked, l.reserved = time.Time{}, ""
		}
	}
	b.waiting -= len(taken)
	return taken
}

// Running returns the number of tasks that hold a grant.
func (b *Board[T]) Running() int { return b.running }

// Waiting returns the number of tasks that have not started.
func (b *Board[T]) Waiting() int { return b.waiting }

// Busy returns the capacity less the most that one further task could have.
func (b *Board[T]) Busy() schema.Resources { return Minus(b.capacity, b.pool.free.Resources) }

// Lacking counts, for each resource of the node, the tasks here that wait for it.
func (b *Board[T]) Lacking() (tasks schema.Amounts) {
	for _, l := range b.kinds {
		if l.needs == "" || l.queue.Len() == 0 {
			continue
		}
		for amount := range l.queue.Front().need.Needs.All() {
			if amount.N > b.pool.free.Needs.Of(amount.Name) {
				tasks = tasks.Plus(schema.AmountsOf(schema.Amount{Name: amount.Name, N: int64(l.queue.Len())}))
			}
		}
	}
	return tasks
}
