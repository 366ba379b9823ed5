package fleet

import (
	"slices"

	"salvo/internal/node/slots"
	"salvo/producer/selector"
	"salvo/schema"
)

// queue is one of the task stream's, with the workers that pull from it.
type queue struct {
	schema.Queue
	members []*member
	idlest  [2]*member // two, since each is told of the idlest but itself
}

// SetQueues tells the workers which queues to pull from, and whether any task asks for a GPU.
func (r *Roster) SetQueues(queues []selector.Queue, usesGPUs bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	lists := make(map[*member][]*queue, len(r.members))
	r.queues = nil
	for _, told := range queues {
		q := &queue{Queue: schema.Queue{ID: told.ID, Need: told.Need, Priority: told.Priority, Ready: told.Ready, Shared: told.Shared}}
		for _, id := range told.Workers {
			if m := r.byID[id]; m != nil {
				q.members, lists[m] = append(q.members, m), append(lists[m], q)
			}
		}
		r.queues = append(r.queues, q)
	}
	var changed []string
	for _, m := range r.members {
		same := slices.EqualFunc(m.queues, lists[m], func(a, b *queue) bool { return a.ID == b.ID && a.Ready == b.Ready })
		if m.queues = lists[m]; m.present() && (!same || usesGPUs != r.orders.HideGPUs) {
			changed = append(changed, m.ID)
		}
	}
	r.orders.HideGPUs = usesGPUs
	if r.findIdlest(); len(changed) > 0 {
		r.config.Nudge(changed...)
	}
}

func spare(m *member) schema.Resources {
	if m.held {
		return schema.Resources{}
	}
	return slots.Minus(m.Capacity, m.Busy)
}

// findIdlest finds for each queue the workers that could start most of its tasks now.
func (r *Roster) findIdlest() {
	for _, q := range r.queues {
		q.idlest = [2]*member{}
		for _, m := range q.members {
			for i := 0; i < len(q.idlest) && m != nil && m.State == schema.WorkerActive; i++ {
				if q.idlest[i] == nil || slots.Times(q.Need, spare(m)) > slots.Times(q.Need, spare(q.idlest[i])) {
					q.idlest[i], m = m, q.idlest[i]
				}
			}
		}
	}
}

func (q *queue) toldTo(m *member) schema.Queue {
	told := q.Queue
	for _, other := range q.idlest {
		if other != nil && other != m {
			told.Spare = spare(other)
			break
		}
	}
	return told
}
