package graph

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"salvo/internal/input/names"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestMain(m *testing.M) { logtest.Main(m) }

// job is a graph in which every question is answered by looking at all tasks.
type job struct {
	tasks    map[uint32]Task
	statuses map[uint32]schema.Status
	filled   int
}

func (j *job) Fill(tasks []Task) error {
	for i := range tasks {
		tasks[i].Name, tasks[i].Parents = j.tasks[tasks[i].ID].Name, j.tasks[tasks[i].ID].Parents
	}
	j.filled += len(tasks)
	return nil
}

func (j *job) Status(id uint32) schema.Status { return j.statuses[id] }

func newJob(list []Task) *job {
	j := &job{tasks: map[uint32]Task{}, statuses: map[uint32]schema.Status{}}
	for _, t := range list {
		j.tasks[t.ID] = t
	}
	return j
}

func orderOf(list []Task) (order Order) {
	for _, t := range list {
		s := schema.Stretch{First: t.ID, Last: t.ID}
		if t.Barrier {
			s.Barrier = schema.BarrierWait
		}
		if t.Added {
			order.Added = order.Added.Append(s)
		} else {
			order.Input = order.Input.Append(s)
		}
	}
	return order
}

func selected(above []Task, parent schema.Parent) (ids []uint32) {
	for _, t := range above {
		if t.Name != "" && names.Matches(parent.Pattern, t.Name) {
			ids = append(ids, t.ID)
		}
	}
	return ids
}

// parentsOf includes the tasks above a barrier.
func parentsOf(list []Task, at int) *roaring.Bitmap {
	ids := roaring.New()
	for _, parent := range list[at].Parents {
		ids.AddMany(selected(list[:at], parent))
	}
	for i := at; i >= 0 && list[i].Added == list[at].Added; i-- {
		for k := 0; k < i && list[i].Barrier; k++ {
			ids.Add(list[k].ID)
		}
	}
	return ids
}

// drawTasks gives the input's tasks ids in any order, as edits do.
func drawTasks(t *rapid.T) []Task {
	list := make([]Task, rapid.SampledFrom([]int{3, 8, 25, 70}).Draw(t, "tasks"))
	input := len(list) - rapid.IntRange(0, 2).Draw(t, "added")
	patterns := rapid.SampledFrom([]string{"a.*", "a.*", "*.1", "*", "b.[12]", "a.1", "a.2", "b.1", "b.3"})
	for i := range list {
		list[i] = Task{ID: uint32(i + 1), Added: i >= input, Barrier: rapid.IntRange(0, 19).Draw(t, "barrier") == 19}
		list[i].Name = rapid.SampledFrom([]string{"a.1", "a.1", "a.2", "a.3", "b.1", "b.2", "b.3", ""}).Draw(t, "name")
		for range rapid.IntRange(0, 2).Draw(t, "parents") {
			list[i].Parents = append(list[i].Parents, schema.Parent{Pattern: patterns.Draw(t, "pattern"), AnyEnd: rapid.Bool().Draw(t, "any end")})
		}
	}
	for range rapid.IntRange(0, 3).Draw(t, "swaps") {
		a, b := rapid.IntRange(0, input-1).Draw(t, "a"), rapid.IntRange(0, input-1).Draw(t, "b")
		list[a].ID, list[b].ID = list[b].ID, list[a].ID
	}
	return list
}

// verdictOf says what a task must get as things stand, where Blocked allows Skipped too if a parent has failed.
func (j *job) verdictOf(list []Task, at int) (verdict schema.Status, waits bool) {
	for _, parent := range list[at].Parents {
		ids := selected(list[:at], parent)
		if len(ids) == 0 {
			return schema.Invalid, false
		}
		for _, id := range ids {
			if waits = waits || j.statuses[id] == ""; j.statuses[id] != "" && !satisfies(j.statuses[id], parent) {
				verdict = schema.Skipped
			}
		}
	}
	return verdict, waits
}

func TestEachTaskStartsAfterItsParentsOrIsSkippedForAFailedAncestor(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		list := drawTasks(t)
		j, running := newJob(list), []uint32(nil)
		gate := NewGate(j)
		defer gate.Close()
		gate.Follow(orderOf(list), true)
		due := roaring.Flip(roaring.New(), 1, uint64(len(list))+1)
		for !due.IsEmpty() || len(running) > 0 {
			if due.IsEmpty() || len(running) > 0 && rapid.Bool().Draw(t, "one ends") {
				i := rapid.IntRange(0, len(running)-1).Draw(t, "which")
				if j.statuses[running[i]] = schema.Success; rapid.IntRange(0, 15).Draw(t, "fails") == 15 {
					j.statuses[running[i]] = schema.Failure
				}
				gate.Ended(running[i])
				running = slices.Delete(running, i, i+1)
			} else {
				task := j.tasks[due.Minimum()]
				due.Remove(task.ID)
				got, reason, err := gate.Judge(&task)
				want, waits := j.verdictOf(list, slices.IndexFunc(list, func(t Task) bool { return t.ID == task.ID }))
				switch {
				case err != nil, got == schema.Blocked && !waits, got != schema.Blocked && (got != want || got == "" && waits):
					t.Fatalf("task %d: got %q, %v; want %q, and it may wait: %t", task.ID, got, err, want, waits)
				case got == schema.Skipped && strings.Contains(reason, "was skipped"):
					t.Fatalf("task %d: %q names no root cause", task.ID, reason)
				case got == "":
					running = append(running, task.ID)
				case got != schema.Blocked:
					j.statuses[task.ID] = got
					gate.Ended(task.ID)
				}
			}
			due.AddMany(gate.Released())
		}
		if len(j.statuses) != len(list) {
			t.Fatalf("only %d of %d tasks have ended", len(j.statuses), len(list))
		}
	})
}

func TestBelowFindsAllDescendantsAndNoOthers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		list := drawTasks(t)
		seeds := roaring.BitmapOf(rapid.SliceOfN(rapid.Uint32Range(1, uint32(len(list))), 1, 3).Draw(t, "seeds")...)
		want := seeds.Clone()
		for i, task := range list {
			if parentsOf(list, i).Intersects(want) {
				want.Add(task.ID)
			}
		}
		want.AndNot(seeds)
		if got, err := Below(newJob(list), orderOf(list), seeds); err != nil || !got.Equals(want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}

func TestOutdatedFindsTheTasksThatAnEditGivesOtherAncestors(t *testing.T) {
	task := func(id uint32, name string, parents ...string) Task {
		t := Task{ID: id, Name: name}
		for _, pattern := range parents {
			t.Parents = append(t.Parents, schema.Parent{Pattern: pattern})
		}
		return t
	}
	a, b, merge, late, report := task(1, "call.a"), task(2, "call.b"), task(3, "merge", "call.*"), task(4, "call.late"), task(5, "report", "merge")
	fresh, last := task(7, "call.c"), Task{ID: 6, Barrier: true}
	before := []Task{a, b, merge, late, report, last}
	for name, c := range map[string]struct {
		after []Task
		want  string
	}{
		"nothing":                   {before, "{}"},
		"parents change places":     {[]Task{b, a, merge, report, late, last}, "{}"},
		"a new match":               {[]Task{a, b, fresh, merge, late, report, last}, "{3,5,6}"},
		"a new match that is later": {[]Task{a, b, merge, fresh, late, report, last}, "{6}"},
		"a new last line":           {[]Task{a, b, merge, late, report, last, fresh}, "{}"},
		"a parent goes":             {[]Task{a, merge, late, report, last}, "{3,5,6}"},
		"a later match goes":        {[]Task{a, b, merge, report, last}, "{6}"},
		"a later match moves up":    {[]Task{a, b, late, merge, report, last}, "{3,5,6}"},
	} {
		got, err := Outdated(newJob(append(before, fresh)), orderOf(before), orderOf(c.after))
		if err != nil || got.String() != c.want {
			t.Errorf("%s: got %v, %v; want %s", name, got, err, c.want)
		}
	}
}

func TestAnAddedTaskWaitsForTheRestOfTheInputOnlyIfThatMayHoldParents(t *testing.T) {
	list := []Task{{ID: 1, Name: "a.1"}, {ID: 5, Name: "a.2"}}
	for i, pattern := range []string{"a.1", "a.2", "a.*"} {
		list = append(list, Task{ID: uint32(i + 2), Added: true, Parents: []schema.Parent{{Pattern: pattern}}})
	}
	j := newJob(list)
	j.statuses[1], j.statuses[5] = schema.Success, schema.Failure
	gate := NewGate(j)
	defer gate.Close()
	judge := func(tasks []Task) (verdicts []schema.Status) {
		for _, task := range tasks {
			verdict, _, _ := gate.Judge(&task)
			verdicts = append(verdicts, verdict)
		}
		return verdicts
	}
	gate.Follow(orderOf(slices.Delete(slices.Clone(list), 1, 2)), false)
	early := judge(list[2:])
	gate.Follow(orderOf(list), true)
	if got := fmt.Sprintf("%q %v %q", early, gate.Released(), judge(list[3:])); got != `["" "blocked" "blocked"] [3 4] ["skipped" "skipped"]` {
		t.Error(got)
	}
}

func TestManyChildrenOfManyParentsAreJudgedTwiceAndShownByStage(t *testing.T) {
	const n = 300
	var list []Task
	for i := range uint32(2 * n) {
		list = append(list, Task{ID: i + 1, Name: fmt.Sprint("prepare.", i)})
		if i >= n {
			list[i].Name, list[i].Parents = fmt.Sprint("fit.", i), []schema.Parent{{Pattern: "prepare.*"}}
		}
	}
	j := newJob(list)
	gate := NewGate(j)
	defer gate.Close()
	gate.Follow(orderOf(list), true)
	for _, task := range list[n:] {
		if verdict, _, err := gate.Judge(&task); verdict != schema.Blocked {
			t.Fatal(verdict, err)
		}
	}
	none := roaring.New()
	got := gate.Stages(Progress{Done: roaring.BitmapOf(1, 2), Failed: roaring.BitmapOf(2), Skipped: none, Blocked: roaring.Flip(none, n+1, 2*n+1), Barred: none})
	want := []schema.Stage{{Name: "prepare", Tasks: n, Success: 1, Failed: 1}, {Name: "fit", Tasks: n, Blocked: n, WaitsFor: []string{"prepare"}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	for id := uint32(1); id <= n; id++ {
		j.statuses[id] = schema.Success
		if gate.Ended(id); len(gate.Released()) != n*int(id/n) {
			t.Fatalf("the children must be released all at once by the last parent, and not by task %d", id)
		}
	}
	if j.filled != 2*n {
		t.Errorf("%d tasks were read for %d", j.filled, 2*n)
	}
}
