package check

import (
	"fmt"
	"slices"

	"salvo/internal/node/slots"
	"salvo/schema"
)

// noteRanks keeps the most ranks that any task has of one size.
func (r *Report) noteRanks(task *schema.Task) {
	rank := task.Resources
	rank.Needs = "" // a scheduler knows nothing of these
	i := slices.IndexFunc(r.MPI, func(s Shape) bool { return s.Resources == rank })
	switch {
	case i >= 0:
		r.MPI[i].Ranks = max(r.MPI[i].Ranks, task.Ranks)
	case len(r.MPI) < MaxShapes:
		r.MPI = append(r.MPI, Shape{Resources: rank, Ranks: task.Ranks})
	}
}

// RanksMisfit says why some MPI task could not run on all these nodes together, which where describes.
func (r *Report) RanksMisfit(nodes []schema.Resources, where string) error {
	for _, task := range r.MPI {
		room := 0
		for _, node := range nodes {
			room += min(slots.Times(task.Resources, node), task.Ranks)
		}
		if room < task.Ranks {
			return fmt.Errorf("a task needs mpi-ranks=%d of %s, and there is room for %d such ranks on %s", task.Ranks, slots.Describe(task.Resources), room, where)
		}
	}
	return nil
}
