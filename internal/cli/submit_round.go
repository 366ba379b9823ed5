package cli

import (
	"context"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/cluster/submit"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
)

func (a *App) roundCommand() *cobra.Command {
	return &cobra.Command{
		Use:                submit.RoundCommand + " JOB run ARG...",
		Short:              "Run a job inside the batch job that submit made, then see to its other batch jobs",
		Example:            "  salvo " + submit.RoundCommand + " tasks.txt.salvo run tasks.txt",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.round(cmd.Context(), args[0], args[1:])
		},
	}
}

func (a *App) round(ctx context.Context, path string, run []string) error {
	if scheduler.Follows(a.Env) {
		return exitCode(a.Main(run))
	}
	dir, err := jobdir.Create(path)
	if err != nil {
		return err
	}
	before, err := tasksEnded(dir)
	if err != nil {
		return err
	}
	warned := make(chan os.Signal, 1)
	signal.Notify(warned, syscall.SIGUSR2)
	status := a.Main(run)
	if dir.Live() { // another run has the job, and these batch jobs may be that one's
		return exitCode(status)
	}
	round := submit.Round{Dir: dir.Path, Env: a.Env, Warned: len(warned) > 0, Say: a.sayf}
	if status == exitStopped {
		stop, err := dir.Run()
		if err != nil {
			return err
		}
		after, err := tasksEnded(dir)
		if err != nil {
			return err
		}
		round.Stopped, round.OutOfTime = true, strings.Contains(stop.Reason, "walltime")
		round.Progress = after != before
	}
	requeue, err := round.Close(ctx)
	if err != nil {
		a.sayf("%v", err)
	}
	if requeue != 0 {
		status = requeue
	}
	return exitCode(status)
}

// tasksEnded returns how many tasks have a final row, also those since removed from the input.
func tasksEnded(dir *jobdir.Dir) (uint64, error) {
	settings, err := dir.Settings()
	if err != nil {
		return 0, err
	}
	settings.Removed = nil
	counted, err := tally.Load(dir.Files(), settings.Scope())
	if err != nil {
		return 0, err
	}
	return counted.Counts().Done, nil
}
