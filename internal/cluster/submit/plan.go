package submit

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"salvo/internal/cluster/scheduler"
)

// Role says what a batch job does for its job.
type Role string

// The roles of batch jobs.
const (
	Main    Role = "main"    // runs the coordinator
	Workers Role = "workers" // an array of workers that join it
	Added   Role = "added"   // such an array that was submitted later
	Pooled  Role = "pool"    // one worker that the main batch job has submitted
)

func (r Role) isArray() bool { return r == Workers || r == Added }

// WorkerWait is how long a worker job waits for its job to start, as a TIME.
const WorkerWait = "30m"

// Shape is what one batch job asks for. A zero leaves the choice to the site,
// except that zero Cores on Slurm asks for whole nodes.
type Shape struct {
	Nodes  int
	Cores  int   // on each node
	Memory int64 // bytes on each node
	GPUs   int   // on each node
	Time   time.Duration
	Queue  string
}

// Plan describes the batch jobs of one job.
type Plan struct {
	Scheduler string
	Shape     Shape    // of the main batch job; a worker job is one node of it
	Extra     []string // raw directives, one each
	Account   string
	QOS       string
	Request   Request   `json:"-"` // to keep in the record
	Pool      *PoolPlan `json:"-"` // nil unless the main batch job is to submit worker jobs
	Workers   int
	Resubmit  int           // rounds that may follow the first
	Grace     time.Duration // that tasks get when the job stops
	Follows   time.Time     // when the job was last started, if ever

	ParallelEnvironment string // Grid Engine's; found by Complete if empty
	MemoryResource      string // Grid Engine's name for memory; default mem_free
	// TimeAttribute is an HTCondor site's own name for the time limit. It has no
	// default: one such as RequestRuntime keeps a job from matching in other pools.
	TimeAttribute string
	BasicEnv      bool   // HTCondor is to pass on only basicVariables
	AllMemory     bool   // Slurm is to grant all the memory of each node
	Umask         string // the user's, in octal; "" leaves the scheduler's

	workerEnvironment string // the parallel environment of a worker job, which has one node
	// canOptOut says that the scheduler is recent enough to know the directive by which
	// a job outlives a process out of memory (Slurm) or a failed node (PBS Pro).
	canOptOut bool

	Dir        string   // the job directory, absolute
	Folder     string   // where tasks run, absolute
	Program    string   // salvo, absolute
	RunArgs    []string `json:"-"` // after Program, for the main batch job
	WorkerArgs []string // after Program, for a worker job
	Stdin      string   // a file for the main batch job to read, or ""
}

// File is a script or a submit description, named as in the job directory.
type File struct {
	Name string
	Text string
}

// dialect is a scheduler as seen from a login node.
type dialect interface {
	// describe returns the lines that ask for a batch job, without their prefix.
	describe(request) []string
	// prefix marks those lines in a script. It is "" where they are a file of their own.
	prefix() string
	// submit returns the command that submits, and a pattern for the id in its answer.
	submit(submission) (scheduler.Command, *regexp.Regexp)
	// states returns the state of each of ids that the scheduler still has.
	states(ctx context.Context, env scheduler.Environ, ids []string) (map[string]State, error)
	// remove returns the command that ends a batch job.
	remove(id string) []string
}

// request is one role's part of a plan.
type request struct {
	*Plan
	Shape Shape
	role  Role
	name  string
}

func dialectOf(name string) (dialect, error) {
	switch name {
	case scheduler.Slurm:
		return slurm{}, nil
	case scheduler.GridEngine:
		return gridEngine{}, nil
	case scheduler.Torque:
		return pbs{}, nil
	case scheduler.PBSPro:
		return pbs{pro: true}, nil
	case scheduler.LSF:
		return lsf{}, nil
	case scheduler.HTCondor:
		return htCondor{}, nil
	}
	return nil, fmt.Errorf("cannot submit to %q", name)
}

func (p *Plan) roles() []Role {
	if p.Workers > 0 {
		return []Role{Main, Workers}
	}
	return []Role{Main}
}

var queueName = regexp.MustCompile(`^[\w*@][\w*@.,:/+-]*$`)

// check refuses what would not stay within one directive, or could never run.
func (p *Plan) check() error {
	for _, name := range []string{p.Shape.Queue, p.Account, p.QOS, p.ParallelEnvironment, p.MemoryResource, p.TimeAttribute} {
		if name != "" && !queueName.MatchString(name) {
			return fmt.Errorf("%q is not a name that a scheduler could know", name)
		}
	}
	for _, extra := range p.Extra {
		if strings.ContainsAny(extra, "\r\n\x00") {
			return fmt.Errorf("the scheduler argument %q has more than one line: give one a flag", extra)
		}
		if p.Scheduler != scheduler.HTCondor && !strings.HasPrefix(extra, "-") {
			return fmt.Errorf("the scheduler argument %q is no option: keep an option and its value together, as in '-A project'", extra)
		}
	}
	if p.Scheduler == scheduler.GridEngine && p.Shape.GPUs > 0 {
		return errors.New("each Grid Engine site has its own name for GPUs: ask for them as in --scheduler-arg '-l gpu=1'")
	}
	// Such a limit counts the address space that a Go program reserves and never touches.
	if p.Scheduler == scheduler.GridEngine && strings.HasSuffix(p.MemoryResource, "_vmem") && p.Shape.Memory > 0 && p.Shape.Memory < 2<<30 {
		return errors.New("salvo may not start under " + p.MemoryResource + " of less than 2G a node: ask for more memory")
	}
	return p.checkQOS()
}

// Files returns the scripts and submit descriptions of the plan.
func (p *Plan) Files() ([]File, error) { return p.FilesOf(p.roles()...) }

// FilesOf returns those of some roles.
func (p *Plan) FilesOf(roles ...Role) ([]File, error) {
	d, err := dialectOf(p.Scheduler)
	if err != nil {
		return nil, err
	}
	if err := p.check(); err != nil {
		return nil, err
	}
	var files []File
	for _, role := range roles {
		r := request{Plan: p, Shape: p.Shape, role: role, name: batchName(p.Dir)}
		if role != Main {
			r.Shape.Nodes, r.name = 1, "salvo-workers"
		}
		lines, script := d.describe(r), []string{"#!/bin/bash"}
		if d.prefix() == "" {
			files = append(files, File{role.file(".sub"), strings.Join(lines, "\n") + "\n"})
		} else {
			for _, line := range slices.Concat(lines, p.accounting(), p.Extra) {
				script = append(script, d.prefix()+" "+line)
			}
		}
		files = append(files, File{role.file(".sh"), strings.Join(append(script, r.commands()...), "\n") + "\n"})
	}
	return files, nil
}

// commands returns the body of a script. Paths appear only here, where they can
// be quoted: every scheduler reads its own patterns into those of a directive.
func (r request) commands() []string {
	args := r.WorkerArgs
	if r.role == Main {
		args = r.RunArgs
		if r.Workers > 0 || r.Resubmit > 0 || r.Pool != nil {
			args = slices.Concat([]string{RoundCommand, r.Dir}, args)
		}
	}
	start := "exec " + words(append([]string{r.Program}, args...)...) // signals go to the top process
	if r.role == Main && r.Stdin != "" {
		start += " <" + words(r.Stdin)
	}
	body := lines{""}
	body.add(r.Umask != "", "umask %s", r.Umask)
	// PBS starts the script from a login shell, whose profile resets PATH in spite of -V.
	body.add(r.Scheduler == scheduler.PBSPro || r.Scheduler == scheduler.Torque, "PATH=${PBS_O_PATH:-$PATH}")
	return append(body,
		"mkdir -p "+words(r.Dir)+" || exit 2",
		"exec >>"+words(r.role.Log(r.Dir))+" 2>&1",
		"cd "+words(r.Folder)+" || exit 2",
		start,
	)
}

// words quotes for bash and keeps to one line: some schedulers read a directive
// wherever a line begins like one.
func words(list ...string) string {
	return strings.ReplaceAll(scheduler.ShellWords(list...), "\n", `'$'\n''`)
}

// file names one of the role's files in the job directory.
func (r Role) file(suffix string) string {
	switch {
	case r == Main:
		return "batch" + suffix
	case r == Workers || suffix == ".log":
		return "workers" + suffix
	}
	return "workers." + string(r) + suffix
}

// Log returns the path of the file that takes the messages of the role's batch jobs.
func (r Role) Log(dir string) string { return filepath.Join(dir, r.file(".log")) }

var notInName = regexp.MustCompile(`[^\w.-]+`)

// batchName fits the strictest scheduler: 15 plain characters, the first a letter.
func batchName(dir string) string {
	name := "salvo-" + notInName.ReplaceAllString(strings.TrimSuffix(filepath.Base(dir), ".salvo"), "_")
	return name[:min(len(name), 15)]
}

// lines collects directives.
type lines []string

// add appends a directive if it is wanted.
func (l *lines) add(wanted bool, format string, args ...any) {
	if wanted {
		*l = append(*l, fmt.Sprintf(format, args...))
	}
}

// roundUp returns how many units cover amount.
func roundUp[T ~int64](amount, unit T) int64 { return int64((amount + unit - 1) / unit) }

const mebibyte = 1 << 20

// clock writes a time limit as HH:MM:SS.
func clock(limit time.Duration) string {
	seconds := roundUp(limit, time.Second)
	return fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}

// warning returns how long before its end the batch job wants to be told.
func (r request) warning() time.Duration { return r.Grace + 20*time.Second }

// wantsWarning is false for a limit so short that a scheduler's warning, which
// may come a minute early, would take much of it. The job still stops by its own clock.
func (r request) wantsWarning() bool {
	return r.Shape.Time == 0 || r.Shape.Time >= 5*(r.warning()+time.Minute)
}
