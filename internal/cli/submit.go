package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/cluster/submit"
	"salvo/internal/coordinator"
	"salvo/internal/input/check"
	"salvo/internal/input/sweep"
	"salvo/internal/units"
	"salvo/internal/view/export"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

type submitFlags struct {
	run   runFlags
	typed typedFlags // the flags of run, to pass on to the batch job
	// asked has the flags that describe the batch jobs, and selection those that choose the tasks of a replay.
	asked, selection typedFlags
	set              *pflag.FlagSet

	nodes, cores, gpus, resubmit           int
	workers                                workersValue
	maxWorkers, added                      int
	budget                                 float64
	memory                                 sizeValue
	time, idleExit                         timeValue
	queue, account, qos, site, environment string
	extra                                  []string
	allowInvalid, json, replay, resume     bool

	mostNodes int  // as submit.Options has it
	quiet     bool // stdout is another command's
}

func (f *submitFlags) register(flags *pflag.FlagSet) {
	ofRun := pflag.NewFlagSet("run", pflag.ContinueOnError)
	ofRun.SortFlags, flags.SortFlags = false, false
	f.run.register(ofRun)
	ofRun.Lookup("walltime").Value = batchTimeValue{&f.run.walltime}
	f.typed.watch(ofRun)
	ofRun.Lookup("scheduler").Usage = "submit to `NAME`: slurm, gridengine, torque, pbspro, lsf or htcondor (default: the one on PATH)"
	ofRun.Lookup("dry-run").Usage = "print the batch script, and submit nothing"
	ofRun.Lookup("hosts").Hidden = true

	f.set, f.idleExit = flags, timeValue(time.Minute)
	flags.IntVar(&f.nodes, "nodes", 1, "ask for `N` nodes")
	flags.IntVar(&f.cores, "cores-per-node", 0, "ask for `N` cores on each node (default: whole nodes)")
	flags.Var(&f.memory, "memory-per-node", "ask for this much memory on each node, such as 16G")
	flags.IntVar(&f.gpus, "gpus-per-node", 0, "ask for `N` GPUs on each node")
	flags.Var(batchTimeValue{&f.time}, "time", "the time limit of each batch job, with its unit: 30m, 2h or 1-12:00:00")
	flags.StringVar(&f.queue, "queue", "", "submit to the queue or partition `NAME`; also --partition")
	flags.StringVar(&f.account, "account", "", "charge the account or project `NAME`")
	flags.StringVar(&f.qos, "qos", "", "ask for the quality of service `NAME`")
	flags.Var(&f.workers, "workers", "also submit N one-node worker jobs, which join as they start; auto submits them as tasks call for them")
	flags.IntVar(&f.maxWorkers, "max-workers", 10, "with --workers auto, have at most `N` worker jobs at once")
	flags.Float64Var(&f.budget, "budget", 0, "with --workers auto, let all worker jobs together cost at most these `CORE-HOURS`")
	flags.Var(&f.idleExit, "idle-exit", "a worker job leaves when idle this long")
	flags.IntVar(&f.resubmit, "resubmit", 0, "when time runs out, carry on in up to `N` more batch jobs")
	flags.StringArrayVar(&f.extra, "scheduler-arg", nil, "add the directive `TEXT`, such as '-C fast'; may be repeated")
	flags.StringVar(&f.environment, "pe", "", "use Grid Engine's parallel environment `NAME`")
	flags.StringVar(&f.site, "site", "", "take defaults and limits from the site profile `FILE`, or none")
	flags.BoolVar(&f.allowInvalid, "allow-invalid", false, "submit even if some tasks are invalid or cannot fit")
	f.asked.watch(flags)
	flags.BoolVar(&f.json, "json", false, "print the batch jobs as JSON")
	flags.IntVar(&f.added, "add-workers", 0, "submit `N` more worker jobs to JOB, which is running or queued")
	flags.BoolVar(&f.resume, "resume", false, "carry on with JOB, with its settings and the request of its last submission")
	flags.BoolVar(&f.replay, "replay", false, "submit a replay of JOB, with the request of its last submission and the filters of replay")
	ofReplay := pflag.NewFlagSet("replay", pflag.ContinueOnError)
	new(filterFlags).register(ofReplay)
	ofReplay.Bool("force", false, "with --replay, run tasks again that succeeded, too")
	f.selection.watch(ofReplay)
	flags.AddFlagSet(ofReplay)
	flags.SetNormalizeFunc(partitionIsQueue)
	flags.AddFlagSet(ofRun)
}

func (a *App) submitCommand() *cobra.Command {
	var flags submitFlags
	cmd := &cobra.Command{
		Use:   "submit [FILE | -] [-- TEMPLATE]",
		Short: "Write a batch script that runs the tasks, and submit it",
		Long: `Submit checks the tasks, writes a batch script into the job directory, and hands
it to Slurm, Grid Engine, Torque, PBS Pro, LSF or HTCondor. It prints the batch
job's number. It takes the flags of run. After a stop, the same command carries on,
and so does --resume.`,
		Example: `  salvo submit tasks.txt --nodes 3 --time 2h
  salvo submit tasks.txt --cores-per-node 4 --time 3h --workers 50 --resubmit 2
  salvo submit tasks.txt --time 12h --workers auto --max-workers 40 --budget 5000
  salvo submit tasks.txt --add-workers 5
  salvo submit tasks.txt --resume --time 6h
  salvo submit tasks.txt --replay --status timeout --maxtime 5h --time 6h
  salvo submit --dry-run --array 1-1000 -- ./sim {}`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch adds := flags.set.Changed("add-workers"); {
			case adds && (flags.replay || flags.resume):
				return errors.New("--add-workers is for a job that is running, and --replay and --resume for one that is not")
			case flags.replay && flags.resume:
				return errors.New("give --replay or --resume, not both")
			case (adds || flags.replay || flags.resume) && len(args) != 1:
				return errors.New("name one job: its directory, or the task file beside that")
			case flags.replay:
				return a.submitReplay(cmd.Context(), &flags, args[0])
			case len(flags.selection) > 0:
				return fmt.Errorf("--%s chooses the tasks of a replay: add --replay", flags.selection[0].name)
			case flags.resume:
				return a.submitResume(cmd.Context(), &flags, args[0])
			case adds:
				return a.addWorkers(cmd.Context(), &flags, args[0])
			}
			return a.submit(cmd.Context(), &flags, args, cmd.ArgsLenAtDash())
		},
	}
	flags.register(cmd.Flags())
	cmd.SetFlagErrorFunc(hintAtSbatchFlag)
	return cmd
}

func (a *App) submit(ctx context.Context, f *submitFlags, args []string, dashAt int) error {
	input, err := f.run.source.resolve(args, dashAt)
	if err = cmp.Or(err, f.run.validate(f.set), f.run.checkGrace(f.time), f.checkPoolFlags()); err != nil {
		return err
	}
	planner, err := a.newPlanner(ctx, f)
	if err != nil {
		return err
	}
	stdin, err := a.keepStdin(f, input, len(args) == 0)
	if err != nil {
		return err
	}
	defer stdin.Close()
	defaults, err := f.run.defaults.task()
	if err != nil {
		return err
	}
	report, err := check.Input(input, "", stdin, defaults, f.run.defaults.resources.declared(), invalidPrinter(a.Stderr, input), nil)
	if err != nil {
		return err
	}
	for _, warning := range report.Warnings {
		a.sayf("%s", warning)
	}
	plan, err := planner.Fit(ctx, report)
	if err != nil {
		return err
	}
	start := coordinator.Config{
		JobID: cmp.Or(f.run.jobID, time.Now().Format("20060102150405")), Fresh: f.run.fresh, KeepResults: f.run.keepResults,
		Defaults: defaults, Terms: schema.Terms{Setup: f.run.setup, Pipefail: f.run.pipefail}, Env: a.Env,
		Input: &input, Open: f.run.open || f.run.follow || f.run.linger > 0, Stdin: stdin, Stderr: a.Stderr,
	}
	start.Dir = f.run.jobDir(input, start)
	if plan.Dir, err = filepath.Abs(start.Dir); err != nil {
		return err
	}
	if stdin.Name() != os.DevNull {
		plan.Stdin = filepath.Join(plan.Dir, submit.InputFile)
	}
	plan.Request = f.request(report)
	f.setCommands(plan, f.runArgs(plan.Dir, args, dashAt))
	if !f.run.dryRun {
		if finished, err := a.checkSubmission(ctx, start, stdin); err != nil || finished {
			return cmp.Or(err, a.printNoBatchJobs(plan.Dir, finished && f.json))
		}
	}
	return a.send(ctx, f, plan, stdin, report)
}

// checkSubmission refuses what the batch job would refuse, and tells the user if that would have nothing to do.
func (a *App) checkSubmission(ctx context.Context, start coordinator.Config, stdin *os.File) (finished bool, err error) {
	if _, err := stdin.Seek(0, io.SeekStart); err != nil {
		return false, err
	} else if err := coordinator.CheckSubmission(start); err != nil {
		return false, err
	}
	if finished, err = coordinator.HasFinished(ctx, start); err != nil || !finished {
		return false, err
	}
	a.sayf("the job has already finished, so nothing was submitted: %s runs failed tasks again, and --fresh starts over", terminal.Command("submit", start.Dir, "--replay"))
	return true, nil
}

// request returns what the record is to keep of the flags and the tasks.
func (f *submitFlags) request(tasks check.Report) submit.Request {
	flags := map[string][]string{}
	for _, flag := range f.asked {
		if flag.name == "site" && flag.value != "none" && flag.value != "" {
			flag.value, _ = filepath.Abs(flag.value) // the planner has found the current folder
		}
		flags[flag.name] = append(flags[flag.name], flag.value)
	}
	if f.run.scheduler != "" {
		flags["scheduler"] = []string{f.run.scheduler}
	}
	return submit.Request{Flags: flags, Largest: tasks.Largest, MPI: tasks.MPI}
}

// send submits a plan, or prints it for --dry-run. stdin is as PrepareDir takes it.
func (a *App) send(ctx context.Context, f *submitFlags, plan *submit.Plan, stdin *os.File, report check.Report) error {
	files, err := plan.Files()
	if err != nil {
		return err
	}
	if f.run.dryRun {
		return a.printScripts(files)
	}
	err = plan.PrepareDir(ctx, a.Env, stdin, f.run.fresh, a.watch, a.sayf)
	if errors.Is(err, submit.ErrQueued) {
		return fmt.Errorf("%w: wait for it, or remove it with %s", err, terminal.Command("cancel", plan.Dir))
	} else if err != nil {
		return err
	}
	jobs, err := plan.Submit(ctx, a.Env)
	if err != nil {
		return err
	}
	return a.announce(f, plan, jobs, report)
}

// keepStdin returns a file with what the batch job would have read from stdin:
// a copy of it, or the null device.
func (a *App) keepStdin(f *submitFlags, input sweep.Input, unnamed bool) (*os.File, error) {
	terminal := term.IsTerminal(int(a.Stdin.Fd()))
	switch waits := f.run.open || f.run.linger > 0; {
	case !input.ReadsStdin() && !input.Repeatable(""):
		return nil, errors.New("a batch job cannot read a pipe of this host: give a file, or pipe to stdin")
	case !input.ReadsStdin(), unnamed && waits && !isPiped(a.Stdin):
		return os.Open(os.DevNull)
	case unnamed && waits: // ssh gives a pipe that never ends, and one who waits on it must know why
		a.sayf("reading the first tasks from stdin; if there are none, add </dev/null")
	case terminal:
		return nil, errors.New("nothing to submit: name a task file, give a template its values, or pipe them in")
	}
	return submit.KeepStdin(a.Stdin)
}

// runArgs returns the arguments of the batch job's salvo run.
func (f *submitFlags) runArgs(dir string, args []string, dashAt int) []string {
	notPassedOn := []string{"job-dir", "scheduler", "dry-run", "fresh"} // a requeued --fresh would start over
	run := append([]string{"run", "--job-dir=" + dir},
		f.typed.args(func(name string) bool { return !slices.Contains(notPassedOn, name) })...)
	if dashAt >= 0 {
		args = slices.Insert(slices.Clone(args), dashAt, "--")
	}
	return append(run, args...)
}

// setCommands gives the plan the arguments of its main batch job and of its worker jobs.
func (f *submitFlags) setCommands(plan *submit.Plan, main []string) {
	// Nothing follows in this script that could need the nodes. A later --release-idle wins.
	if plan.RunArgs = main; plan.Scheduler == scheduler.Slurm && plan.Shape.Nodes > 1 {
		plan.RunArgs = slices.Insert(main, 2, "--release-idle=1m")
	}
	plan.WorkerArgs = slices.Concat([]string{"worker", plan.Dir}, f.workerArgs(), []string{"--stay"})
	if plan.Pool != nil {
		plan.Pool.Worker.WorkerArgs = slices.Concat([]string{"worker", "--stay", "--pooled"}, f.workerArgs())
	}
}

func (a *App) printScripts(files []submit.File) error {
	for _, file := range files {
		if len(files) > 1 {
			file.Text = "# ---- " + file.Name + "\n" + file.Text
		}
		if terminal.StyleOf(a.Stdout, a.Env).Terminal() {
			file.Text = export.TerminalText(file.Text)
		}
		if _, err := io.WriteString(a.Stdout, file.Text); err != nil {
			return err
		}
	}
	return nil
}

func (a *App) announce(f *submitFlags, plan *submit.Plan, jobs []submit.BatchJob, report check.Report) error {
	main := jobs[0]
	what := "the job"
	if report.Total > 0 { // else they are yet to be added, or to be read
		what = units.Counted(report.Total, "task")
	}
	a.sayf("submitted %s as %s job %s on %s", what, main.Scheduler, main.ID, main.SubmitHost)
	if plan.Workers > 0 {
		a.sayf("submitted %s as job %s", units.Counted(uint64(plan.Workers), "worker"), jobs[1].ID)
	}
	if plan.Pool != nil {
		a.announcePool(plan.Pool.Terms)
	}
	a.sayf("its messages go to %s; watch it with: %s",
		terminal.Printable(submit.Main.Log(plan.Dir)), terminal.Command("status", plan.Dir, "--watch"))
	if f.json {
		return export.WriteJSON(a.Stdout, submitted{plan.Dir, report.Total, jobs})
	} else if f.quiet {
		return nil
	}
	_, err := fmt.Fprintln(a.Stdout, main.ID)
	return err
}

// submitted is what submit --json prints.
type submitted struct {
	Dir   string            `json:"job_dir"`
	Tasks uint64            `json:"tasks"`
	Jobs  []submit.BatchJob `json:"batch_jobs"`
}

func (a *App) printNoBatchJobs(dir string, asJSON bool) error {
	if !asJSON {
		return nil
	}
	return export.WriteJSON(a.Stdout, submitted{Dir: dir, Jobs: []submit.BatchJob{}})
}
