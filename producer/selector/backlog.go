package selector

import (
	"github.com/RoaringBitmap/roaring/v2"
	"github.com/gammazero/deque"

	"salvo/schema"
)

// Run is a stretch of a source whose ids rise. An input that was never edited is one
// Run from each barrier to the next.
type Run struct {
	First, Last uint32
	Barrier     schema.Barrier // stands before it
	// Line, if not 0, is today's line number of First, from which the others count on.
	// The journal has the number under which a task was first read.
	Line int64
	// OneLine is set if they all have that number, as the tasks of a sweep in a task file do.
	OneLine bool
}

// backlog is a set of ids with an order: that of its runs, each of which covers the
// members from its First to its Last.
type backlog struct {
	ids  roaring.Bitmap
	runs deque.Deque[Run]
}

func (b *backlog) len() uint64 { return b.ids.GetCardinality() }

// pushBack adds a run at the end. The caller adds its members.
func (b *backlog) pushBack(run Run) {
	if n := b.runs.Len(); n > 0 {
		if last := b.runs.Back(); last.continuesWith(run) {
			last.Last = run.Last
			b.runs.Set(n-1, last)
			return
		}
	}
	b.runs.PushBack(run)
}

func (r Run) continuesWith(next Run) bool {
	sameLines := r.Line == 0 && next.Line == 0 || r.Line != 0 && next.Line == r.lineOf(next.First) && r.OneLine == next.OneLine
	return r.Last+1 == next.First && next.Barrier == schema.NoBarrier && sameLines
}

func (r Run) covers(other Run) bool { return r.First <= other.First && other.Last <= r.Last }

func (r Run) lineOf(id uint32) int64 {
	if r.OneLine {
		return r.Line
	}
	return r.Line + int64(id-r.First)
}

// head returns the first member, which is in the first run. It drops the runs before that,
// but stops at one that has a barrier.
func (b *backlog) head() (id uint32, found bool) {
	for b.runs.Len() > 0 {
		run := b.runs.Front()
		if run.Barrier != schema.NoBarrier {
			break
		}
		if next := b.ids.NextValue(run.First); next >= 0 && next <= int64(run.Last) {
			return uint32(next), true
		}
		b.runs.PopFront()
	}
	return 0, false
}

// peek returns up to limit members of the first run.
func (b *backlog) peek(limit int) []uint32 {
	run := b.runs.Front()
	return members(&b.ids, run.First, run.Last, limit)
}

// dropThrough removes the members of the first run up to an id, and returns that part of
// the run.
func (b *backlog) dropThrough(id uint32) Run {
	run := b.runs.Front()
	dropped := Run{First: run.First, Last: id}
	b.ids.RemoveRange(uint64(run.First), uint64(id)+1)
	if id == run.Last {
		b.runs.PopFront()
		return dropped
	}
	if run.Line != 0 {
		run.Line = run.lineOf(id + 1)
	}
	run.First, run.Barrier = id+1, schema.NoBarrier
	b.runs.Set(0, run)
	return dropped
}

// members returns up to limit of the ids from first to last.
func members(set *roaring.Bitmap, first, last uint32, limit int) []uint32 {
	ids := make([]uint32, 0, min(uint64(limit), uint64(last-first)+1))
	next := set.Iterator()
	for next.AdvanceIfNeeded(first); len(ids) < limit && next.HasNext() && next.PeekNext() <= last; {
		ids = append(ids, next.Next())
	}
	return ids
}

// addTasks adds the ids of tasks, which rise.
func addTasks(set *roaring.Bitmap, tasks []schema.Task) {
	if n := len(tasks); n > 0 && tasks[n-1].ID-tasks[0].ID == uint64(n-1) {
		set.AddRange(tasks[0].ID, tasks[n-1].ID+1)
		return
	}
	for i := range tasks {
		set.Add(uint32(tasks[i].ID))
	}
}
