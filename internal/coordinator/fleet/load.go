package fleet

import (
	"time"

	"salvo/schema"
)

// Load is how much the workers have in hand, as of their last heartbeats.
type Load struct {
	Cores   int           // all those of the workers that take tasks, and the busy ones of the others
	Running int           // tasks
	Oldest  time.Duration // for which one of those has run
}

// Load sums up the workers that are present.
func (r *Roster) Load() (load Load) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.members {
		if !m.present() {
			continue
		}
		if load.Running += m.Running; m.State == schema.WorkerActive && !r.paused {
			load.Cores += m.Capacity.Cores
		} else {
			load.Cores += m.Busy.Cores
		}
		if len(m.Longest) > 0 {
			load.Oldest = max(load.Oldest, time.Duration(m.Longest[0].Seconds*float64(time.Second)))
		}
	}
	return load
}

// CoresOf returns the cores of the last worker on one of the job's own nodes, or 0.
func (r *Roster) CoresOf(name string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := r.nodes[name]; n != nil && n.member != nil {
		return n.member.Capacity.Cores
	}
	return 0
}
