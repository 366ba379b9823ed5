package nitro

import (
	"context"
	"io"
	"os"
	"slices"
	"strconv"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/cluster/submit"
)

// Host is the process in which a worker job starts.
type Host struct {
	Env            []string
	Stdout, Stderr io.Writer
	Say            func(format string, args ...any)
	Main           func(args []string) int // runs a salvo command here, and returns its exit code
}

// RunWorkers makes each node of this batch job a worker of the job.
func (j *Job) RunWorkers(ctx context.Context, host Host) (status int, err error) {
	allocation, err := scheduler.Detect(ctx, scheduler.Options{Env: host.Env})
	if err != nil {
		return 0, err
	}
	program, err := os.Executable()
	if err != nil {
		return 0, err
	}
	args := []string{"worker", j.jobDir, "--wait=" + submit.WorkerWait}
	if j.linger != "0" && j.linger != "-1" {
		args = append(args, "--idle-exit="+j.linger)
	}
	var launches []scheduler.Launch
	for _, node := range allocation.Remote() {
		// Only the first node can read the allocation under some schedulers.
		slots := j.slots()
		if slots == nil && node.Cores > 0 {
			slots = []string{"--slots=" + strconv.Itoa(node.Cores)}
		}
		launches = append(launches, allocation.Launches(slices.Concat([]string{program}, args, slots), []scheduler.Node{node})...)
	}
	if j.name != "" && len(allocation.Nodes) == 1 {
		args = append(args, "--node="+j.name)
	} else if j.name != "" {
		host.Say("--name has no effect on several nodes: each worker is named after its own")
	}
	others := make(chan error, 1)
	go func() { others <- scheduler.RunAll(ctx, launches, host.Stdout, host.Stderr) }()
	if len(allocation.Remote()) < len(allocation.Nodes) {
		status = host.Main(append(args, j.slots()...))
	}
	if err := <-others; err != nil {
		host.Say("%v", err)
	}
	return status, nil
}
