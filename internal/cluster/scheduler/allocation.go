package scheduler

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// The names of the schedulers, as --scheduler takes them and logs show them.
const (
	Slurm      = "slurm"
	GridEngine = "gridengine"
	Torque     = "torque"
	PBSPro     = "pbspro"
	LSF        = "lsf"
	HTCondor   = "htcondor"
	SSH        = "ssh"
	None       = "none"
)

// NoGPUs as Node.GPUs says that the node was granted none, whatever it has.
const NoGPUs = -1

// Options says where to look for an allocation.
type Options struct {
	Env   []string
	Name  string // a scheduler's name, None for this machine alone, or "" to detect it
	Hosts string // hosts to reach over ssh, such as "a:8,b:4", which replaces the scheduler's nodes
}

// Node is one host's share of an allocation. A zero quantity was not told:
// the worker asks its host.
type Node struct {
	Name   string
	Cores  int
	Memory int64 // bytes
	GPUs   int
	Local  bool // this process runs on it
}

// Launch is one command that starts a worker on each of Nodes and lasts as
// long as they do. Its exit status says nothing about them, and a signal to it
// may kill them at once.
type Launch struct {
	Nodes []string
	Argv  []string
	Env   []string // the command's whole environment
}

// Allocation is the set of nodes that a job may use.
type Allocation struct {
	Scheduler string // "" on a machine with no scheduler
	JobID     string // "" outside a batch job
	Nodes     []Node // at least one, of which at most one is Local
	// Follower is set where the scheduler runs the same command on every node
	// and this one is not the first: it should join the job as a worker.
	Follower bool

	batch    system // nil outside a batch job
	launcher launcher
}

// system is a batch system as seen from inside one of its jobs.
type system interface {
	launcher
	jobID() string
	nodes(context.Context) ([]Node, error)
	deadline(context.Context) (time.Time, error)
}

type launcher interface {
	launches(worker []string, nodes []Node) []Launch
}

// kind says how to recognise a batch system.
type kind struct {
	name    string
	aliases []string
	marker  string // a variable that is set in each of its jobs, and only there
	open    func(Environ) system
}

// kinds is in the order of detection: HTCondor pools run inside other systems'
// jobs, and Slurm sites imitate PBS's variables.
var kinds = []kind{
	{HTCondor, []string{"condor"}, "_CONDOR_JOB_AD", openHTCondor},
	{Slurm, nil, "SLURM_JOB_ID", openSlurm},
	{LSF, nil, "LSB_JOBID", openLSF},
	{Torque, nil, "PBS_JOBID", openTorque},
	{PBSPro, []string{"openpbs"}, "PBS_JOBID", openPBSPro},
	{GridEngine, []string{"sge", "uge"}, "SGE_JOB_SPOOL_DIR", openGridEngine},
}

// Canonical returns the name of the batch system that a user called name.
func Canonical(name string) (string, error) {
	k, err := kindNamed(name)
	return k.name, err
}

func kindNamed(name string) (kind, error) {
	lower := strings.ToLower(name)
	for _, k := range kinds {
		if k.name == lower || slices.Contains(k.aliases, lower) {
			return k, nil
		}
	}
	return kind{}, fmt.Errorf("unknown scheduler %q: use slurm, gridengine, torque, pbspro, lsf or htcondor", name)
}

// Detect reads the allocation that this process runs in. Outside any it
// returns this machine, having run no command.
func Detect(ctx context.Context, opts Options) (*Allocation, error) {
	env := Environ(opts.Env)
	k, err := choose(opts)
	if err != nil {
		return nil, err
	}
	a := &Allocation{Scheduler: k.name}
	if k.open != nil {
		a.batch = k.open(env)
		a.launcher, a.JobID = a.batch, a.batch.jobID()
	}
	switch {
	case opts.Hosts != "":
		hosts, err := parseSSHHosts(env, opts.Hosts)
		if err != nil {
			return nil, fmt.Errorf("--hosts %s: %w", excerpt(opts.Hosts), err)
		}
		a.Scheduler, a.Nodes, a.launcher = SSH, hosts.nodes, hosts
	case a.batch == nil:
		a.Nodes = []Node{{Name: hostname(), Local: true}}
	case opts.Name == "" && a.JobID != "" && env.Get("SALVO_JOB_ID") == a.JobID:
		// A job started by a task has that task's cores, not the allocation's.
		a.Nodes = []Node{{Name: NodeName(env), Cores: env.count("SALVO_CORES"), Local: true}}
	default:
		if a.Nodes, err = a.batch.nodes(ctx); err != nil {
			return nil, fmt.Errorf("%s allocation: %w (--scheduler none uses this machine alone)", k.name, err)
		}
		a.Follower = k.name == HTCondor && Follows(env)
	}
	return a, nil
}

// choose returns the zero kind outside a batch job.
func choose(opts Options) (kind, error) {
	env := Environ(opts.Env)
	switch strings.ToLower(opts.Name) {
	case "":
		return enclosing(env), nil
	case None:
		return kind{}, nil
	case SSH:
		if opts.Hosts == "" {
			return kind{}, errors.New("--scheduler ssh needs --hosts")
		}
		return enclosing(env), nil
	}
	k, err := kindNamed(opts.Name)
	if err != nil {
		return kind{}, fmt.Errorf("%w, or none for this machine alone", err)
	}
	if env.Get(k.marker) == "" {
		return kind{}, fmt.Errorf("this is not a %s job: %s is not set", k.name, k.marker)
	}
	return k, nil
}

func enclosing(env Environ) kind {
	for _, k := range kinds {
		if env.Get(k.marker) != "" && (k.name != Torque || isTorque(env)) {
			return k
		}
	}
	return kind{}
}

// JobID returns the id of the batch job that env belongs to, or "".
func JobID(env []string) string {
	if k := enclosing(env); k.open != nil {
		return k.open(env).jobID()
	}
	return ""
}

// Ranks returns how many copies of this command srun or mpirun started, or 0.
func Ranks(env Environ) int {
	return max(env.count("SLURM_STEP_NUM_TASKS"), env.count("OMPI_COMM_WORLD_SIZE"), env.count("PMI_SIZE"))
}

// Deadline returns when the scheduler will end the job. The zero time means
// that none is known; an error beside it deserves a warning and no more.
func (a *Allocation) Deadline(ctx context.Context) (time.Time, error) {
	if a.batch == nil {
		return time.Time{}, nil
	}
	end, err := a.batch.deadline(ctx)
	if err != nil {
		return time.Time{}, fmt.Errorf("the time left in job %s is unknown: %w", a.JobID, err)
	}
	return end, nil
}

// Remote returns the nodes that are not Local.
func (a *Allocation) Remote() []Node {
	return slices.DeleteFunc(slices.Clone(a.Nodes), func(n Node) bool { return n.Local })
}

// Launches returns the commands that run worker, an absolute argv, on the
// given nodes of the allocation. Each worker learns its node's name from an
// appended --node flag or else from NodeName. There are none where the
// scheduler itself starts the workers.
func (a *Allocation) Launches(worker []string, nodes []Node) []Launch {
	if a.launcher == nil {
		return nil
	}
	return a.launcher.launches(worker, nodes)
}

// NodeName returns the name that this host has in its allocation.
func NodeName(env []string) string {
	e := Environ(env)
	switch enclosing(e).name {
	case HTCondor:
		if nodes, err := openHTCondor(e).nodes(context.Background()); err == nil {
			return nodes[slices.IndexFunc(nodes, func(n Node) bool { return n.Local })].Name
		}
	case Slurm:
		if name := e.Get("SLURMD_NODENAME"); name != "" {
			return name
		}
	}
	return hostname()
}

func hostname() string {
	name, err := os.Hostname()
	if err != nil {
		return "localhost"
	}
	return name
}

// perNode returns one launch a node: the launcher's words for it, then worker.
func perNode(env Environ, worker []string, nodes []Node, launcher func(Node) []string) []Launch {
	remote := env.without(firstNodeOnly)
	launches := make([]Launch, len(nodes))
	for i, node := range nodes {
		argv := slices.Concat(launcher(node), worker, []string{"--node", node.Name})
		launches[i] = Launch{Nodes: []string{node.Name}, Argv: argv, Env: remote}
	}
	return launches
}
