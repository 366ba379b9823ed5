package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"salvo/internal/client"
	"salvo/internal/view/export"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

func (a *App) statusCommand() *cobra.Command {
	var watch, asJSON bool
	interval := timeValue(time.Second)
	cmd := &cobra.Command{
		Use:   "status [JOB]",
		Short: "Show how far a job is, what failed and why, and what to ask for next time",
		Long: `Status shows a job that is queued, running, stopped or finished: its counts, rate
and time left, its workers, its failures grouped by cause, and advice from what
its tasks really used. It needs only the job directory, and exits with 0 whatever
became of the tasks. With no JOB it lists the jobs of this folder, newest first.`,
		Example: `  salvo status tasks.txt
  salvo status tasks.txt --watch
  salvo status tasks.txt --json | jq .failed`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if watch = watch || cmd.Flags().Changed("interval"); len(args) == 0 && !watch {
				return a.listJobs(cmd.Context(), asJSON)
			} else if err := oneJob(cmd, args); err != nil {
				return err
			}
			if interval <= 0 {
				return errors.New("--interval must be more than 0")
			}
			dir, err := client.OpenNow(args[0])
			if err != nil {
				return err
			}
			source := statusSource{&client.Monitor{Dir: dir, Env: a.Env}, args[0]}
			if watch {
				return a.watchStatus(cmd.Context(), source, time.Duration(interval), asJSON)
			}
			status, err := source.load(cmd.Context())
			if err != nil {
				return err
			}
			return a.printStatus(status, asJSON)
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep showing the status until the job finishes or stops")
	cmd.Flags().Var(&interval, "interval", "watch, with this long between updates")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the status as one JSON object; with --watch or with no JOB, one a line")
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
func (a *App) watchStatus(ctx context.Context, source statusSource, interval time.Duration, asJSON bool) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	screen := terminal.NewScreen(a.Stdout, a.Env)
	defer screen.Close()
	redraw := !asJSON && terminal.StyleOf(a.Stdout, a.Env).Terminal()
	status, err := source.load(ctx)
	for err == nil && (status.Live() || status.State == schema.Queued) {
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

// statusSource gives the status of a job that the user named as typed.
type statusSource struct {
	monitor *client.Monitor
	typed   string
}

func (s statusSource) load(ctx context.Context) (terminal.Status, error) {
	run, rows, err := s.monitor.Load(ctx)
	if err != nil {
		return terminal.Status{}, err
	}
	return terminal.NewStatus(s.typed, run, rows), nil
}
