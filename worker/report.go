package worker

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"salvo/broker"
	"salvo/schema"
)

const (
	// reportBytes is the size at which a report goes at once.
	reportBytes = 256 << 10
	// maxUnreported is the backlog, in bytes, at which no more tasks start.
	maxUnreported = 16 << 20
	// entryBytes is about what a result takes beside its text.
	entryBytes = 128
	// A busy worker gathers results for minLinger, or longer in a large fleet,
	// which then sends about one report a lingerPerPeer.
	minLinger     = 100 * time.Millisecond
	maxLinger     = 500 * time.Millisecond
	lingerPerPeer = 500 * time.Microsecond
)

// entry is one thing to report: a result, a task given back, or a redelivery.
type entry struct {
	heldTask
	result      schema.Result
	output      []byte
	counted     bool // it is among the session's failed attempts
	returned    bool
	redelivered *broker.Delivery
}

// draft is a report in the making, and what its confirmation settles.
type draft struct {
	schema.Report
	assignments []*assignment // one for each task in it
	redelivered []*broker.Delivery
	bytes       int
}

var draftPool = sync.Pool{New: func() any { return new(draft) }}

// outbox holds what the result stream has not confirmed.
type outbox struct {
	drafts []*draft // the last takes new entries
	bytes  int
	failed int  // the counted entries so far
	urgent bool // the coordinator can act on it: do not linger
	last   bool // nothing more will come
}

func (o *outbox) full() bool { return o.bytes > maxUnreported }

func (s *session) post(p entry) {
	o := &s.outbox
	size := entryBytes + len(p.output) + len(p.result.Output)
	if p.result.ID != 0 {
		size += p.task().Weight()
	}
	if len(o.drafts) == 0 || o.drafts[len(o.drafts)-1].bytes+size > reportBytes {
		o.drafts = append(o.drafts, draftPool.Get().(*draft))
		signal(s.flush)
	}
	l := o.drafts[len(o.drafts)-1]
	if p.counted {
		o.failed++
	}
	l.Worker, l.Failed = s.id, o.failed
	l.bytes += size
	o.bytes += size
	switch {
	case p.redelivered != nil:
		l.Redelivered, l.redelivered = append(l.Redelivered, p.redelivered.ID), append(l.redelivered, p.redelivered)
	case p.returned:
		l.Returned, l.assignments = append(l.Returned, p.ref()), append(l.assignments, p.assignment)
	default:
		l.Attempts = append(l.Attempts, schema.Attempt{Ref: p.ref(), Result: p.result, Output: p.output})
		l.assignments = append(l.assignments, p.assignment)
	}
	// The first results size the assignments, and a failure may bench this node.
	if p.result.Status != schema.Success || s.ended < 64 {
		o.urgent = true
		signal(s.flush)
	}
}

// keepReporting sends one report at a time, which keeps them in order.
func (s *session) keepReporting() {
	linger := time.NewTimer(time.Hour)
	defer linger.Stop()
	for lingering, due := false, false; ; {
		l, wait := s.nextDraft(due)
		if l != nil {
			lingering, due = false, false
			if !s.send(l) {
				return
			}
			continue
		}
		if wait > 0 && !lingering {
			lingering = true
			linger.Reset(wait)
		}
		select {
		case <-s.alive.Done():
			return
		case <-s.flush:
		case <-linger.C:
			lingering, due = false, lingering
		}
	}
}

// nextDraft returns the report to send now, or else how long one may wait.
func (s *session) nextDraft(due bool) (*draft, time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := &s.outbox
	switch {
	case s.mode == schema.Expelled:
		return nil, 0
	case len(o.drafts) == 0 && o.last:
		return &draft{Report: schema.Report{Gone: s.id}}, 0
	case len(o.drafts) == 0:
		return nil, 0
	case !due && !o.urgent && len(o.drafts) == 1 && s.board.Running() > 0:
		return nil, min(max(minLinger, lingerPerPeer*time.Duration(s.orders.Peers)), maxLinger)
	}
	l := o.drafts[0]
	o.drafts[0], o.drafts = nil, o.drafts[1:]
	o.urgent = o.urgent && len(o.drafts) > 0
	return l, 0
}

// send reports whether to go on.
func (s *session) send(l *draft) bool {
	if err := s.conn.Report(s.alive, &l.Report); err != nil {
		s.abort(errors.Join(errCutOff, fmt.Errorf("report results: %w", err)))
		return false
	}
	if l.Gone != "" {
		s.abort(errLeft)
		return false
	}
	s.update(func(time.Time) {
		for _, d := range l.redelivered {
			d.Ack()
		}
		for _, h := range l.assignments {
			if h.unconfirmed--; h.unconfirmed == 0 {
				h.Ack()
				delete(s.assignments, h.ID)
			}
		}
		s.outbox.bytes -= l.bytes
		clear(l.Attempts)
		clear(l.assignments)
		*l = draft{Report: schema.Report{Attempts: l.Attempts[:0]}, assignments: l.assignments[:0]}
		draftPool.Put(l)
	})
	return true
}
