package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"salvo/internal/cluster/pool"
	"salvo/internal/cluster/scheduler"
	"salvo/internal/input/check"
	"salvo/internal/node/host"
	"salvo/internal/units"
	"salvo/schema"
)

// Options is what the user asked of submit. The site's profile and the tasks
// settle what is left at zero.
type Options struct {
	Shape Shape
	// GPUsGiven tells a Shape.GPUs of 0 that the user typed from one left open.
	GPUsGiven bool
	// SlotsGiven says that workers may hand out more cores than their node has.
	SlotsGiven   bool
	ReserveCores int // of the first node
	MostNodes    int // that the tasks could use, worker jobs included; 0 if not known

	Scheduler           string
	Site                string // the profile's path, as FindProfile takes it
	Extra               []string
	Account, QOS        string
	ParallelEnvironment string
	Workers, Resubmit   int
	Pool                *pool.Terms // with Most, Budget and IdleExit, for --workers auto
	Grace               time.Duration
	AllowInvalid        bool // plan even for tasks that are invalid or cannot fit
	StartAnyway         bool // tasks start even if their maxtime outlasts the batch job

	Env []string
	Say func(format string, args ...any) // tells the user what was chosen for them
}

// Planner makes a Plan in two steps, so that a wrong option or profile is
// refused before a long input is read.
type Planner struct {
	options Options
	profile *Profile
	plan    *Plan
}

// NewPlanner settles all that does not depend on the tasks.
func NewPlanner(ctx context.Context, asked Options) (*Planner, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	profile, err := FindProfile(asked.Site, asked.Env, program)
	if err != nil {
		return nil, err
	}
	usual := profile.Defaults
	plan := &Plan{
		Program: program, Workers: asked.Workers, Resubmit: asked.Resubmit, Grace: asked.Grace, Account: asked.Account, QOS: asked.QOS,
		Shape: Shape{
			Nodes:  cmp.Or(asked.Shape.Nodes, int(usual.Nodes), 1),
			Cores:  cmp.Or(asked.Shape.Cores, int(usual.CoresPerNode)),
			Memory: cmp.Or(asked.Shape.Memory, usual.MemoryPerNode.Bytes),
			GPUs:   asked.Shape.GPUs,
			Time:   cmp.Or(asked.Shape.Time, usual.Time.Duration),
			Queue:  cmp.Or(asked.Shape.Queue, usual.Queue),
		},
		Extra:               slices.Concat(profile.SchedulerArgs, asked.Extra),
		ParallelEnvironment: cmp.Or(asked.ParallelEnvironment, profile.ParallelEnvironment),
		MemoryResource:      profile.MemoryResource,
		TimeAttribute:       profile.TimeAttribute,
	}
	if asked.MostNodes > 0 {
		plan.Shape.Nodes = min(plan.Shape.Nodes, asked.MostNodes)
		plan.Workers = min(plan.Workers, asked.MostNodes-plan.Shape.Nodes)
	}
	if mask, known := host.Umask(); known {
		plan.Umask = fmt.Sprintf("%04o", mask)
	}
	if plan.Folder, err = os.Getwd(); err != nil {
		return nil, err
	}
	if name := cmp.Or(asked.Scheduler, profile.Scheduler); name != "" {
		plan.Scheduler, err = scheduler.Canonical(name)
	} else {
		plan.Scheduler, err = Discover(ctx, asked.Env)
	}
	if plan.Scheduler == scheduler.HTCondor && asked.Shape.Queue != "" && len(profile.Queues) == 0 {
		err = errors.New("HTCondor has no queues: pass what the pool wants with --scheduler-arg")
	}
	return &Planner{asked, profile, plan}, err
}

// Fit sizes the request to the tasks where the user left it open, and
// refuses one that could not run them or that the site would kill.
func (p *Planner) Fit(ctx context.Context, tasks check.Report) (*Plan, error) {
	plan, profile, asked := p.plan, p.profile, p.options
	atOnce := 0
	if asked.Pool != nil { // the large tasks get worker jobs of their own
		tasks.Largest.Resources, tasks.MPI, atOnce = schema.Resources{Cores: 1}, nil, asked.Pool.Most
	}
	shape, largest := &plan.Shape, tasks.Largest
	if shape.Cores == 0 {
		shape.Cores = WholeNode(ctx, asked.Env, plan.Scheduler, shape.Nodes)
	}
	if asked.Shape.Cores == 0 && shape.Cores > 0 {
		shape.Cores = max(shape.Cores, largest.Cores)
		asked.Say("asking for %s a node; --cores-per-node changes that", units.Counted(uint64(shape.Cores), "core"))
	}
	if asked.Shape.Memory == 0 && shape.Memory > 0 {
		shape.Memory = max(shape.Memory, largest.Memory)
	}
	if largest.Devices() > 0 && !asked.GPUsGiven && len(plan.Extra) == 0 {
		shape.GPUs = largest.Devices()
		asked.Say("asking for %s a node; --gpus-per-node changes that", units.Counted(uint64(shape.GPUs), "GPU"))
	}
	ranksMemory, ranksMisfit := p.fitRanks(ctx, tasks)
	largest.Memory = max(largest.Memory, ranksMemory)
	if err := cmp.Or(asked.misfit(*shape, tasks), ranksMisfit); err != nil && !asked.AllowInvalid {
		return nil, fmt.Errorf("%w; nothing was submitted (--allow-invalid submits anyway)", err)
	}
	if plan.Workers > 0 {
		if most, setting := largestArray(ctx, asked.Env, plan.Scheduler); plan.Workers > most {
			asked.Say("submitting %s, not %d: the cluster's %s allows no more", units.Counted(uint64(most), "worker job"), plan.Workers, setting)
			plan.Workers = most
		}
	}
	if plan.BasicEnv = plan.Scheduler == scheduler.HTCondor && forbidsGetenv(ctx, asked.Env); plan.BasicEnv {
		asked.Say("this pool forbids passing on the whole environment, so tasks get only %s; give others with --env", basicVariables)
	}
	request := QueueRequest{
		Queue: shape.Queue, Nodes: shape.Nodes, Cores: shape.Cores, Time: shape.Time, Jobs: 1 + plan.Workers + atOnce,
		Memory: cmp.Or(shape.Memory*int64(shape.Nodes), largest.Memory),
	}
	placement, err := profile.Route(request)
	if err != nil {
		return nil, err
	}
	if placement != nil {
		asked.Say("the job will land in queue %s", placement)
		shape.Queue = placement.Via.Name
	}
	if shape.Memory == 0 && !profile.MemoryFromQueue && !plan.namesMemory(asked.Env) {
		p.askForMemory(ctx, request, largest.Memory)
	}
	if placement != nil && plan.Workers+atOnce > 0 && shape.Nodes > 1 {
		request.Nodes, request.Memory = 1, cmp.Or(shape.Memory, largest.Memory)
		if placement, err = profile.Route(request); err != nil {
			return nil, fmt.Errorf("a worker job: %w", err)
		}
		asked.Say("its worker jobs will land in queue %s", placement)
	}
	if profile.MemoryFromQueue {
		shape.Memory = 0
	} else if shape.Memory == 0 && shape.Cores > 0 && largest.Memory > 0 {
		asked.Say("tasks ask for up to %s of memory: if the site's default is less, give --memory-per-node", units.FormatSize(largest.Memory))
	}
	if asked.Pool != nil {
		if err := p.fitPool(ctx); err != nil {
			return nil, err
		}
	}
	return plan, plan.Complete(ctx, asked.Env)
}

// askForMemory gives a request that names no memory the share that goes with its cores,
// and at least what the largest task needs, halving the share while it would change the job's queue.
func (p *Planner) askForMemory(ctx context.Context, request QueueRequest, largest int64) {
	plan := p.plan
	if plan.Scheduler == scheduler.Slurm {
		plan.AllMemory = plan.Shape.Cores == 0
		return
	}
	share := memoryShare(ctx, p.options.Env, plan.Scheduler, plan.Shape.Cores)
	if share == 0 {
		return
	}
	before, _ := p.profile.Route(request) // Fit has seen it pass
	for ; share >= mebibyte; share /= 2 {
		memory := max(share, largest)
		request.Memory = memory * int64(plan.Shape.Nodes)
		if after, err := p.profile.Route(request); err == nil && fmt.Sprint(after) == fmt.Sprint(before) {
			plan.Shape.Memory = memory
			p.options.Say("asking for %s of memory a node; --memory-per-node changes that", units.FormatSize(memory))
			return
		}
	}
}

// misfit says why some task could never run in a batch job of that shape.
func (asked Options) misfit(shape Shape, tasks check.Report) error {
	largest := tasks.Largest
	switch longest := time.Duration(largest.MaxTime * float64(time.Second)); {
	case tasks.Invalid > 0:
		return fmt.Errorf("%s has %s", tasks.Source, units.Counted(tasks.Invalid, "invalid task"))
	case shape.Cores > 0 && largest.Cores > shape.Cores && !asked.SlotsGiven:
		return fmt.Errorf("a task needs %d cores, and --cores-per-node is %d", largest.Cores, shape.Cores)
	case shape.Memory > 0 && largest.Memory > shape.Memory:
		return fmt.Errorf("a task needs %s of memory, and --memory-per-node is %s", units.FormatSize(largest.Memory), units.FormatSize(shape.Memory))
	case asked.GPUsGiven && largest.Devices() > shape.GPUs:
		return fmt.Errorf("a task needs %s, and --gpus-per-node is %d", units.Counted(uint64(largest.Devices()), "GPU"), shape.GPUs)
	case shape.Time > 0 && longest >= shape.Time && !asked.StartAnyway:
		return fmt.Errorf("a task has a maxtime of %s, which does not fit in a --time of %s", units.FormatTime(longest), units.FormatTime(shape.Time))
	}
	return nil
}
