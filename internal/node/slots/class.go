package slots

import (
	"math/bits"

	"salvo/schema"
)

// A resource class is a range of cores, of GPUs and of memory. Tasks of different
// classes wait apart, so that a backlog of one does not hold up another.
const (
	coreSteps   = 8 // 1, 2, to 4, to 8, to 16, to 32, to 64, more
	gpuSteps    = 4 // 0, 1, 2, more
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
	return cores + coreSteps*(min(need.GPUs, gpuSteps-1)+gpuSteps*memory)
}

// Times returns how many tasks of one need fit in room at once.
func Times(need, room schema.Resources) int {
	n := room.Cores / need.Cores
	if need.Memory > 0 {
		n = int(min(int64(n), room.Memory/need.Memory))
	}
	if need.GPUs > 0 {
		n = min(n, room.GPUs/need.GPUs)
	}
	return max(n, 0)
}

// Minus returns what is left of room without need, but never less than nothing.
func Minus(room, need schema.Resources) schema.Resources {
	return schema.Resources{Cores: max(room.Cores-need.Cores, 0), Memory: max(room.Memory-need.Memory, 0), GPUs: max(room.GPUs-need.GPUs, 0)}
}
