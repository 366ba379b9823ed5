package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"salvo/internal/input/check"
	"salvo/internal/units"
	"salvo/internal/view/terminal"
)

// Bounds on the drawing of stages.
const (
	shownStages = 40
	shownWaits  = 5 // for each stage
	shownDepth  = 8 // deeper stages are not indented further
)

// stageRow is a stage in its place in the drawing.
type stageRow struct {
	check.Stage
	title string // its name, after the lines that lead to it
}

// writeStages draws the stages of an input in which some task waits for another.
func writeStages(w io.Writer, r check.Report) {
	waits := func(s check.Stage) bool { return s.Barrier != "" || len(s.DependsOn)+len(s.DependsOnEnd) > 0 }
	if !slices.ContainsFunc(r.Stages, waits) {
		return
	}
	rows := stageRows(r.Stages[:min(len(r.Stages), shownStages)])
	titles, counts, rest := 0, 0, r.Examined
	for _, row := range rows {
		titles, counts, rest = max(titles, uniseg.StringWidth(row.title)), max(counts, len(units.Counted(row.Tasks, "task"))), rest-row.Tasks
	}
	fmt.Fprintln(w, "stages:")
	for _, row := range rows {
		if row.Barrier != "" {
			fmt.Fprintf(w, "  ---- %s ----\n", row.Barrier)
		}
		padding := strings.Repeat(" ", titles-uniseg.StringWidth(row.title))
		text := fmt.Sprintf("  %s%s  %*s  %s", row.title, padding, counts, units.Counted(row.Tasks, "task"), stageWaits(row.Stage, r.Stages))
		fmt.Fprintln(w, strings.TrimRight(text, " "))
	}
	if rest > 0 {
		fmt.Fprintf(w, "  and %s in later stages\n", units.Counted(rest, "task"))
	}
}

// stageRows hangs each stage below the last of those that it waits for, unless a barrier parts them.
func stageRows(stages []check.Stage) (rows []stageRow) {
	var roots []int
	children, afterBarrier := make([][]int, len(stages)), 0
	for i, stage := range stages {
		if stage.Barrier != "" {
			afterBarrier = i
		}
		parents := slices.DeleteFunc(slices.Concat(stage.DependsOn, stage.DependsOnEnd), func(p int) bool { return p < afterBarrier || p >= i })
		if len(parents) == 0 {
			roots = append(roots, i)
		} else {
			children[slices.Max(parents)] = append(children[slices.Max(parents)], i)
		}
	}
	var draw func(stage, depth int, branch, indent string)
	draw = func(stage, depth int, branch, indent string) {
		rows = append(rows, stageRow{stages[stage], branch + stageName(stages[stage])})
		for i, child := range children[stage] {
			fork, below := "|- ", "|  "
			if i == len(children[stage])-1 {
				fork, below = "`- ", "   "
			}
			if depth >= shownDepth {
				below = ""
			}
			draw(child, depth+1, indent+fork, indent+below)
		}
	}
	for _, root := range roots {
		draw(root, 1, "", "")
	}
	return rows
}

func stageName(s check.Stage) string {
	return terminal.Printable(fmt.Sprintf("%.40s", cmp.Or(s.Name, "(no name)")))
}

func stageWaits(s check.Stage, all []check.Stage) string {
	var parts []string
	add := func(words string, parents []int) {
		var names []string
		for _, parent := range parents {
			if name := stageName(all[parent]); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		if len(names) > shownWaits {
			names = append(names[:shownWaits], "...")
		}
		if len(names) > 0 {
			parts = append(parts, words+strings.Join(names, ", "))
		}
	}
	add("after ", s.DependsOn)
	add("after the end of ", s.DependsOnEnd)
	return strings.Join(parts, "; ")
}
