package worker

import (
	"fmt"
	"slices"
	"time"

	"salvo/broker"
	"salvo/internal/node/slots"
	"salvo/schema"
)

// asideFor is how long a worker pulls nothing from a queue after handing back tasks that had waited
// too long, so that others get them.
const asideFor = 150 * time.Millisecond

// pullEvery is how often a worker that has tasks waiting for all its slots sees whether to pull more.
const pullEvery = 50 * time.Microsecond

// source is this worker's end of one queue.
type source struct {
	schema.Queue
	puller *broker.Puller
	size   int       // of the last assignment
	resume time.Time // of pulling
}

// setQueues makes this worker pull from these queues, and from no others.
func (s *session) setQueues(queues []schema.Queue) {
	old := s.sources
	s.sources, s.competing = nil, s.board.Expect(queues)
	for _, q := range queues {
		var src *source
		if i := slices.IndexFunc(old, func(src *source) bool { return src.ID == q.ID }); i >= 0 {
			src = old[i]
		} else if src = s.openSource(q.ID); src == nil {
			return
		}
		src.Queue, s.sources = q, append(s.sources, src)
	}
	for _, src := range old {
		if !slices.Contains(s.sources, src) {
			s.closing.Go(src.puller.Close)
		}
	}
}

func (s *session) openSource(queue int) *source {
	src := &source{size: 1}
	var err error
	src.puller, err = s.conn.Puller(queue, func(d *broker.Delivery, err error) {
		s.update(func(now time.Time) {
			if err != nil {
				s.fail(fmt.Errorf("read an assignment: %w", err))
			} else if d != nil {
				s.accept(src, d, now)
			}
		})
	})
	if err != nil {
		s.abort(errCutOff)
		return nil
	}
	return src
}

// pull asks for what the board wants.
func (s *session) pull(now time.Time) {
	s.pulled = now
	for _, src := range s.sources {
		if want := s.board.Want(slots.DemandOfQueue(&src.Queue), s.competing, now); want > 0 && now.After(src.resume) {
			// Rounding down while tasks still wait keeps requests few and whole.
			if s.board.Waiting() < src.size {
				want += src.size - 1
			}
			src.puller.Want(want/src.size, s.orders.Peers, now)
		}
	}
}

// accept puts an assignment's tasks on the board. The job sends a worker only what it can run, but
// a request may outlive the orders that it was made under.
func (s *session) accept(src *source, d *broker.Delivery, now time.Time) {
	if d.Again {
		// Only the coordinator knows which of its tasks are done.
		s.post(&entry{redelivered: d})
		return
	}
	// If this is lost, the next heartbeat says the same.
	_ = broker.Claim.Tell(s.conn, schema.Claim{Worker: s.id, Assignment: d.ID})
	s.doze(false)
	a := &assignment{Delivery: d, unconfirmed: len(d.Tasks)}
	s.assignments[d.ID], src.size = a, max(len(d.Tasks), 1)
	for index, pushed := 0, false; index < len(d.Tasks); index++ {
		t := heldTask{a, index}
		if pushed && slots.AskAlike(t.task(), &d.Tasks[index-1]) {
			s.board.PushAlike(t, now)
			continue
		}
		demand := slots.DemandOf(t.task())
		if pushed = s.mode == schema.Work && s.eligible(t.task(), now) && (s.orders.Peers == 0 || !s.board.Declines(demand, now)); pushed {
			s.board.Push(t, demand, now)
		} else {
			s.handBack(t)
		}
	}
}

func (s *session) eligible(task *schema.Task, now time.Time) bool {
	return slots.Eligible(slots.DemandOf(task), slots.Supply{Capacity: s.node.capacity, Deadline: s.deadline}, now)
}

// handBackOverdue gives others the tasks that were pulled ahead in the belief that slots would soon be free.
func (s *session) handBackOverdue(now time.Time) {
	sourceOf := func(t heldTask) *source {
		if i := slices.IndexFunc(s.sources, func(src *source) bool { return src.ID == t.assignment.Queue }); i >= 0 {
			return s.sources[i]
		}
		return &source{}
	}
	startsElsewhere := func(t heldTask) bool { return t.task().Total().Fits(sourceOf(t).Spare) }
	for _, t := range s.board.Overdue(startsElsewhere, s.competing, now) {
		src := sourceOf(t)
		src.size, src.resume = 1, now.Add(asideFor) // they come back one by one
		s.handBack(t)
	}
}

// yieldShares gives back the waiting tasks that keep the job's named resources from tasks that could use them.
func (s *session) yieldShares(now time.Time) {
	for _, src := range s.sources {
		if src.YieldAfter > 0 {
			s.handBack(s.board.Remove(func(t heldTask, since time.Time) bool {
				return t.assignment.Queue == src.ID && now.Sub(since) > src.YieldAfter
			})...)
		}
	}
}

func (s *session) handBack(tasks ...heldTask) {
	for _, t := range tasks {
		s.post(&entry{heldTask: t, returned: true})
	}
}
