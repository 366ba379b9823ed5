package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"salvo/internal/client"
	"salvo/internal/cluster/submit"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/internal/units"
	"salvo/internal/view/export"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

const (
	queueAnswerWithin = 10 * time.Second
	// askQueueEvery spares a scheduler that the whole site shares.
	askQueueEvery = 30 * time.Second
)

func (a *App) statusCommand() *cobra.Command {
	var watch, asJSON bool
	interval := timeValue(time.Second)
	cmd := &cobra.Command{
		Use:   "status JOB",
		Short: "Show how far a job is, what failed and why, and what to ask for next time",
		Long: `Status shows a job that is queued, running, stopped or finished: its counts, rate
and time left, its workers, its failures grouped by cause, and advice from what
its tasks really used. It needs only the job directory, and exits with 0 whatever
became of the tasks.`,
		Example: `  salvo status tasks.txt
  salvo status tasks.txt --watch
  salvo status tasks.txt --json | jq .failed`,
		Args: inspectArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if interval <= 0 {
				return errors.New("--interval must be more than 0")
			}
			dir, err := jobdir.Open(args[0])
			if err != nil {
				return err
			}
			if watch || cmd.Flags().Changed("interval") {
				source := &statusSource{dir: dir, typed: args[0], env: a.Env}
				return a.watchStatus(cmd.Context(), source, time.Duration(interval), asJSON)
			}
			status, err := a.loadStatus(cmd.Context(), dir, args[0])
			if err != nil {
				return err
			}
			return a.printStatus(status, asJSON)
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep showing the status until the job finishes or stops")
	cmd.Flags().Var(&interval, "interval", "watch, with this long between updates")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the status as one JSON object; with --watch, one a line")
	return cmd
}

func (a *App) printStatus(status terminal.Status, asJSON bool) error {
	return a.toStdout(func(out io.Writer) error {
		if asJSON {
			return export.WriteJSON(out, status)
		}
		return terminal.WriteStatus(out, status, terminal.StyleOf(a.Stdout, a.Env))
	})
}

// watchStatus shows the status until the job ends or the user has seen enough.
// On a terminal the last one stays, whole.
func (a *App) watchStatus(ctx context.Context, source *statusSource, interval time.Duration, asJSON bool) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	screen := terminal.NewScreen(a.Stdout, a.Env)
	defer screen.Close()
	redraw := !asJSON && terminal.StyleOf(a.Stdout, a.Env).Terminal()
	status, err := source.load(ctx)
	for err == nil && (status.Live() || status.State == terminal.Queued) {
		if redraw {
			err = screen.Show(status)
		} else if err = a.printStatus(status, asJSON); err == nil && !asJSON {
			err = a.toStdout(func(out io.Writer) error { _, err := fmt.Fprintln(out); return err })
		}
		if err != nil {
			return err
		}
		select {
		case <-time.After(interval):
			status, err = source.load(ctx)
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			break
		}
	}
	if screen.Close(); err != nil || ctx.Err() != nil && !redraw {
		return err
	}
	return a.printStatus(status, asJSON)
}

// loadStatus returns the status of a job, which the user named as typed.
func (a *App) loadStatus(ctx context.Context, dir *jobdir.Dir, typed string) (terminal.Status, error) {
	return (&statusSource{dir: dir, typed: typed, env: a.Env}).load(ctx)
}

// statusSource gives the status of one job again and again. It is not safe for
// concurrent use.
type statusSource struct {
	dir   *jobdir.Dir
	typed string
	env   []string

	// The scheduler's last answer, and when the job had last been started then.
	asked, started time.Time
	batchJobs      []submit.BatchJob
	queueErr       error
}

func (s *statusSource) load(ctx context.Context) (terminal.Status, error) {
	// The log is read last, so that a job which reads as ended has all its rows.
	run, err := client.Run(ctx, s.dir)
	if err != nil {
		return terminal.Status{}, err
	}
	settings, err := s.dir.Settings()
	if err != nil {
		return terminal.Status{}, err
	}
	rows, err := tally.Load(s.dir.Files(), settings.Scope())
	if err != nil {
		return terminal.Status{}, err
	}
	if run.State == schema.Stopped || run.State == schema.Finished {
		s.consultQueue(ctx, &run)
	} else if silence := time.Since(run.Updated); silence > time.Minute {
		run.Reason = "its coordinator has been silent for " + units.RoughTime(silence) + ", and may be suspended"
	}
	return terminal.NewStatus(s.typed, run, rows), nil
}

// consultQueue makes a job without a coordinator Queued, if a batch job is yet
// to start one.
func (s *statusSource) consultQueue(ctx context.Context, run *schema.Run) {
	if time.Since(s.asked) >= askQueueEvery || !s.started.Equal(run.Started) {
		ctx, cancel := context.WithTimeout(ctx, queueAnswerWithin)
		defer cancel()
		s.batchJobs, s.queueErr = submit.Queued(ctx, s.dir.Path, s.env)
		s.asked, s.started = time.Now(), run.Started
	}
	if s.queueErr != nil && run.State == schema.Stopped {
		run.Reason += fmt.Sprintf("; it may be queued, but salvo could not %v", s.queueErr)
	}
	i := slices.IndexFunc(s.batchJobs, func(job submit.BatchJob) bool {
		// One that runs has had its turn if the last start was its own.
		starting := job.State == submit.Running && job.ID != run.JobID && run.State == schema.Stopped
		return job.Role == submit.Main && (starting || job.State == submit.Waiting || job.State == submit.Held)
	})
	if i < 0 {
		return
	}
	job := s.batchJobs[i]
	doing := map[submit.State]string{submit.Waiting: "waits in the queue", submit.Held: "is held", submit.Running: "is starting"}
	run.State, run.Reason = terminal.Queued, fmt.Sprintf("batch job %s %s", job.ID, doing[job.State])
	run.JobID, run.Scheduler, run.Host, run.PID = job.ID, job.Scheduler, job.SubmitHost, 0
}
