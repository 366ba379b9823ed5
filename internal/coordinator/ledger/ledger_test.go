package ledger

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"salvo/schema"
)

func needs(cores int) schema.Task { return schema.Task{Resources: schema.Resources{Cores: cores}} }

func TestRetriesWaitTwiceAsLongEachTimeAndAvoidTheirHost(t *testing.T) {
	j := newJob(t, Config{RetryDelay: 3 * time.Minute})
	first := j.join(1)
	j.admit(Input, 1, schema.Task{Retries: 4})
	j.run(first, schema.Failure, 0, j.cut()...)
	for retry, minutes := range []time.Duration{3, 6, 10, 10} {
		j.pass(minutes*time.Minute - 1)
		if cut, _, again := j.Cut(j.now); len(cut) > 0 || again != j.now.Add(1) {
			t.Fatalf("retry %d: %d assignments just before its time, and the next cut in %v", retry+1, len(cut), again.Sub(j.now))
		}
		j.pass(1)
		cut, avoid := j.cut(), ""
		if len(j.workers) > 1 {
			avoid = first
		}
		if len(cut) != 1 || cut[0].Tasks[0].Avoid != avoid {
			t.Fatalf("retry %d on %d hosts: %+v", retry+1, len(j.workers), cut)
		}
		j.run(first, schema.Timeout, 0, cut...)
		j.join(1)
	}
	j.wantStory(1, "[failure timeout timeout timeout timeout]")
}

func TestATaskIsUnplaceableOnlyOnceTheFleetIsComplete(t *testing.T) {
	j := newJob(t, Config{})
	small := j.join(2)
	for _, cores := range []int{8, 16, 1} {
		j.admit(Input, 1, needs(cores))
	}
	j.run(small, schema.Success, 0, j.cut()...)
	if j.wantStory(3, "[success]"); j.Census().Parked != 2 {
		t.Fatalf("%+v", j.Census())
	}
	j.lose(j.join(8), false) // a worker that has gone may come back
	j.SetFleet(Fleet{Workers: j.workers, Complete: true}, j.now)
	j.cut()
	j.wantStory(1, "[]")
	if j.wantStory(2, "[unplaceable]"); j.log[2][0].Reason != "needs cores=16 and the largest worker has 8" {
		t.Errorf("the reason is %q", j.log[2][0].Reason)
	}
	j.run(j.join(8), schema.Success, 0, j.cut()...)
	j.wantStory(1, "[success]")
}

func TestATaskThatWouldOutlastTheWalltimeIsShelvedWithoutARow(t *testing.T) {
	j := newJob(t, Config{})
	j.SetDeadline(j.now.Add(time.Hour))
	for _, limit := range []time.Duration{time.Hour + 1, time.Hour, 0} {
		j.admit(Input, 1, schema.Task{MaxTime: limit})
	}
	j.run(j.join(4), schema.Success, 0, j.cut()...)
	j.wantStory(1, "[]")
	if shelved, err := j.AwaitQuiet(t.Context(), Input); !shelved || err != nil || j.final != 2 {
		t.Errorf("shelved is %v, %v, after %d tasks ended", shelved, err, j.final)
	}
}

func TestAssignmentsGrowOnlyWhileTasksAreShortAndPlenty(t *testing.T) {
	for elapsed, largest := range map[time.Duration]int{time.Second: 1, 10 * time.Millisecond: 20, time.Microsecond: maxSize} {
		j := newJob(t, Config{})
		worker := j.join(4)
		j.join(8)
		j.admit(Input, 20_000, schema.Task{})
		var sizes []int
		for cut := j.cut(); len(cut) > 0; cut = j.cut() {
			for _, a := range cut {
				sizes = append(sizes, len(a.Tasks))
			}
			j.run(worker, schema.Success, elapsed, cut...)
		}
		if got := slices.Max(sizes); sizes[0] != 1 || sizes[len(sizes)-1] != 1 || got > largest || got < largest-1 || j.final != 20_000 {
			t.Errorf("%d tasks of %v: first %d, largest %d, last %d", j.final, elapsed, sizes[0], got, sizes[len(sizes)-1])
		}
	}
}

func TestAssignmentsStayLargeWhileMoreTasksWaitForRoom(t *testing.T) {
	j := newJob(t, Config{})
	worker := j.join(4)
	j.join(8)
	j.Expect(Input, true)
	j.admit(Input, 20_000, schema.Task{})
	single := 0
	for cut := j.cut(); len(cut) > 0; cut = j.cut() {
		single = len(slices.DeleteFunc(slices.Clone(cut), func(a schema.Assignment) bool { return len(a.Tasks) > 1 }))
		j.run(worker, schema.Success, time.Microsecond, cut...)
	}
	if single > 1 || j.final != 20_000 {
		t.Errorf("%d tasks ended, the last %d of them alone", j.final, single)
	}
}

func TestTheStreamAndItsMessagesAreBounded(t *testing.T) {
	j := newJob(t, Config{AssignmentSize: 100})
	heavy := schema.Task{Command: strings.Repeat("x", 50_000)}
	if j.admit(Input, 10_000, heavy); len(j.cut()) > 0 {
		t.Error("tasks are published before any worker has joined")
	}
	j.join(4)
	published := 0
	for _, a := range append(j.cut(), j.cut()...) {
		if published += len(a.Tasks); len(a.Tasks)*Weight(&heavy) > Weight(&heavy)+Headroom {
			t.Errorf("an assignment holds %d heavy tasks", len(a.Tasks))
		}
	}
	if published < 8 || published > 120 {
		t.Errorf("%d tasks are published for 4 slots", published)
	}
}

func TestAFullLaneWaitsForRowsOnDiskAndKeepsNoOtherOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, Config{})
		j.join(1)
		j.admit(Input, baseTasks+tasksPerSlot+tasksPerWorker, schema.Task{})
		j.admit(Replayed, 20, schema.Task{Command: strings.Repeat("x", 1<<20)})
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if j.AwaitRoom(ctx, Added) != nil || j.AwaitRoom(ctx, Replayed) == nil {
			t.Error("an empty lane must have room, and one of long lines none")
		}
		room := make(chan error, 1)
		go func() { room <- j.AwaitRoom(t.Context(), Input) }()
		j.Settle(report(j.cut()[0], 0, "n1", schema.Success, 0), j.now)
		rows := j.TakeRows(nil)
		if synctest.Wait(); len(room) > 0 {
			t.Error("there is room before the row is on disk")
		}
		if j.Committed(rows); <-room != nil {
			t.Error("there is no room after it")
		}
	})
}

func TestARedeliveredAssignmentIsLostOnlyIfNobodySpeaksUp(t *testing.T) {
	j := newJob(t, Config{OrphanWait: time.Minute})
	worker := j.join(2)
	j.admit(Input, 2, schema.Task{})
	cut := j.cut()
	j.settle(&schema.Report{Redelivered: []uint64{cut[0].ID, cut[1].ID}})
	j.pass(time.Minute)
	j.Claim(worker, []uint64{cut[0].ID}, j.now)
	j.pass(time.Hour)
	j.run(worker, schema.Success, 0, cut...)
	j.wantStory(1, "[success]")
	j.wantStory(2, "[lost]")
}

func TestCancelReachesATaskWhereverItIs(t *testing.T) {
	j := newJob(t, Config{RetryDelay: time.Hour})
	worker, doomed := j.join(2), schema.Task{Labels: []string{"doomed"}, Retries: 1}
	j.admit(Input, 4, doomed)
	doomed.Cores = 64
	j.admit(Input, 1, doomed) // parked
	cut := j.cut()
	j.run(worker, schema.Failure, 0, cut[0]) // delayed
	j.Claim(worker, []uint64{cut[1].ID, cut[2].ID}, j.now)
	j.admit(Input, 1, doomed) // not yet cut
	j.admit(Input, 1, schema.Task{})

	count, refs := j.Cancel(schema.Filter{Labels: doomed.Labels}, j.now)
	if count != 6 || len(refs) != 3 {
		t.Errorf("cancelled %d tasks, of which %d are published", count, len(refs))
	}
	j.CancelUnclaimed(j.now)
	j.run(worker, schema.Failure, 0, cut[1])
	j.settle(j.lose(worker, false))
	j.pass(2 * time.Hour)
	j.run(j.join(64), schema.Success, 0, j.cut()...)
	for i, want := range []string{"failure cancelled", "failure cancelled", "lost cancelled", "cancelled", "cancelled", "cancelled", "success"} {
		j.wantStory(uint64(i+1), "["+want+"]")
	}
}
