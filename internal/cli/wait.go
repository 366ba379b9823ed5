package cli

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"salvo/internal/client"
	"salvo/internal/live"
	"salvo/internal/store/jobdir"
	"salvo/internal/units"
	"salvo/schema"
)

// exitTimeout is that of timeout(1).
const exitTimeout = 124

var errNoMatch = errors.New("no task of the job matches")

func (a *App) waitCommand() *cobra.Command {
	var filters filterFlags
	var timeout timeValue
	cmd := &cobra.Command{
		Use:   "wait JOB",
		Short: "Wait until a job, or some of its tasks, have ended",
		Long: `Wait returns when a job has finished or stopped, or with filters when those tasks
have ended. It also waits for a job that is queued, has not started yet, or is
between two rounds of a submission. It exits as run does: with 0 if all succeeded,
1 if some task did not, and 3 if the job stopped before they had ended.`,
		Example: `  salvo submit tasks.txt && salvo wait tasks.txt && ./plot
  salvo wait tasks.txt --name 'align.*' --timeout 2h`,
		Args: oneJob,
		RunE: func(cmd *cobra.Command, args []string) error {
			filter, err := filters.filter()
			if err != nil {
				return err
			}
			if filter.Failed || len(filter.Statuses)+len(filter.Hosts)+len(filter.Causes) > 0 {
				return errors.New("where and how a task ends is not known before: select tasks by --id, --name or --label, or use salvo tasks --follow")
			}
			ctx := cmd.Context()
			if timeout > 0 {
				var cancel func()
				ctx, cancel = context.WithTimeout(ctx, time.Duration(timeout))
				defer cancel()
			}
			err = a.wait(ctx, args[0], filter)
			if errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil {
				a.sayf("still waiting after %s", units.FormatTime(time.Duration(timeout)))
				return exitCode(exitTimeout)
			}
			return err
		},
	}
	filters.register(cmd.Flags())
	filters.complete(cmd)
	for _, name := range []string{"status", "failed", "host", "cause"} {
		_ = cmd.Flags().MarkHidden(name)
	}
	cmd.Flags().Var(&timeout, "timeout", "give up after this long, and exit with 124")
	return cmd
}

func (a *App) wait(ctx context.Context, job string, filter schema.Filter) error {
	waiter, err := a.newWaiter(ctx, job, filter)
	if err != nil {
		return err
	}
	o, err := waiter.Wait(ctx, func(o live.Outcome) (bool, error) { return o.Ended(), nil })
	switch {
	case err != nil:
		return err
	case !o.Ended():
		return a.stoppedFirst(o)
	case o.IDs != nil && o.IDs.IsEmpty():
		return errNoMatch
	case o.Failed > 0:
		a.sayf("%s did not succeed", units.Counted(o.Failed, "task"))
		return exitCode(exitFailed)
	}
	return nil
}

// stoppedFirst is the end of a command whose job will get no further.
func (a *App) stoppedFirst(o live.Outcome) error {
	if o.Left > 0 {
		a.sayf("the job is stopped (%s), with %s left", o.Run.Reason, units.Counted(o.Left, "task"))
	} else {
		a.sayf("the job is stopped (%s), and may have further tasks", o.Run.Reason)
	}
	return exitCode(exitStopped)
}

// newWaiter also waits for the job of a task file that has none yet, as when its batch script is queued.
func (a *App) newWaiter(ctx context.Context, job string, filter schema.Filter) (*live.Waiter, error) {
	dir, err := client.Open(ctx, job)
	for said := false; ; said = true {
		if err == nil {
			return &live.Waiter{Patience: live.Patience{Dir: dir, Env: a.Env, Say: a.sayf}, Filter: live.ByLine(filter)}, nil
		}
		if info, statErr := os.Stat(job); !errors.Is(err, jobdir.ErrNoJob) || statErr != nil || !info.Mode().IsRegular() {
			return nil, err
		}
		if !said {
			a.sayf("%s has no job beside it yet: waiting for one", job)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Second):
			dir, err = client.OpenNow(job)
		}
	}
}
