package cli

import (
	"cmp"
	"context"
	"io"

	"github.com/spf13/cobra"

	"salvo/internal/store/tasklog"
	"salvo/internal/units"
	"salvo/internal/view/export"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

type outputFlags struct {
	stderr, headers, json, follow bool
	resultFlags
}

func (a *App) outputCommand() *cobra.Command {
	var filters filterFlags
	var flags outputFlags
	cmd := &cobra.Command{
		Use:   "output JOB",
		Short: "Print what a job's tasks wrote, in id order",
		Long: `Output prints the stdout of each task's last attempt, byte for byte, joined in id
order. On a terminal, a progress bar is shown as it was left, and nothing can
steer the terminal. With --follow it prints what one task writes, on any node,
until that task has ended.`,
		Example: `  salvo output tasks.txt > results.tsv
  salvo output tasks.txt --id 17 --follow
  salvo output tasks.txt --failed --stderr --headers`,
		Args: oneJob,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkOutputForm(cmd.Flags()); err != nil {
				return err
			}
			if flags.follow {
				filter, err := filters.filter()
				if err != nil {
					return err
				}
				return a.followOutput(cmd.Context(), args[0], filter, flags)
			}
			rows, err := selectRows(args[0], &filters)
			if err != nil {
				return err
			}
			return a.printOutput(cmd.Context(), rows, flags)
		},
	}
	filters.register(cmd.Flags())
	filters.complete(cmd)
	flags.register(cmd.Flags())
	cmd.Flags().BoolVar(&flags.stderr, "stderr", false, "print the tasks' stderr in place of their stdout")
	cmd.Flags().BoolVar(&flags.headers, "headers", false, "put a line that names each task above its output")
	cmd.Flags().BoolVar(&flags.json, "json", false, "print one JSON object a task, on a line of its own")
	cmd.Flags().BoolVarP(&flags.follow, "follow", "f", false, "print one task's output as it is written, until the task has ended")
	return cmd
}

func (a *App) printOutput(ctx context.Context, rows *selection, flags outputFlags) error {
	pack := tasklog.NewPack(rows.dir.Files().Pack)
	pack.ReadAhead = true // the rows are those of the log as it is now
	defer pack.Close()
	lines := &journalLines{dir: rows.dir}
	defer lines.close()
	results := &export.Results{Pack: pack, Line: lines.line}
	var found bool
	var cut cutOutput
	var earlier, firstEarlier uint64
	scope := rows.settings.Scope()
	again := func(r *schema.Result) bool { return !scope.Settles(r) }
	if err := a.toStdout(func(out io.Writer) (err error) {
		write, err := a.resultWriter(ctx, out, rows, results, flags, func(out io.Writer) func(*schema.Result) error {
			return outputWriter(out, results, flags, terminal.StyleOf(a.Stdout, a.Env), again)
		})
		if err != nil {
			return err
		}
		found, err = rows.each(ctx, func(r *schema.Result) error {
			if cut.add(r); again(r) {
				earlier, firstEarlier = earlier+1, cmp.Or(firstEarlier, r.ID)
			}
			return write(r)
		})
		return err
	}); err != nil {
		return err
	}
	if cut.tasks > 0 {
		a.sayf("warning: the output limit cut %s from the output of %s (first: task %d); run with a larger --output-limit to keep all",
			units.RoughSize(cut.bytes), units.Counted(cut.tasks, "task"), cut.first)
	}
	if earlier == 1 {
		a.sayf("warning: task %d runs again, so this is the output of an earlier attempt; --id %[1]d --follow prints the next", firstEarlier)
	} else if earlier > 1 {
		a.sayf("warning: %s run again (first: task %d), so their output is that of earlier attempts; --headers marks them", units.Counted(earlier, "task"), firstEarlier)
	}
	if a.explainMissingRows(rows, found); !found && rows.state != schema.Finished && len(rows.query.Filter.IDs)+len(rows.query.Filter.Names) > 0 {
		a.sayf("--follow prints the output of a task that runs or waits")
	}
	return nil
}

// outputWriter returns the function that writes one task's output to out.
func outputWriter(out io.Writer, results *export.Results, flags outputFlags, style terminal.Style, again func(*schema.Result) bool) func(*schema.Result) error {
	headed := terminal.NewHeaders(out, style)
	if headed.Again = again; flags.headers {
		out = headed
	}
	output := &export.Output{W: out, Pack: results.Pack, Results: results, Stderr: flags.stderr, Again: again}
	write := output.Raw
	if flags.json {
		write = output.JSON
	} else if style.Terminal() {
		write = output.Text
	}
	if !flags.headers {
		return write
	}
	return func(r *schema.Result) error { return headed.Section(r, write) }
}

// cutOutput counts the tasks that passed the output limit.
type cutOutput struct {
	tasks, first uint64
	bytes        int64
}

func (c *cutOutput) add(r *schema.Result) {
	if r.DroppedBytes == 0 {
		return
	}
	if c.tasks == 0 {
		c.first = r.ID
	}
	c.tasks++
	c.bytes += r.DroppedBytes
}
