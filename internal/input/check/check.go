package check

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"salvo/internal/input/sweep"
	"salvo/internal/node/slots"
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
	Examined uint64 `json:"examined"` // those that the rest of the report is about: all but the ends of long sweeps
	Valid    uint64 `json:"valid"`
	Invalid  uint64 `json:"invalid"`
	Barriers uint64 `json:"barriers"`

	// Largest has the most of each resource that any task asks for.
	Largest      Shape         `json:"largest"`
	Shapes       []ShapeCount  `json:"shapes"` // commonest first
	OtherShapes  uint64        `json:"tasks_in_other_shapes"`
	Stages       []Stage       `json:"stages"` // in the order of their first tasks
	OtherStages  uint64        `json:"tasks_in_other_stages"`
	InvalidLines []InvalidLine `json:"invalid_lines"`
	MPI          []Shape       `json:"-"` // for each size of rank, the most ranks
	Warnings     []string      `json:"warnings"`
}

// Shape is what a task asks for.
type Shape struct {
	schema.Resources
	MaxTime float64 `json:"maxtime"`             // seconds; 0 for no limit
	Ranks   int     `json:"mpi_ranks,omitempty"` // each of which has all of Resources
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

	missing *schema.Parent // the one that matches nothing, if that is the reason
}

// Input reads an input, whose files are relative to dir. It calls invalid with each
// invalid task in order, and valid, unless it is nil, with each other.
func Input(input sweep.Input, dir string, stdin io.Reader, defaults schema.Task, declared slots.Declared,
	invalid func(InvalidLine), valid func(schema.Task),
) (Report, error) {
	opened, err := input.Open(dir, stdin)
	if err != nil {
		return Report{}, err
	}
	defer opened.Close()
	c := checker{graph: NewGraph(defaults), declared: declared, kinds: slots.Kinds{}, invalid: invalid, valid: valid, shapes: map[Shape]int{}}
	defer c.graph.Close()
	r := &c.report
	*r = Report{Source: input.Label(), Shapes: []ShapeCount{}, InvalidLines: []InvalidLine{}}
	err = c.read(opened)
	if c.tellHeld(); err != nil {
		return Report{}, err
	}
	r.Warnings = append(append([]string{}, opened.Warnings()...), c.graph.warnings(r.Source)...)
	r.Total += r.Examined
	r.Stages, r.OtherStages = append([]Stage{}, c.graph.stages.list...), c.graph.stages.others
	slices.SortStableFunc(r.Shapes, func(a, b ShapeCount) int { return cmp.Compare(b.Tasks, a.Tasks) })
	return *r, nil
}

type checker struct {
	graph    *Graph
	declared slots.Declared
	kinds    slots.Kinds
	invalid  func(InvalidLine)
	valid    func(schema.Task)
	report   Report
	shapes   map[Shape]int // indexes of report.Shapes
	told     int           // how many of report.InvalidLines were given to invalid
}

func (c *checker) read(opened sweep.Opened) error {
	for batch := make([]schema.Line, 1000); ; {
		n, err := opened.Read(batch)
		if errors.Is(err, io.EOF) {
			return nil
		}
		for i := 0; i < n && err == nil; i++ {
			err = c.examine(&batch[i])
		}
		if err != nil {
			return err
		}
		if skipped := opened.Skip(sweepSample); skipped > 0 {
			c.report.Total, c.graph.gaps = c.report.Total+skipped, true
		}
	}
}

// noteInvalid holds lines back from the first that lacks a parent, since that may yet come.
func (c *checker) noteInvalid(bad InvalidLine) {
	r := &c.report
	if r.Invalid++; r.Invalid > MaxInvalidLines {
		c.tellHeld()
		c.invalid(bad)
		return
	}
	if r.InvalidLines = append(r.InvalidLines, bad); r.InvalidLines[c.told].missing == nil {
		c.tellHeld()
	}
}

func (c *checker) tellHeld() {
	for lines := c.report.InvalidLines; c.told < len(lines); c.told++ {
		c.graph.blameOrder(&lines[c.told])
		c.invalid(lines[c.told])
	}
}

func (c *checker) examine(line *schema.Line) error {
	r := &c.report
	r.Examined++
	if line.Barrier != schema.NoBarrier {
		r.Barriers++
	}
	task, bad, err := c.graph.Add(*line)
	if bad == nil && task.Needs != "" {
		bad = c.refuse(task, line.Number)
	}
	if err != nil {
		return err
	} else if bad != nil {
		c.noteInvalid(*bad)
		return nil
	}
	if r.Valid++; c.valid != nil {
		c.valid(task)
	}
	shape := Shape{Resources: task.Resources, MaxTime: task.MaxTime.Seconds(), Ranks: task.Ranks}
	if i, seen := c.shapes[shape]; seen {
		r.Shapes[i].Tasks++
		return nil
	}
	if len(r.Shapes) < MaxShapes {
		c.shapes[shape] = len(r.Shapes)
		r.Shapes = append(r.Shapes, ShapeCount{shape, 1})
	} else {
		r.OtherShapes++
	}
	most := &r.Largest
	most.Resources = slots.Most(most.Resources, task.Resources)
	most.MaxTime, most.Ranks = max(most.MaxTime, shape.MaxTime), max(most.Ranks, task.Ranks)
	if task.Ranks > 1 {
		r.noteRanks(&task)
	}
	return nil
}
