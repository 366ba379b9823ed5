package pool

import (
	"cmp"
	"slices"

	"salvo/internal/node/slots"
)

// split divides each queue's tasks by the kind of worker job that they call for, so that a task for which
// none can be had holds up no others. The tasks that fewest workers can run come first.
func (t Terms) split(backlog []slots.Pending) (parts []slots.Pending) {
	type call struct {
		kind  Size
		ranks int
	}
	for _, tasks := range backlog {
		if len(tasks.Sizes) == 0 {
			parts = append(parts, tasks)
			continue
		}
		first, places, all := len(parts), map[call]int{}, uint64(0)
		for _, size := range tasks.Sizes {
			key := call{t.kindOf(t.sizeFor(unitOf(size.Demand), 1, 1)), size.Ranks}
			if _, known := places[key]; !known {
				part := tasks
				part.Demand, part.Sizes, part.Waiting = size.Demand, nil, 0
				places[key], parts = len(parts), append(parts, part)
			}
			part := &parts[places[key]]
			part.Demand, part.Waiting, all = part.Demand.Most(size.Demand), part.Waiting+size.Tasks, all+size.Tasks
		}
		for i := first; i < len(parts); i++ {
			parts[i].Waiting = (parts[i].Waiting*tasks.Waiting + all - 1) / all
		}
	}
	parts = slices.DeleteFunc(parts, func(tasks slots.Pending) bool { return tasks.Waiting == 0 })
	slices.SortStableFunc(parts, func(a, b slots.Pending) int {
		x, y := a.Demand, b.Demand
		return cmp.Or(y.Devices()-x.Devices(), y.Cores-x.Cores, cmp.Compare(y.Memory, x.Memory))
	})
	return parts
}
