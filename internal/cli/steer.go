package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"salvo/internal/client"
	"salvo/internal/cluster/submit"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/query"
	"salvo/internal/units"
	"salvo/internal/view/export"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

// steerReport is what a command that steers a job prints as JSON.
type steerReport struct {
	Done      schema.Verb       `json:"done"`
	Tasks     uint64            `json:"tasks"` // cancelled so far
	BatchJobs []submit.BatchJob `json:"batch_jobs,omitempty"`
}

// steerCommand makes a command on one job. act returns what to tell the user.
func (a *App) steerCommand(cmd *cobra.Command, act func(context.Context, *jobdir.Dir, *steerReport) (string, error)) *cobra.Command {
	asJSON := cmd.Flags().Bool("json", false, "print what was done as JSON")
	cmd.Args = oneJob
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, err := client.Open(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		report := steerReport{Done: schema.Verb(cmd.Name())}
		message, err := act(cmd.Context(), dir, &report)
		switch {
		case errors.Is(err, client.ErrNotLive):
			return fmt.Errorf("%s is not running", args[0])
		case err != nil:
			return err
		case *asJSON:
			return export.WriteJSON(a.Stdout, report)
		}
		a.sayf("%s", terminal.Printable(message))
		return nil
	}
	return cmd
}

func (a *App) closeCommand() *cobra.Command {
	return a.steerCommand(&cobra.Command{
		Use:     "close JOB",
		Short:   "Let an open job end once its tasks are done",
		Example: "  salvo close tasks.txt.salvo",
	}, func(ctx context.Context, dir *jobdir.Dir, _ *steerReport) (string, error) {
		if !dir.Live() {
			return "closed: the job is not running, and will not wait for tasks when resumed", client.Close(ctx, dir)
		}
		return "closed: the job ends when its tasks are done", client.Close(ctx, dir)
	})
}

func (a *App) pauseCommand() *cobra.Command {
	return a.pausing(schema.VerbPause, "paused: running tasks go on, and no more start", &cobra.Command{
		Use:     "pause JOB",
		Short:   "Start no more tasks, anywhere or on some hosts",
		Example: "  salvo pause tasks.txt\n  salvo pause tasks.txt --host n017",
	})
}

func (a *App) unpauseCommand() *cobra.Command {
	return a.pausing(schema.VerbUnpause, "unpaused", &cobra.Command{
		Use:     "unpause JOB",
		Short:   "Start tasks again; --host also gives tasks to a host that was benched",
		Example: "  salvo unpause tasks.txt",
	})
}

func (a *App) pausing(verb schema.Verb, message string, cmd *cobra.Command) *cobra.Command {
	named := cmd.Flags().StringArray("host", nil, "only the workers on these `HOSTS`")
	return a.steerCommand(cmd, func(ctx context.Context, dir *jobdir.Dir, _ *steerReport) (string, error) {
		hosts := query.List(*named)
		if len(hosts) > 0 {
			message = strings.Join(hosts, ", ") + " " + message
		} else if len(*named) > 0 {
			return "", errors.New("--host is empty; leave it out to mean the whole job")
		}
		_, err := client.Steer(ctx, dir, schema.Request{Verb: verb, Filter: schema.Filter{Hosts: hosts}})
		return message, err
	})
}

func (a *App) cancelCommand() *cobra.Command {
	var filters filterFlags
	cmd := &cobra.Command{
		Use:   "cancel JOB",
		Short: "Stop a job, or end some of its tasks",
		Long: `Cancel stops a job, which can be resumed, and removes the batch jobs that submit
made for it. With filters it ends only those tasks, as cancelled, and the job goes on.`,
		Example: `  salvo cancel tasks.txt
  salvo cancel tasks.txt --drain
  salvo cancel tasks.txt --label night`,
	}
	filters.register(cmd.Flags())
	filters.complete(cmd)
	for _, name := range []string{"status", "failed", "cause"} {
		cmd.Flags().Lookup(name).Hidden = true // they select tasks that have ended
	}
	drain := cmd.Flags().Bool("drain", false, "let running tasks finish, then stop")
	return a.steerCommand(cmd, func(ctx context.Context, dir *jobdir.Dir, report *steerReport) (string, error) {
		filter, err := filters.filter()
		request := schema.Request{Verb: schema.VerbCancel, Filter: filter, Drain: *drain}
		switch {
		case err != nil:
			return "", err
		case filter.IsZero():
			return a.cancelJob(ctx, dir, request, report)
		case *drain:
			return "", errors.New("--drain stops the whole job, so it takes no filter; pause --host drains one host")
		}
		answer, err := client.Steer(ctx, dir, request)
		report.Tasks = answer.Tasks
		message := "cancelled " + units.Counted(answer.Tasks, "task")
		if answer.More {
			message += "; others that match will follow as the job reads them"
		}
		return message, err
	})
}

// cancelJob stops a whole job, and returns what to tell the user.
func (a *App) cancelJob(ctx context.Context, dir *jobdir.Dir, request schema.Request, report *steerReport) (string, error) {
	done, err := client.Cancel(ctx, dir, request.Drain, a.Env)
	report.BatchJobs = done.BatchJobs
	return done.String(), err
}
