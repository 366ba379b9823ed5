package slots

import (
	"cmp"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"salvo/schema"
)

// Grant is what one running task holds.
type Grant struct {
	Need schema.Resources
	Slot int   // its lowest, from 0
	More []int // its other slots
	GPUs []int // indices into the worker's devices
	kind int   // its place in Board.byID
}

// room is resources that are free. GPUs counts the devices that no task uses, and GPUShare is the
// largest of parts.
type room struct {
	schema.Resources
	parts []part // of the devices that tasks share, smallest first
}

// part is what is free of one device.
type part struct {
	device int
	free   schema.GPUShare
}

func (r *room) sortParts() {
	slices.SortFunc(r.parts, func(a, b part) int { return cmp.Or(cmp.Compare(a.free, b.free), cmp.Compare(b.device, a.device)) })
	if r.GPUShare = 0; len(r.parts) > 0 {
		r.GPUShare = r.parts[len(r.parts)-1].free
	}
}

// partFor returns the place of the smallest part that holds a share, or -1. That keeps whole devices free.
func (r *room) partFor(share schema.GPUShare) int {
	return slices.IndexFunc(r.parts, func(p part) bool { return share > 0 && p.free >= share })
}

// reserve takes need out of the room. For each device that is lacking it takes the emptiest shared
// one, which so gets no further share and falls free.
func (r *room) reserve(need schema.Resources) {
	r.Cores, r.Memory, r.Needs = max(r.Cores-need.Cores, 0), max(r.Memory-need.Memory, 0), r.Needs.Minus(need.Needs)
	if i := r.partFor(need.GPUShare); i >= 0 {
		r.parts[i].free -= need.GPUShare
		r.sortParts()
	} else if devices := need.Devices(); devices > 0 {
		lacking := max(devices-r.GPUs, 0)
		r.GPUs, r.parts = r.GPUs-devices+lacking, r.parts[:max(len(r.parts)-lacking, 0)]
		r.sortParts()
	}
}

// times returns how many tasks of one need fit at once.
func (r *room) times(need schema.Resources) int {
	if need.GPUShare == 0 {
		return Times(need, r.Resources)
	}
	shares := r.GPUs * int(schema.WholeGPU/need.GPUShare)
	for _, p := range r.parts {
		shares += int(p.free / need.GPUShare)
	}
	need.GPUShare = 0
	return min(shares, Times(need, r.Resources))
}

// pool hands out a worker's resources, lowest numbers first.
type pool struct {
	free        room
	slots, gpus numbers
}

func newPool(capacity schema.Resources) pool {
	return pool{free: room{Resources: capacity}}
}

// take requires that need fits within, which is some of what is free.
func (p *pool) take(need schema.Resources, within *room) Grant {
	free := &p.free
	free.Cores, free.Memory, free.GPUs, free.Needs = free.Cores-need.Cores, free.Memory-need.Memory, free.GPUs-need.GPUs, free.Needs.Minus(need.Needs)
	g := Grant{Need: need, Slot: p.slots.take()}
	for range need.Cores - 1 {
		g.More = append(g.More, p.slots.take())
	}
	for range need.GPUs {
		g.GPUs = append(g.GPUs, p.gpus.take())
	}
	if need.GPUShare == 0 {
		return g
	}
	if i := within.partFor(need.GPUShare); i >= 0 {
		g.GPUs = []int{within.parts[i].device}
	} else {
		g.GPUs = []int{p.gpus.take()}
		free.GPUs, free.parts = free.GPUs-1, append(free.parts, part{g.GPUs[0], schema.WholeGPU})
	}
	p.changePart(g.GPUs[0], -need.GPUShare)
	return g
}

func (p *pool) release(g Grant) {
	free := &p.free
	free.Cores, free.Memory, free.GPUs, free.Needs = free.Cores+g.Need.Cores, free.Memory+g.Need.Memory, free.GPUs+g.Need.GPUs, free.Needs.Plus(g.Need.Needs)
	p.slots.release(g.Slot)
	p.slots.release(g.More...)
	if g.Need.GPUShare > 0 {
		p.changePart(g.GPUs[0], g.Need.GPUShare)
	} else {
		p.gpus.release(g.GPUs...)
	}
}

// changePart adds to what is free of a shared device, which is shared no more once all of it is.
func (p *pool) changePart(device int, by schema.GPUShare) {
	free := &p.free
	i := slices.IndexFunc(free.parts, func(p part) bool { return p.device == device })
	if free.parts[i].free += by; free.parts[i].free == schema.WholeGPU {
		free.GPUs, free.parts = free.GPUs+1, slices.Delete(free.parts, i, i+1)
		p.gpus.release(device)
	}
	free.sortParts()
}

// numbers has a bit set for each number in use.
type numbers struct{ used bitset.BitSet }

func (n *numbers) take() int {
	lowest, found := n.used.NextClear(0)
	if !found {
		lowest = n.used.Len()
	}
	n.used.Set(lowest)
	return int(lowest)
}

func (n *numbers) release(used ...int) {
	for _, number := range used {
		n.used.Clear(uint(number))
	}
}
