package process

import (
	"io"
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
		if a.runner == r {
			running[a] = a.spec.Task.ID
		}
	}
	return running
}

// pendingPeek is a question on its way to the goroutine that owns an attempt's output.
type pendingPeek struct {
	schema.Peek
	answer chan schema.Piece // has room for it
}

// Peek returns a piece of a running task's output. The Piece is zero if the task does not run, or
// if its goroutine is held up, as by a file server.
func (r *Runner) Peek(question schema.Peek) schema.Piece {
	var first *attempt // of an MPI task, that of its own command
	for a, id := range r.attempts() {
		if id == question.ID && (first == nil || a.serial < first.serial) {
			first = a
		}
	}
	if first == nil {
		return schema.Piece{}
	}
	p := &pendingPeek{question, make(chan schema.Piece, 1)}
	defer first.peek.CompareAndSwap(p, nil)
	for try, posted := 0, false; try < 50 && r.attempts()[first] != 0; try++ {
		if posted = posted || first.peek.CompareAndSwap(nil, p); posted {
			first.slot.poller.interrupt()
		}
		select {
		case piece := <-p.answer:
			return piece
		case <-time.After(pollEvery):
		}
	}
	return schema.Piece{}
}

// answerPeek answers the question that waits, if one does.
func (a *attempt) answerPeek() {
	if a.peek.Load() == nil {
		return
	}
	p := a.peek.Swap(nil)
	if p == nil {
		return
	}
	piece := schema.Piece{Attempt: a.spec.Task.Attempt, Start: a.outcome.Start, Written: [2]int64{a.captures[0].size, a.captures[1].size}}
	s := &a.captures[0].stream
	if p.Stderr {
		s = &a.captures[1].stream
	}
	piece.At, piece.Data = s.piece(p.From)
	p.answer <- piece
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
