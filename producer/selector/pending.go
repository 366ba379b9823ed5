package selector

import "salvo/internal/node/slots"

// Pending describes the queues whose tasks more workers could run in this start.
func (s *Selector) Pending() (backlog []slots.Pending) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range s.queues {
		if fate := q.audience.fate; fate != refused && fate != tooLong {
			backlog = append(backlog, slots.Pending{Queue: q.id, Largest: q.largest, Waiting: q.len(), Served: fate == served})
		}
	}
	return backlog
}
