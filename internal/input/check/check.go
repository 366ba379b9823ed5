package check

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"salvo/internal/input/sweep"
	"salvo/schema"
)

// Bounds on a Report.
const (
	MaxShapes       = 1000      // told apart; the rest are counted together
	MaxInvalidLines = 10_000    // listed; the rest are only counted
	sweepSample     = 1_000_000 // tasks examined in a sweep of known size
)

// Report is what reading an input tells without running it.
type Report struct {
	Source   string `json:"source"`
	Total    uint64 `json:"total"`
	Examined uint64 `json:"examined"` // the first tasks, which the rest of the report is about
	Valid    uint64 `json:"valid"`
	Invalid  uint64 `json:"invalid"`
	Barriers uint64 `json:"barriers"`

	// Largest has the most of each resource that any task asks for.
	Largest      Shape         `json:"largest"`
	Shapes       []ShapeCount  `json:"shapes"` // commonest first
	OtherShapes  uint64        `json:"tasks_in_other_shapes"`
	InvalidLines []InvalidLine `json:"invalid_lines"`
	Warnings     []string      `json:"warnings"`
}

// Shape is what a task asks for.
type Shape struct {
	schema.Resources
	MaxTime float64 `json:"maxtime"` // seconds; 0 for no limit
}

// ShapeCount is how many tasks ask for one Shape.
type ShapeCount struct {
	Shape
	Tasks uint64 `json:"tasks"`
}

// InvalidLine is a task that cannot run, and why.
type InvalidLine struct {
	Line   int64  `json:"line"`
	Reason string `json:"reason"`
}

// Input reads an input, whose files are relative to dir, and calls invalid
// with each invalid task as it is found, and valid, unless it is nil, with each other.
func Input(input sweep.Input, dir string, stdin io.Reader, defaults schema.Task, invalid func(InvalidLine), valid func(schema.Task)) (Report, error) {
	opened, err := input.Open(dir, stdin)
	if err != nil {
		return Report{}, err
	}
	defer opened.Close()
	c := checker{defaults: defaults, invalid: invalid, valid: valid}
	c.report = Report{Source: input.Label(), Shapes: []ShapeCount{}, InvalidLines: []InvalidLine{}}
	c.shapes = map[Shape]int{}
	total, known := opened.Count()
	for batch := make([]schema.Line, 1000); !known || c.report.Examined < sweepSample; {
		if known {
			batch = batch[:min(uint64(len(batch)), sweepSample-c.report.Examined)]
		}
		n, err := opened.Read(batch)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return Report{}, err
		}
		for i := range n {
			c.examine(&batch[i])
		}
	}
	c.report.Warnings = append([]string{}, opened.Warnings()...)
	c.report.Total = max(total, c.report.Examined)
	slices.SortStableFunc(c.report.Shapes, func(a, b ShapeCount) int { return cmp.Compare(b.Tasks, a.Tasks) })
	return c.report, nil
}

type checker struct {
	defaults schema.Task
	invalid  func(InvalidLine)
	valid    func(schema.Task)
	report   Report
	shapes   map[Shape]int // indexes of report.Shapes
}

func (c *checker) examine(line *schema.Line) {
	r := &c.report
	r.Examined++
	if line.Barrier != schema.NoBarrier {
		r.Barriers++
	}
	task, bad := Line(*line, c.defaults)
	if bad != nil {
		if r.Invalid++; r.Invalid <= MaxInvalidLines {
			r.InvalidLines = append(r.InvalidLines, *bad)
		}
		c.invalid(*bad)
		return
	}
	if r.Valid++; c.valid != nil {
		c.valid(task)
	}
	shape := Shape{task.Resources, task.MaxTime.Seconds()}
	if i, seen := c.shapes[shape]; seen {
		r.Shapes[i].Tasks++
		return
	}
	if len(r.Shapes) < MaxShapes {
		c.shapes[shape] = len(r.Shapes)
		r.Shapes = append(r.Shapes, ShapeCount{shape, 1})
	} else {
		r.OtherShapes++
	}
	most := &r.Largest
	most.Cores, most.Memory, most.GPUs = max(most.Cores, task.Cores), max(most.Memory, task.Memory), max(most.GPUs, task.GPUs)
	most.MaxTime = max(most.MaxTime, shape.MaxTime)
}
