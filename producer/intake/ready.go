package intake

import (
	"slices"
	"time"

	"salvo/producer/selector"
	"salvo/schema"
)

// Each worker answers a change of the ready queues with a heartbeat. So beyond readyWorkers, the next
// change waits readyPause for each worker.
const (
	readyWorkers = 16
	readyPause   = 100 * time.Microsecond
)

// readiness is what the workers were last told of the queues that outrank others. A worker starts no task
// of a lower priority where one of a ready queue could.
type readiness struct {
	ids  []int
	next time.Time
}

// update leaves Ready set only in the queues that outrank another, and reports whether to tell the workers.
func (r *readiness) update(queues []selector.Queue, anyway bool, now time.Time) (tell bool) {
	lowest, workers := schema.High, 0
	for i := range queues {
		lowest, workers = min(lowest, queues[i].Priority), max(workers, len(queues[i].Workers))
	}
	var ids []int
	for i := range queues {
		if q := &queues[i]; q.Priority == lowest {
			q.Ready = false
		} else if q.Ready {
			ids = append(ids, q.ID)
		}
	}
	if tell = anyway || !slices.Equal(ids, r.ids) && !now.Before(r.next); tell {
		r.ids, r.next = ids, now.Add(time.Duration(workers-readyWorkers)*readyPause)
	}
	return tell
}
