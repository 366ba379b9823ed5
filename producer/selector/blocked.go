package selector

import (
	"github.com/RoaringBitmap/roaring/v2"

	"salvo/schema"
)

// endings is the tasks whose end the publisher has yet to act on.
type endings struct {
	wanted bool
	ids    []uint32
	taken  bool // some were taken, and Unblock has not followed
}

func (e *endings) pending() bool { return e.taken || len(e.ids) > 0 }

// TakeEnded returns the tasks that have been Done since its last call, in the memory of spare.
// None are kept until the first call. Unblock must follow.
func (s *Selector) TakeEnded(spare []uint32) []uint32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	ids := s.endings.ids
	s.endings = endings{wanted: true, ids: spare[:0], taken: len(ids) > 0}
	return ids
}

// Unblock has those of some tasks sorted again that got the verdict Blocked.
func (s *Selector) Unblock(ids []uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endings.taken = false
	for _, id := range ids {
		for of := range sources {
			if s.sources[of].blocked.CheckedRemove(id) {
				s.comingBack(comeback{source: of, kind: unblocked}).Add(id)
			}
		}
	}
}

// Held returns new sets of the tasks that wait for a parent, and of those that stand behind a barrier.
func (s *Selector) Held() (blocked, barred *roaring.Bitmap) {
	s.mu.Lock()
	defer s.mu.Unlock()
	blocked, barred = roaring.New(), roaring.New()
	for of := range sources {
		src := &s.sources[of]
		if blocked.Or(&src.blocked); src.offered.runs.Len() > 0 && src.offered.runs.Front().Barrier != schema.NoBarrier {
			barred.Or(&src.offered.ids)
		}
	}
	return blocked, barred
}
