package submit

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"salvo/internal/cluster/scheduler"
)

// Discover returns the scheduler whose submit command comes first on PATH.
func Discover(ctx context.Context, env scheduler.Environ) (string, error) {
	for _, folder := range filepath.SplitList(env.Get("PATH")) {
		has := func(command string) bool {
			_, found := scheduler.Environ{"PATH=" + folder}.Find(command)
			return found
		}
		switch { // qsub last: Slurm ships an imitation
		case has("sbatch"):
			return scheduler.Slurm, nil
		case has("bsub"):
			return scheduler.LSF, nil
		case has("qsub") && has("qconf"):
			return scheduler.GridEngine, nil
		case has("qsub"):
			if version, _ := env.Run(ctx, scheduler.Command{Argv: []string{"qsub", "--version"}}); strings.Contains(version, "pbs_version") {
				return scheduler.PBSPro, nil
			}
			return scheduler.Torque, nil
		case has("condor_submit"):
			return scheduler.HTCondor, nil
		}
	}
	return "", errors.New("found no scheduler: none of sbatch, qsub, bsub and condor_submit is on PATH (with --dry-run, name one with --scheduler)")
}

// inventories says how to list the cores of each node, where a request must
// name a number. The pattern has the node and its cores.
var inventories = map[string]struct {
	argv    []string
	pattern *regexp.Regexp
}{
	scheduler.GridEngine: {[]string{"qstat", "-f"}, regexp.MustCompile(`(?m)^\S+@(\S+)\s+\S+\s+\d+/\d+/(\d+)\s`)},
	scheduler.Torque:     {[]string{"pbsnodes", "-a"}, regexp.MustCompile(`(?m)^(\S+)\n(?:\s.*\n)*?\s+np = (\d+)$`)},
	scheduler.PBSPro:     {[]string{"pbsnodes", "-a"}, regexp.MustCompile(`(?m)^(\S+)\n(?:\s.*\n)*?\s+resources_available\.ncpus = (\d+)$`)},
	scheduler.LSF:        {[]string{"bhosts", "-w"}, regexp.MustCompile(`(?m)^(\S+)\s+\S+\s+\S+\s+(\d+)\s`)},
}

// WholeNode returns the cores a node to ask for when the user wants whole nodes:
// the cluster's commonest size, or less if too few nodes are that large. It is
// 0 on Slurm, which needs no number, and 1 where the size is not to be had.
func WholeNode(ctx context.Context, env scheduler.Environ, name string, nodes int) int {
	if name == scheduler.Slurm {
		return 0
	}
	inventory, known := inventories[name]
	if !known {
		return 1
	}
	answer, _ := env.Run(ctx, scheduler.Command{Argv: inventory.argv})
	cores := map[string]int{}
	for _, m := range inventory.pattern.FindAllStringSubmatch(answer, -1) {
		if n, _ := strconv.Atoi(m[2]); n > 0 {
			cores[m[1]] = max(cores[m[1]], n)
		}
	}
	if len(cores) == 0 {
		return 1
	}
	var sizes []int
	count := map[int]int{}
	for _, n := range cores {
		sizes = append(sizes, n)
		count[n]++
	}
	slices.Sort(sizes)
	commonest := slices.MaxFunc(sizes, func(a, b int) int { return cmp.Compare(count[a], count[b]) })
	return min(commonest, sizes[max(len(sizes)-nodes, 0)])
}

// Complete asks the scheduler for what the plan must know of it.
func (p *Plan) Complete(ctx context.Context, env scheduler.Environ) (err error) {
	switch p.Scheduler {
	case scheduler.Slurm:
		p.canOptOut = versionAtLeast(ctx, env, "sbatch", 24, 11)
	case scheduler.PBSPro:
		p.canOptOut = versionAtLeast(ctx, env, "qsub", 19, 1)
	}
	if p.Scheduler != scheduler.GridEngine {
		return nil
	}
	if p.ParallelEnvironment == "" && p.Shape.Nodes*p.Shape.Cores > 1 {
		if p.ParallelEnvironment, err = findEnvironment(ctx, env, p.Shape.Nodes, p.Shape.Cores); err != nil {
			return err
		}
	}
	p.workerEnvironment = p.ParallelEnvironment
	if p.Workers > 0 && p.Shape.Nodes > 1 && p.Shape.Cores > 1 {
		p.workerEnvironment, err = findEnvironment(ctx, env, 1, p.Shape.Cores)
	}
	return err
}
