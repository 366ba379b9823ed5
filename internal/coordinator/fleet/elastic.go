package fleet

import (
	"cmp"
	"slices"

	"salvo/internal/node/slots"
	"salvo/schema"
)

// Offers describes the workers, also those that have gone lately.
func (r *Roster) Offers() (offers []slots.Offer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.members {
		offers = append(offers, slots.Offer{
			Lineage: m.lineage, Active: m.State == schema.WorkerActive, Worked: m.Ended > 0 || m.Busy.Cores > 0 || m.inGang,
			Capacity: m.Capacity, Busy: m.Busy, Deadline: m.deadline, OnlyGPUs: r.onlyGPUs(m),
		})
	}
	return offers
}

func (r *Roster) onlyGPUs(m *member) bool {
	return r.config.OnlyGPUs != nil && m.Capacity.GPUs > 0 && r.config.OnlyGPUs(m.lineage)
}

// Retire has the workers of some lineages leave once their tasks have ended.
func (r *Roster) Retire(lineages []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, lineage := range lineages {
		if m := r.byLineage[lineage]; m != nil && !m.retired {
			m.retired = true
			r.config.Nudge(m.ID)
		}
	}
}

// KeepIdle says whether workers are to stay in spite of their --idle-exit.
func (r *Roster) KeepIdle(keep bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.orders.Stay != keep {
		r.orders.Stay = keep
		r.config.Nudge()
	}
}

// Spare returns those of the job's other nodes that run nothing, and that are no larger than one
// which it would keep. So a retry with more memory has as much room as before.
func (r *Roster) Spare() (names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var kept []schema.Resources
	var idle []*node
	for _, listed := range r.config.Nodes {
		n := r.nodes[listed.Name]
		if !n.hasWorker() || n.released {
			continue
		}
		if m := n.member; !n.Local && m.Running == 0 && m.Busy.Cores == 0 && !m.held {
			idle = append(idle, n)
		} else if m.State == schema.WorkerActive && !slices.Contains(kept, m.Capacity) {
			kept = append(kept, m.Capacity)
		}
	}
	slices.SortStableFunc(idle, func(a, b *node) int {
		x, y := a.member.Capacity, b.member.Capacity
		return cmp.Or(y.GPUs-x.GPUs, cmp.Compare(y.Memory, x.Memory), y.Cores-x.Cores)
	})
	for _, n := range idle {
		if slices.ContainsFunc(kept, n.member.Capacity.Fits) {
			names = append(names, n.Name)
		} else {
			kept = append(kept, n.member.Capacity)
		}
	}
	return names
}

// Release has the workers on some nodes leave, and starts no other there. It returns all the nodes
// that were released and whose workers have left.
func (r *Roster) Release(names []string) (empty []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range names {
		r.nodes[name].released = true
		r.config.Nudge(r.nodes[name].member.ID)
	}
	for _, listed := range r.config.Nodes {
		if n := r.nodes[listed.Name]; n.released && !n.hasWorker() {
			empty = append(empty, n.Name)
		}
	}
	return empty
}

// Reclaim undoes Release for the nodes that the job still has.
func (r *Roster) Reclaim(has func(name string) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, n := range r.nodes {
		n.released = n.released && !has(name)
	}
}
