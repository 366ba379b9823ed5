package slots

import (
	"github.com/bits-and-blooms/bitset"

	"salvo/schema"
)

// Grant is what one running task holds.
type Grant struct {
	Need  schema.Resources
	Slot  int   // its lowest, from 0
	More  []int // its other slots
	GPUs  []int // indices into the worker's devices
	class int
}

// pool hands out a worker's resources, lowest numbers first.
type pool struct {
	free        schema.Resources
	slots, gpus numbers
}

func newPool(capacity schema.Resources) pool {
	return pool{free: capacity}
}

// take requires that need fits what is free.
func (p *pool) take(need schema.Resources) Grant {
	p.free = Minus(p.free, need)
	g := Grant{Need: need, Slot: p.slots.take()}
	for range need.Cores - 1 {
		g.More = append(g.More, p.slots.take())
	}
	for range need.GPUs {
		g.GPUs = append(g.GPUs, p.gpus.take())
	}
	return g
}

func (p *pool) release(g Grant) {
	p.free.Cores += g.Need.Cores
	p.free.Memory += g.Need.Memory
	p.free.GPUs += g.Need.GPUs
	p.slots.release(g.Slot)
	p.slots.release(g.More...)
	p.gpus.release(g.GPUs...)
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
