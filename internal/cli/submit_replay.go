package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"salvo/internal/client"
	"salvo/internal/cluster/submit"
	"salvo/internal/coordinator"
	"salvo/internal/input/check"
	"salvo/internal/store/jobdir"
	"salvo/internal/view/export"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

// submitReplay is salvo submit JOB --replay.
func (a *App) submitReplay(ctx context.Context, f *submitFlags, job string) error {
	// The flags are read as the batch job will read them, so that it is not the first to find a mistake.
	var replay replayFlags
	cmd := new(cobra.Command)
	replay.register(cmd)
	for _, flag := range slices.Concat(f.typed, f.selection) {
		if flag.name == "scheduler" || flag.name == "dry-run" {
			continue
		} else if cmd.Flags().Lookup(flag.name) == nil {
			return fmt.Errorf("--%s does not go with --replay", flag.name)
		} else if err := cmd.Flags().Set(flag.name, flag.value); err != nil {
			return err
		}
	}
	request, err := replay.request(cmd.Flags())
	if err != nil {
		return err
	}
	dir, err := client.OpenNow(job)
	if err != nil {
		return err
	}
	if dir.Live() {
		return fmt.Errorf("the job is running, and takes a replay in by itself: use %s", terminal.Command("replay", job))
	}
	_, err = a.queueReplay(ctx, f, &replay, dir, request)
	return err
}

// queueReplay submits a replay, with the request of the job's last submission under f. It reports
// whether there was anything to submit.
func (a *App) queueReplay(ctx context.Context, f *submitFlags, replay *replayFlags, dir *jobdir.Dir, request schema.Request) (bool, error) {
	if !dir.Started() {
		return false, errors.New("nothing to replay: the job has never started")
	}
	last, err := f.repeatRequest(dir)
	if err != nil {
		return false, err
	}
	passedOn := replay.typed.args(func(name string) bool { return name != "json" && name != "wait" && name != "here" })
	if err := replay.start.repeatStored(dir, waitingFlags); err != nil {
		return false, err
	}
	run := &replay.start.runFlags
	f.run.grace, f.run.graceGiven, f.run.startAnyway, f.run.reserveCores, f.run.slots = run.grace, run.graceGiven, run.startAnyway, run.reserveCores, run.slots
	if err := f.run.checkGrace(f.time); err != nil {
		return false, err
	}
	answer, alone, err := coordinator.PreviewReplay(ctx, dir, request)
	if err != nil {
		return false, err
	}
	if a.sayInvalid(answer); answer.Tasks == 0 {
		a.sayf("nothing to replay, so nothing was submitted")
		return false, a.printNoBatchJobs(dir.Path, f.json)
	}
	if alone && len(last.MPI) == 0 { // a few tasks need not wait for all the nodes of the first submission
		f.mostNodes = int(min(answer.Tasks, maxRequest))
	}
	planner, err := a.newPlanner(ctx, f)
	if err != nil {
		return false, err
	}
	tasks := check.Report{Total: answer.Tasks, Largest: last.Largest, MPI: last.MPI}
	tasks.Largest.Cores, tasks.Largest.Memory = max(tasks.Largest.Cores, request.Cores), max(tasks.Largest.Memory, request.Memory)
	tasks.Largest.MaxTime = cmp.Or(request.MaxTime.Seconds(), tasks.Largest.MaxTime)
	plan, err := planner.Fit(ctx, tasks)
	if err != nil {
		return false, err
	}
	plan.Dir, plan.Request = dir.Path, f.request(check.Report{Largest: last.Largest, MPI: last.MPI})
	f.setCommands(plan, append([]string{"replay", dir.Path, "--here"}, passedOn...))
	return true, a.send(ctx, f, plan, nil, tasks)
}

// repeatRequest sets the flags of the job's last submission, if it had one, that were not given anew.
func (f *submitFlags) repeatRequest(dir *jobdir.Dir) (submit.Request, error) {
	last, err := submit.LastRequest(dir.Path)
	if err != nil {
		return last, err
	}
	var ofPool []string
	if f.set.Changed("workers") && !f.workers.auto {
		ofPool = []string{"max-workers", "budget"}
	}
	return last, cmp.Or(repeatFlags(f.set, last.Flags, ofPool), f.checkPoolFlags())
}

// replayInQueue is salvo replay for a job that was submitted. Like any other replay, it ends with its
// tasks, so that a script's next line finds their results.
func (a *App) replayInQueue(ctx context.Context, replay *replayFlags, dir *jobdir.Dir, job string, request schema.Request) error {
	if replay.start.print || replay.start.inOrder || replay.start.tag {
		return errors.New("the job was submitted, so its replay goes through the queue and cannot print here: use salvo output afterwards, or add --here")
	}
	f := submitFlags{quiet: true}
	f.register(pflag.NewFlagSet("submit", pflag.ContinueOnError))
	before, err := dir.Run()
	if err != nil {
		return err
	}
	submitted, err := a.queueReplay(ctx, &f, replay, dir, request)
	if err != nil {
		return fmt.Errorf("%w. The job was submitted, so its replay goes through the queue: %s takes another request, and --here runs it on this host",
			err, terminal.Command("submit", job, "--replay"))
	}
	if submitted {
		a.sayf("waiting for it to end; Ctrl-C stops only the wait")
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	if submitted && submit.AwaitEnd(ctx, dir, a.Env, time.Second) != nil {
		a.sayf("the replay goes on; %s ends it", terminal.Command("cancel", job))
		return exitCode(exitStopped)
	}
	status, err := statusSource{&client.Monitor{Dir: dir, Env: a.Env}, job}.load(ctx)
	if err != nil {
		return err
	} else if submitted && status.Started.Equal(before.Started) {
		return fmt.Errorf("the batch job ended without starting the replay: see %s", submit.Main.Log(dir.Path))
	}
	if err := terminal.WriteSummary(a.Stderr, status, terminal.StyleOf(a.Stderr, a.Env), ""); err != nil {
		return err
	}
	if replay.start.asJSON {
		err = export.WriteJSON(a.Stdout, status)
	}
	return cmp.Or[error](err, exitCode(exitFor(status)))
}
