package worker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"salvo/broker"
	"salvo/internal/wake"
	"salvo/schema"
	"salvo/worker/resident"
)

const (
	// A heartbeat describes this many tasks, by this much of their command.
	longestShown = 5
	commandShown = 200
	// goneAfter is how long nobody may answer on a site's cluster, as during a
	// failover, before the coordinator is taken for dead.
	goneAfter = 5 * time.Second
)

// keepBeating sends heartbeats, obeys the replies, and renews what is held.
func (s *session) keepBeating() {
	access := s.config.Access
	ticker := time.NewTicker(access.Beat())
	defer ticker.Stop()
	renewed, heard := time.Now(), time.Now()
	for {
		sent := time.Now()
		renew := sent.Sub(renewed) > access.Timeout/4
		if renew {
			renewed = sent
		}
		beat := s.heartbeat(renew)
		ctx, cancel := context.WithTimeout(s.alive, access.Lease()/2)
		orders, err := broker.Heartbeat.Ask(ctx, s.conn, beat)
		cancel()
		switch {
		case err == nil:
			heard = time.Now()
			s.update(func(now time.Time) {
				s.notes, s.lease = s.notes[len(beat.Notes):], sent.Add(min(access.Lease(), cmp.Or(orders.StartWithin, access.Lease())))
				s.obey(orders, now)
			})
		case !s.conn.Connected():
			if time.Since(heard) > access.Lease() {
				s.abort(errCutOff)
			}
		case errors.Is(err, broker.ErrGone):
			s.update(func(time.Time) { s.lease = time.Time{} })
			if time.Since(heard) > min(goneAfter, access.Lease()) {
				s.abort(broker.ErrGone)
			}
		}
		// With no answer on a sound connection the coordinator is suspended, and
		// gives nothing to others. Tasks run on; the lease lets no new one start.
		select {
		case <-s.alive.Done():
			return
		case <-ticker.C:
		case <-s.beatNow:
		}
	}
}

func (s *session) heartbeat(renew bool) schema.Heartbeat {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notes = append(s.notes, s.node.news()...)
	beat := schema.Heartbeat{
		Node: s.config.node(), Lineage: s.config.Lineage, Obeyed: s.orders.Version,
		Held: slices.Collect(maps.Keys(s.assignments)), Notes: slices.Clone(s.notes), Gang: s.gangState(time.Now()),
		Worker: schema.Worker{
			ID: s.id, Host: s.node.Name, PID: os.Getpid(), State: schema.WorkerActive, CPUModel: s.node.CPUModel,
			Capacity: s.node.capacity, Busy: s.board.Busy(), Lacking: s.board.Lacking(), Running: s.board.Running(), Ended: s.ended,
			ByQueue: s.runningByQueue(),
		},
	}
	if leaveAt := s.leaveAt(); !leaveAt.IsZero() && !s.startAnyway {
		beat.TimeLeft = max(time.Until(leaveAt), 1)
	}
	if s.mode >= schema.Drain {
		beat.Worker.State = schema.WorkerPaused
	}
	oldest := slices.SortedFunc(maps.Keys(s.runs), func(a, b *run) int { return a.since.Compare(b.since) })
	if s.gang.joined != 0 && s.gang.joined == s.orders.Gang.ID {
		beat.Worker.Busy.Cores = s.node.capacity.Cores
	}
	if s.gang.member != nil { // the first worker of the gang counts its task
		beat.Worker.Running, oldest = beat.Worker.Running-1, slices.DeleteFunc(oldest, func(r *run) bool { return r == s.gang.member.run })
	}
	for _, r := range oldest[:min(len(oldest), longestShown)] {
		task := r.heldTask.task()
		beat.Worker.Longest = append(beat.Worker.Longest, schema.RunningTask{
			ID: task.ID, Name: task.Name, Command: task.Command[:min(len(task.Command), commandShown)],
			Seconds: time.Since(r.since).Seconds(),
		})
	}
	if renew {
		for _, h := range s.assignments {
			h.Renew()
		}
	}
	return beat
}

func (s *session) obey(orders schema.Orders, now time.Time) {
	if orders.Mode == schema.Expelled {
		s.enter(schema.Expelled)
		s.abort(errCutOff)
		return
	}
	if s.mode < schema.Drain {
		s.dismissed = orders.Mode >= schema.Drain && !orders.Retired
		s.setQueues(orders.Queues)
	}
	least := s.obeyGang(orders, now)
	s.cancel(orders.Cancel)
	if orders.Version != s.orders.Version {
		wake.Up(s.beatNow) // the coordinator may wait to hear that it was obeyed
	}
	if orders.Grace > 0 {
		s.node.executor.SetGrace(orders.Grace)
	}
	if end, leaveAt := now.Add(orders.TimeLeft), s.leaveAt(); orders.TimeLeft != 0 && (leaveAt.IsZero() || end.Before(leaveAt)) {
		s.deadline = end
	} else if !s.startAnyway {
		s.deadline = leaveAt
	}
	s.orders = orders
	s.enter(max(orders.Mode, least))
}

// cancel ends the tasks that run, and gives back those that wait: the
// coordinator writes their rows.
func (s *session) cancel(refs []schema.Ref) {
	if s.cancelled = nil; len(refs) == 0 {
		return
	}
	s.cancelled = make(map[schema.Ref]bool, len(refs))
	for _, ref := range refs {
		s.cancelled[ref] = true
	}
	s.handBack(s.board.Remove(func(t heldTask, _ time.Time) bool { return s.cancelled[t.ref()] })...)
	for r := range s.runs {
		if s.cancelled[r.heldTask.ref()] {
			r.stop()
		}
	}
}

// farewell tells the coordinator that this worker has left, and why.
func (s *session) farewell() {
	beat := s.heartbeat(false)
	if beat.Leaving = true; s.fault != nil {
		beat.Fault, beat.BadProgram = s.fault.Error(), errors.Is(s.fault, resident.ErrUnfit)
	}
	ctx, cancel := context.WithTimeout(context.Background(), goneAfter)
	defer cancel()
	_, _ = broker.Heartbeat.Ask(ctx, s.conn, beat) // if this is lost the worker times out, which costs nothing: it holds no task
}
