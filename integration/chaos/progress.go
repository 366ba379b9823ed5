package main

import (
	"bytes"
	"io"
	"os"
	"sync"
)

// progress follows the final rows of the task log. A round asks all the time, so it reads each row once.
type progress struct {
	mu     sync.Mutex
	read   int64 // bytes of the log
	finals int
	ended  map[string]bool // by id
}

// reset is due when the log may have been rewritten.
func (p *progress) reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.read = 0
}

// count returns the number of final rows, and that of the tasks which have one.
func (p *progress) count() (rows, tasks int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.read == 0 {
		p.finals, p.ended = 0, map[string]bool{}
	}
	if file, err := os.Open(taskLog); err == nil { // there is none at first
		defer file.Close()
		text, _ := io.ReadAll(io.NewSectionReader(file, p.read, 1<<40)) // the power may be off
		for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
			if p.read += int64(len(line)); bytes.Contains(line, []byte("\tyes\t")) {
				id, _, _ := bytes.Cut(line, []byte("\t"))
				p.finals, p.ended[string(id)] = p.finals+1, true
			}
		}
	}
	return p.finals, len(p.ended)
}

func (r *round) finalRows() int {
	rows, _ := r.progress.count()
	return rows
}

// backlog returns at most the number of tasks that are left.
func (r *round) backlog() (accepted int) {
	r.record(func(a *account) { accepted = len(a.Accepted) })
	_, ended := r.progress.count()
	return accepted - ended
}
