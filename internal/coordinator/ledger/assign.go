package ledger

import (
	"slices"
	"time"

	"salvo/internal/node/slots"
	"salvo/schema"
)

const (
	// assignmentLasts is the work in one assignment, on the smallest worker.
	assignmentLasts = 50 * time.Millisecond
	maxSize         = 256
	maxBytes        = 128 << 10
	// The stream holds what the fleet does in streamLasts, up to maxStreamed
	// tasks, beyond two rounds for every slot. More would fix the size of
	// assignments before their tasks have shown how long they take.
	streamLasts = 200 * time.Millisecond
	maxStreamed = 8192
)

// class holds the tasks of one resource class that are not yet published.
type class struct {
	cores     int   // the least that its tasks need
	again     queue // handed back, lost or retried: they go first, and alone
	fresh     queue
	flying    int // tasks that are published and not yet settled
	unclaimed int // those of them that no worker has taken

	mean  time.Duration // of its recent attempts
	ended int
}

func (w *Window) class(need schema.Resources) *class {
	id := slots.ClassOf(need)
	if w.classes[id] == nil {
		w.classes[id] = &class{cores: slots.Floor(id).Cores}
		w.used = append(w.used, id)
	}
	return w.classes[id]
}

func (c *class) note(elapsed time.Duration) {
	c.ended++
	c.mean += (elapsed - c.mean) / time.Duration(min(c.ended, 16))
}

// endsIn returns how many tasks so many cores end in a time, up to limit.
func (c *class) endsIn(d time.Duration, cores, limit int) int {
	if c.ended == 0 {
		return 0
	}
	return int(min(float64(limit), float64(max(cores/c.cores, 1))*float64(d)/float64(c.mean+1)))
}

// size returns the tasks for the next assignment. It starts at 1, grows only as
// tasks prove short, and shrinks when few are left to share among the workers.
func (w *Window) size(c *class) int {
	if w.config.AssignmentSize > 0 {
		return w.config.AssignmentSize
	}
	size := min(c.endsIn(assignmentLasts, w.fleet.smallest, maxSize), c.ended)
	if w.fleet.active > 1 {
		left := c.fresh.len
		if slices.ContainsFunc(w.loads[:], func(l load) bool { return l.more }) {
			left += c.flying // each of them makes room for another
		}
		size = min(size, left/(2*w.fleet.active))
	}
	return max(size, 1)
}

// Cut returns the assignments to publish now, the classes used so far, and when
// to call again at the latest, which is zero for no such time.
func (w *Window) Cut(now time.Time) (cut []schema.Assignment, classes []int, again time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for d := w.delayed.due(now); d != nil; d = w.delayed.due(now) {
		w.requeue(&d.item)
	}
	if len(w.delayed) > 0 {
		again = w.delayed[0].due
	}
	for _, id := range w.used {
		c := w.classes[id]
		ahead := 2*w.fleet.slots/c.cores + c.endsIn(streamLasts, w.fleet.slots, maxStreamed)
		for c.again.len+c.fresh.len > 0 && w.fleet.active > 0 {
			from, size := &c.fresh, w.size(c)
			if c.unclaimed >= ahead+w.fleet.active*size {
				break
			}
			if c.again.len > 0 {
				from, size = &c.again, 1
			}
			if f := w.assign(c, from, size, now); f != nil {
				cut = append(cut, f.Assignment)
			}
		}
	}
	return cut, slices.Clip(w.used), again
}

// assign makes a flight of up to size tasks, or nil if none of them can run.
func (w *Window) assign(c *class, from *queue, size int, now time.Time) *flight {
	size = min(size, from.len)
	f := &flight{class: c, seats: make([]seat, 0, size)}
	f.Tasks = make([]schema.Task, 0, size)
	for bytes := 0; size > 0 && bytes < maxBytes; size-- {
		it := from.pop()
		if !w.place(it, now) {
			continue
		}
		bytes += Weight(&it.Task)
		f.Tasks, f.seats = append(f.Tasks, it.Task), append(f.seats, seat{lane: it.lane})
	}
	if len(f.Tasks) == 0 {
		return nil
	}
	w.lastID++
	f.ID, f.left = w.lastID, len(f.Tasks)
	w.flights[f.ID] = f
	c.flying, c.unclaimed = c.flying+len(f.Tasks), c.unclaimed+len(f.Tasks)
	return f
}

// Weight returns the bytes of a task's text, in an assignment or in a report.
func Weight(t *schema.Task) int {
	weight := len(t.Command) + len(t.Name) + len(t.Dir) + len(t.Shell)
	for _, list := range [...][]string{t.Env, t.Labels} {
		for _, text := range list {
			weight += len(text) + 5
		}
	}
	return weight
}

// Headroom is what a message needs beyond the Weight of its heaviest task.
const Headroom = maxBytes + 128<<10

func (w *Window) requeue(it *item) {
	w.class(it.Resources).again.push(&it.Task, it.lane)
	signal(w.Ready)
}
