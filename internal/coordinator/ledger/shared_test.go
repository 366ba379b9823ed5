package ledger

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"pgregory.net/rapid"

	"salvo/internal/node/slots"
	"salvo/producer/selector"
	"salvo/schema"
)

func sharingTask(shared schema.Amounts, cores int) schema.Task {
	return schema.Task{Shared: shared, Resources: schema.Resources{Cores: cores}}
}

func drawShared(t *rapid.T, total schema.Amounts) (shared schema.Amounts) {
	for amount := range total.All() {
		if amount.N = rapid.Int64Range(0, amount.N).Draw(t, amount.Name); amount.N > 0 {
			shared = shared.Plus(schema.AmountsOf(amount))
		}
	}
	return shared
}

// checkShares adds up what could be running: the stream, and what workers hold that the ledger still counts on.
func (m *mishaps) checkShares() {
	var used schema.Amounts
	for _, a := range m.stream {
		for _, task := range a.Tasks {
			used = used.Plus(task.Shared)
		}
	}
	for _, h := range m.held {
		if m.assignments[h.ID] != nil {
			used = used.Plus(h.Tasks[h.index].Shared)
		}
	}
	if !used.Within(m.config.Shared) {
		m.t.Fatalf("tasks hold %s of %s", used, m.config.Shared)
	}
}

func TestNoMishapPassesALimitOrLosesAShare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := Config{Shared: "db=3,license=2", AssignmentSize: rapid.IntRange(0, 4).Draw(t, "size"), RetryDelay: time.Second, OrphanWait: 3 * time.Second}
		m := &mishaps{job: newJob(t, config), cancelled: map[uint64]bool{}}
		m.alive = []string{m.join(2), m.join(4)}
		more := func(t *rapid.T) {
			task := sharingTask(drawShared(t, config.Shared), rapid.IntRange(1, 3).Draw(t, "cores"))
			task.Retries, task.Priority = 1, schema.Priority(rapid.IntRange(-1, 1).Draw(t, "priority"))
			m.offer(selector.Input, rapid.IntRange(1, 4).Draw(t, "copies"), task)
		}
		more(t)
		for range 2 {
			t.Repeat(map[string]func(*rapid.T){
				"admit": more, "pull": m.pull, "pull again": m.pull, "end": m.end, "hand back": m.handBack,
				"repeat": m.repeat, "redeliver": m.redeliver, "die": m.die, "cancel": m.withdraw, "wait": m.wait,
				"": func(*rapid.T) {
					m.publish()
					m.checkShares()
				},
			})
		}
		m.finish()
		if m.publish(); m.final != len(m.tasks) || m.line.free != config.Shared || len(m.line.waiting) > 0 {
			t.Fatalf("%d of %d tasks have ended, %s is free and %d queues wait", m.final, len(m.tasks), m.line.free, len(m.line.waiting))
		}
	})
}

func TestNoRequestStarvesAmongEndlessOthers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const total = "a=4,b=3"
		j := newJob(t, Config{Shared: total})
		worker := j.join(64)
		for cores := 1; cores <= 4; cores *= 2 {
			j.offer(selector.Input, 80, sharingTask(drawShared(t, "a=2,b=2").With(rapid.SampledFrom([]schema.Amounts{"a=1", "b=1"}).Draw(t, "small")), cores))
		}
		running := j.pull(worker, all)
		j.offer(selector.Added, 1, sharingTask(total, 8))
		for ends := 0; !slices.Contains(idsOf(running), uint64(len(j.tasks))); ends++ {
			if ends > 40 {
				t.Fatalf("the large request still waits after %d ends", ends)
			}
			j.end(worker, schema.Success, time.Millisecond, running[0])
			running = append(running[1:], j.pull(worker, all)...)
		}
	})
}

func TestATaskThatWaitsForOneResourceHoldsUpNoOther(t *testing.T) {
	j := newJob(t, Config{Shared: "db=1,license=1"})
	worker := j.join(8)
	j.offer(selector.Input, 1, sharingTask("license=1", 1))
	first := j.pull(worker, all)
	j.offer(selector.Input, 2, sharingTask("db=1,license=1", 1))
	j.wantIDs(j.pull(worker, all))
	j.offer(selector.Input, 1, sharingTask("db=1", 1))
	j.offer(selector.Input, 1, schema.Task{})
	others := j.pull(worker, all)
	j.wantIDs(others, 4, 5)
	if got := fmt.Sprint(j.Resources(nil)); got != "[{db false false 1 1 2} {license false false 1 1 2}]" {
		t.Errorf("the resources are %s", got)
	}
	j.end(worker, schema.Success, 0, append(first, others...)...)
	j.wantIDs(j.pull(worker, all), 2)
}

func TestAnUrgentTaskIsFirstInLineAndACancelledOneReservesNothing(t *testing.T) {
	j := newJob(t, Config{Shared: "db=2"})
	worker := j.join(8)
	j.offer(selector.Input, 1, sharingTask("db=1", 1))
	j.offer(selector.Input, 1, sharingTask("db=2", 1))
	j.offer(selector.Input, 2, sharingTask("db=1", 1))
	first := j.pull(worker, all)
	j.wantIDs(first, 1)
	j.Cancel(roaring.BitmapOf(2))
	j.wantIDs(j.pull(worker, all), 3)
	j.offer(selector.Added, 1, schema.Task{Shared: "db=1", Priority: schema.High})
	j.end(worker, schema.Success, 0, first...)
	j.wantIDs(j.pull(worker, all), 5)
}

func TestAShareThatIdlesInTheStreamGoesToATaskThatCanStart(t *testing.T) {
	j := newJob(t, Config{Shared: "license=1"})
	plain, busy := j.join(4), j.joinWith(withGPUs(1))
	j.offer(selector.Input, 1, schema.Task{Shared: "license=1", Resources: schema.Resources{GPUs: 1}})
	j.publish()
	j.pass(time.Hour)
	if j.publish(); j.recalled > 0 {
		t.Fatal("a share that nobody wants was taken back")
	}
	j.offer(selector.Input, 2000, sharingTask("license=1", 1))
	const step, steps = 100 * time.Millisecond, 1000
	idle, longest, now := 0, time.Duration(0), time.Duration(0)
	for range steps {
		pulled := j.pull(plain, 1)
		if j.pass(step); len(pulled) > 0 {
			now = 0
		} else {
			idle, now = idle+1, now+step
		}
		longest = max(longest, now)
		j.end(plain, schema.Success, step, pulled...)
	}
	if idle > steps/5 || longest < 4*slots.MaxWait {
		t.Errorf("the share idled for %d of %d steps, and for %v at most, which must grow", idle, steps, longest)
	}
	j.run(plain, schema.Success)
	j.wantIDs(j.pull(busy, all), 1)
}

func TestAWorkerIsToldToYieldOnlyAShareThatOthersWaitFor(t *testing.T) {
	j := newJob(t, Config{Shared: "license=1"})
	worker := j.join(4)
	j.offer(selector.Input, 2, sharingTask("license=1", 4))
	held := j.pull(worker, all)
	told := func() schema.Queue {
		j.publish()
		orders := schema.Orders{Queues: []schema.Queue{{ID: held[0].Queue, Shared: "license=1"}}}
		j.Orders(worker, &orders)
		return orders.Queues[0]
	}
	if q := told(); q.YieldAfter != 0 || !q.Backlog {
		t.Errorf("alone: %+v", q)
	}
	j.offer(selector.Input, 1, sharingTask("license=1", 1))
	if q := told(); q.YieldAfter != slots.MaxWait {
		t.Errorf("with a rival: %+v", q)
	}
	j.pass(time.Second)
	j.settle(&schema.Report{Returned: []schema.Ref{{Assignment: held[0].ID}}})
	j.wantIDs(j.pull(worker, all), 3)
}

func TestWhatTheJobCannotMeetIsUnplaceableThoughWorkersMayJoin(t *testing.T) {
	j := newJob(t, Config{Shared: "db=1"})
	j.selector.ExpectWorkers(true)
	j.offer(selector.Input, 1, sharingTask("db=2", 1))
	for i := range slots.MaxKinds + 1 {
		j.offer(selector.Input, 1, schema.Task{Resources: schema.Resources{Needs: schema.AmountsOf(schema.Amount{Name: fmt.Sprint("r", i), N: 1})}})
	}
	j.publish()
	if last := j.log[uint64(len(j.tasks))]; j.final != 2 || j.log[1][0].Reason != "needs.db=2 and the job has 1" || last[0].Reason != slots.TooManyKinds {
		t.Errorf("the rows are %+v", j.log)
	}
}

func TestMemoryDoublesUpToItsBoundAndTheLargestWorkerThatCanRunIt(t *testing.T) {
	const g = 1 << 30
	for name, c := range map[string]struct {
		task schema.Task
		want string
	}{
		"its bound":          {schema.Task{MaxMemory: 20 * g, Retries: 1}, "[8 16 20 20] max-memory allows no more"},
		"the largest worker": {schema.Task{MaxMemory: 1000 * g}, "[8 16 32 64] no worker that can run it has more"},
		"one with a GPU":     {schema.Task{MaxMemory: 1000 * g, Resources: schema.Resources{GPUs: 1}}, "[8 12] no worker that can run it has more"},
	} {
		j := newJob(t, Config{})
		j.fleet.Complete = true
		workers := []string{j.join(1), j.joinWith(slots.Supply{Capacity: schema.Resources{Cores: 1, Memory: 12 * g, GPUs: 1}})}
		c.task.Memory = 8 * g
		j.offer(selector.Input, 1, c.task)
		j.run(workers[c.task.GPUs], schema.Memory)
		var sizes []int64
		for _, row := range j.log[1] {
			sizes = append(sizes, row.Memory/g)
		}
		wantSizes, wantReason, _ := strings.Cut(c.want, "] ")
		failures, _ := j.Halts(0)
		if last := j.log[1][len(sizes)-1]; fmt.Sprint(sizes) != wantSizes+"]" || !strings.HasSuffix(last.Reason, wantReason) || failures != 1 {
			t.Errorf("%s: the attempts had %v, and %d failed for good: %s", name, sizes, failures, last.Reason)
		}
	}
}
