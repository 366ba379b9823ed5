package selector

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/bits-and-blooms/bitset"

	"salvo/internal/node/slots"
	"salvo/internal/units"
	"salvo/schema"
)

// Fleet is what a Selector must know of the workers.
type Fleet struct {
	Workers []Worker // those that are there
	// Absent lists the capacities of workers that have left, and the most that each node
	// may have whose worker is overdue. A task that fits one of these is worth waiting with.
	Absent []schema.Resources
	// Missing has an entry for each such worker, and none for those that are there.
	Missing  []schema.Resources
	Complete bool      // the job itself will start no worker on another node
	Starting bool      // it is starting some now, so the best place for an MPI task is not known yet
	Deadline time.Time // by which tasks must have ended; zero for none
}

// Worker is one worker of a Fleet.
type Worker struct {
	ID, Host string
	slots.Supply
	Active bool // it takes tasks now
}

// fleet is a Fleet at one moment.
type fleet struct {
	Fleet
	now   time.Time
	timed bool // what is eligible depends on now
	// known caches audienceOf, up to maxKnown demands.
	known map[slots.Demand]*audience
}

const maxKnown = 1024

func newFleet(f Fleet, now time.Time) fleet {
	timed := !f.Deadline.IsZero() || slices.ContainsFunc(f.Workers, func(w Worker) bool { return !w.Deadline.IsZero() })
	return fleet{Fleet: f, now: now, timed: timed, known: map[slots.Demand]*audience{}}
}

// fate is what a task can expect of a fleet.
type fate uint8

const (
	served   fate = iota // a worker that is there can run it, though that one may be paused
	unserved             // only a worker that is absent, or has more time left, could
	unfit                // no worker that the job has known of is large enough
	tooLong              // it cannot end before the job must stop
	refused              // the job itself cannot meet its request, whatever workers join
)

// audience is the workers that may take a task now.
type audience struct {
	workers bitset.BitSet // by their place in Fleet.Workers
	fate    fate
	gang    gangFate
}

func (a *audience) equal(other *audience) bool {
	return a == other || a.fate == other.fate && a.gang == other.gang && a.workers.IsSuperSet(&other.workers) && other.workers.IsSuperSet(&a.workers)
}

// audienceOf applies slots.Eligible to every worker. A task avoids a host only if some
// other takes tasks and can run it.
func (f *fleet) audienceOf(demand slots.Demand) *audience {
	if a := f.known[demand]; a != nil {
		return a
	}
	a := f.judge(demand)
	if demand.Avoid != 0 && a.workers.None() {
		a = f.judge(demand.Anywhere())
	}
	if len(f.known) == maxKnown {
		clear(f.known)
	}
	f.known[demand] = a
	return a
}

// refusedDemand stands for the demands of all refused tasks, which so need only one queue.
var refusedDemand = slots.Demand{Resources: schema.Resources{Cores: math.MaxInt}}

func (s *Selector) unlessRefused(demand slots.Demand) slots.Demand {
	if s.refusal(demand) != "" {
		return refusedDemand
	}
	return demand
}

// refusal says why the job cannot meet a demand, whatever workers join, or returns "".
func (s *Selector) refusal(demand slots.Demand) string {
	if reason := s.config.Declared.Refusal(slots.Demand{Shared: demand.Shared}, ""); reason != "" {
		return reason
	} else if !s.kinds.Admit(demand) {
		return slots.TooManyKinds
	}
	return ""
}

func (f *fleet) judge(demand slots.Demand) *audience {
	if demand.Resources == refusedDemand.Resources {
		return &audience{fate: refused}
	} else if !slots.Eligible(slots.Demand{MaxTime: demand.MaxTime}, slots.Supply{Deadline: f.Deadline}, f.now) {
		return &audience{fate: tooLong}
	}
	a := &audience{fate: unfit}
	if slices.ContainsFunc(f.Absent, demand.FitsWorker) {
		a.fate = unserved
	}
	for i := range f.Workers {
		switch w := &f.Workers[i]; {
		case slots.Eligible(demand, w.Supply, f.now):
			a.fate = served
			a.workers.SetTo(uint(i), w.Active)
		case demand.FitsWorker(w.Capacity):
			a.fate = min(a.fate, unserved)
		}
	}
	if demand.Ranks > 1 && a.fate != served {
		f.judgeGang(demand, a)
	}
	return a
}

// SetFleet replaces what the Selector knows of the workers, from the next Queues on.
func (s *Selector) SetFleet(f Fleet) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nextFleet = &f
	s.Wake()
}

// ExpectWorkers says whether workers may yet join from outside. While they may, no task
// is unplaceable.
func (s *Selector) ExpectWorkers(expecting bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expecting = expecting
	s.Wake()
}

// Misfit says why a task is unplaceable.
func (s *Selector) Misfit(task *schema.Task) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if reason := s.refusal(slots.DemandOf(task)); reason != "" {
		return reason
	} else if reason := s.fleet.ranksMisfit(slots.DemandOf(task)); reason != "" {
		return reason
	}
	need := task.Resources
	var most schema.Resources
	for _, w := range s.fleet.Workers {
		most = slots.Most(most, w.Capacity)
	}
	for _, capacity := range s.fleet.Absent {
		most = slots.Most(most, capacity)
	}
	var lacks []string
	if need.Cores > most.Cores {
		lacks = append(lacks, fmt.Sprintf("needs cores=%d and the largest worker has %d", need.Cores, most.Cores))
	}
	if need.Memory > most.Memory {
		lacks = append(lacks, fmt.Sprintf("needs memory=%s and the largest worker has %s", units.FormatSize(need.Memory), units.FormatSize(most.Memory)))
	}
	if !need.FitsGPUs(most) {
		lacks = append(lacks, fmt.Sprintf("needs gpus=%s and the largest worker has %d", need.GPUText(), most.GPUs))
	}
	known := slots.Declared{Shared: s.config.Declared.Shared, Node: most.Needs}
	if reason := known.Refusal(slots.Demand{Resources: need}, "the largest worker"); reason != "" {
		lacks = append(lacks, reason)
	}
	if lacks == nil && need.Needs != "" {
		return "no one worker has its cores, memory, GPUs and named resources together"
	} else if lacks == nil {
		return "no one worker has its cores, memory and GPUs together"
	}
	return strings.Join(lacks, "; ")
}

// describe returns a demand in the words of a task's options.
func describe(demand slots.Demand) string {
	text := slots.Describe(demand.Resources)
	if demand.Ranks > 1 {
		text = fmt.Sprintf("room, with the others, for mpi-ranks=%d %s", demand.Ranks, slots.Describe(demand.Rank()))
	}
	if demand.MaxTime > 0 {
		text += " maxtime=" + units.ExactTime(demand.MaxTime)
	}
	return text
}
