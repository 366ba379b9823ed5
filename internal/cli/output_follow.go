package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"salvo/internal/client"
	"salvo/internal/live"
	"salvo/internal/units"
	"salvo/internal/view/export"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

// followOutput prints the output of the one task that a filter selects, as it is written.
func (a *App) followOutput(ctx context.Context, job string, filter schema.Filter, flags outputFlags) error {
	if flags.json || flags.resultFlags != (resultFlags{}) {
		return errors.New("--follow goes only with --stderr and --headers")
	} else if live.ByLine(filter).IsZero() || filter.Failed || len(filter.Statuses)+len(filter.Hosts)+len(filter.Causes) > 0 {
		return errors.New("--follow takes one task: select it by --id, --name or --label (salvo tasks --status running lists those that run)")
	}
	waiter, err := a.newWaiter(ctx, job, filter)
	if err != nil {
		return err
	}
	o, err := waiter.Wait(ctx, func(o live.Outcome) (bool, error) {
		if o.IDs.IsEmpty() && !o.Whole && o.Run.State != schema.Stopped {
			waiter.SayOnce("no task matches so far: waiting for one")
		}
		return !o.IDs.IsEmpty() || o.Whole, nil
	})
	switch {
	case err != nil:
		return err
	case o.IDs.IsEmpty() && !o.Whole:
		return a.stoppedFirst(o)
	case o.IDs.IsEmpty():
		return errNoMatch
	case o.IDs.GetCardinality() > 1:
		return fmt.Errorf("--follow takes one task, and %s match: salvo tasks lists their ids", units.Grouped(o.IDs.GetCardinality()))
	}
	id := uint64(o.IDs.Minimum())
	err = a.toStdout(func(out io.Writer) error {
		screen := &followed{app: a, id: id, flags: flags, stdout: out}
		screen.text = export.NewStream(out, terminal.StyleOf(a.Stdout, a.Env).Terminal())
		return cmp.Or((&live.Follower{Patience: waiter.Patience, ID: id, Stderr: flags.stderr, To: screen}).Run(ctx), screen.text.End())
	})
	if errors.Is(err, client.ErrStopped) {
		a.sayf("the job is not running, and task %d has not ended", id)
		return exitCode(exitStopped)
	}
	return err
}

// followed prints a task's output to stdout. What is not the task's own goes to stderr, or with
// --headers between its lines.
type followed struct {
	app     *App
	id      uint64
	flags   outputFlags
	stdout  io.Writer
	text    *export.Stream
	begun   bool
	waiting bool // the user has been told that the task has not started
	midLine bool
}

func (f *followed) Write(p []byte) (int, error) {
	if len(p) > 0 {
		f.midLine = p[len(p)-1] != '\n'
	}
	return f.text.Write(p)
}

func (f *followed) mark(format string, args ...any) error {
	if err := f.text.End(); err != nil {
		return err
	}
	text := fmt.Sprintf("task %d", f.id) + fmt.Sprintf(format, args...)
	if f.midLine && (f.flags.headers || f.text.Terminal) {
		if _, err := f.Write([]byte("\n")); err != nil {
			return err
		}
	}
	if f.flags.headers {
		_, err := fmt.Fprintln(f.stdout, "==>", terminal.Printable(text))
		return err
	}
	err := flush(f.stdout)
	f.app.sayf("%s", text)
	return err
}

func (f *followed) Begins(attempt int, host string) error {
	again := f.begun || attempt > 1
	if f.begun = true; !again && !f.flags.headers {
		return nil
	} else if host == "" {
		return f.mark(", attempt %d", attempt)
	}
	return f.mark(", attempt %d, on %s", attempt, host)
}

func (f *followed) Cut(bytes int64) error {
	return f.mark(": the output limit has cut %s here", units.RoughSize(bytes))
}

func (f *followed) Ends(r *schema.Result, last bool) error {
	how := terminal.AttemptTitle(r.Status, r.Exit, r.Signal)
	if r.Reason != "" {
		how += " (" + r.Reason + ")"
	}
	switch {
	case !last:
		return f.mark(", attempt %d: %s; it runs again", r.Attempt, how)
	case r.Status != schema.Success || f.flags.headers:
		return f.mark(" has ended: %s", how)
	}
	return nil
}

func (f *followed) CaughtUp() error {
	if !f.begun && !f.waiting {
		f.waiting = true
		f.app.sayf("waiting for task %d to start", f.id)
	}
	return flush(f.stdout)
}
