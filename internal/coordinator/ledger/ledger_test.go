package ledger

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/node/slots"
	"salvo/producer/selector"
	"salvo/schema"
)

func needs(cores int) schema.Task { return schema.Task{Resources: schema.Resources{Cores: cores}} }

var oneGPU = schema.Task{Resources: schema.Resources{GPUs: 1}}

func withGPUs(n int) slots.Supply {
	return slots.Supply{Capacity: schema.Resources{Cores: 32, GPUs: n}}
}

func TestWhichStatusesAreFinal(t *testing.T) {
	always := []schema.Status{schema.Success, schema.Invalid, schema.Unplaceable, schema.Cancelled, schema.Skipped}
	for retry, want := range map[int][]schema.Status{
		1: always,
		2: append([]schema.Status{schema.Failure, schema.Timeout, schema.Memory}, always...),
	} {
		for _, status := range schema.Statuses() {
			if final := IsFinal(&schema.Task{Retry: retry, Retries: 2}, status); final != slices.Contains(want, status) {
				t.Errorf("%s after %d of 2 retries: final is %v", status, retry, final)
			}
		}
	}
}

func TestRetriesWaitTwiceAsLongEachTimeAndAvoidTheirHost(t *testing.T) {
	j := newJob(t, Config{RetryDelay: 3 * time.Minute})
	last := j.join(1)
	j.offer(selector.Input, 1, schema.Task{Retries: 4})
	j.run(last, schema.Failure)
	for retry, minutes := range []time.Duration{3, 6, 10, 10} {
		next := last
		if retry > 0 {
			next = j.join(1)
		}
		j.pass(minutes*time.Minute - 1)
		if j.publish(); len(j.stream) > 0 || j.selector.Census().Delayed != 1 {
			t.Fatalf("retry %d is published before its time", retry+1)
		}
		j.pass(minutes*time.Minute/16 + 1)
		if next != last {
			j.settle(&schema.Report{Returned: []schema.Ref{{Assignment: j.pull(next, 1)[0].ID}}}) // it still avoids that host afterwards
			j.wantIDs(j.pull(last, all))
		}
		last = next
		j.run(last, schema.Timeout)
	}
	j.wantStory(1, "[failure timeout timeout timeout timeout]")
}

func TestTasksThatWaitForARetryHoldUpNoOther(t *testing.T) {
	j := newJob(t, Config{RetryDelay: 5 * time.Minute})
	j.offer(selector.Input, 2*baseTasks, schema.Task{Retries: 3})
	j.offer(selector.Input, 1, schema.Task{})
	j.run(j.join(4), schema.Failure)
	if j.wantStory(2*baseTasks+1, "[failure]"); j.selector.Census().Delayed != 2*baseTasks || j.open != (load{}) {
		t.Errorf("%+v, and the ledger holds %+v", j.selector.Census(), j.open)
	}
}

func TestABacklogLargerThanTheLedgerHoldsUpNoOtherClass(t *testing.T) {
	j := newJob(t, Config{})
	j.offer(selector.Input, 2*baseTasks, schema.Task{Resources: schema.Resources{Memory: 40 << 30}})
	j.offer(selector.Input, 1, schema.Task{})
	if ids := idsOf(j.pull(j.join(4), all)); !slices.Contains(ids, 2*baseTasks+1) || len(ids) > 10 {
		t.Errorf("a worker is offered %v", ids)
	}
}

func TestTasksOfOneClassGoToTheWorkersThatCanRunThem(t *testing.T) {
	j := newJob(t, Config{})
	j.offer(selector.Input, 100, needs(48))
	j.offer(selector.Input, 100, needs(36))
	large := j.join(64)
	j.pull(large, 1)
	small := j.join(40)
	if j.run(small, schema.Success); j.final != 100 || j.recalled == 0 {
		t.Fatalf("the small worker ran %d tasks, after %d were recalled", j.final, j.recalled)
	}
	if j.run(large, schema.Success); j.final != 199 {
		t.Errorf("%d tasks ended", j.final)
	}
}

func TestATaskGoesOnlyToAWorkerThatOutlastsIt(t *testing.T) {
	j := newJob(t, Config{})
	supply := slots.Supply{Capacity: schema.Resources{Cores: 4}, Deadline: j.now.Add(time.Hour)}
	brief := j.joinWith(supply)
	for _, limit := range []time.Duration{2 * time.Hour, 50 * time.Minute, time.Minute} {
		j.offer(selector.Input, 1, schema.Task{MaxTime: limit})
	}
	j.publish()
	j.pass(20 * time.Minute)
	j.wantIDs(j.pull(brief, all), 3)
	if c := j.selector.Census(); c.Unserved != 2 || c.Unfit != 0 {
		t.Errorf("%+v", c)
	}
	if got := idsOf(j.pull(j.join(4), all)); len(got) != 2 {
		t.Errorf("a worker with no deadline got %v", got)
	}
}

func TestATaskThatIsHandedBackGoesFirstAgain(t *testing.T) {
	j := newJob(t, Config{})
	busy, other := j.joinWith(withGPUs(2)), j.joinWith(withGPUs(2))
	j.offer(selector.Input, 40, oneGPU)
	pulled := j.pull(busy, 3)
	j.wantIDs(j.pull(other, 2), 4, 5)
	j.pass(slots.MaxWait)
	j.settle(&schema.Report{Returned: []schema.Ref{{Assignment: pulled[2].ID}}})
	again := j.pull(other, 4)
	j.wantIDs(again, 3, 6, 7, 8)

	// One that comes back while a recall is not yet allowed waits for that, and not at the end of the stream.
	j.end(busy, schema.Success, time.Minute, pulled[0])
	j.settle(&schema.Report{Returned: []schema.Ref{{Assignment: again[0].ID}}})
	j.wantIDs(j.pull(other, 2), 9, 10)
	j.pass(2 * recallPause)
	j.wantIDs(j.pull(other, 2), 3, 11)
}

func TestAnAssignmentThatADeadWorkerDrewHoldsUpNoOther(t *testing.T) {
	j := newJob(t, Config{})
	worker := j.join(2)
	j.offer(selector.Input, 40, schema.Task{})
	j.draw(j.join(2), 1)
	pulled := j.pull(worker, 1)
	j.pass(time.Second)
	j.settle(&schema.Report{Returned: []schema.Ref{{Assignment: pulled[0].ID}}})
	j.wantIDs(j.pull(worker, 2), 2, 3)
}

func TestPublishedTasksWaitForAWorkerOnceTheirsHasLeft(t *testing.T) {
	j := newJob(t, Config{})
	j.fleet.Complete = true
	j.join(4)
	leaver := j.joinWith(withGPUs(1))
	j.offer(selector.Added, 9, oneGPU)
	j.publish()
	j.settle(j.lose(leaver, false))
	j.publish()
	if c := j.selector.Census(); c.Unserved != 9 || c.Lacking != "cores=1 gpus=1" || len(j.stream)+j.final > 0 {
		t.Fatalf("%+v, with %d assignments published", c, len(j.stream))
	}
	j.wantIDs(j.pull(j.joinWith(withGPUs(1)), 2), 1, 2)
}

func TestATaskIsUnplaceableOnlyOnceNoWorkerMayJoin(t *testing.T) {
	j := newJob(t, Config{})
	small := j.join(2)
	for _, cores := range []int{8, 16, 1} {
		j.offer(selector.Input, 1, needs(cores))
	}
	j.run(small, schema.Success)
	if j.wantStory(3, "[success]"); j.selector.Census().Unfit != 2 {
		t.Fatalf("%+v", j.selector.Census())
	}
	j.selector.ExpectWorkers(true)
	j.fleet.Complete = true
	j.lose(j.join(8), false) // a worker that has gone may come back
	j.publish()
	j.wantStory(2, "[]")
	j.selector.ExpectWorkers(false)
	j.publish()
	j.wantStory(1, "[]")
	if j.wantStory(2, "[unplaceable]"); j.log[2][0].Reason != "needs cores=16 and the largest worker has 8" {
		t.Errorf("the reason is %q", j.log[2][0].Reason)
	}
	j.run(j.join(8), schema.Success)
	j.wantStory(1, "[success]")
}

func TestATaskThatWouldOutlastTheWalltimeWaitsWithoutARow(t *testing.T) {
	j := newJob(t, Config{})
	j.fleet.Deadline = j.now.Add(time.Hour)
	for _, limit := range []time.Duration{time.Hour + 1, time.Hour, 0} {
		j.offer(selector.Input, 1, schema.Task{MaxTime: limit})
	}
	worker := j.join(4)
	j.run(worker, schema.Success)
	if c := j.selector.Census(); !c.Quiet || c.TooLong != 1 || j.final != 2 {
		t.Errorf("%+v, after %d tasks ended", c, j.final)
	}
	j.fleet.Deadline = j.now.Add(2 * time.Hour) // the scheduler has granted more
	j.SetFleet(j.fleet)
	j.run(worker, schema.Success)
	j.wantStory(1, "[success]")
}

func TestAssignmentsGrowOnlyWhileTasksAreShortAndPlenty(t *testing.T) {
	for elapsed, want := range map[time.Duration]struct{ largest, last int }{
		time.Second: {1, 1}, 10 * time.Millisecond: {20, 1}, 10 * time.Microsecond: {maxSize, 80},
	} {
		j := newJob(t, Config{})
		worker := j.join(4)
		j.join(8)
		j.offer(selector.Input, 20_000, schema.Task{})
		var sizes []int
		for pulled := j.pull(worker, all); len(pulled) > 0; pulled = j.pull(worker, all) {
			for _, a := range pulled {
				sizes = append(sizes, len(a.Tasks))
			}
			j.end(worker, schema.Success, elapsed, pulled...)
		}
		if got := slices.Max(sizes); sizes[0] != 1 || sizes[len(sizes)-1] > want.last || got > want.largest || got < want.largest-1 || j.final != 20_000 {
			t.Errorf("%d tasks of %v: first %d, largest %d, last %d", j.final, elapsed, sizes[0], got, sizes[len(sizes)-1])
		}
	}
}

func TestTheStreamAndItsMessagesAreBounded(t *testing.T) {
	text := strings.Repeat("x", 50_000)
	for _, heavy := range []schema.Task{{Command: text}, {Env: []string{text}}} {
		j := newJob(t, Config{AssignmentSize: 100})
		j.offer(selector.Input, 10_000, heavy)
		if j.publish(); len(j.stream) > 0 {
			t.Error("tasks are published before any worker has joined")
		}
		worker := j.join(4)
		for range 100 { // it pulls, and never reports
			for _, a := range j.pull(worker, all) {
				if len(a.Tasks)*heavy.Weight() > heavy.Weight()+Headroom {
					t.Fatalf("an assignment holds %d heavy tasks", len(a.Tasks))
				}
			}
		}
		if j.open.tasks < 8 || j.open.bytes > 2*baseTasks*bytesPerTask {
			t.Errorf("%+v are published for 4 slots", j.open)
		}
	}
}

func TestRoomComesBackOnlyWhenRowsAreOnDisk(t *testing.T) {
	j := newJob(t, Config{AssignmentSize: maxSize})
	worker := j.join(1)
	j.offer(selector.Input, 2*baseTasks, schema.Task{})
	var held []schema.Assignment
	for pulled := j.pull(worker, all); len(pulled) > 0; pulled = j.pull(worker, all) {
		held = append(held, pulled...)
	}
	if j.open.tasks > j.limit()+maxSize {
		t.Fatalf("the ledger holds %d tasks", j.open.tasks)
	}
	for i := range held[0].Tasks {
		j.Settle(report(held[0], i, worker, schema.Success, 0), j.now)
	}
	if q := j.queues[held[0].Queue]; j.Room(q) > 0 {
		t.Error("there is room before the rows are on disk")
	} else if j.commit(); j.Room(q) == 0 {
		t.Error("there is no room after them")
	}
}

func TestQueuesThatAreNoLongerUsedAreDeleted(t *testing.T) {
	j := newJob(t, Config{})
	worker := j.join(128)
	for cores := 1; cores <= 128; cores *= 2 {
		for _, memory := range []int64{0, 1 << 30, 8 << 30} {
			j.offer(selector.Input, 1, schema.Task{Resources: schema.Resources{Cores: cores, Memory: memory}})
		}
	}
	j.run(worker, schema.Success)
	j.pass(2 * queueIdle)
	if j.publish(); j.final != 24 || len(j.queues) > keptQueues {
		t.Errorf("%d queues are left after %d tasks", len(j.queues), j.final)
	}
}

func TestARedeliveredAssignmentIsLostOnlyIfNobodySpeaksUp(t *testing.T) {
	j := newJob(t, Config{OrphanWait: time.Minute})
	worker := j.join(2)
	j.offer(selector.Input, 2, schema.Task{})
	drawn := j.draw(worker, all)
	j.settle(&schema.Report{Redelivered: []uint64{drawn[0].ID, drawn[1].ID}})
	j.pass(time.Minute)
	j.Claim(worker, []uint64{drawn[0].ID}, j.now)
	j.pass(time.Hour)
	j.end(worker, schema.Success, 0, drawn...)
	j.wantStory(1, "[success]")
	j.wantStory(2, "[lost]")
}

func (j *job) orders(worker string) (orders schema.Orders) {
	j.Orders(worker, &orders)
	return orders
}

func TestCancelReachesATaskWhereverItIs(t *testing.T) {
	j := newJob(t, Config{RetryDelay: time.Hour})
	worker := j.join(2)
	j.offer(selector.Input, 20, schema.Task{Retries: 1})
	j.offer(selector.Input, 1, needs(64))
	held := j.pull(worker, 3)
	j.end(worker, schema.Failure, time.Hour, held[0])
	unheard := j.draw(worker, 1)

	// 1 waits for a retry, 2 and 3 are held, 4 is on its way, 5 is in the stream, 20 in its queue, and 21 fits no worker.
	if workers := j.Cancel(roaring.BitmapOf(1, 2, 3, 4, 5, 20, 21)); !slices.Equal(workers, []string{worker}) {
		t.Errorf("%q are to be told", workers)
	}
	if j.publish(); !j.Claim(worker, []uint64{unheard[0].ID}, j.now) || len(j.orders(worker).Cancel) != 3 {
		t.Errorf("the worker is to cancel %v", j.orders(worker).Cancel)
	}
	j.end(worker, schema.Failure, 0, held[1])
	j.settle(&schema.Report{Returned: []schema.Ref{{Assignment: unheard[0].ID}}})
	if left := j.orders(worker).Cancel; len(left) != 1 {
		t.Errorf("the worker is still to cancel %v", left)
	}
	j.settle(j.lose(worker, false))
	j.run(j.join(64), schema.Success)
	for id, want := range map[uint64]string{
		1: "failure cancelled", 2: "failure cancelled", 3: "lost cancelled", 4: "cancelled", 5: "cancelled", 6: "success", 20: "cancelled", 21: "cancelled",
	} {
		j.wantStory(id, "["+want+"]")
	}
}

func TestAHaltCountsOnlyFinalFailuresAndReachesWorkersAhead(t *testing.T) {
	j := newJob(t, Config{RetryDelay: time.Hour})
	first, second := j.join(2), j.join(2)
	j.offer(selector.Input, 1, schema.Task{Retries: 1})
	j.offer(selector.Input, 3, schema.Task{})
	j.Halts(2)
	pulled := j.pull(first, all)
	j.end(first, schema.Failure, 0, pulled[0])
	failed := report(pulled[1], 0, first, schema.Failure, 0)
	failed.Failed = 1
	j.settle(failed)
	if failures, halts := j.Halts(2); failures != 1 || halts || j.orders(first).MayFail != 2 || j.orders(second).MayFail != 1 {
		t.Errorf("%d failures, and the orders %+v and %+v", failures, j.orders(first), j.orders(second))
	}
	j.end(first, schema.Timeout, 0, pulled[2])
	if _, halts := j.Halts(2); !halts || j.orders(second).Mode != schema.Hold {
		t.Errorf("after two failures: %+v", j.orders(second))
	}
}
