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
	"salvo/internal/store/query"
	"salvo/internal/view/export"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

func (a *App) tasksCommand() *cobra.Command {
	var filters filterFlags
	var attempts, asJSON, asCSV, commands bool
	cmd := &cobra.Command{
		Use:   "tasks JOB",
		Short: "List a job's tasks with how they ended",
		Long: `Tasks lists the last row of each task that has one, in id order. A task must pass
every filter that is given. Tasks that wait, or run for the first time, have no
row yet: status counts those.`,
		Example: `  salvo tasks tasks.txt --failed
  salvo tasks tasks.txt --id 17 --attempts
  salvo tasks tasks.txt --csv > results.csv
  salvo tasks tasks.txt --status timeout --commands > slow.txt`,
		Args: oneJob,
		RunE: func(cmd *cobra.Command, args []string) error {
			if asJSON && asCSV || commands && (asJSON || asCSV) {
				return errors.New("give only one of --json, --csv and --commands")
			}
			rows, err := selectRows(args[0], &filters)
			if err != nil {
				return err
			}
			rows.query.Attempts = attempts
			if commands {
				return a.printCommands(cmd.Context(), rows)
			}
			return a.printRows(cmd.Context(), rows, asJSON, asCSV)
		},
	}
	filters.register(cmd.Flags())
	filters.complete(cmd)
	cmd.Flags().BoolVar(&attempts, "attempts", false, "list every attempt that passes the filters, not only each task's last")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line, keyed by the task log's columns")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print CSV with a header, safe to open in a spreadsheet")
	cmd.Flags().BoolVar(&commands, "commands", false, "print the tasks as a task file, with their options")
	return cmd
}

func (a *App) printRows(ctx context.Context, rows *selection, asJSON, asCSV bool) error {
	return a.toStdout(func(out io.Writer) error {
		switch {
		case asJSON:
			_, err := rows.each(ctx, (&export.JSONRows{W: out}).Write)
			return err
		case asCSV:
			records, err := export.NewCSVRows(out)
			if err == nil {
				_, err = rows.each(ctx, records.Write)
			}
			return err
		}
		table := terminal.NewTable(out, terminal.StyleOf(a.Stdout, a.Env))
		table.LastRows = !rows.query.Attempts
		found, err := rows.each(ctx, table.Write)
		if err == nil && !found {
			a.explainMissingRows(rows, found)
		}
		return cmp.Or(err, table.Flush())
	})
}

func (a *App) printCommands(ctx context.Context, rows *selection) error {
	ids, err := rows.ids(ctx)
	if err != nil {
		return err
	}
	if ids.IsEmpty() {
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
	if !s.query.Attempts {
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
