package graph

// watchers has, for each task, a list of the tasks that wait for its end. The lists share one
// slice, so that a million waiting tasks take no more than some 25 MB, and hold no pointer.
type watchers struct {
	first map[uint32]uint32 // a link, counted from 1
	links []link
	free  uint32 // the first of the links that are not in use
}

type link struct{ task, next uint32 }

func (w *watchers) add(parent, child uint32) {
	if w.first == nil {
		w.first = map[uint32]uint32{}
	}
	if w.free == 0 {
		w.links = append(w.links, link{})
		w.free = uint32(len(w.links))
	}
	at := w.free
	w.free = w.links[at-1].next
	w.links[at-1], w.first[parent] = link{child, w.first[parent]}, at
}

// take empties the list of a task, and appends what it held to children.
func (w *watchers) take(children []uint32, parent uint32) []uint32 {
	for at := w.first[parent]; at != 0; {
		l := &w.links[at-1]
		children = append(children, l.task)
		at, l.next, w.free = l.next, w.free, at
	}
	delete(w.first, parent)
	return children
}
