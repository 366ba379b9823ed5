package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"salvo/internal/input/taskfile"
	"salvo/internal/live"
	"salvo/internal/store/query"
	"salvo/internal/view/export"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

type tasksFlags struct{ attempts, ended, follow, json, csv, commands bool }

func (a *App) tasksCommand() *cobra.Command {
	filters := filterFlags{states: true}
	var flags tasksFlags
	cmd := &cobra.Command{
		Use:   "tasks JOB",
		Short: "List a job's tasks: how they ended, where they run, or why they wait",
		Long: `Tasks lists each task as it is now, in id order: with its last row if it has ended,
with its node, time, CPU and memory if it is running, and with the reason if it is
waiting. A task must pass every filter that is given.`,
		Example: `  salvo tasks tasks.txt --failed
  salvo tasks tasks.txt --status running
  salvo tasks tasks.txt --id 17 --attempts
  salvo tasks tasks.txt --ended --csv > results.csv
  salvo tasks tasks.txt --status timeout --commands > slow.txt
  salvo tasks tasks.txt --follow --json | ./collect`,
		Args: oneJob,
		RunE: func(cmd *cobra.Command, args []string) error {
			filter, err := filters.filter()
			if err = cmp.Or(err, flags.validate(filter)); err != nil {
				return err
			} else if flags.follow {
				return a.followTasks(cmd.Context(), args[0], filter, flags)
			}
			rows, err := selectRows(args[0], &filters)
			if err != nil {
				return err
			}
			switch rows.query.Attempts = flags.attempts; {
			case flags.commands:
				return a.printCommands(cmd.Context(), rows)
			case flags.attempts, flags.ended:
				return a.printRows(cmd.Context(), rows, flags)
			}
			return a.printTasks(cmd.Context(), rows, flags)
		},
	}
	filters.register(cmd.Flags())
	filters.complete(cmd)
	cmd.Flags().BoolVar(&flags.ended, "ended", false, "list the last attempt that has ended of each task, and nothing that runs or waits")
	cmd.Flags().BoolVar(&flags.attempts, "attempts", false, "list every attempt that has ended and passes the filters")
	cmd.Flags().BoolVarP(&flags.follow, "follow", "f", false, "list each task once it has ended, until all have")
	cmd.Flags().BoolVar(&flags.json, "json", false, "print one JSON object a line, keyed by the task log's columns")
	cmd.Flags().BoolVar(&flags.csv, "csv", false, "print CSV with a header, safe to open in a spreadsheet")
	cmd.Flags().BoolVar(&flags.commands, "commands", false, "print the tasks as a task file, with their options")
	return cmd
}

func (f tasksFlags) validate(filter schema.Filter) error {
	switch {
	case f.json && f.csv || f.commands && (f.json || f.csv):
		return errors.New("give only one of --json, --csv and --commands")
	case live.NamesState(filter) && (f.attempts || f.ended || f.follow):
		return errors.New("--ended, --attempts and --follow list only what has ended, so --status cannot be running or waiting")
	case f.follow && (f.commands || len(filter.Causes) > 0):
		return errors.New("--follow does not go with --commands or --cause")
	}
	return nil
}

// taskWriter writes tasks in one of the formats. A Now is given for one that runs or waits.
type taskWriter struct {
	write func(*schema.Result, *schema.Now) error
	table *terminal.Table // nil for JSON and CSV
}

// newTaskWriter adds the columns for tasks that run or wait only if some may be unfinished.
func (a *App) newTaskWriter(out io.Writer, flags tasksFlags, unfinished bool) (taskWriter, error) {
	switch {
	case flags.json:
		return taskWriter{write: (&export.JSONRows{W: out}).WriteTask}, nil
	case flags.csv && !unfinished:
		records, err := export.NewCSVRows(out)
		return taskWriter{write: records.WriteTask}, err
	case flags.csv:
		records, err := export.NewCSVTasks(out)
		return taskWriter{write: records.WriteTask}, err
	}
	table := terminal.NewTable(out, terminal.StyleOf(a.Stdout, a.Env))
	table.LastRows, table.Growing, table.Unfinished = !flags.attempts, flags.follow, unfinished
	return taskWriter{table.WriteTask, table}, nil
}

func (w taskWriter) writeRow(r *schema.Result) error { return w.write(r, nil) }

func (w taskWriter) flush() error {
	if w.table == nil {
		return nil
	}
	return w.table.Flush()
}

func (a *App) printRows(ctx context.Context, rows *selection, flags tasksFlags) error {
	return a.toStdout(func(out io.Writer) error {
		w, err := a.newTaskWriter(out, flags, false)
		if err != nil {
			return err
		}
		found, err := rows.each(ctx, w.writeRow)
		if err == nil && !found && w.table != nil {
			a.explainMissingRows(rows, found)
		}
		return cmp.Or(err, w.flush())
	})
}

func (a *App) printCommands(ctx context.Context, rows *selection) error {
	ids, err := rows.ids(ctx)
	if err != nil {
		return err
	}
	if ids.IsEmpty() && live.NamesState(rows.query.Filter) {
		a.sayf("no task matches")
		return nil
	} else if ids.IsEmpty() {
		a.explainMissingRows(rows, false)
		return nil
	}
	journal, err := rows.dir.Journal()
	if err != nil {
		return err
	}
	defer journal.Close()
	if err := a.toStdout(func(out io.Writer) error {
		file := export.TaskFile{W: out, Terminal: terminal.StyleOf(a.Stdout, a.Env).Terminal()}
		return file.Write(journal.Reader(), ids)
	}); err != nil {
		return err
	}
	a.explainMissingRows(rows, true)
	stored, err := rows.dir.FullFlags(rows.settings)
	if flags := defaultsGiven(stored); flags != "" {
		a.sayf("these tasks ran with %s, which their lines do not say", flags)
	}
	return err
}

// ids returns the tasks that have a selected row.
func (s *selection) ids(ctx context.Context) (*roaring.Bitmap, error) {
	if live.NamesState(s.query.Filter) {
		return s.idsNow(ctx)
	} else if !s.query.Attempts {
		return query.New(s.dir.Files()).IDs(ctx, s.settings.Scope(), s.query.Filter)
	}
	ids := roaring.New()
	_, err := s.each(ctx, func(r *schema.Result) error {
		ids.Add(uint32(r.ID))
		return nil
	})
	return ids, err
}

// defaultsGiven returns those of a job's stored flags that set its tasks' defaults.
func defaultsGiven(stored map[string][]string) string {
	var words []string
	defaults := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(defaultFlags).register(defaults)
	defaults.VisitAll(func(flag *pflag.Flag) {
		for _, value := range stored[flag.Name] {
			if value != flag.DefValue {
				words = append(words, "--"+flag.Name, taskfile.Quote(value))
			}
		}
	})
	return strings.Join(words, " ")
}
