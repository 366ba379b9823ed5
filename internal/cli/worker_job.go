package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"salvo/broker"
	"salvo/internal/client"
	"salvo/internal/cluster/scheduler"
	"salvo/internal/cluster/submit"
	"salvo/internal/store/jobdir"
	"salvo/internal/units"
	"salvo/schema"
	"salvo/worker"
)

// keepWorkerJob is keepWorker, and records what a batch job around the worker gives to the job.
func (a *App) keepWorkerJob(ctx context.Context, f *workerFlags, args []string) error {
	if f.launched != "" || len(args) == 0 || scheduler.JobID(a.Env) == "" {
		return a.keepWorker()
	}
	began := time.Now()
	cores := a.grantedCores(ctx)
	if !f.pooled {
		key, err := submit.GrantKey(args[0], a.Env)
		if err != nil {
			a.sayf("%v", err)
			return nil
		}
		defer submit.KeepGrant(args[0], key, cores, began)()
		return a.keepWorker()
	}
	lease, err := submit.TakeLease(args[0], a.Env)
	if err != nil {
		return err
	}
	defer submit.KeepGrant(args[0], lease.Key, cores, began)()
	// A site that grants only whole nodes makes the lease run out before the time limit.
	leaveBy := began.Add(time.Duration(lease.CoreSeconds() / float64(cores) * float64(time.Second)))
	return a.keepWorker("--lineage="+lease.Key, fmt.Sprint("--leave-by=", leaveBy.UnixMilli()))
}

// workEachStart works for one start of the job after another, for as long as another may come.
func (a *App) workEachStart(ctx context.Context, f *workerFlags, job string, config worker.Config) error {
	dir, err := client.OpenNow(job)
	if err != nil {
		return err
	}
	if f.leaveBy != 0 {
		config.Deadline, config.AskDeadline = units.Earlier(config.Deadline, time.UnixMilli(f.leaveBy)), nil
	}
	config.Outlast = true
	for wait, ended := time.Duration(f.wait), ""; ; wait = submit.RejoinWait {
		config.Access, err = a.awaitStart(ctx, dir, ended, units.Earlier(time.Now().Add(wait), config.Deadline))
		if ended = dir.Holder(); errors.Is(err, errNoStart) {
			a.sayf("%v", err)
			return nil
		}
		if err := a.join(ctx, config, err); !errors.Is(err, worker.ErrStartEnded) {
			return err
		}
	}
}

var errNoStart = errors.New("leaving")

// awaitStart returns the way into the next start of the job, once the one with the holder ended has gone.
func (a *App) awaitStart(ctx context.Context, dir *jobdir.Dir, ended string, until time.Time) (broker.Access, error) {
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer time.AfterFunc(time.Until(until), func() { stop(fmt.Errorf("%w, as the job has not started in time", errNoStart)) }).Stop()
	for ended != "" && dir.Holder() == ended && waiting.Err() == nil {
		time.Sleep(time.Second / 4)
	}
	go func() {
		if submit.AwaitAbandoned(waiting, dir, a.Env) == nil {
			stop(fmt.Errorf("%w, as the job has no main batch job any more", errNoStart))
		}
	}()
	search := workerFlags{wait: timeValue(time.Until(until) + time.Minute), waitGiven: true}
	access, err := search.awaitJob(waiting, []string{dir.Path})
	if err != nil && waiting.Err() != nil {
		err = context.Cause(waiting)
	}
	return access, err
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
