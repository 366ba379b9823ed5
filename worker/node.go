package worker

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"salvo/internal/host"
	"salvo/internal/process"
	"salvo/internal/scheduler"
	"salvo/internal/slots"
	"salvo/internal/units"
	"salvo/schema"
)

// node turns a task and its grant into a process on this machine.
type node struct {
	host.Node
	capacity schema.Resources
	runner   *process.Runner
	start    func(context.Context, *schema.Task) int
	folder   string // where tasks run; empty for the worker's own
	pin      bool
	threads  bool // OMP_NUM_THREADS is ours to set
	rocm     bool
}

func newNode(config Config, terms schema.Terms) (*node, error) {
	n := &node{Node: host.Inspect(config.Env), start: config.Start, pin: terms.Pin}
	n.Name = config.Name
	grant, share := config.Grant, config.Slots
	if config.Launched {
		grant = terms.Grant
	}
	if share == "" {
		share = terms.Slots
	}
	if err := n.size(grant, share, terms.Reserve); err != nil || n.start != nil {
		return n, err
	}
	env := append(scheduler.TaskEnv(terms.Env, config.Env),
		"SALVO_JOB_ID="+terms.JobID, "NITROJOBID="+terms.JobID, "SALVO_JOB_DIR="+terms.JobDir)
	n.threads = !slices.ContainsFunc(env, func(v string) bool { return strings.HasPrefix(v, "OMP_NUM_THREADS=") })
	_, err := os.Stat("/dev/kfd")
	n.rocm = err == nil
	// One that joined by hand may share no file system with the job.
	if _, err := os.Stat(terms.Folder); err == nil || config.Launched {
		n.folder = terms.Folder
	}
	n.runner, err = process.NewRunner(process.Config{
		Dir: n.folder, Env: env, Grace: terms.Grace, OutputLimit: terms.OutputLimit, JobUID: terms.UID,
	})
	return n, err
}

// size sets the capacity from what a scheduler granted, where it told.
func (n *node) size(grant schema.Resources, share string, reserve int) error {
	n.capacity = schema.Resources{Cores: n.Cores, Memory: n.Memory, GPUs: len(n.GPUs)}
	if grant.Cores > 0 {
		n.capacity.Cores = grant.Cores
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
	if _, err := os.Stat(n.folder); err != nil && n.folder != "" {
		return fmt.Errorf("the job's folder is not there: %w", err)
	}
	if terms.Setup == "" {
		return nil
	}
	outcome := n.runner.Run(ctx, process.Spec{Task: &schema.Task{Command: terms.Setup}})
	defer outcome.Output.Close()
	switch {
	case outcome.Err != nil:
		return fmt.Errorf("--setup: %w", outcome.Err)
	case outcome.Exit != 0 && ctx.Err() == nil:
		return fmt.Errorf("--setup failed with exit %d: %s", outcome.Exit, strings.TrimSpace(outcome.Reason+outcome.Output.Tail()))
	}
	return nil
}

// run runs one attempt. With hideGPUs, a task sees only the GPUs it was granted
// even if those are none.
func (n *node) run(ctx context.Context, task *schema.Task, grant slots.Grant, hideGPUs bool) process.Outcome {
	spec := process.Spec{Task: task, Env: n.variables(task, grant, hideGPUs)}
	if n.pin {
		for _, slot := range append([]int{grant.Slot}, grant.More...) {
			spec.CPUs = append(spec.CPUs, n.CPUs[slot%len(n.CPUs)])
		}
	}
	if n.start != nil {
		start := time.Now()
		exit := n.start(ctx, task)
		return process.Outcome{Exit: exit, Start: start, Elapsed: time.Since(start)}
	}
	return n.runner.Run(ctx, spec)
}

func (n *node) variables(task *schema.Task, grant slots.Grant, hideGPUs bool) []string {
	var id, cores [20]byte
	v := variables{text: make([]byte, 0, 192)}
	v.add(strconv.AppendUint(id[:0], task.ID, 10), "SALVO_TASK_ID=", "NITROTASKID=")
	v.add([]byte(task.Name), "SALVO_TASK_NAME=", "NITROTASKNAME=")
	v.add(strconv.AppendInt(id[:0], int64(task.Attempt), 10), "SALVO_ATTEMPT=")
	v.add(strconv.AppendInt(id[:0], int64(grant.Slot+1), 10), "SALVO_SLOT=")
	count := strconv.AppendInt(cores[:0], int64(task.Cores), 10)
	v.add(count, "SALVO_CORES=")
	if n.threads {
		v.add(count, "OMP_NUM_THREADS=")
	}
	if len(grant.GPUs) > 0 || hideGPUs {
		devices, ordinals := make([]string, len(grant.GPUs)), make([]string, len(grant.GPUs))
		for i, gpu := range grant.GPUs {
			devices[i], ordinals[i] = n.GPUs[gpu], strconv.Itoa(i)
		}
		v.add([]byte(strings.Join(devices, ",")), "ROCR_VISIBLE_DEVICES=")
		if n.rocm {
			devices = ordinals // HIP applies CUDA's list to what ROCm's has left
		}
		v.add([]byte(strings.Join(devices, ",")), "CUDA_VISIBLE_DEVICES=")
	}
	return v.list()
}

// variables builds KEY=value strings that share one allocation.
type variables struct {
	text  []byte
	ends  [10]int
	count int
}

func (v *variables) add(value []byte, keys ...string) {
	for _, key := range keys {
		v.text = append(append(v.text, key...), value...)
		v.ends[v.count] = len(v.text)
		v.count++
	}
}

func (v *variables) list() []string {
	text, list, from := string(v.text), make([]string, v.count), 0
	for i := range list {
		list[i], from = text[from:v.ends[i]], v.ends[i]
	}
	return list
}

func (n *node) kill() {
	if n.runner != nil {
		n.runner.Kill()
	}
}

func (n *node) close() {
	if n.runner != nil {
		n.runner.Close()
	}
}
