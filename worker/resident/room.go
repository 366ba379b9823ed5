package resident

import (
	"slices"

	"salvo/worker/process"
)

// claim is the memory and the GPUs that a command or a program was granted. The worker grants them
// anew when a task ends, but an idle program still occupies them.
type claim struct {
	memory  int64
	gpus    []int
	share   float64         // of each of those
	leaving <-chan struct{} // nil until its program is retired, and closed once that has ended
}

// claimOf returns nil for a task that was granted neither.
func claimOf(spec process.Spec) *claim {
	if spec.Task.Memory == 0 && len(spec.GPUs) == 0 {
		return nil
	}
	c := &claim{memory: spec.Task.Memory, gpus: slices.Clone(spec.GPUs), share: 1}
	if spec.Task.GPUShare > 0 {
		c.share = spec.Task.GPUShare.Fraction()
	}
	return c
}

// makeRoom records a claim, if there is one, and returns once no idle program is in its way.
func (e *Executor) makeRoom(c *claim) {
	if c == nil {
		return
	}
	e.mu.Lock()
	e.claims[c] = struct{}{}
	var leaving []<-chan struct{}
	if e.tidier != nil || e.leaving > 0 {
		e.retireIdle(func(p *program) bool { return p.claim != nil && e.crowds(p.claim, c, false) })
		for other := range e.claims {
			if other.leaving != nil && e.crowds(other, c, true) {
				leaving = append(leaving, other.leaving)
			}
		}
	}
	e.mu.Unlock()
	for _, ended := range leaving {
		<-ended
	}
}

// crowds reports whether two claims have a part in something of which more is claimed than there is.
// The caller holds mu.
func (e *Executor) crowds(a, b *claim, withLeaving bool) bool {
	const roundingError = 1e-6
	memory, loads := int64(0), map[int]float64{}
	for c := range e.claims {
		if c.leaving == nil || withLeaving {
			memory += c.memory
			for _, gpu := range c.gpus {
				loads[gpu] += c.share
			}
		}
	}
	return a.memory > 0 && b.memory > 0 && memory > e.memory ||
		slices.ContainsFunc(a.gpus, func(gpu int) bool { return loads[gpu] > 1+roundingError && slices.Contains(b.gpus, gpu) })
}

func (e *Executor) release(c *claim) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if c != nil && c.leaving != nil {
		e.leaving--
	}
	delete(e.claims, c)
}
