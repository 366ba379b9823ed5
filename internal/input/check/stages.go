package check

import (
	"slices"
	"strings"

	"salvo/schema"
)

// Bounds on the stages of a Report.
const (
	MaxStages = 1000 // told apart; the rest are counted together
	maxWaits  = 100  // listed for one stage
	// otherStages stands for all that come after the first MaxStages.
	otherStages = MaxStages
)

// Stage is the tasks whose names have the same stage, and that no barrier parts.
type Stage struct {
	Name  string `json:"name"` // "" for tasks that have none
	Line  int64  `json:"line"` // of its first task
	Tasks uint64 `json:"tasks"`
	// Barrier stands before the stage's first task: "", "barrier" or "barrier check". It holds the later stages too.
	Barrier string `json:"barrier"`
	// These are indexes of the stages that have parents of its tasks.
	DependsOn    []int `json:"depends_on"`
	DependsOnEnd []int `json:"depends_on_end"`
}

var barrierNames = map[schema.Barrier]string{schema.BarrierWait: "barrier", schema.BarrierCheck: "barrier check"}

type stages struct {
	list    []Stage
	indexes map[string]int // of those since the last barrier
	last    int
	others  uint64 // tasks
}

// count adds a task to the stage of this name, and returns the index of that.
func (s *stages) count(name string, line schema.Line) int {
	if line.Barrier != schema.NoBarrier || s.indexes == nil {
		s.indexes, s.last = map[string]int{}, otherStages
	}
	if s.last == otherStages || s.list[s.last].Name != name {
		var known bool
		if s.last, known = s.indexes[name]; !known && len(s.list) == MaxStages {
			s.last = otherStages
			s.others++
			return otherStages
		} else if !known {
			name = strings.Clone(name)
			s.last, s.indexes[name] = len(s.list), len(s.list)
			s.list = append(s.list, Stage{Name: name, Line: line.Number, Barrier: barrierNames[line.Barrier], DependsOn: []int{}, DependsOnEnd: []int{}})
		}
	}
	s.list[s.last].Tasks++
	return s.last
}

// link notes that a task of one stage waits for a task of another.
func (s *stages) link(child, parent int, anyEnd bool) {
	if child == otherStages || parent == otherStages {
		return
	}
	waits := &s.list[child].DependsOn
	if anyEnd {
		waits = &s.list[child].DependsOnEnd
	}
	if at, found := slices.BinarySearch(*waits, parent); !found && len(*waits) < maxWaits {
		*waits = slices.Insert(*waits, at, parent)
	}
}
