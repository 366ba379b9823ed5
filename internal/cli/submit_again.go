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

	"github.com/spf13/pflag"

	"salvo/internal/client"
	"salvo/internal/cluster/submit"
	"salvo/internal/store/jobdir"
	"salvo/internal/view/export"
	"salvo/internal/view/terminal"
)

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

// passOn sets the flags of the command, replay or resume, that the batch job is to run. They are
// read here as they will be there, so that the batch job is not the first to find a mistake.
func (f *submitFlags) passOn(to *pflag.FlagSet, command string) error {
	for _, flag := range slices.Concat(f.typed, f.selection) {
		if flag.name == "scheduler" || flag.name == "dry-run" {
			continue
		} else if to.Lookup(flag.name) == nil {
			return fmt.Errorf("--%s does not go with --%s", flag.name, command)
		} else if err := to.Set(flag.name, flag.value); err != nil {
			return err
		}
	}
	return nil
}

// takeOver takes those of a job's settings that shape its batch jobs.
func (f *submitFlags) takeOver(run *runFlags) error {
	f.run.grace, f.run.graceGiven, f.run.startAnyway, f.run.reserveCores, f.run.slots = run.grace, run.graceGiven, run.startAnyway, run.reserveCores, run.slots
	return f.run.checkGrace(f.time)
}

// goesThroughQueue reports whether a start of a job that is not live is to be submitted.
func (a *App) goesThroughQueue(start *restartFlags, dir *jobdir.Dir) (bool, error) {
	if start.here || start.set.Changed("hosts") || start.set.Changed("scheduler") {
		return false, nil
	}
	return client.StartsInQueue(dir, a.Env)
}

// startInQueue is salvo replay or salvo resume, as command says, for a job that was submitted. Like any other
// start, it ends with its tasks, so that a script's next line finds their results. queue reports whether it has submitted.
func (a *App) startInQueue(ctx context.Context, command string, start *restartFlags, dir *jobdir.Dir, job string, queue func(*submitFlags) (bool, error)) error {
	if start.print || start.inOrder || start.tag {
		return errors.New("the job was submitted, so it goes through the queue and cannot print here: use salvo output afterwards, or add --here")
	}
	f := submitFlags{quiet: true}
	f.register(pflag.NewFlagSet("submit", pflag.ContinueOnError))
	before, err := dir.Run()
	if err != nil {
		return err
	}
	submitted, err := queue(&f)
	if errors.Is(err, submit.ErrQueued) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w. The job was submitted, so it goes through the queue: %s takes another request, and --here runs it on this host",
			err, terminal.Command("submit", job, "--"+command))
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	if submitted {
		a.sayf("waiting for it to end; Ctrl-C stops only the wait")
	}
	if submitted && submit.AwaitEnd(ctx, dir, a.Env, time.Second) != nil {
		a.sayf("the batch job goes on; %s ends it", terminal.Command("cancel", job))
		return exitCode(exitStopped)
	}
	status, err := statusSource{&client.Monitor{Dir: dir, Env: a.Env}, job}.load(ctx)
	if err != nil {
		return err
	} else if submitted && status.Started.Equal(before.Started) {
		return fmt.Errorf("the batch job ended without starting the job: see %s", submit.Main.Log(dir.Path))
	}
	if err := terminal.WriteSummary(a.Stderr, status, terminal.StyleOf(a.Stderr, a.Env), ""); err != nil {
		return err
	}
	if start.asJSON {
		err = export.WriteJSON(a.Stdout, status)
	}
	return cmp.Or[error](err, exitCode(exitFor(status)))
}
