// Package slots decides which of a worker's tasks start when, on which slots
// and GPUs, and how many more to pull. It does no I/O and reads no clock.
package slots

import (
	"math/bits"

	"salvo/schema"
)

// A resource class is a range of cores, of GPUs and of memory. Each has a
// consumer, so there are few whatever a file asks for: at most Classes.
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

// Floor returns the least that a task of the class needs.
func Floor(class int) schema.Resources {
	floor := schema.Resources{Cores: 1<<(class%coreSteps)/2 + 1, GPUs: class / coreSteps % gpuSteps}
	switch memory := class / coreSteps / gpuSteps; memory {
	case 0:
	case 1:
		floor.Memory = 1
	default:
		floor.Memory = 1<<(30+2*(memory-2)) + 1
	}
	return floor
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
