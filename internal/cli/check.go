package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"salvo/internal/input/check"
	"salvo/internal/input/sweep"
	"salvo/internal/node/slots"
	"salvo/internal/units"
	"salvo/internal/view/export"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

// shownShapes is how many shapes the text for people lists.
const shownShapes = 10

func (a *App) checkCommand() *cobra.Command {
	var source sourceFlags
	var defaults defaultFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check [FILE | -] [-- TEMPLATE]",
		Short: "Count the tasks of a file or a sweep and find invalid ones, running nothing",
		Long: `Check reads tasks as run would, and runs none. It prints each invalid line as
file:line: reason, then the number of tasks and the resources that they ask for,
the share that can start without bash, and the stages of a pipeline. It exits
with 1 if any task is invalid.`,
		Example: `  salvo check tasks.txt
  salvo check --table samples.csv -- ./align {sample} {genome}`,
		RunE: func(cmd *cobra.Command, args []string) error {
			input, err := source.resolve(args, cmd.ArgsLenAtDash())
			if err != nil {
				return err
			}
			if !slices.Contains(args, "-") && input.ReadsStdin() && term.IsTerminal(int(a.Stdin.Fd())) {
				return errors.New("nothing to check: name a task file, give a template its values, or pipe them in")
			}
			task, err := defaults.task()
			if err != nil {
				return err
			}
			return a.check(input, task, defaults.resources.declared(), asJSON)
		},
	}
	source.register(cmd.Flags())
	defaults.register(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as one JSON object")
	return cmd
}

func (a *App) check(input sweep.Input, defaults schema.Task, declared slots.Declared, asJSON bool) error {
	out := bufio.NewWriter(a.Stdout)
	defer out.Flush()
	invalid := io.Writer(out)
	if asJSON {
		invalid = io.Discard
	}
	starts := check.NewStarts(a.Env)
	report, err := check.Input(input, "", a.Stdin, defaults, declared, invalidPrinter(invalid, input), starts.Add)
	if err != nil {
		return err
	}
	report.Warnings = append(report.Warnings, starts.Advice()...)
	misfit := a.ranksMisfit(&report)
	if misfit != nil {
		report.Warnings = append(report.Warnings, misfit.Error())
	}
	for _, warning := range report.Warnings {
		a.sayf("%s", warning)
	}
	if asJSON {
		err = export.WriteJSON(out, struct {
			check.Report
			Starts *check.Starts `json:"starts"`
		}{report, starts})
	} else {
		writeCheckReport(out, report)
		writeStarts(out, starts, report.Valid)
		writeStages(out, report)
	}
	if err = cmp.Or(err, out.Flush()); report.Invalid > 0 || misfit != nil {
		return exitCode(exitFailed)
	}
	return err
}

// writeCheckReport prints the report for people, without its invalid lines.
func writeCheckReport(w io.Writer, r check.Report) {
	fmt.Fprintf(w, "%s: %s", terminal.Printable(r.Source), units.Counted(r.Total, "task"))
	if r.Examined < r.Total {
		fmt.Fprintf(w, "; in the %s examined", units.Counted(r.Examined, "task"))
	}
	if r.Invalid == 0 {
		fmt.Fprint(w, ", none invalid")
	} else {
		fmt.Fprintf(w, ", %d invalid", r.Invalid)
	}
	if r.Barriers > 0 {
		fmt.Fprintf(w, ", %s", units.Counted(r.Barriers, "barrier"))
	}
	fmt.Fprintln(w)
	rest, width := r.Valid, len(units.Counted(r.Valid, "task"))
	for _, shape := range r.Shapes[:min(len(r.Shapes), shownShapes)] {
		fmt.Fprintf(w, "  %*s  %s\n", width, units.Counted(shape.Tasks, "task"), shapeOptions(shape.Shape))
		rest -= shape.Tasks
	}
	if rest > 0 {
		fmt.Fprintf(w, "  %*s  in other shapes; no task asks for more than %s\n", width, units.Counted(rest, "task"), shapeOptions(r.Largest))
	}
}

func writeStarts(w io.Writer, s *check.Starts, valid uint64) {
	if s.Tried == 0 {
		return
	}
	fmt.Fprintf(w, "%d%%", 100*s.Direct/s.Tried)
	if s.Tried < valid {
		fmt.Fprintf(w, " of the first %s", units.Counted(s.Tried, "task"))
	}
	fmt.Fprintln(w, " can start without a shell")
}

// shapeOptions writes a shape as a task line would ask for it.
func shapeOptions(s check.Shape) string {
	text := slots.Describe(s.Resources)
	if s.Ranks > 0 {
		text = fmt.Sprintf("mpi-ranks=%d %s", s.Ranks, text)
	}
	if s.MaxTime > 0 {
		text += " maxtime=" + units.ExactTime(time.Duration(s.MaxTime*float64(time.Second)).Round(time.Microsecond))
	}
	return text
}
