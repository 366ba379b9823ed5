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

	"salvo/internal/input/sweep"
	"salvo/internal/input/taskfile"
	"salvo/internal/units"
	"salvo/internal/view/export"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

const (
	maxShapes       = 1000      // told apart; the rest are counted together
	shownShapes     = 10        // in the text for people
	maxInvalidLines = 10_000    // kept in a report
	sweepSample     = 1_000_000 // tasks examined in a sweep of known size
)

// checkReport is what reading an input tells without running it.
type checkReport struct {
	Source   string `json:"source"`
	Total    uint64 `json:"total"`
	Examined uint64 `json:"examined"` // the first tasks, which the rest of the report is about
	Valid    uint64 `json:"valid"`
	Invalid  uint64 `json:"invalid"`
	Barriers uint64 `json:"barriers"`

	// Largest has the most of each resource that any task asks for.
	Largest      taskShape     `json:"largest"`
	Shapes       []shapeCount  `json:"shapes"` // commonest first
	OtherShapes  uint64        `json:"tasks_in_other_shapes"`
	InvalidLines []invalidLine `json:"invalid_lines"`
	Warnings     []string      `json:"warnings"`
}

type taskShape struct {
	schema.Resources
	MaxTime float64 `json:"maxtime"` // seconds; 0 for no limit
}

type shapeCount struct {
	taskShape
	Tasks uint64 `json:"tasks"`
}

type invalidLine struct {
	Line   int64  `json:"line"`
	Reason string `json:"reason"`
}

// message is the line as "file:line: reason", safe for a terminal.
func (l invalidLine) message(source string) string {
	return terminal.Printable(fmt.Sprintf("%s:%d: %s", source, l.Line, l.Reason))
}

func (a *App) checkCommand() *cobra.Command {
	var source sourceFlags
	var defaults defaultFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check [FILE | -] [-- TEMPLATE]",
		Short: "Count the tasks of a file or a sweep and find invalid ones, running nothing",
		Long: `Check reads tasks as run would, and runs none. It prints each invalid line as
file:line: reason, then the number of tasks and the resources that they ask for.
It exits with 1 if any task is invalid.`,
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
			return a.check(input, task, asJSON)
		},
	}
	source.register(cmd.Flags())
	defaults.register(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as one JSON object")
	return cmd
}

func (a *App) check(input sweep.Input, defaults schema.Task, asJSON bool) error {
	out := bufio.NewWriter(a.Stdout)
	defer out.Flush()
	invalid := io.Writer(out)
	if asJSON {
		invalid = io.Discard
	}
	report, err := checkInput(input, "", a.Stdin, defaults, invalid)
	if err != nil {
		return err
	}
	for _, warning := range report.Warnings {
		a.sayf("%s", warning)
	}
	if asJSON {
		err = export.WriteJSON(out, report)
	} else {
		report.write(out)
	}
	if err = cmp.Or(err, out.Flush()); report.Invalid > 0 {
		return exitCode(exitFailed)
	}
	return err
}

// checkInput reads an input, whose files are relative to dir, and writes a
// message for each invalid task to invalid.
func checkInput(input sweep.Input, dir string, stdin io.Reader, defaults schema.Task, invalid io.Writer) (checkReport, error) {
	opened, err := input.Open(dir, stdin)
	if err != nil {
		return checkReport{}, err
	}
	defer opened.Close()
	c := checker{defaults: defaults, invalid: invalid}
	c.report = checkReport{Source: input.Label(), Shapes: []shapeCount{}, InvalidLines: []invalidLine{}}
	c.report.Warnings = append([]string{}, opened.Warnings()...)
	c.shapes = map[taskShape]int{}
	total, known := opened.Count()
	for batch := make([]schema.Line, 1000); !known || c.report.Examined < sweepSample; {
		if known {
			batch = batch[:min(uint64(len(batch)), sweepSample-c.report.Examined)]
		}
		n, err := opened.Read(batch)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return checkReport{}, err
		}
		for i := range n {
			c.examine(&batch[i])
		}
	}
	c.report.Total = max(total, c.report.Examined)
	slices.SortStableFunc(c.report.Shapes, func(a, b shapeCount) int { return cmp.Compare(b.Tasks, a.Tasks) })
	return c.report, nil
}

type checker struct {
	defaults schema.Task
	invalid  io.Writer
	report   checkReport
	shapes   map[taskShape]int // indexes of report.Shapes
}

func (c *checker) examine(line *schema.Line) {
	r := &c.report
	r.Examined++
	if line.Barrier != schema.NoBarrier {
		r.Barriers++
	}
	task, err := taskfile.Parse(line.Text, c.defaults)
	if line.Fault != "" || err != nil {
		bad := invalidLine{Line: line.Number, Reason: line.Fault}
		if bad.Reason == "" {
			bad.Reason = err.Error()
		}
		if r.Invalid++; r.Invalid <= maxInvalidLines {
			r.InvalidLines = append(r.InvalidLines, bad)
		}
		fmt.Fprintln(c.invalid, bad.message(r.Source))
		return
	}
	r.Valid++
	shape := taskShape{task.Resources, task.MaxTime.Seconds()}
	if i, seen := c.shapes[shape]; seen {
		r.Shapes[i].Tasks++
		return
	}
	if len(r.Shapes) < maxShapes {
		c.shapes[shape] = len(r.Shapes)
		r.Shapes = append(r.Shapes, shapeCount{shape, 1})
	} else {
		r.OtherShapes++
	}
	most := &r.Largest
	most.Cores, most.Memory, most.GPUs = max(most.Cores, task.Cores), max(most.Memory, task.Memory), max(most.GPUs, task.GPUs)
	most.MaxTime = max(most.MaxTime, shape.MaxTime)
}

// write prints the report for people, without its invalid lines.
func (r checkReport) write(w io.Writer) {
	fmt.Fprintf(w, "%s: %s", terminal.Printable(r.Source), units.Counted(r.Total, "task"))
	if r.Examined < r.Total {
		fmt.Fprintf(w, "; in the first %s", units.Counted(r.Examined, "task"))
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
		fmt.Fprintf(w, "  %*s  %s\n", width, units.Counted(shape.Tasks, "task"), shape.options())
		rest -= shape.Tasks
	}
	if rest > 0 {
		fmt.Fprintf(w, "  %*s  in other shapes; no task asks for more than %s\n", width, units.Counted(rest, "task"), r.Largest.options())
	}
}

// options writes the shape as a task line would ask for it.
func (s taskShape) options() string {
	text := fmt.Sprintf("cores=%d", s.Cores)
	if s.Memory > 0 {
		text += " memory=" + units.ExactSize(s.Memory)
	}
	if s.GPUs > 0 {
		text += fmt.Sprintf(" gpus=%d", s.GPUs)
	}
	if s.MaxTime > 0 {
		text += " maxtime=" + units.ExactTime(time.Duration(s.MaxTime*float64(time.Second)).Round(time.Microsecond))
	}
	return text
}
