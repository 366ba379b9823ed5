package slots

import (
	"math/bits"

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
	return pool{free: capacity, slots: make(numbers, capacity.Cores/64+1), gpus: make(numbers, capacity.GPUs/64+1)}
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
type numbers []uint64

func (n numbers) take() int {
	word := 0
	for ^n[word] == 0 {
		word++
	}
	bit := bits.TrailingZeros64(^n[word])
	n[word] |= 1 << bit
	return 64*word + bit
}

func (n numbers) release(used ...int) {
	for _, number := range used {
		n[number/64] &^= 1 << (number % 64)
	}
}
