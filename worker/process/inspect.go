package process

import (
	"io"
	"sync/atomic"
	"time"

	"salvo/schema"
)

const (
	// measureOver is the time between the two readings from which the present use of the CPU
	// follows. The kernel counts in steps of 10 ms.
	measureOver = 200 * time.Millisecond
	// maxPiece fits in a message also on a site's server, which takes 1 MiB by default.
	maxPiece = 256 << 10
)

// Usage is what the processes of one attempt use.
type Usage struct {
	UserCPU, SystemCPU time.Duration // so far
	CPU                float64       // cores, now
	RSS                int64         // bytes, now
}

// Usage measures the running attempts, by the ids of their tasks. It takes measureOver.
func (r *Runner) Usage() map[uint64]Usage {
	before, began := r.readUsage(), time.Now()
	time.Sleep(measureOver)
	after := r.readUsage()
	passed := time.Since(began)
	for id, now := range after {
		now.CPU = max(now.UserCPU+now.SystemCPU-before[id].UserCPU-before[id].SystemCPU, 0).Seconds() / passed.Seconds()
		after[id] = now
	}
	return after
}

func (r *Runner) readUsage() map[uint64]Usage {
	members, usage := tasks.survey().members, map[uint64]Usage{}
	for a, id := range r.attempts() {
		u := usage[id] // an MPI task may have several here
		u.UserCPU, u.SystemCPU = u.UserCPU+time.Duration(a.orphanCPU[0].Load()), u.SystemCPU+time.Duration(a.orphanCPU[1].Load())
		for _, p := range members[a] {
			u.UserCPU, u.SystemCPU = u.UserCPU+p.userCPU, u.SystemCPU+p.systemCPU
		}
		for _, p := range tasks.withOwnMemory(members[a], a) {
			u.RSS += p.resident
		}
		if t := a.spec.Attachment; t != nil && u.UserCPU+u.SystemCPU > 0 {
			own := max(1-float64(t.charged.Load())/float64(u.UserCPU+u.SystemCPU), 0)
			u.UserCPU, u.SystemCPU = time.Duration(own*float64(u.UserCPU)), time.Duration(own*float64(u.SystemCPU))
		}
		usage[id] = u
	}
	return usage
}

// attempts returns those that run, each with the id of its task.
func (r *Runner) attempts() map[*attempt]uint64 {
	tasks.mu.Lock()
	defer tasks.mu.Unlock()
	running := map[*attempt]uint64{}
	for _, a := range tasks.running {
		if t := a.spec.Attachment; a.runner == r && t != nil {
			running[a] = t.task.Load()
		} else if a.runner == r {
			running[a] = a.spec.Task.ID
		}
	}
	return running
}

// Mailbox carries a question about an attempt's output to the goroutine that owns it, one at a time.
type Mailbox struct{ pending atomic.Pointer[pendingPeek] }

type pendingPeek struct {
	schema.Peek
	answer chan schema.Piece // has room for it
}

// Ask calls interrupt so that the owner answers, for as long as runs holds. The Piece is zero if
// the owner is held up, as by a file server.
func (m *Mailbox) Ask(question schema.Peek, runs func() bool, interrupt func()) schema.Piece {
	p := &pendingPeek{question, make(chan schema.Piece, 1)}
	defer m.pending.CompareAndSwap(p, nil)
	for try, posted := 0, false; try < 50 && runs(); try++ {
		if posted = posted || m.pending.CompareAndSwap(nil, p); posted {
			interrupt()
		}
		select {
		case piece := <-p.answer:
			return piece
		case <-time.After(pollEvery):
		}
	}
	return schema.Piece{}
}

// answer answers the question that waits, if one does and it is about this task.
func (m *Mailbox) answer(task *schema.Task, start time.Time, stdout, stderr *stream) {
	p := m.pending.Load()
	if p == nil || p.ID != task.ID || !m.pending.CompareAndSwap(p, nil) {
		return
	}
	piece, s := schema.Piece{Attempt: task.Attempt, Start: start, Written: [2]int64{stdout.size, stderr.size}}, stdout
	if p.Stderr {
		s = stderr
	}
	piece.At, piece.Data = s.piece(p.From)
	p.answer <- piece
}

// Answer answers any question in m about the attempt that r records.
func (r *Recorder) Answer(m *Mailbox, task *schema.Task, start time.Time) {
	m.answer(task, start, &r.streams[0], &r.streams[1])
}

// Peek returns a piece of a running task's output, or the zero Piece.
func (r *Runner) Peek(question schema.Peek) schema.Piece {
	var first *attempt // of an MPI task, that of its own command
	for a, id := range r.attempts() {
		if id == question.ID && a.spec.Attachment == nil && (first == nil || a.serial < first.serial) {
			first = a
		}
	}
	if first == nil {
		return schema.Piece{}
	}
	return first.peeks.Ask(question, func() bool { return r.attempts()[first] != 0 }, first.slot.poller.interrupt)
}

// piece returns the first bytes that are still stored from an offset on, and where they start.
func (s *stream) piece(from int64) (at int64, data []byte) {
	if from < 0 {
		from = max(s.size+from, 0)
	}
	at, end := min(from, s.size), s.size
	if head := s.limit / 2; s.limit > 0 && s.size > s.limit {
		if at < head {
			end = head
		} else {
			at = max(at, s.size-(s.limit-head))
		}
	}
	data = make([]byte, min(end-at, maxPiece))
	n, _ := io.ReadFull(io.MultiReader(s.section(at, int64(len(data)))...), data) // the asker comes back for the rest
	return at, data[:n]
}
