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
	// patience is how long narrow tasks may pass a wide one before it reserves
	// cores. Without it, wide tasks in a row would leave a node one narrow task
	// between them: the others are still on their way from the broker.
	patience = horizon
	// maxAhead bounds the tasks pulled beyond the free slots.
	maxAhead = 4096
)

// Board holds a worker's waiting tasks, of type T, and its free resources.
// Tasks of one class start in order of arrival. It is not safe for concurrent use.
type Board[T any] struct {
	Limit int // the most tasks to run at once, whatever is free

	capacity schema.Resources
	pool     pool
	running  int
	waiting  int
	arrivals uint64
	classes  []*classQueue[T] // in order of their first task's arrival, once sorted
	byClass  [Classes]*classQueue[T]
}

type entry[T any] struct {
	item    T
	need    schema.Resources
	arrival uint64
	since   time.Time
}

// classQueue holds the waiting tasks of one class.
type classQueue[T any] struct {
	class   int
	queue   deque.Deque[entry[T]]
	blocked time.Time        // since when its first task lacks only cores
	typical schema.Resources // the need of its last task
	pace    pace
}

// NewBoard returns an empty board.
func NewBoard[T any](capacity schema.Resources) *Board[T] {
	return &Board[T]{Limit: capacity.Cores, capacity: capacity, pool: newPool(capacity)}
}

func (b *Board[T]) classOf(need schema.Resources) *classQueue[T] {
	class := ClassOf(need)
	if b.byClass[class] == nil {
		b.byClass[class] = &classQueue[T]{class: class, typical: need}
		b.classes = append(b.classes, b.byClass[class])
	}
	return b.byClass[class]
}

// Push adds a waiting task, whose need must fit the board's capacity.
func (b *Board[T]) Push(item T, need schema.Resources, now time.Time) {
	l := b.classOf(need)
	b.arrivals++
	b.waiting++
	l.queue.PushBack(entry[T]{item, need, b.arrivals, now})
	l.queue.SetBaseCap(min(l.queue.Cap(), 2*maxAhead)) // or it would shrink and grow with each assignment
	l.typical = need
}

// Start takes the next task that may start now, if there is one.
func (b *Board[T]) Start(now time.Time) (item T, grant Grant, ok bool) {
	if b.running >= b.Limit || b.waiting == 0 {
		return item, grant, false
	}
	l, _ := b.next(now)
	if l == nil {
		return item, grant, false
	}
	first := l.queue.PopFront()
	l.blocked = time.Time{}
	b.waiting--
	b.running++
	grant = b.pool.take(first.need)
	grant.class = l.class
	return first.item, grant, true
}

// next returns the class whose first task may start, or else what is free beyond
// all reservations. A task that cannot start reserves what it lacks, so that it
// is not starved, and leaves the rest to later ones: one that waits for a GPU
// holds up no task that needs none.
func (b *Board[T]) next(now time.Time) (*classQueue[T], schema.Resources) {
	if len(b.classes) > 1 {
		slices.SortFunc(b.classes, func(x, y *classQueue[T]) int { return cmp.Compare(x.firstArrival(), y.firstArrival()) })
	}
	room := b.pool.free
	for _, l := range b.classes {
		if l.queue.Len() == 0 {
			break
		}
		need := l.queue.Front().need
		switch {
		case need.Fits(room):
			return l, room
		case need.GPUs > room.GPUs:
			need = schema.Resources{GPUs: need.GPUs}
		case need.Memory > room.Memory:
			need.Cores = 0
		default:
			if l.blocked.IsZero() && room.Cores > 0 {
				l.blocked = now
			}
			if now.Sub(l.blocked) < patience {
				need.Cores = 0
			}
		}
		room = Minus(room, need)
	}
	return nil, room
}

func (l *classQueue[T]) firstArrival() uint64 {
	if l.queue.Len() == 0 {
		return ^uint64(0)
	}
	return l.queue.Front().arrival
}

// End frees what a task held.
func (b *Board[T]) End(grant Grant, elapsed time.Duration, now time.Time) {
	b.running--
	b.pool.release(grant)
	b.byClass[grant.class].pace.note(elapsed, now)
}

// Want returns how many more tasks to pull of the class that need belongs to: those
// that could start now, and those that will soon. Where classes compete it is at least
// one waiting task, because only a waiting task can reserve.
func (b *Board[T]) Want(need schema.Resources, compete bool, now time.Time) int {
	l := b.classOf(need)
	_, room := b.next(now)
	want := min(Times(l.typical, room), max(b.Limit-b.running, 0)) + min(int(l.pace.endsIn(horizon, now)), maxAhead)
	if compete {
		want = max(want, 1)
	}
	return max(want-l.queue.Len(), 0)
}

// Overdue takes out the tasks that have waited longer than MaxWait. Where
// classes compete, the first of each stays for its reservation's sake, unless
// another worker could start it now.
func (b *Board[T]) Overdue(startsElsewhere func(T) bool, compete bool, now time.Time) []T {
	return b.take(func(e entry[T], first bool) bool {
		return now.Sub(e.since) > MaxWait && (!first || !compete || startsElsewhere(e.item))
	})
}

// Remove takes out the waiting tasks that match.
func (b *Board[T]) Remove(match func(T) bool) []T {
	return b.take(func(e entry[T], _ bool) bool { return match(e.item) })
}

func (b *Board[T]) take(match func(e entry[T], first bool) bool) []T {
	var taken []T
	for _, l := range b.classes {
		first := l.firstArrival()
		for range l.queue.Len() {
			if e := l.queue.PopFront(); match(e, e.arrival == first) {
				taken = append(taken, e.item)
			} else {
				l.queue.PushBack(e)
			}
		}
		if l.firstArrival() != first {
			l.blocked = time.Time{}
		}
	}
	b.waiting -= len(taken)
	return taken
}

// Running returns the number of tasks that hold a grant.
func (b *Board[T]) Running() int { return b.running }

// Waiting returns the number of tasks that have not started.
func (b *Board[T]) Waiting() int { return b.waiting }

// Busy returns what the running tasks hold.
func (b *Board[T]) Busy() schema.Resources { return Minus(b.capacity, b.pool.free) }
