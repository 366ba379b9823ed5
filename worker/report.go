package worker

import (
	"errors"
	"fmt"
	"time"

	"salvo/broker"
	"salvo/internal/coordinator/ledger"
	"salvo/schema"
)

const (
	// reportBytes is the size at which a report goes at once.
	reportBytes = 256 << 10
	// maxUnreported is the backlog, in bytes, at which no more tasks start.
	maxUnreported = 16 << 20
	// parcelBytes is about what a result takes beside its text.
	parcelBytes = 128
	// A busy worker gathers results for minLinger, or longer in a large fleet,
	// which then sends about one report a lingerPerPeer.
	minLinger     = 100 * time.Millisecond
	maxLinger     = 500 * time.Millisecond
	lingerPerPeer = 500 * time.Microsecond
)

// parcel is one thing to report: a result, a task given back, or a redelivery.
type parcel struct {
	ticket
	result      schema.Result
	output      []byte
	returned    bool
	redelivered *broker.Delivery
}

// letter is a report in the making, and what its confirmation settles.
type letter struct {
	schema.Report
	holdings    []*holding // one for each task in it
	redelivered []*broker.Delivery
	bytes       int
}

// outbox holds what the result stream has not confirmed.
type outbox struct {
	letters []*letter // the last takes new parcels
	spare   *letter
	bytes   int
	urgent  bool // the coordinator can act on it: do not linger
	last    bool // nothing more will come
}

func (o *outbox) full() bool { return o.bytes > maxUnreported }

func (s *session) post(p parcel) {
	o := &s.outbox
	size := parcelBytes + len(p.output) + len(p.result.Output)
	if p.result.ID != 0 {
		size += ledger.Weight(p.task())
	}
	if len(o.letters) == 0 || o.letters[len(o.letters)-1].bytes+size > reportBytes {
		if o.spare == nil {
			o.spare = &letter{}
		}
		o.letters, o.spare = append(o.letters, o.spare), nil
		signal(s.flush)
	}
	l := o.letters[len(o.letters)-1]
	l.bytes += size
	o.bytes += size
	switch {
	case p.redelivered != nil:
		l.Redelivered, l.redelivered = append(l.Redelivered, p.redelivered.ID), append(l.redelivered, p.redelivered)
	case p.returned:
		l.Returned, l.holdings = append(l.Returned, p.ref()), append(l.holdings, p.holding)
	default:
		l.Attempts = append(l.Attempts, schema.Attempt{Ref: p.ref(), Result: p.result, Output: p.output})
		l.holdings = append(l.holdings, p.holding)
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
		l, wait := s.nextLetter(due)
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

// nextLetter returns the report to send now, or else how long one may wait.
func (s *session) nextLetter(due bool) (*letter, time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := &s.outbox
	switch {
	case s.mode == schema.Expelled:
		return nil, 0
	case len(o.letters) == 0 && o.last:
		return &letter{Report: schema.Report{Gone: s.id}}, 0
	case len(o.letters) == 0:
		return nil, 0
	case !due && !o.urgent && len(o.letters) == 1 && s.board.Running() > 0:
		return nil, min(max(minLinger, lingerPerPeer*time.Duration(s.orders.Peers)), maxLinger)
	}
	l := o.letters[0]
	o.letters[0], o.letters = nil, o.letters[1:]
	o.urgent = o.urgent && len(o.letters) > 0
	return l, 0
}

// send reports whether to go on.
func (s *session) send(l *letter) bool {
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
		for _, h := range l.holdings {
			if h.unconfirmed--; h.unconfirmed == 0 {
				h.Ack()
				delete(s.holdings, h.ID)
			}
		}
		s.outbox.bytes -= l.bytes
		clear(l.Attempts)
		clear(l.holdings)
		*l = letter{Report: schema.Report{Attempts: l.Attempts[:0]}, holdings: l.holdings[:0]}
		s.outbox.spare = l
	})
	return true
}
