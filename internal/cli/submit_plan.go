package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/cluster/submit"
	"salvo/internal/input/check"
	"salvo/internal/units"
	"salvo/internal/view/terminal"
)

// maxRequest bounds each count in a request, far above any cluster.
const maxRequest = 1_000_000

// startPlan returns what the flags and the site's profile settle, before any task is read.
func (a *App) startPlan(ctx context.Context, f *submitFlags) (*submit.Plan, *submit.Profile, error) {
	for _, count := range []struct {
		name         string
		value, least int
	}{{"nodes", f.nodes, 1}, {"cores-per-node", f.cores, 1}, {"gpus-per-node", f.gpus, 0}, {"workers", f.workers, 0}, {"resubmit", f.resubmit, 0}} {
		if f.set.Changed(count.name) && (count.value < count.least || count.value > maxRequest) {
			return nil, nil, fmt.Errorf("--%s must be from %d to %d", count.name, count.least, maxRequest)
		}
	}
	if f.set.Changed("hosts") {
		return nil, nil, errors.New("--hosts is for salvo run: a batch job gets its nodes from the scheduler")
	}
	program, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	profile, err := submit.FindProfile(f.site, a.Env, program)
	if err != nil {
		return nil, nil, err
	}
	usual := profile.Defaults
	plan := &submit.Plan{
		Program: program, Workers: f.workers, Resubmit: f.resubmit, Grace: time.Duration(f.run.grace),
		Shape: submit.Shape{
			Nodes:  max(int(usual.Nodes), 1),
			Cores:  cmp.Or(f.cores, int(usual.CoresPerNode)),
			Memory: cmp.Or(int64(f.memory), usual.MemoryPerNode.Bytes),
			GPUs:   f.gpus,
			Time:   cmp.Or(time.Duration(f.time), usual.Time.Duration),
			Queue:  cmp.Or(f.queue, usual.Queue),
		},
		Extra:               slices.Concat(profile.SchedulerArgs, f.extra),
		ParallelEnvironment: cmp.Or(f.environment, profile.ParallelEnvironment),
		MemoryResource:      profile.MemoryResource,
		TimeAttribute:       profile.TimeAttribute,
	}
	if f.set.Changed("nodes") {
		plan.Shape.Nodes = f.nodes
	}
	if plan.Folder, err = os.Getwd(); err != nil {
		return nil, nil, err
	}
	if name := cmp.Or(f.run.scheduler, profile.Scheduler); name != "" {
		plan.Scheduler, err = scheduler.Canonical(name)
	} else {
		plan.Scheduler, err = submit.Discover(ctx, a.Env)
	}
	if plan.Scheduler == scheduler.HTCondor && f.queue != "" && len(profile.Queues) == 0 {
		err = errors.New("HTCondor has no queues: pass what the pool wants with --scheduler-arg")
	}
	return plan, profile, err
}

// fitPlan sizes the request to the tasks where the user left it open, and
// refuses one that could not run them or that the site would kill.
func (a *App) fitPlan(ctx context.Context, f *submitFlags, plan *submit.Plan, profile *submit.Profile, tasks check.Report) error {
	shape, largest := &plan.Shape, tasks.Largest
	if shape.Cores == 0 {
		shape.Cores = submit.WholeNode(ctx, a.Env, plan.Scheduler, shape.Nodes)
	}
	if f.cores == 0 && shape.Cores > 0 {
		shape.Cores = max(shape.Cores, largest.Cores)
		a.sayf("asking for %s a node; --cores-per-node changes that", units.Counted(uint64(shape.Cores), "core"))
	}
	if f.memory == 0 && shape.Memory > 0 {
		shape.Memory = max(shape.Memory, largest.Memory)
	}
	if largest.GPUs > 0 && !f.set.Changed("gpus-per-node") && len(plan.Extra) == 0 {
		shape.GPUs = largest.GPUs
		a.sayf("asking for %s a node; --gpus-per-node changes that", units.Counted(uint64(shape.GPUs), "GPU"))
	}
	if err := f.misfit(*shape, tasks); err != nil && !f.allowInvalid {
		return fmt.Errorf("%w; nothing was submitted (--allow-invalid submits anyway)", err)
	}
	request := submit.QueueRequest{
		Queue: shape.Queue, Nodes: shape.Nodes, Cores: shape.Cores, Time: shape.Time, Jobs: 1 + plan.Workers,
		Memory: cmp.Or(shape.Memory*int64(shape.Nodes), largest.Memory),
	}
	landing, err := profile.Route(request)
	if err != nil {
		return err
	}
	if landing != nil {
		a.sayf("the job will land in queue %s", landing)
		shape.Queue = landing.Via.Name
	}
	if landing != nil && plan.Workers > 0 && shape.Nodes > 1 {
		request.Nodes, request.Memory = 1, cmp.Or(shape.Memory, largest.Memory)
		if landing, err = profile.Route(request); err != nil {
			return fmt.Errorf("a worker job: %w", err)
		}
		a.sayf("its worker jobs will land in queue %s", landing)
	}
	if profile.MemoryFromQueue {
		shape.Memory = 0
	} else if shape.Memory == 0 && shape.Cores > 0 && largest.Memory > 0 {
		a.sayf("tasks ask for up to %s of memory: if the site's default is less, give --memory-per-node", units.FormatSize(largest.Memory))
	}
	return plan.Complete(ctx, a.Env)
}

// misfit says why some task could never run in a batch job of that shape.
func (f *submitFlags) misfit(shape submit.Shape, tasks check.Report) error {
	largest := tasks.Largest
	switch longest := time.Duration(largest.MaxTime * float64(time.Second)); {
	case tasks.Invalid > 0:
		return fmt.Errorf("%s has %s", terminal.Printable(tasks.Source), units.Counted(tasks.Invalid, "invalid task"))
	case shape.Cores > 0 && largest.Cores > shape.Cores && !f.set.Changed("slots"):
		return fmt.Errorf("a task needs %d cores, and --cores-per-node is %d", largest.Cores, shape.Cores)
	case shape.Memory > 0 && largest.Memory > shape.Memory:
		return fmt.Errorf("a task needs %s of memory, and --memory-per-node is %s", units.FormatSize(largest.Memory), units.FormatSize(shape.Memory))
	case f.set.Changed("gpus-per-node") && largest.GPUs > shape.GPUs:
		return fmt.Errorf("a task needs %s, and --gpus-per-node is %d", units.Counted(uint64(largest.GPUs), "GPU"), shape.GPUs)
	case shape.Time > 0 && longest >= shape.Time && !f.run.startAnyway:
		return fmt.Errorf("a task has a maxtime of %s, which does not fit in a --time of %s", units.FormatTime(longest), units.FormatTime(shape.Time))
	}
	return nil
}
