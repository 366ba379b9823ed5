package ledger

import (
	"fmt"
	"math"

	"salvo/internal/node/slots"
	"salvo/internal/units"
	"salvo/schema"
)

// MayGrow reports whether a task's max-memory allows it more after an attempt that ended so.
func MayGrow(task *schema.Task, status schema.Status) bool {
	return status == schema.Memory && task.Memory > 0 && task.MaxMemory > task.Memory
}

// grow gives a task that died of its memory twice as much for another attempt, as far as its max-memory and
// the workers allow. The row says so, which is all that the next attempt goes by, also in a later start.
func (l *Ledger) grow(task *schema.Task, result *schema.Result) {
	if task.MaxMemory == 0 {
		return
	}
	switch next := min(2*task.Memory, task.MaxMemory, l.mostMemoryFor(task)); {
	case next > task.Memory:
		result.Final, result.NextMemory = false, next
		result.Reason += fmt.Sprintf("; it runs again with %s", units.FormatSize(next))
	case MayGrow(task, result.Status):
		result.Reason += ", and no worker that can run it has more"
	default:
		result.Reason += ", and its max-memory allows no more"
	}
}

// mostMemoryFor returns the memory of the largest worker that can run a task. Only if none that is
// there has more than the task do those count that may yet come.
func (l *Ledger) mostMemoryFor(task *schema.Task) (most int64) {
	demand := slots.DemandOf(task)
	if demand.Ranks > 1 {
		return l.mostMemoryForRanks(demand)
	}
	for _, w := range l.fleet.Workers {
		if demand.FitsWorker(w.Capacity) {
			most = max(most, w.Capacity.Memory)
		}
	}
	if most > task.Memory {
		return most
	} else if !l.fleet.Complete {
		return math.MaxInt64
	}
	for _, capacity := range l.fleet.Absent {
		if demand.FitsWorker(capacity) {
			most = max(most, capacity.Memory)
		}
	}
	return most
}
