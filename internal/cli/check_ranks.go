package cli

import (
	"cmp"
	"context"
	"math"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/input/check"
	"salvo/schema"
)

// ranksMisfit says why some MPI task could not run in the batch job around this command. Outside
// one, the nodes that the tasks are meant for are not known.
func (a *App) ranksMisfit(report *check.Report) error {
	if len(report.MPI) == 0 {
		return nil
	}
	allocation, _ := scheduler.Detect(context.Background(), scheduler.Options{Env: a.Env}) // run tells why it cannot be read
	if allocation == nil || allocation.JobID == "" {
		return nil
	}
	var nodes []schema.Resources
	for _, n := range allocation.Nodes {
		nodes = append(nodes, schema.Resources{
			Cores: cmp.Or(n.Cores, math.MaxInt32), Memory: cmp.Or(n.Memory, math.MaxInt64), GPUs: max(cmp.Or(n.GPUs, math.MaxInt32), 0),
		})
	}
	return report.RanksMisfit(nodes, "the nodes of batch job "+allocation.JobID)
}
