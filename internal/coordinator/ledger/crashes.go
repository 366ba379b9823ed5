package ledger

import (
	"fmt"
	"time"

	"salvo/producer/selector"
	"salvo/schema"
)

// A task that kills its worker takes its neighbours along, so a crash does not tell who
// caused it. A task that was in crashesToSuspect crashes is therefore a suspect. Suspects run
// in isolation, which means one at a time, and only crashes during that count against one.
const (
	crashesToSuspect = 2
	crashesToFail    = 3
	// A worker that is stopped or falls silent counts as crashed only for tasks that
	// it took this soon before. Long tasks meet preemption often, and are not to blame.
	soon = 10 * time.Second
)

// crashes follows the tasks that were on a worker when it died.
type crashes struct {
	records map[uint64]*crashRecord // by task
	waiting []selector.Ended        // suspects, for their turn

	isolated   uint64      // the suspect whose turn it is, or 0
	since      time.Time   // when its turn began
	assignment *assignment // its latest
}

type crashRecord struct {
	crashes, isolated int
	held              time.Duration // the longest that a worker had it before a crash
}

// afterCrash decides what follows the row of a task whose worker died after holding it for a
// time. If that happened once too often, the row becomes a final failure: a retry would cost
// its neighbours their work again.
func (l *Ledger) afterCrash(row *Row, held time.Duration) {
	c, result := &l.crashes, &row.Result
	r := c.records[result.ID]
	if r == nil {
		r = &crashRecord{}
		c.records[result.ID] = r
	}
	r.crashes, r.held = r.crashes+1, max(r.held, held)
	if c.isolated != result.ID {
		row.next.alone = r.crashes >= crashesToSuspect
		return
	}
	if r.isolated++; r.isolated < crashesToFail {
		return
	}
	result.Status, result.Final = schema.Failure, true
	result.Reason = fmt.Sprintf("its worker died on each of %d attempts", r.crashes)
	c.forget(result.ID)
	l.releaseSuspects(func(uint32) bool { return true })
}

// releaseSuspects lets the suspects that match run again, without waiting for their turn.
func (l *Ledger) releaseSuspects(match func(id uint32) bool) {
	waiting := l.crashes.waiting
	l.crashes.waiting = waiting[:0]
	for _, task := range waiting {
		if match(task.ID) {
			l.config.Selector.Return(task.Source, task.ID, 0, 0, time.Time{})
		} else {
			l.crashes.waiting = append(l.crashes.waiting, task)
		}
	}
}

// forget clears a task of suspicion.
func (c *crashes) forget(id uint64) {
	if len(c.records) > 0 {
		if delete(c.records, id); c.isolated == id {
			c.isolated = 0
		}
	}
}

func (c *crashes) notePublished(a *assignment) {
	if a.firstID == c.isolated {
		c.assignment = a
	}
}

// watch ends the turn of a suspect that has run twice as long as it ever did before a crash,
// or that no worker can take.
func (c *crashes) watch(now time.Time) {
	switch a := c.assignment; {
	case c.isolated == 0:
	case a != nil && a.left > 0:
		if c.since = now; a.holder != nil && now.Sub(a.claimed) > 2*c.records[c.isolated].held+time.Second {
			c.isolated = 0
		}
	case now.Sub(c.since) > soon:
		c.isolated = 0
	}
}

func (l *Ledger) isolateNext(now time.Time) {
	if c := &l.crashes; c.isolated == 0 && len(c.waiting) > 0 {
		task := c.waiting[0]
		c.isolated, c.since, c.assignment, c.waiting = uint64(task.ID), now, nil, c.waiting[1:]
		l.config.Selector.Return(task.Source, task.ID, 0, 0, now)
	}
}
