package worker

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/node/host"
	"salvo/internal/node/slots"
	"salvo/internal/units"
	"salvo/schema"
	"salvo/worker/process"
	"salvo/worker/resident"
)

// node turns a task and its grant into a process on this machine.
type node struct {
	host.Node
	capacity   schema.Resources
	executor   Executor
	folder     string   // where tasks run
	env        []string // of every task
	pin        bool
	oomKills   func() int64
	threads    bool            // OMP_NUM_THREADS is ours to set
	view       *scheduler.View // nil where tasks are no processes
	notes      []string        // warnings for the user
	toldOfBash bool            // guarded by the session's lock
}

func newNode(config Config, terms schema.Terms) (*node, error) {
	n := &node{Node: host.Inspect(config.Env), executor: config.Executor, pin: terms.Pin}
	counter := sync.OnceValue(host.NewOOMCounter)
	n.oomKills = func() int64 { return counter().Kills() }
	n.Name = config.Name
	grant, share := config.Grant, config.Slots
	if config.Launched {
		grant = terms.Grant
	}
	if share == "" {
		share = terms.Slots
	}
	err := n.size(grant, share, terms.Reserve)
	if n.capacity.Needs = terms.NodeResources.With(config.Resources); err != nil || n.executor != nil {
		return n, err
	}
	if config.Launched && terms.Limits != nil {
		if err := adoptLimits(terms.Limits); err != nil {
			return nil, err
		}
	}
	var env []string
	env, n.view = scheduler.Confine(n.WithoutOtherGPULists(scheduler.TaskEnv(terms.Env, config.Env)), config.Env, n.Name)
	env = append(env, "SALVO_JOB_ID="+terms.JobID, "NITROJOBID="+terms.JobID, "SALVO_JOB_DIR="+terms.JobDir)
	n.threads = !slices.ContainsFunc(env, func(v string) bool { return strings.HasPrefix(v, "OMP_NUM_THREADS=") })
	n.folder, n.env = cmp.Or(config.Folder, terms.Folder), env
	runner, err := process.NewRunner(process.Config{
		Dir: n.folder, Env: env, Grace: terms.Grace, OutputLimit: terms.OutputLimit, Pipefail: terms.Pipefail, JobUID: terms.UID,
	})
	if err != nil {
		n.view.Close()
		return nil, err
	}
	n.executor = resident.New(runner, n.capacity.Memory)
	return n, nil
}

// size sets the capacity from what a scheduler granted, where it told.
func (n *node) size(grant schema.Resources, share string, reserve int) error {
	n.capacity = schema.Resources{Cores: n.Cores, Memory: n.Memory, GPUs: len(n.GPUs)}
	if grant.Cores > 0 {
		n.capacity.Cores = grant.Cores
	}
	if n.Cores < min(grant.Cores, n.TotalCores) {
		n.notes = append(n.notes, fmt.Sprintf("was granted %d cores but may use only %d, which all its tasks share: look for CPU binding or a quota in how it was started",
			grant.Cores, n.Cores))
	}
	if grant.Memory > 0 {
		n.capacity.Memory = min(grant.Memory, n.Memory)
	}
	if grant.GPUs != 0 {
		n.capacity.GPUs = max(min(grant.GPUs, len(n.GPUs)), 0)
	}
	n.capacity.Cores = max(n.capacity.Cores-reserve, 1)
	if share == "" {
		return nil
	}
	parsed, err := units.ParseShare(share)
	if err != nil {
		return fmt.Errorf("--slots: %w", err)
	}
	n.capacity.Cores = parsed.Of(n.capacity.Cores)
	return nil
}

// prepare runs the job's setup command, and says why the node is unfit if it is.
func (n *node) prepare(ctx context.Context, terms schema.Terms) error {
	if _, err := os.Stat(n.folder); err != nil {
		return fmt.Errorf("the job's folder is not there (%w): salvo worker --dir names another", err)
	}
	if err := n.setUp(ctx, terms.Setup); err != nil || ctx.Err() != nil {
		return err
	}
	// This comes last, since the setup may make the folder.
	if runner, ok := n.executor.(*resident.Executor); ok {
		return runner.CheckTempDir()
	}
	return nil
}

func (n *node) setUp(ctx context.Context, command string) error {
	if command == "" {
		return nil
	}
	outcome := n.executor.Run(ctx, process.Spec{Task: &schema.Task{Command: command}})
	defer outcome.Output.Close()
	switch {
	case outcome.Err != nil:
		return fmt.Errorf("--setup: %w", outcome.Err)
	case outcome.Exit != 0 && ctx.Err() == nil:
		return fmt.Errorf("--setup failed with exit %d: %s", outcome.Exit, strings.TrimSpace(outcome.Reason+outcome.Output.Tail()))
	}
	return nil
}

// news returns the warnings for the user that it has not returned before.
func (n *node) news() []string {
	runner, ok := n.executor.(*resident.Executor)
	if !ok {
		return nil
	}
	notes := runner.Notes()
	if !n.toldOfBash && runner.WhyBash() != "" {
		n.toldOfBash = true
		notes = append(notes, "starts every task through bash, which slows short ones: "+runner.WhyBash())
	}
	return notes
}

// endPrograms lets the resident programs exit, once no task runs any more.
func (n *node) endPrograms() {
	if runner, ok := n.executor.(*resident.Executor); ok {
		runner.EndPrograms()
	}
}

// run runs one attempt, with its own variables in env.
func (n *node) run(ctx context.Context, task *schema.Task, grant slots.Grant, env []string) process.Outcome {
	spec := process.Spec{Task: task, Env: env, Slot: grant.Slot, GPUs: grant.GPUs}
	if n.pin {
		for _, slot := range append([]int{grant.Slot}, grant.More...) {
			spec.CPUs = append(spec.CPUs, n.CPUs[slot%len(n.CPUs)])
		}
	}
	if task.MaxMemory > 0 && task.Memory > 0 {
		return n.runGrowing(ctx, spec)
	}
	return n.executor.Run(ctx, spec)
}
