package slots

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"salvo/schema"
)

const tick = 10 * time.Millisecond

var (
	narrow = schema.Resources{Cores: 1}
	gpu    = schema.Resources{Cores: 1, GPUs: 1}
)

type task struct {
	need     schema.Resources
	priority schema.Priority
	kind     Kind
	lasts    time.Duration
	arrival  int
	grant    Grant
	started  time.Time
}

// node is a worker on a simulated clock, which checks each grant against its
// own count of what is held.
type node struct {
	*Board[*task]
	t       rapid.TB
	now     time.Time
	pushed  int
	waiting []*task
	running []*task
}

func newNode(t rapid.TB, capacity schema.Resources) *node {
	return &node{Board: NewBoard[*task](capacity), t: t, now: time.Unix(1e9, 0)}
}

func (n *node) push(need schema.Resources, lasts time.Duration) *task {
	return n.pushDemand(Demand{Resources: need}, lasts)
}

func (n *node) pushDemand(d Demand, lasts time.Duration) *task {
	n.pushed++
	k := &task{need: d.Resources, priority: d.Priority, kind: KindOf(d), lasts: lasts, arrival: n.pushed}
	if d.Fits(n.capacity) {
		n.Push(k, d, n.now)
		n.waiting = append(n.waiting, k)
	}
	return k
}

// fits tells the tasks that could start on another worker that has so much free.
func fits(spare schema.Resources) func(*task) bool {
	return func(k *task) bool { return k.need.Fits(spare) }
}

func (n *node) forget(tasks ...*task) {
	for _, k := range tasks {
		i := slices.Index(n.waiting, k)
		if i < 0 {
			n.t.Fatalf("task %d came out twice", k.arrival)
		}
		n.waiting = slices.Delete(n.waiting, i, i+1)
	}
}

// end ends the tasks whose time is over.
func (n *node) end() {
	n.running = slices.DeleteFunc(n.running, func(k *task) bool {
		over := n.now.Sub(k.started) >= k.lasts
		if over {
			n.End(k.grant, k.lasts, n.now)
		}
		return over
	})
}

// step lets time pass, and starts all that may.
func (n *node) step(d time.Duration) {
	n.now = n.now.Add(d)
	n.end()
	for k, grant, ok := n.Start(n.now); ok; k, grant, ok = n.Start(n.now) {
		if first := slices.IndexFunc(n.waiting, func(w *task) bool { return w.kind == k.kind }); n.waiting[first] != k {
			n.t.Fatalf("task %d passed task %d of its own kind", k.arrival, n.waiting[first].arrival)
		}
		n.forget(k)
		k.grant, k.started, n.running = grant, n.now, append(n.running, k)
	}
	n.check()
}

func (n *node) check() {
	var busy schema.Resources
	var slots, gpus []int
	shares := map[int]schema.GPUShare{}
	for _, k := range n.running {
		if 1+len(k.grant.More) != k.need.Cores || len(k.grant.GPUs) != k.need.Devices() {
			n.t.Fatalf("%+v was granted %+v", k.need, k.grant)
		}
		busy.Cores, busy.Memory, busy.Needs = busy.Cores+k.need.Cores, busy.Memory+k.need.Memory, busy.Needs.Plus(k.need.Needs)
		if slots = append(append(slots, k.grant.Slot), k.grant.More...); k.need.GPUShare == 0 {
			gpus = append(gpus, k.grant.GPUs...)
		} else {
			shares[k.grant.GPUs[0]] += k.need.GPUShare
		}
	}
	for device, held := range shares {
		if gpus = append(gpus, device); held > schema.WholeGPU {
			n.t.Fatalf("tasks hold %v of GPU %d", held.Fraction(), device)
		}
	}
	counted := n.Busy()
	busy.GPUs, counted.GPUs, counted.GPUShare = len(gpus), counted.Devices(), 0
	busy.Needs = busy.Needs.Plus(namesOf(n.capacity.Needs))
	distinctBelow := func(numbers []int, limit int) bool {
		slices.Sort(numbers)
		return len(numbers) == 0 || numbers[len(numbers)-1] < limit && len(slices.Compact(numbers)) == len(numbers)
	}
	switch {
	case !busy.Fits(n.capacity), len(n.running) > n.Limit, !distinctBelow(slots, n.capacity.Cores), !distinctBelow(gpus, n.capacity.GPUs):
		n.t.Fatalf("%d tasks hold %+v of %+v, on slots %v and GPUs %v", len(n.running), busy, n.capacity, slots, gpus)
	case counted != busy, n.Running() != len(n.running), n.Waiting() != len(n.waiting):
		n.t.Fatalf("the board counts %+v busy, %d running and %d waiting", n.Busy(), n.Running(), n.Waiting())
	case len(n.running) == 0 && len(n.waiting) > 0:
		n.t.Fatalf("the node is idle while %d tasks wait", len(n.waiting))
	}
}

func drawCapacity(t *rapid.T) schema.Resources {
	return schema.Resources{
		Cores:  rapid.SampledFrom([]int{1, 2, 4, 10, 64, 130}).Draw(t, "cores"),
		Memory: rapid.Int64Range(0, 32).Draw(t, "memory") << 30, GPUs: rapid.IntRange(0, 4).Draw(t, "gpus"),
		Needs: rapid.SampledFrom([]schema.Amounts{"", "a=4", "a=3,b=5"}).Draw(t, "named"),
	}
}

func drawNeed(t *rapid.T, most schema.Resources) schema.Resources {
	need := schema.Resources{
		Cores:  rapid.IntRange(1, most.Cores).Draw(t, "cores"),
		Memory: rapid.Int64Range(0, most.Memory>>30).Draw(t, "memory") << 30, GPUs: rapid.IntRange(0, most.GPUs).Draw(t, "gpus"),
	}
	if tenths := rapid.Int64Range(0, 9).Draw(t, "tenths"); need.GPUs == 1 && tenths > 0 {
		need.GPUs, need.GPUShare = 0, schema.ShareOf(tenths, 10)
	}
	for amount := range most.Needs.All() {
		if amount.N = rapid.Int64Range(0, amount.N).Draw(t, amount.Name); amount.N > 0 {
			need.Needs = need.Needs.Plus(schema.AmountsOf(amount))
		}
	}
	return need
}

func TestABoardIsNeverOversubscribedAndLosesNoTask(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := newNode(t, drawCapacity(t))
		n.Limit = n.Limit + 1 - rapid.IntRange(1, n.Limit).Draw(t, "below the limit")
		beyond := schema.Resources{Cores: n.capacity.Cores + 1, Memory: n.capacity.Memory + 1<<30, GPUs: n.capacity.GPUs + 1, Needs: n.capacity.Needs}
		ticks := func(t *rapid.T) time.Duration { return time.Duration(rapid.IntRange(0, 60).Draw(t, "ticks")) * tick }
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				need, lasts := drawNeed(t, beyond), ticks(t)
				for range rapid.IntRange(1, 70).Draw(t, "copies") {
					n.push(need, lasts)
				}
			},
			"step": func(t *rapid.T) { n.step(ticks(t)) },
			"hand back": func(t *rapid.T) {
				n.forget(n.Overdue(fits(drawNeed(t, beyond)), rapid.Bool().Draw(t, "compete"), n.now)...)
			},
			"cancel": func(*rapid.T) { n.forget(n.Remove(func(k *task, _ time.Time) bool { return k.arrival%3 == 0 })...) },
		})
		for len(n.waiting)+len(n.running) > 0 {
			n.step(time.Second)
		}
	})
}

func TestNoTaskStarvesAmongEndlessOthers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := newNode(t, drawCapacity(t))
		const longest = 30
		others := []schema.Resources{drawNeed(t, n.capacity), drawNeed(t, n.capacity), narrow}[:rapid.IntRange(1, 3).Draw(t, "kinds")]
		feed := func() {
			n.forget(n.Overdue(fits(schema.Resources{}), true, n.now)...)
			for _, need := range others {
				for range n.Want(Demand{Resources: need}, true, n.now) {
					n.push(need, time.Duration(1+n.pushed*7%longest)*tick)
				}
			}
			n.step(tick)
		}
		for range rapid.IntRange(0, 50).Draw(t, "head start") {
			feed()
		}
		need := drawNeed(t, n.capacity)
		n.forget(n.Remove(func(k *task, _ time.Time) bool { return k.kind == KindOf(Demand{Resources: need}) })...) // a task behind others would be handed back
		// Each task that is ahead of it, and then each kind of resource, may take a round.
		giveUp := n.now.Add(time.Duration(len(n.waiting)+6) * (longest*tick + patience))
		for k := n.push(need, tick); k.started.IsZero(); feed() {
			if n.now.After(giveUp) {
				t.Fatalf("%+v starves on %+v among %+v", need, n.capacity, others)
			}
		}
	})
}

func TestTasksThatWaitForAGPUHoldUpNoOthers(t *testing.T) {
	n := newNode(t, schema.Resources{Cores: 4, GPUs: 1})
	for range 10 {
		n.push(gpu, time.Hour)
	}
	n.step(tick)
	n.step(time.Minute)
	if want := n.Want(Demand{Resources: narrow}, true, n.now); want != 3 {
		t.Errorf("the worker wants %d plain tasks for its 3 free cores", want)
	}
	for range 3 {
		n.push(narrow, time.Hour)
	}
	if n.step(tick); n.Running() != 4 {
		t.Errorf("%d tasks run", n.Running())
	}
}

func TestAWorkerPullsAheadOnlyWhileTasksAreShort(t *testing.T) {
	n := newNode(t, schema.Resources{Cores: 4})
	want := func(need schema.Resources) int { return n.Want(Demand{Resources: need}, false, n.now) }
	if want(narrow) != 4 || want(gpu) != 0 {
		t.Fatalf("an idle worker wants %d tasks, and %d that need a GPU", want(narrow), want(gpu))
	}
	for range 500 {
		for range 4 {
			n.push(narrow, time.Millisecond)
		}
		n.step(time.Millisecond)
	}
	if got := want(narrow); got < 300 || got > 500 {
		t.Errorf("at 400 tasks a horizon it wants %d", got)
	}
	for range 50 {
		n.push(narrow, time.Hour)
	}
	n.step(time.Millisecond)
	if early := n.Overdue(fits(schema.Resources{}), false, n.now); len(early) > 0 {
		t.Errorf("%d tasks are handed back at once", len(early))
	}
	n.step(MaxWait)
	if back := n.Overdue(fits(schema.Resources{}), false, n.now); len(back) != 46 || want(narrow) != 0 {
		t.Errorf("behind long tasks it hands back %d, and wants %d", len(back), want(narrow))
	}
}

func TestAWideTaskKeepsItsReservationUnlessAnotherWorkerHasRoom(t *testing.T) {
	whole := schema.Resources{Cores: 4}
	n := newNode(t, whole)
	n.push(narrow, time.Hour)
	first, second := n.push(whole, tick), n.push(whole, tick)
	n.step(tick)
	n.step(MaxWait)
	if back := n.Overdue(fits(narrow), true, n.now); !slices.Equal(back, []*task{second}) {
		t.Errorf("with no room elsewhere, %d tasks are handed back", len(back))
	}
	if back := n.Overdue(fits(whole), true, n.now); !slices.Equal(back, []*task{first}) {
		t.Errorf("with room elsewhere, %d tasks are handed back", len(back))
	}
}
