package worker

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"salvo/broker"
	"salvo/internal/wake"
	"salvo/schema"
)

const (
	// reportBytes is the size at which a report goes at once.
	reportBytes = 256 << 10
	// maxUnreported is the backlog, in bytes, at which no more tasks start.
	maxUnreported = 16 << 20
	// entryBytes is about what a result takes beside its text.
	entryBytes = 128
	// A busy worker gathers results for minLinger. In a large fleet it waits lingerPerPeer for
	// each other worker, up to maxLinger, so that the fleet's reports stay few.
	minLinger     = 100 * time.Millisecond
	maxLinger     = 500 * time.Millisecond
	lingerPerPeer = 500 * time.Microsecond
)

// entry is one thing to report: a result, a task given back, or a redelivery.
type entry struct {
	heldTask
	result      schema.Result
	output      []byte
	counted     bool   // it is among the session's failed attempts
	lost        string // why the attempt of a gang says nothing of its task
	returned    bool
	redelivered *broker.Delivery
}

// draft is a report in the making, and what its confirmation settles.
type draft struct {
	schema.Draft
	assignments []*assignment // one for each task in it
	redelivered []*broker.Delivery
	bytes       int
}

var draftPool = sync.Pool{New: func() any { return new(draft) }}

// outbox holds what the result stream has not confirmed.
type outbox struct {
	drafts  []*draft // the last takes new entries
	bytes   int
	failed  int  // how many entries were counted ones; see Report.Failed
	urgent  bool // the coordinator can act on it: do not linger
	awaited bool // another task may wait for one of its results
	last    bool // nothing more will come
}

func (o *outbox) full() bool { return o.bytes > maxUnreported }

func (s *session) post(e *entry) {
	o := &s.outbox
	size := entryBytes + len(e.output) + len(e.result.Output) + len(e.result.ErrorLine)
	if e.result.ID != 0 {
		size += e.task().Weight()
	}
	if len(o.drafts) == 0 || o.drafts[len(o.drafts)-1].bytes+size > reportBytes {
		o.drafts = append(o.drafts, draftPool.Get().(*draft))
		wake.Up(s.flush)
	}
	d := o.drafts[len(o.drafts)-1]
	if e.counted {
		o.failed++
	}
	d.Worker, d.Failed = s.id, o.failed
	d.bytes += size
	o.bytes += size
	switch {
	case e.redelivered != nil:
		d.Redelivered, d.redelivered = append(d.Redelivered, e.redelivered.ID), append(d.redelivered, e.redelivered)
	case e.returned:
		d.Returned, d.assignments = append(d.Returned, e.ref()), append(d.assignments, e.assignment)
	default:
		d.Add(e.ref(), &e.result, e.output)
		d.assignments, o.awaited = append(d.assignments, e.assignment), o.awaited || e.task().Awaited
	}
	// The coordinator needs the first results to size its assignments, and failures to find a broken node.
	// Other tasks wait for a share of the job's resources.
	if e.result.Status != schema.Success || s.ended < 64 || e.task().Shared != "" {
		o.urgent = true
		wake.Up(s.flush)
	}
}

// keepReporting sends one report at a time, which keeps them in order.
func (s *session) keepReporting() {
	linger := time.NewTimer(time.Hour)
	defer linger.Stop()
	for lingering, due := false, false; ; {
		d, wait := s.nextDraft(due)
		if d != nil {
			lingering, due = false, false
			if !s.send(d) {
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

// mayLinger reports whether to gather further results. A barrier or the job's end may wait for those of an
// idle worker, and one that is running out of tasks may get more only once some parents are known to have ended.
func (s *session) mayLinger() bool {
	return !s.outbox.urgent && s.board.Running() > 0 && (!s.outbox.awaited || s.board.Waiting() > 0)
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
		return &draft{Draft: schema.Draft{Report: schema.Report{Gone: s.id}}}, 0
	case len(o.drafts) == 0:
		return nil, 0
	case !due && len(o.drafts) == 1 && s.mayLinger():
		return nil, min(max(minLinger, lingerPerPeer*time.Duration(s.orders.Peers)), maxLinger)
	}
	d := o.drafts[0]
	o.drafts[0], o.drafts = nil, o.drafts[1:]
	o.urgent, o.awaited = o.urgent && len(o.drafts) > 0, o.awaited && len(o.drafts) > 0
	return d, 0
}

// send sends a report, and acknowledges the assignments that it completes. It returns false if
// the session has ended.
func (s *session) send(d *draft) bool {
	if err := s.conn.Report(s.alive, &d.Draft); err != nil {
		s.abort(errors.Join(errCutOff, fmt.Errorf("report results: %w", err)))
		return false
	}
	if d.Gone != "" {
		s.abort(errLeft)
		return false
	}
	s.update(func(time.Time) {
		for _, delivery := range d.redelivered {
			delivery.Ack()
		}
		for _, a := range d.assignments {
			if a.unconfirmed--; a.unconfirmed == 0 {
				a.Ack()
				delete(s.assignments, a.ID)
			}
		}
		s.outbox.bytes -= d.bytes
		d.Reset()
		clear(d.assignments)
		*d = draft{Draft: d.Draft, assignments: d.assignments[:0]}
		draftPool.Put(d)
	})
	return true
}
