package selector

import (
	"cmp"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/node/slots"
	"salvo/schema"
)

// maxSizes bounds the demands that one queue tells apart. A further one is counted with the nearest.
const maxSizes = 64

// size is the tasks of a queue that one demand covers. Some may have left the queue since.
type size struct {
	demand slots.Demand
	ids    *roaring.Bitmap
}

// noteSize records the demand of tasks that join a queue, if Config.Sizes asks for that.
func (s *Selector) noteSize(q *queue, demand slots.Demand, tasks []schema.Task) {
	if !s.config.Sizes {
		return
	}
	home := slices.IndexFunc(q.sizes, func(other size) bool { return other.demand == demand })
	if home < 0 && len(q.sizes) < maxSizes {
		home, q.sizes = len(q.sizes), append(q.sizes, size{demand, roaring.New()})
	} else if home < 0 {
		home = 0
		for i, other := range q.sizes {
			if distance(demand, other.demand) < distance(demand, q.sizes[home].demand) {
				home = i
			}
		}
		q.sizes[home].demand = demand.Most(q.sizes[home].demand)
	}
	for i, other := range q.sizes {
		if i == home {
			addTasks(other.ids, tasks)
			continue
		}
		for t := range tasks { // it may have been here before, with less memory or under a replay's limits
			other.ids.Remove(uint32(tasks[t].ID))
		}
	}
}

// distance sums up by what share two demands differ in each respect. Time counts least, since it does not change a worker's size.
func distance(a, b slots.Demand) float64 {
	share := func(x, y int64) float64 { return math.Abs(float64(x-y)) / float64(max(x, y, 1)) }
	return share(int64(a.Cores), int64(b.Cores)) + share(a.Memory, b.Memory) + share(int64(a.Devices()), int64(b.Devices())) +
		share(int64(a.MaxTime), int64(b.MaxTime))/100
}

// Pending describes the queues whose tasks more workers could run in this start.
func (s *Selector) Pending() (backlog []slots.Pending) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range s.queues {
		sizes := s.waitingSizes(q)
		if fate := q.audience.fate; fate != refused && fate != tooLong {
			backlog = append(backlog, slots.Pending{Queue: q.id, Demand: cmp.Or(q.most, q.least), Sizes: sizes, Waiting: q.len(), Served: fate == served})
		}
	}
	return backlog
}

// waitingSizes counts the tasks in a queue by their demands, and forgets those that have ended.
func (s *Selector) waitingSizes(q *queue) (sizes []slots.SizeCount) {
	if len(q.sizes) == 0 {
		return nil
	}
	open, waiting := roaring.New(), roaring.New()
	for of := range sources {
		open.Or(&s.sources[of].open)
		waiting.Or(&q.again[of])
		waiting.Or(&q.fresh[of].ids)
	}
	q.sizes = slices.DeleteFunc(q.sizes, func(z size) bool {
		z.ids.And(open)
		return z.ids.IsEmpty()
	})
	for _, z := range q.sizes {
		if n := z.ids.AndCardinality(waiting); n > 0 {
			sizes = append(sizes, slots.SizeCount{Demand: z.demand, Tasks: n})
		}
	}
	return sizes
}
