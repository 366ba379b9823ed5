package check

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"salvo/internal/input/names"
	"salvo/schema"
)

const (
	// stageBits is the part of a name's value in the index that holds its stage. The rest is its line.
	stageBits = 16
	// A pattern with manyParents matches is looked up only once for each stage, since a
	// million tasks may each wait for a million. maxWide bounds those that are remembered.
	manyParents = 100
	maxWide     = 10_000
	// maxGlobs is how many globs are matched again at the end, against the tasks after them.
	maxGlobs = 20
)

// Graph judges the lines of one input in their order, dependencies included, and sums
// their stages up. Close it after use.
type Graph struct {
	defaults schema.Task
	names    *names.Index
	broken   error // the index failed, which matters only if a task has a parent
	gaps     bool  // some tasks were skipped, so a name that matches nothing may be one of theirs
	wide     map[widePattern]bool
	globs    map[string]int64 // the last line that has each
	stages   stages
}

type widePattern struct {
	stage int
	schema.Parent
}

// NewGraph returns a Graph for tasks that take from defaults what their lines do not say.
func NewGraph(defaults schema.Task) *Graph {
	return &Graph{defaults: defaults, names: names.New(), wide: map[widePattern]bool{}, globs: map[string]int64{}}
}

// Close frees the Graph's temporary files.
func (g *Graph) Close() error { return g.names.Close() }

// Add returns the task of the next line, or why the line is invalid. An invalid task can
// be a parent, as in a job, where what depends on it is skipped.
func (g *Graph) Add(line schema.Line) (task schema.Task, bad *InvalidLine, err error) {
	task, bad = Line(line, g.defaults)
	stage := g.stages.count(names.Stage(task.Name), line)
	for i := 0; i < len(task.Parents) && bad == nil && err == nil; i++ {
		bad, err = g.resolve(task.Parents[i], stage, line.Number)
	}
	if task.Name != "" && g.broken == nil {
		g.broken = g.names.Add(task.Name, uint64(line.Number)<<stageBits|uint64(stage))
	}
	return task, bad, err
}

func (g *Graph) resolve(parent schema.Parent, stage int, line int64) (*InvalidLine, error) {
	if _, known := g.globs[parent.Pattern]; known || len(g.globs) < maxGlobs && strings.ContainsAny(parent.Pattern, "*?") {
		g.globs[parent.Pattern] = line
	}
	if g.broken != nil || g.wide[widePattern{stage, parent}] {
		return nil, g.broken
	}
	matches, last := 0, -1
	err := g.names.Match(parent.Pattern, func(value uint64) bool {
		if of := int(value & (1<<stageBits - 1)); of != last {
			g.stages.link(stage, of, parent.AnyEnd)
			last = of
		}
		matches++
		return true
	})
	if matches >= manyParents {
		if len(g.wide) == maxWide {
			clear(g.wide)
		}
		g.wide[widePattern{stage, parent}] = true
	}
	if matches > 0 || g.gaps || err != nil {
		return nil, err
	}
	delete(g.globs, parent.Pattern)
	missing := schema.Parent{Pattern: strings.Clone(parent.Pattern), AnyEnd: parent.AnyEnd}
	return &InvalidLine{Line: line, Reason: fmt.Sprintf("%s: %v", parent.Option(), g.names.NoMatch(parent.Pattern)), missing: &missing}, nil
}

// lineFrom returns a line, from this one on, that has a task whose name matches, or 0. It
// prefers a later line to that one, and looks at no more than limit tasks.
func (g *Graph) lineFrom(pattern string, from int64, limit int) (found int64) {
	if g.broken != nil {
		return 0
	}
	_ = g.names.Match(pattern, func(value uint64) bool { // it only improves a message
		if line := int64(value >> stageBits); line >= from {
			found = line
		}
		limit--
		return found <= from && limit > 0
	})
	return found
}

// blameOrder rewords a line that is invalid for a parent that was missing, if that has come since.
func (g *Graph) blameOrder(bad *InvalidLine) {
	if bad.missing == nil {
		return
	}
	option, pattern := bad.missing.Option(), bad.missing.Pattern
	switch line := g.lineFrom(pattern, bad.Line, manyParents); {
	case line > bad.Line:
		bad.Reason = fmt.Sprintf("%s: %.200q names a task of line %d, but a task can depend only on those before it; change their order", option, pattern, line)
	case line == bad.Line:
		bad.Reason = fmt.Sprintf("%s: %.200q names only this task, or a later one of its sweep; a task can depend only on those before it", option, pattern)
	}
}

// warnings tells of globs that also match tasks below the last line that has them.
func (g *Graph) warnings(source string) (warnings []string) {
	for _, pattern := range slices.Sorted(maps.Keys(g.globs)) {
		if later := g.lineFrom(pattern, g.globs[pattern]+1, math.MaxInt); later != 0 {
			warnings = append(warnings, fmt.Sprintf("%s:%d: %.200q also matches a task of line %d, which comes later and is not waited for",
				source, g.globs[pattern], pattern, later))
		}
	}
	return warnings
}
