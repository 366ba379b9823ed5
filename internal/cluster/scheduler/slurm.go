package scheduler

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"salvo/internal/node/suspension"
)

type slurm struct {
	env    Environ
	groups map[string]int // a node's group in a heterogeneous job; nil in any other
	grants []Node
}

func openSlurm(env Environ) system { return &slurm{env: env} }

func (s *slurm) jobID() string { return s.env.Get("SLURM_JOB_ID") }

func (s *slurm) nodes(ctx context.Context) ([]Node, error) {
	suffixes := []string{""}
	if size := s.env.count("SLURM_HET_SIZE"); size > 1 {
		suffixes, s.groups = nil, map[string]int{}
		for group := range min(size, maxNodes) {
			suffixes = append(suffixes, "_HET_GROUP_"+strconv.Itoa(group))
		}
	}
	var set nodeSet
	for group, suffix := range suffixes {
		grants, err := s.readGroup(suffix)
		if err != nil {
			return nil, err
		}
		for _, grant := range grants {
			if _, known := set.index[grant.Name]; known {
				continue // a worker's step belongs to one group, and has that group's share
			}
			if err := set.add(grant); err != nil {
				return nil, err
			}
			if s.groups != nil {
				s.groups[grant.Name] = group
			}
		}
	}
	s.addDetail(ctx, &set)
	// Under salloc this may be a login node, which is none of them.
	markLocal(set.nodes, NodeName(s.env))
	s.grants = set.nodes
	return set.nodes, nil
}

// readGroup reads the variables whose names end in suffix.
func (s *slurm) readGroup(suffix string) ([]Node, error) {
	listKey, countsKey := "SLURM_JOB_NODELIST"+suffix, "SLURM_JOB_CPUS_PER_NODE"+suffix
	list, counts := s.env.Get(listKey), s.env.Get(countsKey)
	if list == "" {
		return nil, fmt.Errorf("%s is not set", listKey)
	}
	hosts, err := expandHosts(list)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s=%s: %w", listKey, excerpt(list), err)
	}
	cores, err := expandCounts(counts)
	if err == nil && len(cores) != len(hosts) {
		err = fmt.Errorf("%d counts for the %d nodes of %s", len(cores), len(hosts), excerpt(list))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s=%s: %w", countsKey, excerpt(counts), err)
	}
	perNode, perCPU := s.env.count("SLURM_MEM_PER_NODE"+suffix), s.env.count("SLURM_MEM_PER_CPU"+suffix)
	nodes := make([]Node, len(hosts))
	for i, host := range hosts {
		nodes[i] = Node{Name: host, Cores: cores[i], Memory: int64(max(perNode, perCPU*cores[i])) * mebibyte}
	}
	return nodes, nil
}

var (
	slurmDetail = regexp.MustCompile(`(?m)^\s+Nodes=(\S+) CPU_IDs=\S* Mem=(\d+) GRES(?:_IDX)?=(.*)$`)
	slurmGPUs   = regexp.MustCompile(`(?:^|,)gpu[^(,]*\(IDX:([\d,-]+)\)`)
)

// addDetail fills in each node's memory and GPUs, which the variables give
// for the first node only. Without an answer the workers ask their hosts.
func (s *slurm) addDetail(ctx context.Context, set *nodeSet) {
	answer, err := s.env.ask(ctx, "scontrol", "-d", "show", "job", s.jobID())
	if err != nil {
		return
	}
	// On a cluster that does not schedule GPUs, the job script names them itself.
	scheduled := s.env.Get("SLURM_JOB_GPUS") != "" || strings.Contains(answer, "(IDX:") || len(s.env.only(gpuVariables)) == 0
	for record := range strings.SplitSeq(answer, "\n\n") {
		// The id of one element of an array is also that of the whole.
		if s.groups == nil && !strings.HasPrefix(record, "JobId="+s.jobID()+" ") {
			continue
		}
		for _, m := range slurmDetail.FindAllStringSubmatch(record, -1) {
			hosts, _ := expandHosts(m[1])
			gpus := countGPUs(m[3])
			if gpus == 0 && scheduled {
				gpus = NoGPUs
			}
			for _, host := range hosts {
				if i, known := set.index[host]; known {
					set.nodes[i].Memory, set.nodes[i].GPUs = int64(wholeNumber(m[2]))*mebibyte, gpus
				}
			}
		}
	}
}

// countGPUs reads a list such as "gpu:a100:2(IDX:0-1),nic:1(IDX:0)".
func countGPUs(gres string) int {
	total := 0
	for _, m := range slurmGPUs.FindAllStringSubmatch(gres, -1) {
		devices, _ := expandRanges(m[1])
		total += len(devices)
	}
	return total
}

func (s *slurm) deadline(ctx context.Context) (time.Time, error) {
	asked := time.Now()
	answer, err := s.env.without(queueFilters).ask(ctx, "squeue", "-h", "-j", s.jobID(), "-o", "%A %L")
	if err != nil {
		// The variable is only a fallback, because it is not updated when the limit changes.
		// Slurm does not count the time for which a job is suspended.
		if end, ok := unixTime(s.env.Get("SLURM_JOB_END_TIME")); ok {
			return end.Add(suspension.Total()), nil
		}
		return time.Time{}, err
	}
	for line := range strings.Lines(answer) {
		if own, ok := strings.CutPrefix(line, s.jobID()+" "); ok {
			answer = own
			break
		}
	}
	left, err := parseClock(strings.TrimSpace(answer))
	return asked.Add(left), err
}

// stepRequestVariables are the job's requests, which srun would apply to the workers'
// step: to shrink it, or to refuse it as a contradiction.
var stepRequestVariables = names{
	"SLURM_CPUS_PER_TASK*", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK*", "SLURM_NTASKS_PER_*", "SLURM_THREADS_PER_CORE*",
	"SLURM_GPUS", "SLURM_GPUS_PER_*", "SLURM_CPUS_PER_GPU*", "SLURM_GPU_BIND*", "SLURM_TRES_BIND*", "SLURM_MEM_PER_*",
	"SLURM_EXACT", "SLURM_EXCLUSIVE", "SLURM_HINT", "SLURM_HOSTFILE", "SLURM_LABELIO", "SLURM_OOM_KILL_STEP",
}

// launches returns one srun for each set of nodes with the same group and GPU count.
func (s *slurm) launches(worker []string, nodes []Node) []Launch {
	type shape struct{ group, gpus int }
	var shapes []shape
	hosts := map[shape][]string{}
	for _, node := range nodes {
		key := shape{s.groups[node.Name], node.GPUs}
		if hosts[key] == nil {
			shapes = append(shapes, key)
		}
		hosts[key] = append(hosts[key], node.Name)
	}
	launches := make([]Launch, len(shapes))
	for i, key := range shapes {
		count := strconv.Itoa(len(hosts[key]))
		argv := []string{
			s.env.path("srun"), "--job-name=salvo", "--nodelist=" + strings.Join(hosts[key], ","),
			"--nodes=" + count, "--ntasks=" + count, "--ntasks-per-node=1",
			"--whole", "--overlap", "--mem=0", "--cpu-bind=none", // all of each node, yet free for the tasks' own steps
			"--kill-on-bad-exit=0", "--wait=0", "--no-kill", // one node's end is not the others'
			"--export=ALL", "--mpi=none", "--input=none", "--quiet",
		}
		if s.groups != nil {
			argv = append(argv, "--het-group="+strconv.Itoa(key.group))
		}
		argv = append(argv, s.gpuOptions(key.group, key.gpus)...)
		drop := slices.Concat(stepRequestVariables, stepVariables, firstNodeOnly, names{"SLURM_GPUS_ON_NODE"})
		// From 24.11 a site may have one process out of memory end its whole step. Older versions refuse the option.
		env := append(s.env.without(drop), "SLURM_OOM_KILL_STEP=0")
		if key.gpus == 0 && s.env.Get("SLURM_JOB_GPUS") == "" {
			env = append(env, s.env.only(gpuVariables)...) // the user's own choice, for every node
		}
		launches[i] = Launch{Nodes: hosts[key], Argv: append(argv, worker...), Env: env}
	}
	return launches
}

// gpuOptions gives a step the GPUs that its nodes were granted, which it does not
// inherit from --exclusive or --gpus. Slurm may refuse the step for another node's
// lack of them, even one that --nodelist leaves out.
func (s *slurm) gpuOptions(group, gpus int) []string {
	var poorer []string
	most := 0
	for _, node := range s.grants {
		if s.groups[node.Name] != group {
			continue
		}
		if most = max(most, node.GPUs); node.GPUs < gpus {
			poorer = append(poorer, node.Name)
		}
	}
	switch request := "--gres=gpu:" + strconv.Itoa(gpus); {
	case gpus > 0 && len(poorer) > 0:
		return []string{request, "--exclude=" + strings.Join(poorer, ",")}
	case gpus > 0:
		return []string{request}
	case gpus == NoGPUs && most > 0:
		return []string{"--gres=none"}
	}
	return nil
}
