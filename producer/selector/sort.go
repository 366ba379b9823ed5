package selector

import (
	"math"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/node/slots"
	"salvo/schema"
)

// Batch is tasks that the publisher is to read from the journal, with rising ids. They
// stay where they are until Sort or Take gets them, which may be given just the first few.
type Batch struct {
	Source Source
	IDs    []uint32
	Again  bool            // they were published before
	Avoid  slots.HostGroup // what they avoid

	offered  bool     // for Sort: they are yet to be admitted
	comeback comeback // and else where they wait
	queue    *queue   // for Take
}

// comeback is what some tasks that are to be sorted again have in common.
type comeback struct {
	source Source
	kind   comebackKind
	avoid  slots.HostGroup
	due    time.Time // zero for at once
}

type comebackKind uint8

const (
	published comebackKind = iota // they were published before
	unblocked                     // a parent has ended
	reopened                      // they may have to pass a barrier again
)

// Return takes back an admitted task, to be published again after wait. A wait may be
// drawn out by up to a sixteenth, so that many tasks share one entry.
func (s *Selector) Return(of Source, id uint32, avoid slots.HostGroup, wait time.Duration, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.redone(of, id) {
		return
	}
	key := comeback{source: of, avoid: avoid}
	if wait > 0 && !s.cancelled.Contains(id) {
		step := max(wait/16, time.Millisecond)
		key.due = now.Add(wait + step).Truncate(step)
	}
	s.comingBack(key).Add(id)
}

func (s *Selector) comingBack(key comeback) *roaring.Bitmap {
	if s.returned[key] == nil {
		if len(s.returned) == 0 || key.due.Before(s.nextDue) {
			s.nextDue = key.due
		}
		s.returned[key] = roaring.New()
		s.Wake()
	}
	return s.returned[key]
}

// NextDue returns when a returned task is next due, if any waits.
func (s *Selector) NextDue() (due time.Time, waits bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.nextDue, len(s.returned) > 0
}

// Unsorted returns up to limit tasks of a source that are ready for Sort: returned ones
// that are due, or else new ones that are past their barriers.
func (s *Selector) Unsorted(of Source, limit int, now time.Time) Batch {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.returned) > 0 && !s.nextDue.After(now) {
		s.placeReopened(of)
		if key, found := s.findDue(of, now); found {
			return Batch{Source: of, IDs: members(s.returned[key], 0, math.MaxUint32, limit), Again: key.kind == published, Avoid: key.avoid, comeback: key}
		}
	}
	if !s.advance(of) {
		return Batch{}
	}
	if first := s.config.First; first > 0 {
		limit = int(min(uint64(limit), first-s.admitted))
	}
	return Batch{Source: of, IDs: s.sources[of].offered.peek(limit), offered: true}
}

// findDue also drops the entries that are empty, and brings nextDue up to date.
func (s *Selector) findDue(of Source, now time.Time) (due comeback, found bool) {
	first := true
	for key, ids := range s.returned {
		if ids.IsEmpty() {
			delete(s.returned, key)
			continue
		}
		if first || key.due.Before(s.nextDue) {
			s.nextDue, first = key.due, false
		}
		if key.source == of && !key.due.After(now) {
			due, found = key, true
		}
	}
	return due, found
}

// Renumber gives the tasks of a batch the line numbers that they have today.
func (s *Selector) Renumber(b Batch, tasks []schema.Task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if runs := &s.sources[b.Source].offered.runs; b.offered && runs.Front().Line != 0 {
		run := runs.Front()
		for i := range tasks {
			if id := uint32(tasks[i].ID); tasks[i].Line != run.lineOf(id) {
				s.lines[id] = run.lineOf(id)
			}
		}
	}
	for i := 0; i < len(tasks) && len(s.lines) > 0; i++ {
		if line, moved := s.lines[uint32(tasks[i].ID)]; moved {
			tasks[i].Line = line
		}
	}
}

// Sort admits the first tasks of a batch from Unsorted, and puts each in its queue. It
// passes over those whose verdict is not empty, and gives cancelled ones that verdict:
// the caller must see to it that all of these get a final row, or, if they are Blocked, an Unblock.
func (s *Selector) Sort(b Batch, tasks []schema.Task, verdicts []schema.Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	src, run := &s.sources[b.Source], Run{First: uint32(tasks[0].ID), Last: uint32(tasks[len(tasks)-1].ID)}
	if !b.offered {
		// Cancel may have moved some since Unsorted.
		for _, from := range [...]*roaring.Bitmap{s.returned[b.comeback], s.returned[comeback{source: b.Source}]} {
			for i := 0; i < len(tasks) && from != nil; i++ {
				from.Remove(uint32(tasks[i].ID))
			}
		}
	} else {
		run, s.admitted = src.pass(run.Last), s.admitted+uint64(len(tasks))
		src.open.AddMany(b.IDs[:len(tasks)]) // as a range, it would be slow to take them out one by one
		s.room.Broadcast()
	}
	for i := 0; i < len(tasks) && !s.cancelled.IsEmpty(); i++ {
		if (verdicts[i] == "" || verdicts[i] == schema.Blocked) && s.cancelled.Contains(uint32(tasks[i].ID)) {
			verdicts[i] = schema.Cancelled
		}
	}
	for from, to := 0, 0; from < len(tasks); from = to {
		if to = from + 1; verdicts[from] == schema.Blocked {
			src.blocked.Add(uint32(tasks[from].ID))
			continue
		} else if verdicts[from] != "" {
			continue
		}
		demand := slots.DemandOf(&tasks[from])
		for to < len(tasks) && verdicts[to] == "" && slots.AskAlike(&tasks[to], &tasks[from]) {
			to++
		}
		demand.Avoid, s.usesGPUs = b.Avoid, s.usesGPUs || demand.Devices() > 0
		q := s.queueFor(demand)
		q.add(b, run, tasks[from:to])
		s.noteSize(q, demand, tasks[from:to])
	}
}

// Cancel marks tasks as cancelled, wherever they are. Each gets that verdict when it is
// next sorted, which for those in a queue or waiting for a retry is at once.
func (s *Selector) Cancel(ids *roaring.Bitmap) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancelled.Or(ids)
	for of := range sources {
		if found := s.pull(of, ids); !found.IsEmpty() {
			s.comingBack(comeback{source: of}).Or(found)
		}
	}
	s.Wake()
}

// Uncancel forgets that tasks were cancelled, before a replay offers them again.
func (s *Selector) Uncancel(ids *roaring.Bitmap) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancelled.AndNot(ids)
}
