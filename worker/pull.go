package worker

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"salvo/broker"
	"salvo/internal/node/slots"
	"salvo/schema"
)

// asideFor is about how long a worker pulls nothing of a class after handing some
// of it back, so that others get it.
const asideFor = 150 * time.Millisecond

// source is this worker's end of one resource class.
type source struct {
	class  int
	puller *broker.Puller
	size   int       // of the last assignment
	resume time.Time // of pulling
}

// addSources subscribes to the classes that this worker could serve.
func (s *session) addSources(classes []int) {
	for _, class := range classes {
		floor := slots.Floor(class)
		s.hideGPUs = s.hideGPUs || floor.GPUs > 0
		if !floor.Fits(s.node.capacity) || slices.ContainsFunc(s.sources, func(src *source) bool { return src.class == class }) {
			continue
		}
		src := &source{class: class, size: 1}
		var err error
		src.puller, err = s.conn.Puller(class, func(d *broker.Delivery, err error) {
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
			return
		}
		s.sources = append(s.sources, src)
	}
}

// pull asks for what the board wants.
func (s *session) pull(now time.Time) {
	for _, src := range s.sources {
		if want := s.board.Want(src.class, len(s.sources) > 1, now); want > 0 && now.After(src.resume) {
			// Rounding down while tasks still wait keeps requests few and whole.
			if s.board.Waiting() < src.size {
				want += src.size - 1
			}
			src.puller.Want(want/src.size, now)
		}
	}
}

func (s *session) accept(src *source, d *broker.Delivery, now time.Time) {
	if d.Again {
		// Only the coordinator knows which of its tasks are done.
		s.post(entry{redelivered: d})
		return
	}
	// If this is lost, the next heartbeat says the same.
	_ = broker.Claim.Tell(s.conn, schema.Claim{Worker: s.id, Assignment: d.ID})
	s.doze(false)
	h := &assignment{Delivery: d, unconfirmed: len(d.Tasks)}
	s.assignments[d.ID], src.size = h, max(len(d.Tasks), 1)
	for index := range d.Tasks {
		t := heldTask{h, index}
		switch task := t.task(); {
		case s.mode != schema.Work || s.halted || s.cancelled[t.ref()]:
			s.handBack(t)
		case task.Avoid == s.node.Name || !s.board.Push(t, task.Resources, now):
			s.handBack(t)
			if s.board.Waiting() == 0 {
				s.standAside(src.class, now)
			}
		}
	}
}

func (s *session) handBackOverdue(now time.Time) {
	overdue := s.board.Overdue(s.orders.Spare, len(s.sources) > 1, now)
	if len(overdue) == 0 {
		return
	}
	s.handBack(overdue...)
	for _, src := range s.sources {
		src.size = 1 // they come back one by one
	}
	for _, t := range overdue {
		s.standAside(slots.ClassOf(t.task().Resources), now)
	}
}

// standAside leaves a class to other workers for a moment. Its length is random,
// or workers that pull in turn could each get, for ever, the tasks that only
// another can take.
func (s *session) standAside(class int, now time.Time) {
	for _, src := range s.sources {
		if src.class == class {
			src.resume = now.Add(asideFor/2 + rand.N(2*asideFor))
		}
	}
}

func (s *session) handBack(tasks ...heldTask) {
	for _, t := range tasks {
		s.post(entry{heldTask: t, returned: true})
	}
}
