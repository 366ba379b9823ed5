package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/shell"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/cluster/submit"
	"salvo/internal/view/terminal"
)

// nitroFlags holds the flags of a Nitro job, from its variables and arguments.
type nitroFlags struct {
	set   *pflag.FlagSet
	typed typedFlags // those that are run's own
	files []string

	jobID, jobDir, mode, name, linger string
	taskEnv                           []string
	coordThreads, threadCount         uint
	threadRatio                       float64
}

// nitroNoEffect says of each of Nitro's flags that means nothing here why not.
var nitroNoEffect = [][2]string{
	{"coord", "a worker finds the coordinator through the job directory"},
	{"port", "the coordinator takes a free port, which workers find in the job directory"},
	{"workers", "every node of the batch job gets a worker, and others join with worker_job.sh"},
	{"workers-file", "every node of the batch job gets a worker, and others join with worker_job.sh"},
	{"key", "each start has a new secret, which workers find in the job directory"},
}

func (a *App) nitroCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "nitro [FILE] [FLAG...]",
		Short: "Run a job that is set up with Nitro's variables and flags",
		Long: `Nitro is what launch_nitro.sh calls. It runs FILE, or $NITRO_TASK_FILE, as job
$NITROJOBID in $HOME/nitro, with the flags of Nitro or of salvo run that are given
here and in $NITRO_OPTIONS, $NITRO_COORD_OPTIONS and $NITRO_WORKER_OPTIONS. With
--mode worker, this batch job's nodes join that job.`,
		Example: `  NITROJOBID=fits salvo nitro tasks.txt --coord-threads 1
  NITROJOBID=fits salvo nitro --mode worker`,
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			f, err := parseNitro(a.Env, args)
			if errors.Is(err, pflag.ErrHelp) {
				return cmd.Help()
			} else if err != nil {
				return err
			}
			for _, flag := range nitroNoEffect {
				if f.set.Changed(flag[0]) {
					a.sayf("--%s has no effect: %s", flag[0], flag[1])
				}
			}
			if f.isWorker() {
				return a.nitroWorkers(cmd.Context(), f)
			}
			return a.nitroJob(f)
		},
	}
}

// parseNitro leaves the coordinator's options out of a worker job, which only
// the other flags can tell that it is.
func parseNitro(env scheduler.Environ, args []string) (*nitroFlags, error) {
	f, err := readNitroFlags(env, args, "NITRO_OPTIONS", "NITRO_WORKER_OPTIONS")
	if err == nil && !f.isWorker() {
		f, err = readNitroFlags(env, args, "NITRO_OPTIONS", "NITRO_WORKER_OPTIONS", "NITRO_COORD_OPTIONS")
	}
	if err != nil {
		return nil, err
	}
	if len(f.files) == 0 && env.Get("NITRO_TASK_FILE") != "" {
		f.files = []string{env.Get("NITRO_TASK_FILE")}
	}
	f.jobID = cmp.Or(f.jobID, env.Get("NITROJOBID"))
	switch {
	case !slices.Contains([]string{"", "coord", "worker"}, f.mode):
		return nil, fmt.Errorf("--mode is coord or worker, not %q", f.mode)
	case f.set.Changed("thread-ratio") && !(f.threadRatio >= 0.01 && f.threadRatio <= 1000):
		return nil, errors.New("--thread-ratio must be from 0.01 to 1000")
	case f.isWorker() && f.jobID == "" && f.jobDir == "":
		return nil, errors.New("a worker job needs NITROJOBID or --job-dir, to know which job to join")
	case !f.isWorker() && len(f.files) != 1:
		return nil, fmt.Errorf("name one task file, in NITRO_TASK_FILE or as the argument; got %q", f.files)
	}
	f.jobID = cmp.Or(f.jobID, scheduler.JobID(env), time.Now().Format("20060102150405"))
	if f.jobDir == "" {
		if env.Get("HOME") == "" || !filepath.IsLocal(f.jobID) {
			return nil, fmt.Errorf("job id %q names no folder in $HOME/nitro, or HOME is not set: give --job-dir", f.jobID)
		}
		f.jobDir = filepath.Join(env.Get("HOME"), "nitro", f.jobID)
	}
	f.jobDir, err = filepath.Abs(f.jobDir)
	return f, err
}

func readNitroFlags(env scheduler.Environ, args []string, variables ...string) (*nitroFlags, error) {
	f := &nitroFlags{set: pflag.NewFlagSet("nitro", pflag.ContinueOnError)}
	f.set.SetOutput(io.Discard)
	f.set.StringVar(&f.jobID, "job-id", "", "")
	f.set.StringVar(&f.jobDir, "job-dir", "", "")
	f.set.StringVar(&f.mode, "mode", "", "")
	f.set.StringVar(&f.name, "name", "", "")
	f.set.StringVar(&f.linger, "linger", "0", "")
	f.set.StringArrayVar(&f.taskEnv, "task-env", nil, "")
	f.set.UintVar(&f.coordThreads, "coord-threads", 0, "")
	f.set.UintVar(&f.threadCount, "thread-count", 0, "")
	f.set.Float64Var(&f.threadRatio, "thread-ratio", 0, "")
	f.set.Bool("run-local-worker", false, "") // these two ask for what is so anyway
	f.set.Bool("disable-affinity", false, "")
	for _, flag := range nitroNoEffect {
		f.set.String(flag[0], "", "")
	}
	ofRun := pflag.NewFlagSet("run", pflag.ContinueOnError)
	new(runFlags).register(ofRun)
	f.typed.watch(ofRun)
	f.set.AddFlagSet(ofRun)

	for _, variable := range variables {
		words, err := shell.Fields(env.Get(variable), env.Get)
		if err == nil {
			err = f.set.Parse(words)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", variable, err)
		}
		f.files = append(f.files, f.set.Args()...)
	}
	err := f.set.Parse(args)
	f.files = append(f.files, f.set.Args()...)
	return f, err
}

func (f *nitroFlags) isWorker() bool {
	return f.mode == "worker" || f.mode == "" && f.set.Changed("coord")
}

// slots returns the flag that sizes a worker, if Nitro's flags ask for a size.
func (f *nitroFlags) slots() []string {
	switch {
	case f.threadCount > 0:
		return []string{fmt.Sprint("--slots=", f.threadCount)}
	case f.threadRatio > 0:
		return []string{fmt.Sprintf("--slots=%.0f%%", math.Round(f.threadRatio*100))}
	}
	return f.typed.args(func(name string) bool { return name == "slots" })
}

// runArgs puts Nitro's defaults first, so that the user's flags override them.
func (f *nitroFlags) runArgs() []string {
	args := []string{"run", "--job-id=" + f.jobID, "--job-dir=" + f.jobDir, "--maxtime=3600", "--start-anyway"}
	switch f.linger {
	case "0":
	case "-1":
		args = append(args, "--follow", "--open")
	default:
		args = append(args, "--follow", "--linger="+f.linger)
	}
	if f.coordThreads > 0 {
		args = append(args, fmt.Sprint("--reserve-cores=", f.coordThreads))
	}
	for _, list := range f.taskEnv {
		args = append(args, "--env="+list)
	}
	file := f.files[0]
	if file != "-" && strings.HasPrefix(file, "-") {
		file = "./" + file
	}
	return slices.Concat(args, f.typed.args(func(name string) bool { return name != "slots" }), f.slots(), []string{file})
}

func (a *App) nitroJob(f *nitroFlags) error {
	if f.name != "" {
		a.sayf("--name has no effect: each worker is named after its node")
	}
	status := a.Main(f.runArgs())
	if status == exitStopped {
		a.sayf("the same job script resumes it with NITROJOBID=%s", terminal.Printable(scheduler.ShellWords(f.jobID)))
	}
	return exitCode(status)
}

// nitroWorkers makes each node of this batch job a worker of the job.
func (a *App) nitroWorkers(ctx context.Context, f *nitroFlags) error {
	f.set.Visit(func(flag *pflag.Flag) {
		forJob := slices.ContainsFunc(f.typed, func(t typedFlag) bool { return t.name == flag.Name && t.name != "slots" })
		if forJob || flag.Name == "task-env" || flag.Name == "coord-threads" {
			a.sayf("--%s has no effect on a worker job: give it to the coordinator", flag.Name)
		}
	})
	allocation, err := scheduler.Detect(ctx, scheduler.Options{Env: a.Env})
	if err != nil {
		return err
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	args := []string{"worker", f.jobDir, "--wait=" + submit.WorkerWait}
	if f.linger != "0" && f.linger != "-1" {
		args = append(args, "--idle-exit="+f.linger)
	}
	var launches []scheduler.Launch
	for _, node := range allocation.Remote() {
		// Only the first node can read the allocation under some schedulers.
		slots := f.slots()
		if slots == nil && node.Cores > 0 {
			slots = []string{"--slots=" + strconv.Itoa(node.Cores)}
		}
		launches = append(launches, allocation.Launches(slices.Concat([]string{program}, args, slots), []scheduler.Node{node})...)
	}
	if f.name != "" && len(allocation.Nodes) == 1 {
		args = append(args, "--node="+f.name)
	} else if f.name != "" {
		a.sayf("--name has no effect on several nodes: each worker is named after its own")
	}
	others := make(chan error, 1)
	go func() { others <- scheduler.RunAll(ctx, launches, a.Stdout, a.Stderr) }()
	status := exitSuccess
	if len(allocation.Remote()) < len(allocation.Nodes) {
		status = a.Main(append(args, f.slots()...))
	}
	if err := <-others; err != nil {
		a.sayf("%v", err)
	}
	return exitCode(status)
}
