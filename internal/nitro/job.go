package nitro

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/shell"

	"salvo/internal/cluster/scheduler"
)

// Job holds the flags of a Nitro job, from its variables and arguments.
type Job struct {
	set      *pflag.FlagSet
	ofRun    map[string]bool // the flags that are salvo run's own, and not Nitro's
	forRun   []string        // those that were given, in order, less --slots
	slotArgs []string        // each --slots that was given
	files    []string

	jobID, jobDir, mode, name, linger string
	taskEnv                           []string
	coordThreads, threadCount         uint
	threadRatio                       float64
}

// noEffect says of each of Nitro's flags that means nothing here why not.
var noEffect = [][2]string{
	{"coord", "a worker finds the coordinator through the job directory"},
	{"port", "the coordinator takes a free port, which workers find in the job directory"},
	{"workers", "every node of the batch job gets a worker, and others join with worker_job.sh"},
	{"workers-file", "every node of the batch job gets a worker, and others join with worker_job.sh"},
	{"key", "each start has a new secret, which workers find in the job directory"},
}

// Parse reads a job from Nitro's variables and from args. registerRun declares
// the flags of salvo run, which may be mixed with Nitro's. A worker job ignores
// NITRO_COORD_OPTIONS, so the other flags are read first to tell if this is one.
func Parse(env scheduler.Environ, args []string, registerRun func(*pflag.FlagSet)) (*Job, error) {
	j, err := readFlags(env, args, registerRun, "NITRO_OPTIONS", "NITRO_WORKER_OPTIONS")
	if err == nil && !j.IsWorker() {
		j, err = readFlags(env, args, registerRun, "NITRO_OPTIONS", "NITRO_WORKER_OPTIONS", "NITRO_COORD_OPTIONS")
	}
	if err != nil {
		return nil, err
	}
	if len(j.files) == 0 && env.Get("NITRO_TASK_FILE") != "" {
		j.files = []string{env.Get("NITRO_TASK_FILE")}
	}
	j.jobID = cmp.Or(j.jobID, env.Get("NITROJOBID"))
	switch {
	case !slices.Contains([]string{"", "coord", "worker"}, j.mode):
		return nil, fmt.Errorf("--mode is coord or worker, not %q", j.mode)
	case j.set.Changed("thread-ratio") && !(j.threadRatio >= 0.01 && j.threadRatio <= 1000):
		return nil, errors.New("--thread-ratio must be from 0.01 to 1000")
	case j.IsWorker() && j.jobID == "" && j.jobDir == "":
		return nil, errors.New("a worker job needs NITROJOBID or --job-dir, to know which job to join")
	case !j.IsWorker() && len(j.files) != 1:
		return nil, fmt.Errorf("name one task file, in NITRO_TASK_FILE or as the argument; got %q", j.files)
	}
	j.jobID = cmp.Or(j.jobID, scheduler.JobID(env), time.Now().Format("20060102150405"))
	if j.jobDir == "" {
		if env.Get("HOME") == "" || !filepath.IsLocal(j.jobID) {
			return nil, fmt.Errorf("job id %q names no folder in $HOME/nitro, or HOME is not set: give --job-dir", j.jobID)
		}
		j.jobDir = filepath.Join(env.Get("HOME"), "nitro", j.jobID)
	}
	j.jobDir, err = filepath.Abs(j.jobDir)
	return j, err
}

func readFlags(env scheduler.Environ, args []string, registerRun func(*pflag.FlagSet), variables ...string) (*Job, error) {
	j := &Job{set: pflag.NewFlagSet("nitro", pflag.ContinueOnError)}
	j.set.SetOutput(io.Discard)
	j.set.StringVar(&j.jobID, "job-id", "", "")
	j.set.StringVar(&j.jobDir, "job-dir", "", "")
	j.set.StringVar(&j.mode, "mode", "", "")
	j.set.StringVar(&j.name, "name", "", "")
	j.set.StringVar(&j.linger, "linger", "0", "")
	j.set.StringArrayVar(&j.taskEnv, "task-env", nil, "")
	j.set.UintVar(&j.coordThreads, "coord-threads", 0, "")
	j.set.UintVar(&j.threadCount, "thread-count", 0, "")
	j.set.Float64Var(&j.threadRatio, "thread-ratio", 0, "")
	j.set.Bool("run-local-worker", false, "") // these two ask for what is so anyway
	j.set.Bool("disable-affinity", false, "")
	for _, flag := range noEffect {
		j.set.String(flag[0], "", "")
	}
	ofRun := pflag.NewFlagSet("run", pflag.ContinueOnError)
	registerRun(ofRun)
	j.ofRun = map[string]bool{}
	ofRun.VisitAll(func(flag *pflag.Flag) { j.ofRun[flag.Name] = j.set.Lookup(flag.Name) == nil })
	j.set.AddFlagSet(ofRun)

	for _, variable := range variables {
		words, err := shell.Fields(env.Get(variable), env.Get)
		if err == nil {
			err = j.set.ParseAll(words, j.setFlag)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", variable, err)
		}
		j.files = append(j.files, j.set.Args()...)
	}
	err := j.set.ParseAll(args, j.setFlag)
	j.files = append(j.files, j.set.Args()...)
	return j, err
}

// setFlag takes one flag, and keeps those of salvo run to pass them on.
func (j *Job) setFlag(flag *pflag.Flag, value string) error {
	switch arg := "--" + flag.Name + "=" + value; {
	case flag.Name == "slots":
		j.slotArgs = append(j.slotArgs, arg)
	case j.ofRun[flag.Name]:
		j.forRun = append(j.forRun, arg)
	}
	return j.set.Set(flag.Name, value)
}

// IsWorker reports whether this batch job only lends its nodes to the job.
func (j *Job) IsWorker() bool {
	return j.mode == "worker" || j.mode == "" && j.set.Changed("coord")
}

// slots returns the flag that sizes a worker, if Nitro's flags ask for a size.
func (j *Job) slots() []string {
	switch {
	case j.threadCount > 0:
		return []string{fmt.Sprint("--slots=", j.threadCount)}
	case j.threadRatio > 0:
		return []string{fmt.Sprintf("--slots=%.0f%%", math.Round(j.threadRatio*100))}
	}
	return j.slotArgs
}

// RunArgs returns the salvo command that runs the job. Nitro's defaults come
// first, so that the user's flags override them.
func (j *Job) RunArgs() []string {
	args := []string{"run", "--job-id=" + j.jobID, "--job-dir=" + j.jobDir, "--maxtime=3600", "--start-anyway"}
	switch j.linger {
	case "0":
	case "-1":
		args = append(args, "--follow", "--open")
	default:
		args = append(args, "--follow", "--linger="+j.linger)
	}
	if j.coordThreads > 0 {
		args = append(args, fmt.Sprint("--reserve-cores=", j.coordThreads))
	}
	for _, list := range j.taskEnv {
		args = append(args, "--env="+list)
	}
	file := j.files[0]
	if file != "-" && strings.HasPrefix(file, "-") {
		file = "./" + file
	}
	return slices.Concat(args, j.forRun, j.slots(), []string{file})
}

// ID returns the job's id, which names its directory.
func (j *Job) ID() string { return j.jobID }

// Ignored says of each flag that was given and has no effect why it has none.
func (j *Job) Ignored() (notes []string) {
	for _, flag := range noEffect {
		if j.set.Changed(flag[0]) {
			notes = append(notes, "--"+flag[0]+" has no effect: "+flag[1])
		}
	}
	if !j.IsWorker() {
		if j.name != "" {
			notes = append(notes, "--name has no effect: each worker is named after its node")
		}
		return notes
	}
	j.set.Visit(func(flag *pflag.Flag) {
		if j.ofRun[flag.Name] && flag.Name != "slots" || flag.Name == "task-env" || flag.Name == "coord-threads" {
			notes = append(notes, "--"+flag.Name+" has no effect on a worker job: give it to the coordinator")
		}
	})
	return notes
}
