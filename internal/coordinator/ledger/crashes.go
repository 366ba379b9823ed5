package ledger

import (
	"fmt"
	"time"

	"salvo/schema"
)

// A task that kills its worker takes its neighbours along, so a crash does not
// tell who caused it. Tasks that were in crashesToSuspect crashes therefore go
// on trial one at a time, and only crashes during its own trial count against one.
const (
	crashesToSuspect = 2
	crashesToConvict = 3
	// A worker that is stopped or falls silent counts as crashed only for tasks that
	// it took this soon before. Long tasks meet preemption often, and are not to blame.
	soon = 10 * time.Second
)

type suspects struct {
	records map[uint64]*record // by task, for those that were in a crash
	waiting []item
	onTrial uint64 // a task, or 0
}

type record struct {
	crashes, onTrial int
	held             time.Duration // the longest that a worker had it before a crash
}

// convict fails the task if this crash is one too many for it.
func (w *Window) convict(it *item, host string, now time.Time) bool {
	s := &w.suspects
	if s.onTrial != it.ID {
		return false
	}
	r := s.records[it.ID]
	if r.onTrial++; r.onTrial < crashesToConvict {
		return false
	}
	it.Retries = 0 // a retry would cost its neighbours their work again
	w.decide(it, schema.Failure, fmt.Sprintf("its worker died on each of %d attempts", r.crashes+1), host, now)
	w.acquit(it.ID)
	for i := range s.waiting {
		w.requeue(&s.waiting[i])
	}
	s.waiting = nil
	return true
}

// detain notes a crash, and reports whether the task now waits for a trial.
func (w *Window) detain(it *item, held time.Duration) bool {
	s := &w.suspects
	r := s.records[it.ID]
	if r == nil {
		r = &record{}
		s.records[it.ID] = r
	}
	r.crashes, r.held = r.crashes+1, max(r.held, held)
	if r.crashes < crashesToSuspect || s.onTrial == it.ID {
		return false
	}
	s.waiting = append(s.waiting, *it)
	return true
}

// acquit forgets a task whose attempt has ended, or that will not run for now.
func (w *Window) acquit(id uint64) {
	if s := &w.suspects; len(s.records) > 0 {
		if delete(s.records, id); s.onTrial == id {
			s.onTrial = 0
		}
	}
}

// watchTrial ends the trial of a task that has run twice as long as it ever did
// before a crash.
func (w *Window) watchTrial(now time.Time) {
	s := &w.suspects
	if s.onTrial == 0 {
		return
	}
	for _, f := range w.flights {
		// A task that comes again has its assignment to itself.
		if f.Tasks[0].ID == s.onTrial && f.holder != "" && now.Sub(f.claimed) > 2*s.records[s.onTrial].held+time.Second {
			s.onTrial = 0
			return
		}
	}
}

func (w *Window) tryNextSuspect() {
	if s := &w.suspects; s.onTrial == 0 && len(s.waiting) > 0 {
		s.onTrial = s.waiting[0].ID
		w.requeue(&s.waiting[0])
		s.waiting = s.waiting[1:]
	}
}
