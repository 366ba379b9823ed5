package graph

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/input/names"
	"salvo/schema"
)

// maxStages bounds the stages that are told apart. The last has all further tasks.
const maxStages = 32

// stages sorts a job's tasks by the stage that their names give.
type stages struct {
	mu   sync.Mutex
	list []*stage // in the order of their first tasks
}

type stage struct {
	name  string
	ids   roaring.Bitmap
	after uint32 // a bit for each stage that one of its tasks has waited for
}

func (s *stages) add(tasks []Task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range tasks {
		name := cmp.Or(names.Stage(tasks[i].Name), "(unnamed)")
		at := slices.IndexFunc(s.list, func(st *stage) bool { return st.name == name })
		if at < 0 {
			if at = min(len(s.list), maxStages-1); at == maxStages-1 {
				name = "(others)"
			}
			if at == len(s.list) {
				s.list = append(s.list, &stage{name: strings.Clone(name)})
			}
		}
		s.list[at].ids.Add(tasks[i].ID)
	}
}

func (s *stages) noteWait(child, parent uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	holding := func(id uint32) int {
		return slices.IndexFunc(s.list, func(st *stage) bool { return st.ids.Contains(id) })
	}
	s.list[holding(child)].after |= 1 << holding(parent)
}

// Progress has the sets of tasks that a stage is described by.
type Progress struct {
	Done, Failed, Skipped *roaring.Bitmap // each is part of the one before
	Blocked, Barred       *roaring.Bitmap // they wait for a parent, or at a barrier
	Removed               *roaring.Bitmap // they do not count; it may be nil
}

// Stages describes the stages of the tasks that are in the index.
func (g *Gate) Stages(p Progress) []schema.Stage {
	s := &g.stages
	s.mu.Lock()
	defer s.mu.Unlock()
	list := make([]schema.Stage, len(s.list))
	for i, st := range s.list {
		ids := roaring.AndNot(&st.ids, cmp.Or(p.Removed, roaring.New()))
		done, failed, skipped := ids.AndCardinality(p.Done), ids.AndCardinality(p.Failed), ids.AndCardinality(p.Skipped)
		list[i] = schema.Stage{
			Name: st.name, Tasks: ids.GetCardinality(), Success: done - failed, Failed: failed - skipped, Skipped: skipped,
			Blocked: st.ids.AndCardinality(p.Blocked), Barred: st.ids.AndCardinality(p.Barred),
		}
	}
	for i, st := range s.list {
		for k := 0; k < len(list) && list[i].Blocked > 0; k++ {
			if st.after&(1<<k) != 0 && list[k].Left() > 0 {
				list[i].WaitsFor = append(list[i].WaitsFor, list[k].Name)
			}
		}
	}
	return slices.DeleteFunc(list, func(st schema.Stage) bool { return st.Tasks == 0 })
}
