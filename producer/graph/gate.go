package graph

import (
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/input/names"
	"salvo/schema"
)

// Gate decides whether tasks may start, as far as their parents go.
type Gate struct {
	job    Job
	order  Order
	whole  bool // the input has no more to give for now
	input  cursor
	added  cursor
	last   uint32 // of the added tasks that are in the index
	places places
	lookup *lookup
	stages stages

	watchers watchers
	watching map[uint32][]*group // by the id of the member that they watch
	early    []uint32            // added tasks that wait for the input to be whole
	released []uint32

	// skipped has the tasks that got that verdict, whose rows may not be in the log yet. So a long
	// chain is skipped without a wait for the disk at each link.
	skipped roaring.Bitmap
	causes  causes
}

// NewGate returns a Gate that knows no task. The caller must Close it.
func NewGate(job Job) *Gate {
	return &Gate{job: job, added: cursor{added: true}, lookup: newLookup(), watching: map[uint32][]*group{}}
}

// Close frees the files of the Gate. Only Stages may be called afterwards.
func (g *Gate) Close() error { return g.lookup.index.Close() }

// Follow gives the Gate the job's order, which may only grow. Until whole is set, more of the
// input is on its way, and an added task cannot tell all its parents yet.
func (g *Gate) Follow(order Order, whole bool) {
	if g.order, g.whole = order, whole; whole {
		g.released, g.early = append(g.released, g.early...), nil
	}
}

// Behind reports whether the order has tasks that are not in the index.
func (g *Gate) Behind() bool { return !g.input.atEnd(g.order.Input) || !g.added.atEnd(g.order.Added) }

// Advance puts the next few tasks of the order in the index.
func (g *Gate) Advance() error {
	page := g.input.next(g.order.Input)
	if len(page) == 0 {
		page = g.added.next(g.order.Added)
	}
	if err := g.job.Fill(page); err != nil {
		return err
	}
	for i := range page {
		t := &page[i]
		place, err := g.places.add(t)
		if err == nil && t.Name != "" {
			err = g.lookup.add(t.Name, place)
		}
		if err != nil {
			return err
		} else if t.Added {
			g.last = t.ID
		}
	}
	g.stages.add(page)
	return nil
}

// placeOf indexes all that stands before a task, and returns its place.
func (g *Gate) placeOf(t *Task) (uint32, error) {
	for g.Behind() && (t.Added && (t.ID > g.last || !g.input.atEnd(g.order.Input)) || g.places.place(t) == 0) {
		if err := g.Advance(); err != nil {
			return 0, err
		}
	}
	return g.places.place(t), nil
}

// Judge returns "" for a task that may start. Otherwise it returns Invalid or Skipped with the
// reason, or Blocked: that task will be among the Released when it should be judged again.
func (g *Gate) Judge(t *Task) (verdict schema.Status, reason string, err error) {
	place, err := g.placeOf(t)
	if err != nil {
		return "", "", err
	}
	h, err := g.examine(t, place)
	switch {
	case err != nil:
		return "", "", err
	case h.early:
		g.early = append(g.early, t.ID)
		return schema.Blocked, "", nil
	case h.invalid != nil:
		return schema.Invalid, h.invalid.Error(), nil
	case h.failed != 0:
		reason, err = g.skip(t.ID, h.failed)
		return schema.Skipped, reason, err
	case h.pending == 0:
		return "", "", nil
	case h.group != nil:
		h.group.waiting.Add(place)
		g.watch(h.group, h.pending)
	default:
		g.watchers.add(g.places.id(h.pending), t.ID)
	}
	g.stages.noteWait(t.ID, g.places.id(h.pending))
	return schema.Blocked, "", nil
}

// hindrance is what keeps a task from starting. Tasks are given by their places.
type hindrance struct {
	early   bool   // the rest of the input may have parents of it
	invalid error  // some pattern selects no earlier task
	failed  uint32 // a parent that had to succeed, and has not
	pending uint32 // a parent that has not ended: one of the last, which is likely to end last
	group   *group // of which pending is the first member, if any
}

func (g *Gate) examine(t *Task, place uint32) (h hindrance, err error) {
	for _, parent := range t.Parents {
		few, many, err := g.lookup.find(parent)
		if err != nil {
			return h, err
		}
		selects := many != nil && many.least < place || len(few) > 0 && slices.Min(few) < place
		switch {
		case t.Added && !g.whole && (!selects || names.IsGlob(parent.Pattern)):
			return hindrance{early: true}, nil
		case !selects:
			return hindrance{invalid: g.noMatch(parent, many != nil || len(few) > 0)}, nil
		case many != nil:
			if first, status := g.firstHindrance(many); first != 0 && first < place {
				h.note(first, status, many)
			}
		}
		for _, at := range few {
			if at >= place {
				continue
			} else if status := g.statusFor(parent, at); !satisfies(status, parent) {
				h.note(at, status, nil)
			}
		}
	}
	return h, nil
}

func (h *hindrance) note(place uint32, status schema.Status, of *group) {
	if status != "" && (h.failed == 0 || place < h.failed) {
		h.failed = place
	} else if status == "" && place > h.pending {
		h.pending, h.group = place, of
	}
}

func satisfies(status schema.Status, parent schema.Parent) bool {
	return status == schema.Success || status != "" && parent.AnyEnd
}

func (g *Gate) noMatch(parent schema.Parent, later bool) error {
	if later {
		return fmt.Errorf("%s: %.200q names only this task or later ones; a task can depend only on those before it", parent.Option(), parent.Pattern)
	}
	return fmt.Errorf("%s: %w", parent.Option(), g.lookup.index.NoMatch(parent.Pattern))
}

func (g *Gate) statusAt(place uint32) schema.Status {
	id := g.places.id(place)
	if g.skipped.Contains(id) {
		return schema.Skipped
	}
	return g.job.Status(id)
}

// statusFor is statusAt, but lets no task start on a skip whose row a crash could still take back.
func (g *Gate) statusFor(parent schema.Parent, place uint32) schema.Status {
	if parent.AnyEnd {
		return g.job.Status(g.places.id(place))
	}
	return g.statusAt(place)
}

// firstHindrance returns the place of the first member that holds up the tasks after it, or 0.
func (g *Gate) firstHindrance(of *group) (place uint32, status schema.Status) {
	for !of.members.IsEmpty() {
		place = of.members.Minimum()
		if status = g.statusFor(of.Parent, place); !satisfies(status, of.Parent) {
			return place, status
		}
		of.members.Remove(place)
	}
	return 0, ""
}

func (g *Gate) watch(of *group, place uint32) {
	if id := g.places.id(place); of.watched != id {
		of.watched, g.watching[id] = id, append(g.watching[id], of)
	}
}

// Ended tells the Gate that the Job has a Status for a task now.
func (g *Gate) Ended(id uint32) {
	g.released = g.watchers.take(g.released, id)
	groups := g.watching[id]
	delete(g.watching, id)
	for _, of := range groups {
		if of.watched == id {
			of.watched = 0
		}
		first, status := g.firstHindrance(of)
		for !of.waiting.IsEmpty() {
			place := of.waiting.Minimum()
			if first != 0 && status == "" && first < place {
				g.watch(of, first)
				break
			}
			of.waiting.Remove(place)
			g.released = append(g.released, g.places.id(place))
		}
	}
}

// Released returns the tasks that were Blocked, and should be judged again. They are valid until
// the next call of any method.
func (g *Gate) Released() []uint32 {
	ids := g.released
	g.released = ids[:0]
	return ids
}

// Skipped returns a new set of the tasks that got that verdict since the last Reset.
func (g *Gate) Skipped() *roaring.Bitmap { return g.skipped.Clone() }

// Reset forgets who waits, and all that was learned from Status. It is due when tasks that had
// ended are to run again. The caller must have each Blocked task judged again.
func (g *Gate) Reset() {
	g.lookup.forgetGroups()
	clear(g.watching)
	g.skipped.Clear()
	g.watchers, g.early, g.released, g.causes = watchers{}, nil, nil, causes{}
}
