package schema

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// Times returns so many of r together. Shares that fill one GPU or more come to whole ones.
func (r Resources) Times(n int) Resources {
	times := func(amount, _ int64) int64 { return min(amount, math.MaxInt64/2/int64(max(n, 1))) * int64(n) }
	r.Cores, r.GPUs, r.Memory, r.Needs = r.Cores*n, r.GPUs*n, times(r.Memory, 0), r.Needs.Merge("", times)
	if r.GPUShare > 0 {
		if onEach := int(WholeGPU / r.GPUShare); n > onEach || GPUShare(n)*r.GPUShare == WholeGPU {
			r.GPUs, r.GPUShare = (n+onEach-1)/onEach, 0
		}
		r.GPUShare *= GPUShare(n)
	}
	return r
}

// Total returns what the whole task needs: its Resources, once for each rank.
func (t *Task) Total() Resources {
	if t.Ranks <= 1 {
		return t.Resources
	}
	return t.Times(t.Ranks)
}

// Part is the ranks of an MPI task that run on one host.
type Part struct {
	Worker string // that starts them; empty in a Result
	Host   string
	Ranks  int
}

// FormatParts returns parts as Result.Ranks has them.
func FormatParts(parts []Part) string {
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.Host + ":" + strconv.Itoa(part.Ranks)
	}
	return strings.Join(texts, ",")
}

// Parts returns where the ranks of an MPI task ran, and nil for any other attempt.
func (r *Result) Parts() (parts []Part) {
	for text := range strings.SplitSeq(r.Ranks, ",") {
		colon := strings.LastIndexByte(text, ':')
		if ranks, err := strconv.Atoi(text[colon+1:]); err == nil && colon >= 0 && ranks > 0 {
			parts = append(parts, Part{Host: text[:colon], Ranks: ranks})
		}
	}
	return parts
}

// GangOrders is the part of a worker's Orders that concerns gangs. A gang is the whole
// workers that run one MPI task together. Its first worker runs the command, and reports.
type GangOrders struct {
	// Hold, if not 0, keeps the worker from starting other tasks. Each hold has a new number.
	Hold uint64
	// ID is the assignment of the gang that the worker runs in, or 0. A worker ends what it
	// runs for any other gang.
	ID   uint64
	Gone []string // for the first worker: those of the others that have gone

	// The rest is sent until the worker has joined the gang.
	Task  *Task
	Mark  string // by which the attempt's processes are known on every host
	Ranks int    // to run here; 0 if another worker starts those of this host
	Parts []Part // for the first worker, whose own comes first
}

// GangState is the part of a Heartbeat that concerns gangs.
type GangState struct {
	Ready  uint64 // the Hold that the worker obeys, once it runs nothing
	Joined uint64 // the ID of the last gang that it was told to run in

	Typical time.Duration // what its recent tasks took; 0 if it has ended none
	Oldest  time.Duration // for how long its oldest task has run
	Empties time.Duration // in how long it expects its running tasks to have ended
}

// GangCall is what the first worker of a gang asks of another. Asking again changes nothing.
type GangCall struct {
	Gang uint64
	// Serial numbers the commands to run, from 1. With 0 the attempt is over, and the
	// worker is to kill what is left of it.
	Serial  int
	Command string
	Env     []string // KEY=value, over the task's own
	Stop    bool     // send the command TERM, and KILL after the grace
}

// GangAnswer answers a GangCall.
type GangAnswer struct {
	Done bool // if not, ask again

	// These are about a command.
	Exit           int
	Stdout, Stderr []byte

	// These are about all that the worker did for the attempt.
	Stopped            bool   // it was stopped before the attempt was over
	OutOfMemory        string // the reason, if a command passed the memory limit
	UserCPU, SystemCPU time.Duration
	MaxRSS             int64
}
