package cli

import (
	"cmp"
	"context"
	"runtime"
	"time"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/cluster/submit"
	"salvo/schema"
	"salvo/worker"
)

// keepWorkerJob is keepWorker, and records what a batch job around the worker gives to the job.
func (a *App) keepWorkerJob(ctx context.Context, f *workerFlags, args []string) error {
	if f.launched != "" || len(args) == 0 || scheduler.JobID(a.Env) == "" {
		return a.keepWorker()
	}
	began := time.Now()
	defer submit.KeepGrant(args[0], "", a.grantedCores(ctx), began)()
	return a.keepWorker()
}

// grantedCores returns the cores that the batch job has on this node.
func (a *App) grantedCores(ctx context.Context) int {
	grant, _, _ := a.ownGrant(ctx) // the worker itself tells of a failure
	return cmp.Or(grant.Cores, runtime.NumCPU())
}

// takeOwnGrant gives the worker what the batch job around it has on this node, and its walltime.
func (a *App) takeOwnGrant(ctx context.Context, config *worker.Config) {
	grant, allocation, err := a.ownGrant(ctx)
	if err != nil {
		a.sayf("%v: the worker takes the size of this host", err)
		return
	}
	config.Grant, config.AskDeadline = grant, allocation.Deadline
	if config.Deadline, err = allocation.Deadline(ctx); err != nil {
		a.sayf("%v", err)
	}
}

func (a *App) ownGrant(ctx context.Context) (grant schema.Resources, allocation *scheduler.Allocation, err error) {
	if allocation, err = scheduler.Detect(ctx, scheduler.Options{Env: a.Env}); err != nil {
		return grant, nil, err
	}
	for _, node := range allocation.Nodes {
		if node.Local {
			grant = schema.Resources{Cores: node.Cores, Memory: node.Memory, GPUs: node.GPUs}
		}
	}
	return grant, allocation, nil
}
