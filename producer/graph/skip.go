package graph

import (
	"fmt"

	"salvo/schema"
)

// maxRoots bounds the root causes that are remembered. A forgotten one is worked out again.
const maxRoots = 1 << 18

// causes remembers why tasks were skipped.
type causes struct {
	roots  map[uint32]uint32 // for a skipped task, the ancestor that failed by itself
	last   uint32            // the root that reason is about
	reason string
}

var mishaps = map[schema.Status]string{
	schema.Failure: "failed", schema.Timeout: "ran out of time", schema.Memory: "ran out of memory", schema.Invalid: "is invalid",
	schema.Unplaceable: "fits no worker", schema.Cancelled: "was cancelled", schema.Skipped: "was skipped",
}

// skip notes that a task is skipped for the sake of the parent at a place, and returns the reason.
func (g *Gate) skip(id, parent uint32) (reason string, err error) {
	root, err := g.rootCause(parent)
	if err != nil {
		return "", err
	}
	c := &g.causes
	if c.roots == nil || len(c.roots) == maxRoots {
		c.roots = map[uint32]uint32{}
	}
	c.roots[id] = root
	if root != c.last {
		t, err := g.taskAt(root)
		if err != nil {
			return "", err
		}
		c.last, c.reason = root, fmt.Sprintf("it depends on %s (task %d), which %s", t.Name, t.ID, mishaps[g.statusAt(root)])
	}
	g.skipped.Add(id)
	g.Ended(id)
	return c.reason, nil
}

// rootCause goes up from a place, past all skipped tasks.
func (g *Gate) rootCause(place uint32) (uint32, error) {
	for g.statusAt(place) == schema.Skipped {
		if root, known := g.causes.roots[g.places.id(place)]; known {
			return root, nil
		}
		t, err := g.taskAt(place)
		if err != nil {
			return 0, err
		}
		h, err := g.examine(t, place)
		if err != nil || h.failed == 0 {
			return place, err
		}
		place = h.failed
	}
	return place, nil
}

func (g *Gate) taskAt(place uint32) (*Task, error) {
	tasks := []Task{{ID: g.places.id(place), Added: place >= addedFrom}}
	return &tasks[0], g.job.Fill(tasks)
}
