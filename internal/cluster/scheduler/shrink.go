package scheduler

import (
	"context"
	"slices"
	"strings"
)

// CanShrink reports whether the batch job can give nodes back and go on. Slurm allows that, but not
// for a heterogeneous job, nor for the node of the batch script.
func (a *Allocation) CanShrink() bool {
	s, is := a.batch.(*slurm)
	return is && a.Scheduler == Slurm && s.groups == nil && len(a.Nodes) > 1 && len(a.Remote()) < len(a.Nodes)
}

// Shrink gives some nodes back, if CanShrink holds. They include any that were given back before.
// Slurm kills what the job still runs on them.
func (a *Allocation) Shrink(ctx context.Context, without []string) error {
	var kept []string
	for _, node := range a.Nodes {
		if !slices.Contains(without, node.Name) {
			kept = append(kept, node.Name)
		}
	}
	// Inside a job, scontrol would write two scripts into the current folder.
	env := a.batch.(*slurm).env.without(names{"SLURM_JOBID", "SLURM_JOB_ID"})
	_, err := env.ask(ctx, "scontrol", "update", "JobId="+a.JobID, "NodeList="+strings.Join(kept, ","))
	return err
}
