package slots

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"salvo/schema"
)

func share(numerator, denominator int64) schema.Resources {
	return schema.Resources{Cores: 1, GPUShare: schema.ShareOf(numerator, denominator)}
}

func TestNSharesOfOneNthFitOneDeviceAndNoMore(t *testing.T) {
	for _, parts := range []int64{2, 3, 7, 10, 17, 97} {
		n := newNode(t, schema.Resources{Cores: 200, GPUs: 2})
		if want := n.Want(Demand{Resources: share(1, parts)}, true, n.now); want != 2*int(parts) {
			t.Errorf("of 1/%d it wants %d", parts, want)
		}
		for range parts + 1 {
			n.push(share(1, parts), time.Hour)
		}
		n.step(tick)
		if second := slices.IndexFunc(n.running, func(k *task) bool { return k.grant.GPUs[0] == 1 }); second != int(parts) {
			t.Errorf("the first device took %d of 1/%d", second, parts)
		}
	}
}

func TestAShareGoesToTheFullestDeviceThatHoldsItAndNeverSpansTwo(t *testing.T) {
	n := newNode(t, schema.Resources{Cores: 8, GPUs: 2})
	for _, tenths := range []int64{6, 7, 3, 5} {
		n.push(share(tenths, 10), time.Hour)
	}
	n.step(tick)
	if len(n.running) != 3 || n.running[2].grant.GPUs[0] != 1 {
		t.Errorf("%d tasks run, the third with %+v", len(n.running), n.running[2].grant)
	}
}

func TestATaskThatWaitsForOneDeviceClosesOnlyOne(t *testing.T) {
	n := newNode(t, schema.Resources{Cores: 8, GPUs: 2})
	n.push(share(3, 4), time.Hour)
	n.push(share(1, 2), time.Minute)
	n.step(tick)
	whole := n.push(gpu, time.Hour)
	n.step(tick)
	n.step(patience)
	open, closed := n.push(share(1, 4), time.Hour), n.push(share(1, 4), time.Hour)
	if n.step(tick); open.started.IsZero() || !closed.started.IsZero() {
		t.Fatalf("the later shares have %+v and %+v", open.grant, closed.grant)
	}
	if n.step(time.Minute); whole.started.IsZero() {
		t.Error("the whole device went to a share")
	}
}

func TestSharesFillADeviceBetweenTasksThatWantAllOfIt(t *testing.T) {
	n := newNode(t, schema.Resources{Cores: 8, GPUs: 1})
	n.push(share(1, 3), time.Hour)
	n.push(gpu, time.Hour)
	for range 2 {
		n.step(tick)
		n.push(share(1, 3), time.Hour)
	}
	if n.step(tick); n.Running() != 3 {
		t.Errorf("%d thirds run", n.Running())
	}
}

func TestATaskThatWaitsForOneResourceOfTheNodeLeavesTheOthers(t *testing.T) {
	n := newNode(t, schema.Resources{Cores: 3, Needs: "fpga=1,scratch=10"})
	n.push(schema.Resources{Cores: 1, Needs: "scratch=6"}, time.Hour)
	n.step(tick)
	n.push(schema.Resources{Cores: 3, Needs: "fpga=1,scratch=6"}, time.Hour)
	n.step(time.Minute)
	small := n.push(schema.Resources{Cores: 1, Needs: "scratch=1"}, time.Hour)
	n.push(schema.Resources{Cores: 1, Needs: "fpga=1"}, time.Hour)
	n.push(narrow, time.Hour)
	if n.step(time.Minute); n.Running() != 3 || !small.started.IsZero() || n.Lacking() != "fpga=1,scratch=1" {
		t.Errorf("%d tasks run, the small one since %v, and it lacks %s", n.Running(), small.started, n.Lacking())
	}
}

var (
	urgent   = Demand{Resources: narrow, Priority: schema.High}
	ordinary = Demand{Resources: narrow}
	licensed = Demand{Resources: narrow, Shared: "license=1"}
)

// expect tells the board of a queue of ordinary tasks, and of another that is ready and has a backlog.
func (n *node) expect(d Demand) {
	n.Expect([]schema.Queue{{Need: narrow}, {Need: d.Resources, Priority: d.Priority, Shared: d.Shared, Ready: true, Backlog: true}})
}

func TestNoTaskStartsWhileOneOfAHigherPriorityCould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := newNode(t, schema.Resources{Cores: rapid.IntRange(1, 8).Draw(t, "cores")})
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				d := Demand{Resources: drawNeed(t, n.capacity), Priority: schema.Priority(rapid.IntRange(-1, 1).Draw(t, "priority"))}
				n.pushDemand(d, time.Duration(rapid.IntRange(1, 30).Draw(t, "ticks"))*tick)
			},
			"step": func(t *rapid.T) {
				n.step(time.Duration(rapid.IntRange(1, 20).Draw(t, "ticks")) * tick)
				for _, k := range n.running {
					if k.started.Equal(n.now) && slices.ContainsFunc(n.waiting, func(w *task) bool { return w.priority > k.priority }) {
						t.Fatalf("task %d took cores that one of a higher priority waits for", k.arrival)
					}
				}
			},
		})
	})
}

func TestAFreeSlotIsKeptForAnUrgentTaskThatIsReady(t *testing.T) {
	n := newNode(t, narrow)
	for range 3 {
		n.push(narrow, time.Minute)
	}
	n.step(tick)
	if n.expect(urgent); n.Want(urgent, true, n.now) != 0 {
		t.Fatal("a busy worker pulls it")
	}
	n.now = n.now.Add(time.Minute)
	n.end()
	if _, _, started := n.Start(n.now); started || n.Want(urgent, true, n.now) != 1 {
		t.Fatal("the slot is not kept for it")
	}
	k := n.pushDemand(urgent, time.Minute)
	if n.step(tick); k.started.IsZero() {
		t.Fatal("it does not pass the others")
	}

	n.now = n.now.Add(time.Minute)
	n.end()
	n.Start(n.now)
	if n.step(maxExpect); n.Running() != 1 {
		t.Error("the slot is kept for ever for a task that does not come")
	}
}

func TestAnUrgentTaskWaitsAtABusyWorkerOnlyToReserve(t *testing.T) {
	n := newNode(t, schema.Resources{Cores: 2})
	wide := Demand{Resources: n.capacity, Priority: schema.High}
	n.push(narrow, time.Minute)
	n.push(narrow, time.Hour)
	n.step(tick)
	n.expect(wide)
	if !n.Declines(wide, n.now) {
		t.Error("with no free core, it is taken in")
	}
	stray := n.pushDemand(wide, tick)
	n.step(2 * MaxWait)
	back := n.Overdue(fits(schema.Resources{}), true, n.now)
	if n.forget(back...); !slices.Equal(back, []*task{stray}) || n.Want(wide, true, n.now) != 0 {
		t.Fatalf("with no free core, %d tasks are handed back", len(back))
	}
	n.push(narrow, time.Hour)
	n.now = n.now.Add(time.Minute)
	n.end()
	if _, _, started := n.Start(n.now); started || n.Want(wide, true, n.now) != 1 || n.Declines(wide, n.now) {
		t.Fatal("once a task has ended it is not pulled, or that core is not kept for it")
	}
	n.pushDemand(wide, tick)
	if n.step(2 * MaxWait); len(n.Overdue(fits(schema.Resources{}), true, n.now)) > 0 || n.Running() > 1 {
		t.Error("it loses its reservation")
	}
}

func TestAnUrgentTaskDoesNotWaitForABusyGPUUnlessItsEqualsDo(t *testing.T) {
	n := newNode(t, schema.Resources{Cores: 4, GPUs: 1})
	d := Demand{Resources: gpu, Priority: schema.High}
	n.push(gpu, time.Hour)
	n.step(tick)
	if n.expect(d); !n.Declines(d, n.now) {
		t.Error("it is taken in")
	}
	if n.pushDemand(Demand{Resources: share(1, 2), Priority: schema.High}, tick); n.Declines(d, n.now) {
		t.Error("it gets no turn among its equals")
	}
}

func TestAShareOfTheJobsResourcesDoesNotIdleBehindOtherTasks(t *testing.T) {
	n := newNode(t, schema.Resources{Cores: 2})
	n.expect(licensed)
	n.push(narrow, time.Hour)
	earlier := n.push(narrow, time.Hour)
	n.pushDemand(licensed, time.Minute)
	n.step(tick)
	n.now = n.now.Add(time.Minute)
	n.end()
	if _, _, started := n.Start(n.now); started || !earlier.started.IsZero() || n.Want(licensed, true, n.now) != 1 {
		t.Fatal("it does not go first, or its slot is not kept for the next")
	}
	if n.step(MaxWait + tick); earlier.started.IsZero() {
		t.Error("the slot is kept for ever")
	}
}

func TestTasksWithSharesOfTheJobsResourcesStarveNoOther(t *testing.T) {
	for _, cores := range []int{1, 4} {
		n := newNode(t, schema.Resources{Cores: 4})
		var k *task
		for steps := 0; k == nil || k.started.IsZero(); steps++ {
			for range n.Want(licensed, true, n.now) {
				n.pushDemand(licensed, time.Duration(1+n.pushed%7)*tick)
			}
			if n.step(tick); steps == 20 {
				k = n.push(schema.Resources{Cores: cores}, tick)
			} else if steps > 100 {
				t.Fatalf("a task of %d cores starves", cores)
			}
		}
	}
}

func TestAPlainTaskCostsTheBoardNoAllocation(t *testing.T) {
	b, now := NewBoard[int](schema.Resources{Cores: 4, GPUs: 1, Needs: "scratch=1"}), time.Unix(1e9, 0)
	if n := testing.AllocsPerRun(100, func() {
		b.Push(1, ordinary, now)
		_, grant, _ := b.Start(now)
		b.End(grant, time.Millisecond, now)
		b.Want(ordinary, false, now)
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
