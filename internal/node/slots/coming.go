package slots

import (
	"slices"
	"time"

	"salvo/schema"
)

const (
	// maxExpect is how long room is kept for an urgent task that does not come, as when a worker
	// that has died drew it.
	maxExpect = time.Second
	// A task that had a share of the job's resources keeps its slots for the next such task, for
	// minKeep and an eighth of its time, up to MaxWait. The share must travel to the coordinator and back.
	minKeep = 20 * time.Millisecond
)

// coming is what a board knows of the tasks of one kind that are not here yet. Two sorts of task should
// not wait at a busy worker: one that outranks others should have the next free slot of any worker, and
// one with a share of the job's resources leaves that idle. So a worker pulls those only when it has
// room or a task has just ended, and keeps the room for them meanwhile.
type coming struct {
	outranks bool      // this worker also pulls tasks of a lower priority
	expected bool      // it outranks, and some of its tasks are ready
	keeping  time.Time // since when room is kept because it is expected, with no task coming or ending
	invited  bool      // a task that held what it lacked has ended since the last Want

	backlog   bool // more tasks wait for the job's resources that it needs
	keptSlots int  // for so many of those
	keptUntil time.Time
}

// DemandOfQueue returns the least demand of a queue's tasks.
func DemandOfQueue(q *schema.Queue) Demand {
	return Demand{Resources: q.Need, Priority: q.Priority, Shared: q.Shared}
}

// Expect tells the board of all the queues that its worker pulls from. It reports whether their
// tasks compete: they are of several kinds, or of one in which the largest dwarfs the smallest.
func (b *Board[T]) Expect(queues []schema.Queue) (compete bool) {
	lowest := schema.High
	for i := range queues {
		lowest = min(lowest, queues[i].Priority)
	}
	for _, l := range b.kinds {
		l.outranks, l.expected, l.backlog = false, false, false
	}
	for i := range queues {
		q := &queues[i]
		l := b.kindOf(DemandOfQueue(q))
		l.outranks = q.Priority > lowest
		l.expected, l.backlog = l.expected || l.outranks && q.Ready, l.backlog || q.Backlog
		compete = compete || l.Kind != KindOf(DemandOfQueue(&queues[0])) || q.Need.Needs != "" || q.Need.GPUShare > 0
	}
	for _, l := range b.kinds {
		if !l.expected {
			l.keeping = time.Time{}
		}
	}
	return compete
}

func (c *coming) noteArrival() { c.keeping, c.keptSlots = time.Time{}, max(c.keptSlots-1, 0) }

func (l *kindQueue[T]) sparing() bool { return l.outranks || l.shared != "" }

// mayWaitHere reports whether to pull a task that cannot start at once.
func (l *kindQueue[T]) mayWaitHere() bool {
	return !l.sparing() || l.invited && (l.expected || l.shared != "")
}

// helps reports whether the end of a task brings one with a need nearer to its start.
func helps(ended, need, free schema.Resources) bool {
	return (need.FitsGPUs(free) || ended.Devices() > 0) && (need.Needs.Within(free.Needs) || ended.Needs != "")
}

// betterElsewhere reports whether a task that outranks others gains nothing by waiting here, and should go
// where the next free slot can have it. It does gain if it can reserve something, or a turn among its equals.
func (b *Board[T]) betterElsewhere(l *kindQueue[T], need schema.Resources) bool {
	free := &b.pool.free
	lacksOnlyCores := free.Cores == 0 && need.Memory <= free.Memory && need.Devices() == 0 && need.Needs == ""
	nothingFree := lacksOnlyCores || need.Devices() > 0 && free.Devices() == 0
	if !l.outranks || l.shared != "" || !nothingFree {
		return false
	}
	return !slices.ContainsFunc(b.kinds, func(other *kindQueue[T]) bool {
		return other != l && other.priority == l.priority && (other.expected || other.queue.Len() > 0)
	})
}

// Declines reports whether a task that has just come should go to another worker at once. A request
// outlives the free slot that it was made for.
func (b *Board[T]) Declines(d Demand, now time.Time) bool {
	l := b.kindOf(d)
	return b.betterElsewhere(l, d.Resources) && l.pace.endsIn(horizon, now) < 1
}

// keepRoom takes from room what tasks of this kind could use now, or else what the first would reserve,
// so that tasks of a priority cannot have it.
func (l *kindQueue[T]) keepRoom(room *room, from schema.Priority, now time.Time) {
	if l.keptSlots > 0 && now.After(l.keptUntil) {
		l.keptSlots = 0
	}
	fit, tasks := room.times(l.typical), 0
	if l.rank == 0 || l.priority > from {
		tasks = min(fit, l.keptSlots)
	}
	if l.expected && l.priority > from {
		if l.keeping.IsZero() {
			l.keeping = now
		}
		switch {
		case now.Sub(l.keeping) >= maxExpect:
		case fit > 0:
			tasks = fit
		default:
			room.reserve(l.reservation(l.typical, room, false, now))
			l.blocked, l.reserved = time.Time{}, "" // those are for a task that is here
		}
	}
	for range tasks {
		room.reserve(l.typical)
	}
}

func (l *kindQueue[T]) keepSlot(elapsed time.Duration, now time.Time) {
	if now.After(l.keptUntil) {
		l.keptSlots = 0
	}
	if l.backlog && l.queue.Len() == 0 {
		l.keptSlots, l.keptUntil = l.keptSlots+1, now.Add(min(minKeep+elapsed/8, MaxWait))
	}
}

// noteSharing counts a task with a share of the job's resources in, or with a sign of -1 out.
func (b *Board[T]) noteSharing(need schema.Resources, sign int) {
	s := &b.sharing
	s.Cores, s.Memory, s.GPUs = s.Cores+sign*need.Cores, s.Memory+int64(sign)*need.Memory, s.GPUs+sign*need.Devices()
	s.Needs = s.Needs.Merge(need.Needs, func(held, n int64) int64 { return held + int64(sign)*n })
}

// favours reports whether a task with a share of the job's resources passes the others of its priority.
// It does while such tasks have at most half of the cores, and leave enough for each task that they pass.
func (b *Board[T]) favours(l *kindQueue[T]) bool {
	need := l.typical
	if l.queue.Len() > 0 {
		need = l.queue.Front().need
	}
	if 2*(b.sharing.Cores+need.Cores) > b.capacity.Cores {
		return false
	}
	need.GPUs, need.GPUShare = need.Devices(), 0
	left := Minus(Minus(b.capacity, b.sharing), need)
	for _, other := range b.kinds {
		if other != l && other.queue.Len() > 0 && other.priority == l.priority && !other.queue.Front().need.Fits(left) {
			return false
		}
	}
	return true
}
