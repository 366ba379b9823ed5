package slots

import (
	"math/bits"

	"salvo/schema"
)

// A resource class is a range of cores, of GPUs and of memory.
const (
	coreSteps   = 8 // 1, 2, to 4, to 8, to 16, to 32, to 64, more
	gpuSteps    = 5 // 0, 1, 2, more, a share of one
	memorySteps = 6 // none, to 1G, to 4G, to 16G, to 64G, more

	// Classes is the number of resource classes, which count from 0.
	Classes = coreSteps * gpuSteps * memorySteps
)

// ClassOf returns the resource class of a task.
func ClassOf(need schema.Resources) int {
	cores := min(bits.Len(uint(max(need.Cores, 1)-1)), coreSteps-1)
	memory := 0
	if need.Memory > 0 {
		memory = min(1+(bits.Len64(uint64(need.Memory-1)>>30)+1)/2, memorySteps-1)
	}
	gpus := min(need.GPUs, gpuSteps-2)
	if need.GPUShare > 0 {
		gpus = gpuSteps - 1
	}
	return cores + coreSteps*(gpus+gpuSteps*memory)
}

// Kind is a resource class, a priority and the names of some resources, whatever their amounts. Tasks
// of different kinds wait apart, so that a backlog of one does not hold up another.
type Kind struct {
	class         int
	priority      schema.Priority
	needs, shared schema.Amounts // each with the amount 0
}

// KindOf returns the kind of a task.
func KindOf(d Demand) Kind {
	return Kind{class: ClassOf(d.Resources), priority: d.Priority, needs: namesOf(d.Needs), shared: namesOf(d.Shared)}
}

func namesOf(amounts schema.Amounts) schema.Amounts {
	if amounts == "" {
		return ""
	}
	return amounts.Minus(amounts)
}

// Times returns how many tasks of one need fit in room at once.
func Times(need, room schema.Resources) int {
	n := room.Cores / need.Cores
	if need.Memory > 0 {
		n = int(min(int64(n), room.Memory/need.Memory))
	}
	if need.GPUs > 0 {
		n = min(n, room.GPUs/need.GPUs)
	} else if need.GPUShare > 0 {
		n = min(n, min(room.GPUs, n)*int(schema.WholeGPU/need.GPUShare)+int(room.GPUShare/need.GPUShare))
	}
	if need.Needs != "" {
		for amount := range need.Needs.All() {
			n = int(min(int64(n), room.Needs.Of(amount.Name)/max(amount.N, 1)))
		}
	}
	return max(n, 0)
}

// Minus returns what is left of room without need, but never less than nothing.
func Minus(room, need schema.Resources) schema.Resources {
	room.Cores, room.Memory, room.Needs = max(room.Cores-need.Cores, 0), max(room.Memory-need.Memory, 0), room.Needs.Minus(need.Needs)
	if room.GPUs, room.GPUShare = room.GPUs-need.GPUs, room.GPUShare-need.GPUShare; room.GPUShare < 0 {
		room.GPUs, room.GPUShare = room.GPUs-1, room.GPUShare+schema.WholeGPU
	}
	if room.GPUs < 0 {
		room.GPUs, room.GPUShare = 0, 0
	}
	return room
}

// Reserve returns what a waiting task is to reserve of the named resources that it needs, given what it
// has reserved so far. It takes on a resource that it lacks only once it has all those before. So it is
// not starved, yet while it waits for one, others may use the rest.
func Reserve(need, free, reserved schema.Amounts) schema.Amounts {
	if need == "" || !reserved.Within(free) {
		return reserved
	}
	for amount := range need.All() {
		if amount.N > free.Of(amount.Name) {
			return reserved.With(schema.AmountsOf(amount))
		}
	}
	return reserved
}
