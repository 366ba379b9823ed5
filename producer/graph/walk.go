package graph

import (
	"fmt"
	"slices"

	"salvo/schema"
)

// Task is what the graph must know of a task.
type Task struct {
	ID      uint32
	Added   bool // it did not come from the input
	Barrier bool // one stands just before it
	Name    string
	Parents []schema.Parent
}

// Job is where the graph looks tasks up.
type Job interface {
	// Fill sets the Name and the Parents of tasks, by their ID.
	Fill(tasks []Task) error
	// Status returns that of the row which settles a task, or "" if there is none.
	Status(id uint32) schema.Status
}

// Order is the order of a job's tasks.
type Order struct{ Input, Added schema.Order }

// pageSize bounds the tasks that are filled at once.
const pageSize = 4096

// cursor goes through the order of one source, which may grow meanwhile.
type cursor struct {
	added bool
	read  int            // bytes of the order
	rest  schema.Stretch // of the last stretch; its First is 0 once that is used up
	page  []Task
}

func (c *cursor) atEnd(order schema.Order) bool { return c.rest.First == 0 && c.read == len(order) }

// next returns the next few tasks, without their names and parents. They are valid until the next call.
func (c *cursor) next(order schema.Order) []Task {
	c.page = c.page[:0]
	for len(c.page) < pageSize && !c.atEnd(order) {
		if c.rest.First == 0 {
			var unread schema.Order
			c.rest, unread = order[c.read:].Cut()
			c.read = len(order) - len(unread)
			continue
		}
		c.page = append(c.page, Task{ID: c.rest.First, Added: c.added, Barrier: c.rest.Barrier != schema.NoBarrier})
		if c.rest.First == c.rest.Last {
			c.rest = schema.Stretch{}
		} else {
			c.rest.First, c.rest.Barrier = c.rest.First+1, schema.NoBarrier
		}
	}
	return c.page
}

// eachPage gives visit all the tasks of an order, without their names and parents.
func (o Order) eachPage(visit func([]Task) error) error {
	for i, order := range [...]schema.Order{o.Input, o.Added} {
		for c := (cursor{added: i == 1}); !c.atEnd(order); {
			if err := visit(c.next(order)); err != nil {
				return err
			}
		}
	}
	return nil
}

// A task's place is its number in the job's order. Those of the input count from 1. An added task
// comes after all of these, however long the input turns out to be: its place is addedFrom plus its id.
const addedFrom = 1 << 31

// places translates between ids and places. It takes no memory for an input that was never edited.
type places struct {
	same uint32   // up to this, place and id are equal
	ids  []uint32 // of the later places
	of   []uint32 // the places of the later ids; 0 for none
}

// add gives the next task of its source a place.
func (p *places) add(t *Task) (uint32, error) {
	switch {
	case t.ID >= addedFrom-1:
		return 0, fmt.Errorf("a job with dependencies holds at most %d tasks", addedFrom-2)
	case t.Added:
		return addedFrom + t.ID, nil
	case len(p.ids) == 0 && t.ID == p.same+1:
		p.same++
		return p.same, nil
	}
	at := int(t.ID - p.same - 1)
	if at >= len(p.of) {
		p.of = slices.Grow(p.of, at+1-len(p.of))[:at+1]
	}
	p.ids = append(p.ids, t.ID)
	p.of[at] = p.same + uint32(len(p.ids))
	return p.of[at], nil
}

// place returns 0 for a task of the input that has none.
func (p *places) place(t *Task) uint32 {
	switch {
	case t.Added:
		return addedFrom + t.ID
	case t.ID <= p.same:
		return t.ID
	case int(t.ID-p.same) <= len(p.of):
		return p.of[t.ID-p.same-1]
	}
	return 0
}

func (p *places) id(place uint32) uint32 {
	switch {
	case place >= addedFrom:
		return place - addedFrom
	case place <= p.same:
		return place
	}
	return p.ids[place-p.same-1]
}
