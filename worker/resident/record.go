package resident

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"salvo/worker/process"
)

const (
	// A program is unfit once so many of its starts in a row have not read a line, or have read one
	// and ended normally without a reply.
	maxFalseStarts = 5
	// It is also unfit once it has died on so many tasks, and replied to none.
	maxDeaths = 100
	// maxRecords bounds the memory for a job in which each task names another program.
	maxRecords = 1024
)

// ErrUnfit marks the Err of an outcome whose program evidently cannot serve any task on this node.
var ErrUnfit = errors.New("cannot run the resident program")

// record is what the worker has learnt of one program, over all its starts.
type record struct {
	command      string
	speaks       atomic.Bool // the protocol: it has replied at some time, or said that it is ready
	holdsReplies atomic.Bool // it does not flush, so each start is given one line
	silent       atomic.Bool // a task has waited long for its first reply

	// These are guarded by the Executor's lock.
	falseStarts, deaths int
	toldOfSilence       bool
}

// recordOf returns the record of a command. The caller holds mu.
func (e *Executor) recordOf(command string) *record {
	if e.records[command] == nil {
		if len(e.records) == maxRecords {
			clear(e.records)
		}
		command = strings.Clone(command)
		e.records[command] = &record{command: command}
	}
	return e.records[command]
}

func (r *record) noteSilence() { r.silent.Store(true) }

// judge learns from a call that has ended. The caller holds mu.
func (e *Executor) judge(p *program, c *call, o *process.Outcome) {
	r := p.record
	switch {
	case o.Ended != process.Exited || o.Err != nil || c.missed:
		return
	case c.reader.done:
		if r.falseStarts = 0; c.stalled && !r.holdsReplies.Swap(true) {
			e.notes = append(e.notes, fmt.Sprintf("starts %.200q anew for each task, because it does not flush its replies: flush stdout after each", r.command))
		}
		return
	case !p.spent || r.speaks.Load() && !c.unread:
		return
	case c.unread || c.stalled || c.ending || p.exit.Exit == 0:
		r.falseStarts++
	default:
		r.deaths++
	}
	if r.falseStarts > maxFalseStarts || r.deaths > maxDeaths && !r.speaks.Load() {
		lines := strings.Split(strings.TrimSpace(o.Output.Tail()), "\n")
		o.Err = fmt.Errorf("%w %.200q, which failed at each start. For the last task, %s; it printed %q", ErrUnfit, r.command, o.Reason, lines[len(lines)-1])
	}
}

// Notes returns the warnings for the user that it has not returned before.
func (e *Executor) Notes() (notes []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	notes, e.notes = e.notes, nil
	for _, r := range e.records {
		if r.silent.Load() && !r.speaks.Load() && !r.toldOfSilence {
			r.toldOfSilence = true
			notes = append(notes, fmt.Sprintf("has had no reply from %.200q in %v. Unless its tasks take that long, note that %s", r.command, silentTime, howToReply))
		}
	}
	return notes
}
