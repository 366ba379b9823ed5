package worker

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"salvo/broker"
	"salvo/schema"
	"salvo/worker/process"
)

// activityPage is how many attempts one answer has. They take under 200 bytes each.
const activityPage = 2048

// inspector is an Executor that can look into its running attempts.
type inspector interface {
	Usage() map[uint64]process.Usage
	Peek(schema.Peek) schema.Piece
}

// serveViews answers those who look at this worker's tasks. It sends nothing unasked.
func (s *session) serveViews() error {
	inspector, _ := s.node.executor.(inspector)
	return errors.Join(
		broker.Activity.Serve(s.conn, s.id, func(q schema.ActivityQuery) schema.Activity { return s.activity(q, inspector) }),
		broker.Peek.Serve(s.conn, s.id, func(q schema.Peek) (piece schema.Piece) {
			if inspector != nil {
				piece = inspector.Peek(q)
			}
			return piece
		}),
	)
}

// activity takes nil for an Executor that cannot measure.
func (s *session) activity(q schema.ActivityQuery, inspector inspector) schema.Activity {
	attempts := slices.DeleteFunc(s.attempts(), func(p schema.Progress) bool { return p.ID <= q.After })
	slices.SortFunc(attempts, func(a, b schema.Progress) int { return cmp.Compare(a.ID, b.ID) })
	page := attempts[:min(len(attempts), activityPage)]
	var usage map[uint64]process.Usage
	if q.Measure && inspector != nil {
		usage = inspector.Usage()
	}
	for i := range page {
		if u, measured := usage[page[i].ID]; measured && !page[i].Ended {
			p := &page[i]
			p.Measured, p.UserCPU, p.SystemCPU, p.CPU, p.RSS = true, u.UserCPU, u.SystemCPU, u.CPU, u.RSS
		}
	}
	return schema.Activity{Attempts: page, More: len(page) < len(attempts)}
}

// attempts lists those that run, and those that have ended in an assignment that is still held.
func (s *session) attempts() (list []schema.Progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for r := range s.runs {
		task := r.heldTask.task()
		list = append(list, schema.Progress{ID: task.ID, Attempt: task.Attempt, Start: r.since, Elapsed: time.Since(r.since)})
	}
	for _, a := range s.assignments {
		for i := range a.ended.EachSet() {
			list = append(list, schema.Progress{ID: a.Tasks[i].ID, Attempt: a.Tasks[i].Attempt, Ended: true})
		}
	}
	return list
}

// runningByQueue is for the heartbeat. The caller holds mu.
func (s *session) runningByQueue() map[int]int {
	running := map[int]int{}
	for r := range s.runs {
		running[r.heldTask.assignment.Queue]++
	}
	return running
}
