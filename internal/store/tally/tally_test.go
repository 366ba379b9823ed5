package tally

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"salvo/internal/coordinator/ledger"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestMain(m *testing.M) { logtest.Main(m) }

func filesOf(log *logtest.Log) Files {
	return Files{Log: log.Path, Pack: log.Pack, Summary: filepath.Join(filepath.Dir(log.Path), "summary")}
}

func tallyOf(scope Scope, rows ...schema.Result) *Tally {
	t := New(scope)
	for _, r := range rows {
		t.Add(&r)
	}
	return t
}

// word returns a different word for each n, with no number or path in it.
func word(n int) string {
	return string([]byte{'g' + byte(n%20), 'g' + byte(n/20%20), 'g' + byte(n/400)})
}

// model keeps each task's last row, and answers as a Tally should.
type model struct {
	last  map[uint64]schema.Result
	scope Scope
}

func (m model) next(id uint64) (attempt, retry, replay int) {
	for i, ids := range m.scope.Replays {
		if ids.Contains(uint32(id)) {
			replay = i + 1
		}
	}
	switch r := m.last[id]; {
	case r.ID == 0 || r.Replay < replay:
		return r.Attempt + 1, 0, replay
	case r.Final:
		return r.Attempt + 1, 0, r.Replay
	case r.Status == schema.Interrupted || r.Status == schema.Lost:
		return r.Attempt + 1, r.Retry, r.Replay
	default:
		return r.Attempt + 1, r.Retry + 1, r.Replay
	}
}

func (m model) check(t *rapid.T, tally *Tally, tasks uint64) {
	want := Counts{ByStatus: map[schema.Status]uint64{}}
	done, failed := roaring.New(), roaring.New()
	for id := uint64(1); id <= tasks; id++ {
		r := m.last[id]
		_, _, replay := m.next(id)
		isDone := r.Final && r.Replay >= replay
		if got, want := fmt.Sprint(tally.Next(id)), fmt.Sprint(m.next(id)); got != want || tally.Done(id) != isDone {
			t.Fatalf("after %+v: next %s, want %s; done %v", r, got, want, tally.Done(id))
		}
		if !isDone {
			continue
		}
		if done.Add(uint32(id)); !m.scope.Removed.Contains(uint32(id)) {
			want.Done++
			want.ByStatus[r.Status]++
			if r.Status != schema.Success {
				want.Failed++
				failed.Add(uint32(id))
			}
		}
	}
	if diff := cmp.Diff(want, tally.Counts()); diff != "" || !done.Equals(tally.DoneIDs()) || !failed.Equals(tally.FailedIDs()) {
		t.Fatalf("%s done %v, want %v; failed %v, want %v", diff, tally.DoneIDs(), done, tally.FailedIDs(), failed)
	}

	// The groups divide the failed tasks among them, each with one cause.
	for _, g := range tally.Groups() {
		ids, err := tally.CauseIDs([]string{g.Key})
		if err != nil || ids.GetCardinality() != g.Tasks || failed.AndCardinality(ids) != g.Tasks || !ids.Contains(uint32(g.Examples[0].ID)) {
			t.Fatalf("group %+v selects %v (%v) of %v", g, ids, err, failed)
		}
		for id := range roaring.Values(ids) {
			if r := m.last[uint64(id)]; r.Status != g.Status || !g.Mixed && Message(&r) != g.Pattern {
				t.Fatalf("%+v is in the group %+v", r, g)
			}
		}
		failed.AndNot(ids)
	}
	if !failed.IsEmpty() {
		t.Fatalf("%v are in no group", failed)
	}
}

func TestTallyAgreesWithTheLastRows(t *testing.T) {
	const tasks = 300
	statuses := append(schema.Statuses(), slices.Repeat([]schema.Status{schema.Failure}, 9)...)
	rapid.Check(t, func(rt *rapid.T) {
		log, m := logtest.New(t), model{map[uint64]schema.Result{}, Scope{Removed: roaring.New()}}
		files, tally := filesOf(log), New(m.scope)
		someIDs := rapid.Custom(func(t *rapid.T) *roaring.Bitmap {
			first := rapid.Uint64Range(1, tasks).Draw(t, "first")
			return RangeIDs([]schema.Range{{First: first, Last: min(tasks, first+rapid.Uint64Range(0, tasks).Draw(t, "more"))}})
		})
		for step := range 12 {
			switch rapid.IntRange(0, 5).Draw(rt, "action") {
			case 0:
				m.scope.Replays = append(m.scope.Replays, someIDs.Draw(rt, "replayed"))
				tally.SetScope(m.scope)
			case 1:
				m.scope.Removed = someIDs.Draw(rt, "removed")
				tally.SetScope(m.scope)
			case 2:
				log.Append()
				if err := save(tally, files.Summary, log.Mark()); err != nil {
					rt.Fatal(err)
				}
			default:
				causes, late := rapid.IntRange(1, 200).Draw(rt, "causes"), rapid.Bool().Draw(rt, "late")
				offset, retries := rapid.IntRange(0, 99).Draw(rt, "offset"), rapid.IntRange(0, 2).Draw(rt, "retries")
				for id := range roaring.Values(someIDs.Draw(rt, "ran")) {
					task := schema.Task{ID: uint64(id), Retries: retries}
					if task.Attempt, task.Retry, task.Replay = m.next(task.ID); late { // it started before the replay
						task.Replay = m.last[task.ID].Replay
					}
					r := task.Result(statuses[(int(id)+offset)%len(statuses)], word((int(id)+step)%causes))
					r.Final = ledger.IsFinal(&task, r.Status)
					m.last[r.ID] = r
					log.Add(&r, nil)
					tally.Add(&r)
				}
			}
			m.check(rt, tally, tasks)
		}
		log.Append()
		loaded, err := Load(files, m.scope)
		if err != nil {
			rt.Fatal(err)
		}
		m.check(rt, loaded, tasks)
		if diff := cmp.Diff(tally.Groups(), loaded.Groups()) + cmp.Diff(tally.Usage(), loaded.Usage(), cmpopts.EquateEmpty()); diff != "" {
			rt.Fatal(diff)
		}
	})
}

func TestNextAcrossRetriesAndReplays(t *testing.T) {
	tally := New(Scope{})
	step := func(status schema.Status, want string) {
		t.Helper()
		task := schema.Task{ID: 5, Retries: 1}
		task.Attempt, task.Retry, task.Replay = tally.Next(5)
		if got := fmt.Sprint(task.Attempt, task.Retry, task.Replay); got != want || tally.Done(5) {
			t.Fatalf("attempt, retry and replay are %s, want %s", got, want)
		}
		r := task.Result(status, "")
		r.Final = ledger.IsFinal(&task, status)
		tally.Add(&r)
	}
	step(schema.Failure, "1 0 0")
	step(schema.Lost, "2 1 0")
	step(schema.Failure, "3 1 0")
	tally.SetScope(Scope{Replays: []*roaring.Bitmap{roaring.BitmapOf(9), roaring.BitmapOf(5)}})
	step(schema.Interrupted, "4 0 2")
	step(schema.Timeout, "5 0 2")
	step(schema.Success, "6 1 2")
	if c := tally.Counts(); !tally.Done(5) || c.Done != 1 || c.Failed != 0 || tally.MaxID() != 5 {
		t.Errorf("at the end: %+v", c)
	}
}

func TestGrownMemoryUsesNoRetryAndLastsUntilAFinalRowOrAReplay(t *testing.T) {
	tally := New(Scope{})
	for i, step := range []struct {
		row          schema.Result
		retry, grown int64
	}{
		{schema.Result{Status: schema.Memory, NextMemory: 6 << 30}, 0, 6 << 30},
		{schema.Result{Status: schema.Lost}, 0, 6 << 30},
		{schema.Result{Status: schema.Failure}, 1, 6 << 30},
		{schema.Result{Status: schema.Memory, Retry: 1, NextMemory: 9 << 30}, 1, 9 << 30},
		{schema.Result{Status: schema.Lost, Replay: 1}, 0, 0},
		{schema.Result{Status: schema.Memory, Replay: 1, NextMemory: 1 << 30}, 0, 1 << 30},
		{schema.Result{Status: schema.Memory, Replay: 1, Final: true}, 0, 0},
	} {
		step.row.ID, step.row.Attempt = 1, i+1
		tally.Add(&step.row)
		if _, retry, _ := tally.Next(1); int64(retry) != step.retry || tally.GrownMemory(1) != step.grown {
			t.Errorf("after row %d: retry %d, and %d bytes", i+1, retry, tally.GrownMemory(1))
		}
	}
}
