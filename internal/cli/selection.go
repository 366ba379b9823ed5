package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"salvo/internal/client"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/query"
	"salvo/schema"
)

// oneJob accepts the one JOB of a command that reads a job.
func oneJob(cmd *cobra.Command, args []string) error {
	if len(args) == 1 {
		return nil
	}
	return fmt.Errorf("%s takes one job directory, or the task file beside one (see %s --help)", cmd.Name(), cmd.CommandPath())
}

// selection is a job, and the rows of it that a command was asked for.
type selection struct {
	dir      *jobdir.Dir
	state    schema.State
	settings jobdir.Settings
	query    query.Query
}

func selectRows(job string, flags *filterFlags) (*selection, error) {
	filter, err := flags.filter()
	if err != nil {
		return nil, err
	}
	dir, err := client.OpenNow(job)
	if err != nil {
		return nil, err
	}
	run, err := dir.Run() // before the log: a job that reads as finished has all its rows
	if err != nil {
		return nil, err
	}
	settings, err := dir.Settings()
	return &selection{dir, run.State, settings, query.Query{Filter: filter}}, err
}

// each calls fn with the rows in id order, and reports whether there were any.
func (s *selection) each(ctx context.Context, fn func(*schema.Result) error) (found bool, err error) {
	err = query.New(s.dir.Files()).Each(ctx, s.settings.Scope(), s.query, func(r *schema.Result) error {
		found = true
		return fn(r)
	})
	return found, err
}

// explainMissingRows explains why what was printed is empty, or less than a user who
// asked for everything would take it for.
func (a *App) explainMissingRows(s *selection, found bool) {
	switch all := s.query.Filter.IsZero(); {
	case all && s.state != schema.Finished:
		a.sayf("warning: the job is %s, so tasks that have not ended are missing", s.state)
	case !all && !found:
		a.sayf("no task that has ended matches")
	}
}

// toStdout calls write with a buffer on stdout. A reader that leaves early, as
// head does, gives EPIPE, where the runtime would end the program by SIGPIPE.
func (a *App) toStdout(write func(io.Writer) error) error {
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)
	out := bufio.NewWriterSize(a.Stdout, 64<<10)
	return cmp.Or(write(out), out.Flush())
}

// flush sends on what toStdout has buffered.
func flush(out io.Writer) error { return out.(*bufio.Writer).Flush() }
