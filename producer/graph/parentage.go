package graph

import (
	"github.com/RoaringBitmap/roaring/v2"

	"salvo/schema"
)

// Parentage names the parent that each of some tasks watches. It goes through all that are Blocked, so
// one call should ask about many.
func (g *Gate) Parentage(ids *roaring.Bitmap) (p schema.Parentage) {
	if ids.IsEmpty() {
		return p
	}
	least, most := ids.Minimum(), ids.Maximum()
	note := func(task, parent uint32) {
		if least <= task && task <= most && ids.Contains(task) {
			p.Tasks, p.Parents = append(p.Tasks, task), append(p.Parents, parent)
		}
	}
	for parent, at := range g.watchers.first {
		for ; at != 0; at = g.watchers.links[at-1].next {
			note(g.watchers.links[at-1].task, parent)
		}
	}
	for parent, groups := range g.watching {
		for _, of := range groups {
			for places := of.waiting.Iterator(); of.watched == parent && places.HasNext(); {
				note(g.places.id(places.Next()), parent)
			}
		}
	}
	return p
}
