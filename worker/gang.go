package worker

import (
	"context"
	"fmt"
	"time"

	"salvo/broker"
	"salvo/internal/node/slots"
	"salvo/internal/wake"
	"salvo/schema"
)

// gangSide is what a session keeps for the sake of gangs. The session's lock guards it.
type gangSide struct {
	hold    uint64 // see schema.GangOrders
	told    uint64 // the last hold of which a heartbeat was asked for to say that the worker is ready
	joined  uint64 // the last gang
	listens bool   // to the calls of other workers

	lead   *lead   // of that gang, if this worker is its first
	member *member // or else, for as long as it takes part

	typical   time.Duration // of the tasks that were no gang's
	lastEnded time.Time
}

// member is a worker's time in a gang of which it is not the first.
type member struct {
	run      *run
	share    *share // set before opened is closed; nil if it could not be made
	opened   chan struct{}
	released chan struct{} // the coordinator has closed the gang's account
}

// noteEnded takes in how long a task took.
func (g *gangSide) noteEnded(r *run, elapsed time.Duration, now time.Time) {
	if r.heldTask.assignment.lead != nil {
		return
	}
	if g.lastEnded = now; g.typical == 0 {
		g.typical = elapsed
	}
	g.typical += (elapsed - g.typical) / 8
}

// gangState returns this worker's part of a heartbeat.
func (s *session) gangState(now time.Time) schema.GangState {
	g := &s.gang
	state := schema.GangState{Joined: g.joined, Typical: g.typical}
	if s.board.Running() == 0 {
		state.Ready = g.hold
	}
	if now.Sub(g.lastEnded) < tickEvery {
		state.Empties = 1 // it is only between two short tasks
	}
	for r := range s.runs {
		age := now.Sub(r.since)
		state.Oldest, state.Empties = max(state.Oldest, age), max(state.Empties, slots.Remaining(g.typical, age))
	}
	return state
}

// tellIfReady has the coordinator hear at once when a worker that it holds runs nothing.
func (s *session) tellIfReady() {
	if g := &s.gang; g.hold != g.told && s.board.Running() == 0 {
		g.told = g.hold
		wake.Up(s.beatNow)
	}
}

// obeyGang acts on the orders for gangs, and returns the least mode that they call for.
func (s *session) obeyGang(orders schema.Orders, now time.Time) schema.Mode {
	g, told := &s.gang, orders.Gang
	if g.hold = told.Hold; g.hold == 0 {
		g.told = 0
	} else if !g.listens {
		g.listens = true
		if err := broker.Gang.Serve(s.conn, s.id, s.answerGang); err != nil {
			s.abort(errCutOff)
		}
	}
	switch {
	case told.ID == g.joined && g.lead != nil:
		g.lead.noteGone(told.Gone)
	case told.ID == g.joined:
	case g.member != nil:
		wake.Up(g.member.released)
	case told.Task != nil:
		s.joinGang(orders, now)
	}
	if g.hold != 0 {
		return schema.Hold
	}
	return schema.Work
}

// joinGang starts this worker's part in a gang. The worker runs nothing else, since it has said
// that it is ready. One that is leaving takes no part, and the attempt is lost once it has gone.
func (s *session) joinGang(orders schema.Orders, now time.Time) {
	g, told := &s.gang, orders.Gang
	a := &assignment{Delivery: &broker.Delivery{Assignment: schema.Assignment{ID: told.ID, Tasks: []schema.Task{*told.Task}}}, unconfirmed: 1}
	t, first := heldTask{a, 0}, len(told.Parts) > 0
	if first && now.After(s.lease) {
		return // the next orders say the same
	}
	g.joined, g.lead = told.ID, nil
	if first {
		s.assignments[a.ID] = a
	}
	switch leaving := s.mode >= schema.Drain; {
	case first && (leaving || orders.Mode != schema.Work || len(told.Gone) > 0):
		s.handBack(t)
		return
	case leaving:
		return
	}
	r := &run{heldTask: t, grant: s.board.Seize(told.Task.Times(max(told.Ranks, 1))), since: now, hideGPUs: orders.HideGPUs}
	r.ctx, r.stop = context.WithCancel(context.Background())
	s.runs[r] = struct{}{}
	s.doze(false)
	wake.Up(s.beatNow)
	if first {
		a.lead = s.newLead(told.ID, told.Mark, told.Parts)
		g.lead = a.lead
		s.group.Go(func() { s.keepRunning(r) })
		return
	}
	m := &member{run: r, opened: make(chan struct{}), released: make(chan struct{}, 1)}
	g.member = m
	s.group.Go(func() { s.takePart(m, told) })
}

// takePart lends this worker to a gang, until the gang's attempt is over or the worker is stopped.
func (s *session) takePart(m *member, told schema.GangOrders) {
	r := m.run
	defer r.stop()
	var err error
	m.share, err = s.newShare(r.ctx, told.Task, told.Ranks, r.grant, s.node.variables(new(variables), told.Task, r.grant, r.hideGPUs), told.Mark)
	if close(m.opened); err == nil {
		select {
		case <-m.released:
		case <-r.ctx.Done():
		}
		m.share.end()
	}
	s.update(func(now time.Time) {
		if err != nil {
			s.fail(fmt.Errorf("take part in task %d: %w", told.Task.ID, err))
		}
		s.board.End(r.grant, now.Sub(r.since), now)
		delete(s.runs, r)
		s.gang.member, s.lastBusy = nil, now
	})
}

// answerGang answers the first worker of a gang, whose call may come before this worker's orders.
func (s *session) answerGang(call schema.GangCall) schema.GangAnswer {
	s.mu.Lock()
	m, joined := s.gang.member, s.gang.joined
	s.mu.Unlock()
	if m == nil || call.Gang != joined {
		return schema.GangAnswer{}
	}
	if <-m.opened; m.share == nil {
		return schema.GangAnswer{}
	}
	return m.share.answer(call)
}
