package ledger

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"salvo/internal/units"
	"salvo/schema"
)

// Fleet is what a window must know of the workers.
type Fleet struct {
	Workers  []schema.Worker    // all that ever joined
	Complete bool               // no other is expected
	Late     []schema.Resources // the most that each node has whose worker is overdue, but may yet come
}

// fleetView is a Fleet, digested for questions that are asked of every task.
type fleetView struct {
	complete bool
	late     []schema.Resources
	hosts    map[string]string // by worker
	active   int
	slots    int
	smallest int
	shapes   []shape
}

// shape is a capacity that some workers have.
type shape struct {
	schema.Resources
	present bool     // one of them has not left
	hosts   []string // up to two of those that take tasks
}

// SetFleet replaces what the window knows of the workers.
func (w *Window) SetFleet(fleet Fleet, now time.Time) {
	view := fleetView{complete: fleet.Complete, late: fleet.Late, hosts: make(map[string]string, len(fleet.Workers))}
	index := map[schema.Resources]int{}
	for _, worker := range fleet.Workers {
		view.hosts[worker.ID] = worker.Host
		if _, known := index[worker.Capacity]; !known {
			index[worker.Capacity] = len(view.shapes)
			view.shapes = append(view.shapes, shape{Resources: worker.Capacity})
		}
		s := &view.shapes[index[worker.Capacity]]
		s.present = s.present || worker.State != schema.WorkerLeft && worker.State != schema.WorkerLost
		if worker.State != schema.WorkerActive {
			continue
		}
		if len(s.hosts) < 2 && !slices.Contains(s.hosts, worker.Host) {
			s.hosts = append(s.hosts, worker.Host)
		}
		if view.active++; view.active == 1 || worker.Capacity.Cores < view.smallest {
			view.smallest = worker.Capacity.Cores
		}
		view.slots += worker.Capacity.Cores
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fleet = view
	parked := w.parked
	w.parked = nil
	for i := range parked {
		if w.place(&parked[i], now) {
			w.requeue(&parked[i])
		}
	}
	signal(w.Ready)
	w.lighter.Broadcast()
}

// SetDeadline makes the window shelve tasks whose maxtime reaches past it.
func (w *Window) SetDeadline(deadline time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.deadline = deadline
}

// place reports whether a task may be published. If not, it has been shelved,
// parked or given its row.
func (w *Window) place(it *item, now time.Time) bool {
	if it.MaxTime > 0 && !w.deadline.IsZero() && it.MaxTime > w.deadline.Sub(now) {
		l := &w.loads[it.lane]
		l.tasks, l.bytes, l.shelved = l.tasks-1, l.bytes-len(it.Command), l.shelved+1
		w.acquit(it.ID)
		w.lighter.Broadcast()
		signal(w.RowsDue) // the job may be over
		return false
	}
	var ever, present, elsewhere bool
	for i := range w.fleet.shapes {
		if s := &w.fleet.shapes[i]; it.Fits(s.Resources) {
			ever, present = true, present || s.present
			elsewhere = elsewhere || len(s.hosts) > 1 || len(s.hosts) == 1 && s.hosts[0] != it.Avoid
			if present && it.Avoid == "" {
				return true
			}
		}
	}
	switch {
	case present:
		if !elsewhere {
			it.Avoid = ""
		}
		return true
	case !ever && w.fleet.complete && !slices.ContainsFunc(w.fleet.late, it.Fits):
		w.decide(it, schema.Unplaceable, w.fleet.misfit(it.Resources), "", now)
	default:
		w.parked = append(w.parked, *it)
	}
	w.acquit(it.ID)
	return false
}

// misfit says why no worker has room for need.
func (v *fleetView) misfit(need schema.Resources) string {
	var most schema.Resources
	for _, s := range v.shapes {
		most = schema.Resources{Cores: max(most.Cores, s.Cores), Memory: max(most.Memory, s.Memory), GPUs: max(most.GPUs, s.GPUs)}
	}
	var lacks []string
	if need.Cores > most.Cores {
		lacks = append(lacks, fmt.Sprintf("needs cores=%d and the largest worker has %d", need.Cores, most.Cores))
	}
	if need.Memory > most.Memory {
		lacks = append(lacks, fmt.Sprintf("needs memory=%s and the largest worker has %s", units.FormatSize(need.Memory), units.FormatSize(most.Memory)))
	}
	if need.GPUs > most.GPUs {
		lacks = append(lacks, fmt.Sprintf("needs gpus=%d and the largest worker has %d", need.GPUs, most.GPUs))
	}
	if lacks == nil {
		return "no one worker has its cores, memory and GPUs together"
	}
	return strings.Join(lacks, "; ")
}
