package selector

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"pgregory.net/rapid"

	"salvo/internal/node/slots"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestMain(m *testing.M) { logtest.Main(m) }

// job stands in for the publisher. The ledger's tests cover a Selector with changing workers.
type job struct {
	*Selector
	now    time.Time
	cores  map[uint32]int // of the tasks that need more than one
	failed *roaring.Bitmap
	source map[uint32]Source
	lines  map[uint32]int64
	orders [2]schema.Order
	waits  map[uint32]bool // for a parent
}

func newJob(first uint64) *job {
	j := &job{now: time.Unix(1e9, 0), cores: map[uint32]int{}, failed: roaring.New(), source: map[uint32]Source{}, lines: map[uint32]int64{}}
	j.Selector = New(Config{First: first, Failed: func(_ Source, above *roaring.Bitmap) uint64 { return above.AndCardinality(j.failed) }})
	j.SetFleet(Fleet{Workers: []Worker{{ID: "w", Active: true, Supply: slots.Supply{Capacity: schema.Resources{Cores: 8}}}}})
	return j
}

func (j *job) offer(to Source, runs ...Run) {
	ids := roaring.New()
	for _, run := range runs {
		ids.AddRange(uint64(run.First), uint64(run.Last)+1)
		j.orders[to] = j.orders[to].Append(schema.Stretch{First: run.First, Last: run.Last, Barrier: run.Barrier})
	}
	j.Offer(to, Offer{IDs: ids, Runs: runs})
}

func (j *job) load(b Batch) (tasks []schema.Task) {
	for _, id := range b.IDs {
		tasks = append(tasks, schema.Task{ID: uint64(id), Line: int64(id), Resources: schema.Resources{Cores: max(j.cores[id], 1)}})
	}
	j.Renumber(b, tasks)
	return tasks
}

// take sorts all that is ready, and then takes up to limit tasks from each queue, so many at a time.
func (j *job) take(limit, atATime int) (ids []uint32) {
	for of := range sources {
		for b := j.Unsorted(of, 1000, j.now); len(b.IDs) > 0; b = j.Unsorted(of, 1000, j.now) {
			verdicts := make([]schema.Status, len(b.IDs))
			for i, id := range b.IDs {
				if j.waits[id] {
					verdicts[i] = schema.Blocked
				}
			}
			j.Sort(b, j.load(b), verdicts)
		}
	}
	queues, _ := j.Queues(j.now)
	for _, q := range queues {
		for left := limit; left > 0; {
			b := j.Pick(q.ID, min(left, atATime))
			if len(b.IDs) == 0 {
				break
			}
			for _, task := range j.Take(b, j.load(b)) {
				id := uint32(task.ID)
				ids, j.source[id], j.lines[id], left = append(ids, id), b.Source, task.Line, left-1
			}
		}
	}
	return ids
}

func (j *job) end(ids ...uint32) {
	for _, id := range ids {
		j.Done([]Ended{{j.source[id], id}})
	}
}

func (j *job) wantReady(t *testing.T, want ...uint32) {
	t.Helper()
	if got := j.take(100, 100); !slices.Equal(got, want) {
		t.Fatalf("the tasks %v are ready, want %v", got, want)
	}
}

func TestTasksOfOneClassKeepTheOrderAndTheLinesOfAnEditedInput(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		j, ids := newJob(0), make([]uint32, rapid.IntRange(1, 40).Draw(t, "tasks"))
		for i := range ids {
			ids[i] = uint32(i + 1)
			j.cores[ids[i]] = rapid.SampledFrom([]int{1, 4}).Draw(t, "cores")
		}
		ids = rapid.Permutation(ids).Draw(t, "order")
		for i, id := range ids {
			j.offer(Input, Run{First: id, Last: id, Line: int64(100 + i)})
		}
		got := j.take(len(ids), rapid.IntRange(1, 5).Draw(t, "at a time"))
		for _, cores := range []int{1, 4} {
			other := func(id uint32) bool { return j.cores[id] != cores }
			if got, want := slices.DeleteFunc(slices.Clone(got), other), slices.DeleteFunc(slices.Clone(ids), other); !slices.Equal(got, want) {
				t.Fatalf("of cores=%d: got %v, want %v", cores, got, want)
			}
		}
		for i, id := range ids {
			if j.lines[id] != int64(100+i) {
				t.Fatalf("task %d has the line %d, want %d", id, j.lines[id], 100+i)
			}
		}
		if j.end(ids...); len(j.Selector.lines) > 0 || !j.Census().Quiet {
			t.Fatalf("afterwards: %+v, and %d lines are kept", j.Census(), len(j.Selector.lines))
		}
	})
}

func TestABarrierWaitsForItsOwnSourceAndEarlierOnes(t *testing.T) {
	j := newJob(0)
	j.SetReading(Input, true)
	j.offer(Input, Run{First: 1, Last: 2}, Run{First: 3, Last: 3, Barrier: schema.BarrierWait})
	j.offer(Added, Run{First: 4, Last: 4}, Run{First: 5, Last: 5, Barrier: schema.BarrierWait})
	j.wantReady(t, 1, 2, 4)
	j.end(2)
	j.wantReady(t)
	j.end(1)
	j.wantReady(t, 3) // though the added task still runs
	j.end(3, 4)
	j.wantReady(t)
	j.SetReading(Input, false)
	j.wantReady(t, 5)
}

func TestACheckHoldsItsSourceForATaskThatFailedInAnEarlierStart(t *testing.T) {
	j := newJob(0)
	j.failed.Add(1)
	// The barrier stands before a task that has ended too.
	j.Offer(Input, Offer{IDs: roaring.BitmapOf(2, 4), Runs: []Run{{First: 1, Last: 2}, {First: 3, Last: 4, Barrier: schema.BarrierCheck}}})
	j.wantReady(t, 2)
	j.end(2)
	j.offer(Added, Run{First: 5, Last: 5}, Run{First: 6, Last: 6, Barrier: schema.BarrierWait})
	j.wantReady(t, 5)
	j.end(5)
	if c := j.Census(); !c.Quiet || c.Offered != 2 || c.Hold != (Hold{"barrier check: 1 task before it did not succeed", schema.AtBarrier}) {
		t.Errorf("%+v", c)
	}
}

func TestAnInputThatFailsRunsWhatItGaveAndOpensNoLaterBarrier(t *testing.T) {
	j := newJob(0)
	j.offer(Input, Run{First: 1, Last: 1}, Run{First: 2, Last: 2, Barrier: schema.BarrierWait})
	j.offer(Added, Run{First: 3, Last: 3, Barrier: schema.BarrierWait})
	j.Fail(Input, errors.New("unreadable"))
	j.wantReady(t, 1)
	j.end(1)
	j.wantReady(t, 2)
	j.end(2)
	if c := j.Census(); !c.Quiet || c.Offered != 1 || c.Hold.Reason != "unreadable" {
		t.Errorf("%+v", c)
	}
}

func TestAReopenedTaskShutsTheBarriersAfterItAndNoOthers(t *testing.T) {
	j := newJob(0)
	j.offer(Input, Run{First: 1, Last: 1}, Run{First: 2, Last: 3, Barrier: schema.BarrierWait}, Run{First: 4, Last: 7, Barrier: schema.BarrierWait})
	j.offer(Added, Run{First: 8, Last: 8})
	j.wantReady(t, 1, 8)
	j.end(1)
	j.wantReady(t, 2, 3)
	j.end(2, 3)
	j.take(3, 3)
	j.end(4) // 5 and 6 are running, and 7 is in its queue

	if published := j.Reopen(roaring.BitmapOf(2, 4, 5, 6, 7), roaring.BitmapOf(4, 5, 6, 7), j.orders); published.String() != "{5,6}" {
		t.Errorf("%v are to be interrupted", published)
	}
	j.wantReady(t, 2)
	j.end(5) // with a result that is stale
	j.wantReady(t)
	j.end(2)
	j.wantReady(t, 4, 5, 7)
	j.Return(Input, 6, 0, time.Hour, j.now) // it is no retry
	j.wantReady(t, 6)
	if j.end(4, 5, 6, 7, 8); !j.Census().Quiet || j.Census().Offered > 0 {
		t.Errorf("%+v", j.Census())
	}
}

func TestAReplayLiftsTheHoldOfACheck(t *testing.T) {
	j := newJob(0)
	j.offer(Input, Run{First: 1, Last: 1}, Run{First: 2, Last: 2, Barrier: schema.BarrierCheck})
	j.wantReady(t, 1)
	j.failed.Add(1)
	j.end(1)
	j.wantReady(t)
	j.failed.Clear()
	j.Reopen(roaring.BitmapOf(1), roaring.BitmapOf(2), j.orders)
	j.wantReady(t, 1)
	j.end(1)
	if j.wantReady(t, 2); j.Census().Hold != (Hold{}) {
		t.Errorf("%+v", j.Census())
	}
}

func TestABlockedTaskHoldsABarrierButNoQueueAndThenGoesFirst(t *testing.T) {
	j := newJob(0)
	j.waits = map[uint32]bool{2: true}
	j.TakeEnded(nil)
	j.offer(Input, Run{First: 1, Last: 4}, Run{First: 5, Last: 5, Barrier: schema.BarrierWait})
	j.end(j.take(2, 2)...)
	if c := j.Census(); c.Blocked != 1 || c.Admitted != 1 || !slices.Equal(j.TakeEnded(nil), []uint32{1, 3}) {
		t.Fatalf("%+v", c)
	}
	j.waits = nil
	j.Unblock([]uint32{2})
	j.wantReady(t, 2, 4)
	j.end(4)
	j.wantReady(t)
	j.end(2)
	j.wantReady(t, 5)
}

func TestFirstHoldsTheJobOnlyIfMoreTasksAreDue(t *testing.T) {
	for last, want := range map[uint32]string{3: "", 4: "--first 3"} {
		j := newJob(3)
		j.offer(Input, Run{First: 1, Last: last})
		if j.wantReady(t, 1, 2, 3); j.Census().Hold.Reason != want {
			t.Errorf("of %d tasks: %+v", last, j.Census())
		}
	}
}

func TestAnAddedTaskTakesItsTurnButNeverWaitsForALongInput(t *testing.T) {
	for input, want := range map[uint32]int{10: 10, 3 * maxPassed: maxPassed} {
		j := newJob(0)
		j.offer(Input, Run{First: 1, Last: input})
		j.offer(Added, Run{First: input + 1, Last: input + 1})
		if place := slices.Index(j.take(4*maxPassed, 256), input+1); place != want {
			t.Errorf("behind %d tasks it comes after %d", input, place)
		}
	}
}

func TestASourceIsReadAheadUntilItsBacklogIsFull(t *testing.T) {
	for name, shrink := range map[string]func(*job){
		"published": func(j *job) { j.take(1, 1) },
		"cancelled": func(j *job) { j.Cancel(roaring.BitmapOf(7)) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				j := newJob(0)
				j.offer(Input, Run{First: 1, Last: schema.MaxBacklog})
				j.take(0, 0)
				room := make(chan error, 1)
				go func() { room <- j.AwaitRoom(t.Context(), Input) }()
				if synctest.Wait(); len(room) > 0 || !j.HasRoom(Added) {
					t.Fatal("the input must be held back, and nothing else")
				}
				if shrink(j); <-room != nil {
					t.Error("there is no room afterwards")
				}
			})
		})
	}
	j := newJob(0)
	if j.Offer(Input, Offer{IDs: roaring.Flip(roaring.New(), 1, 1025), Lines: 1024, Bytes: lookAheadBytes}); j.HasRoom(Input) {
		t.Error("long lines are read as far ahead as short ones")
	}
}

func TestACancelBetweenTwoStepsOfThePublisherGivesOneVerdict(t *testing.T) {
	j := newJob(0)
	j.offer(Input, Run{First: 1, Last: 2})
	j.take(1, 1)
	j.Return(Input, 1, 0, time.Second, j.now)
	j.now = j.now.Add(time.Minute)
	queues, _ := j.Queues(j.now)
	sorting, picked := j.Unsorted(Input, 9, j.now), j.Pick(queues[0].ID, 9)
	j.Cancel(roaring.BitmapOf(1, 2))

	var cancelled []uint32
	if published := j.Take(picked, j.load(picked)); len(published) > 0 {
		t.Errorf("published %v", published)
	}
	for ; len(sorting.IDs) > 0; sorting = j.Unsorted(Input, 9, j.now) {
		verdicts := make([]schema.Status, len(sorting.IDs))
		if j.Sort(sorting, j.load(sorting), verdicts); !slices.Contains(verdicts, "") {
			cancelled = append(cancelled, sorting.IDs...)
		}
	}
	if !slices.Equal(cancelled, []uint32{1, 2}) {
		t.Errorf("verdicts for %v", cancelled)
	}
}
