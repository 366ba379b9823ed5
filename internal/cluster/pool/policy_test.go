package pool

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"salvo/internal/node/slots"
	"salvo/schema"
)

const gigabyte = 1 << 30

func usualTerms() Terms {
	return Terms{Most: 10, Usual: Size{Cores: 8}, MemoryPerCore: 2 * gigabyte, Time: 2 * time.Hour, Margin: 30 * time.Second, IdleExit: 30 * time.Second}
}

func waiting(n uint64, each time.Duration, task schema.Task) slots.Pending {
	task.Cores = max(task.Cores, 1)
	return slots.Pending{Demand: slots.DemandOf(&task), Waiting: n, Each: each, Ended: 1}
}

func needing(r schema.Resources) schema.Task { return schema.Task{Resources: r} }

func TestWorkerJobsAreSizedToWhatWaits(t *testing.T) {
	busy := slots.Offer{Active: true, Capacity: schema.Resources{Cores: 8}, Busy: schema.Resources{Cores: 8}}
	for name, test := range map[string]struct {
		tasks slots.Pending
		want  string
	}{
		"none for what the workers soon end":   {waiting(1000, time.Second, schema.Task{}), "[]"},
		"one for each horizon of work":         {waiting(7200, time.Second, schema.Task{}), "[{8 0 0} {8 0 0}]"},
		"a slot for each long task":            {waiting(11, time.Hour, schema.Task{}), "[{8 0 0} {3 0 0}]"},
		"GPUs, and no idle cores":              {waiting(2, time.Hour, needing(schema.Resources{Cores: 2, GPUs: 1})), "[{2 0 1} {2 0 1}]"},
		"shares of a GPU":                      {waiting(4, time.Hour, needing(schema.Resources{GPUShare: schema.WholeGPU / 4})), "[{4 0 1}]"},
		"one for a short task that fits none":  {waiting(1, time.Second, needing(schema.Resources{Cores: 32})), "[{32 0 0}]"},
		"memory":                               {waiting(1, time.Hour, needing(schema.Resources{Memory: 100 * gigabyte})), fmt.Sprintf("[{1 %d 0}]", 100*gigabyte)},
		"the ranks that a gang lacks":          {waiting(1, time.Second, schema.Task{Ranks: 20}), "[{8 0 0} {4 0 0}]"},
		"larger ones for a large gang":         {waiting(1, time.Second, schema.Task{Ranks: 168}), fmt.Sprint(slices.Repeat([]Size{{Cores: 16}}, 10))},
		"none for a resource that no node has": {waiting(5, time.Hour, needing(schema.Resources{Needs: schema.AmountsOf(schema.Amount{Name: "fpga", N: 1})})), "[]"},
	} {
		p := Policy{Terms: usualTerms()}
		if got := sizesOf(p.Decide(View{Load: Load{Backlog: []slots.Pending{test.tasks}, Workers: []slots.Offer{busy}}})); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestQueuedWorkerJobsAreRemovedWhenNotNeeded(t *testing.T) {
	p, order := Policy{Terms: usualTerms()}, Order{Size{Cores: 8}, time.Hour}
	d := p.Decide(View{
		Load: Load{Backlog: []slots.Pending{waiting(9, time.Hour, schema.Task{})}},
		Jobs: []Job{{order, "needed", false}, {order, "spare", false}, {order, "starting", true}},
	})
	if len(d.Submit) > 0 || !slices.Equal(d.Remove, []string{"spare"}) {
		t.Errorf("got %+v", d)
	}
}

func TestUsualTasksDoNotWaitForALargeWorker(t *testing.T) {
	p := Policy{Terms: usualTerms()}
	d := p.Decide(View{
		Load: Load{Backlog: []slots.Pending{waiting(8, time.Hour, schema.Task{}), waiting(1, time.Second, needing(schema.Resources{Cores: 64}))}},
		Jobs: []Job{{Order{Size{Cores: 64}, time.Hour}, "large", false}},
	})
	if len(d.Remove) > 0 || !slices.Equal(d.Submit, []Order{{Size{Cores: 8}, p.Time}}) {
		t.Errorf("got %+v", d)
	}
}

// sized is one queue with so many tasks of each need.
func sized(each time.Duration, counts map[schema.Resources]uint64) Load {
	tasks := waiting(0, each, schema.Task{})
	for need, n := range counts {
		tasks.Sizes, tasks.Waiting = append(tasks.Sizes, slots.SizeCount{Demand: slots.Demand{Resources: need}, Tasks: n}), tasks.Waiting+n
	}
	return Load{Backlog: []slots.Pending{tasks}}
}

func sizesOf(d Decision) string {
	sizes := []Size{}
	for _, order := range d.Submit {
		sizes = append(sizes, order.Size)
	}
	return fmt.Sprint(sizes)
}

func TestATaskThatGetsNoWorkerHoldsUpNoOthers(t *testing.T) {
	now := time.Unix(1, 0)
	for name, test := range map[string]struct {
		counts  map[schema.Resources]uint64
		refused Size
		want    string
	}{
		"cores":                       {map[schema.Resources]uint64{{Cores: 16}: 1, {Cores: 12}: 2}, Size{Cores: 16}, "[{12 0 0} {12 0 0}]"},
		"GPUs":                        {map[schema.Resources]uint64{{Cores: 1, GPUs: 8}: 1, {Cores: 1, GPUs: 4}: 1}, Size{Cores: 1, GPUs: 8}, "[{1 0 4}]"},
		"usual ones share the worker": {map[schema.Resources]uint64{{Cores: 3}: 1, {Cores: 4}: 1}, Size{Cores: 16}, "[{8 0 0}]"},
	} {
		p := Policy{Terms: usualTerms()}
		p.Failed(test.refused, "no such node", now)
		if got := sizesOf(p.Decide(View{Load: sized(time.Hour, test.counts), Now: now})); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestOtherSizesWaitOnlyOneHorizonForAWorkerThatNeverStarts(t *testing.T) {
	p := Policy{Terms: usualTerms()}
	view := View{
		Load: sized(time.Second, map[schema.Resources]uint64{{Cores: 16}: 1, {Cores: 12}: 1}),
		Now:  time.Unix(1, 0), Jobs: []Job{{Order{Size{Cores: 16}, time.Hour}, "large", false}},
	}
	for _, want := range []string{"[]", "[{12 0 0}]"} {
		if d := p.Decide(view); sizesOf(d) != want || len(d.Remove) > 0 {
			t.Errorf("at %v: got %+v, want %s", view.Now, d, want)
		}
		view.Now = view.Now.Add(p.horizon())
	}
}

func TestUnusualWorkerJobsLeaveHalfThePlacesToUsualTasks(t *testing.T) {
	p, gpu := Policy{Terms: usualTerms()}, waiting(100, time.Hour, needing(schema.Resources{GPUs: 1}))
	p.Most = 4
	for want, backlog := range map[string][]slots.Pending{
		"[{1 0 1} {1 0 1} {8 0 0} {8 0 0}]": {gpu, waiting(100, time.Hour, schema.Task{})},
		"[{1 0 1} {1 0 1} {1 0 1} {1 0 1}]": {gpu},
	} {
		if got := sizesOf(p.Decide(View{Load: Load{Backlog: backlog}})); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestUsualTasksKeepNoWorkerWithGPUsOrMuchMemory(t *testing.T) {
	p, large := Policy{Terms: usualTerms()}, schema.Resources{Cores: 1, Memory: 100 * gigabyte}
	usual := waiting(9, time.Hour, schema.Task{})
	view := View{Now: time.Unix(1, 0), Jobs: []Job{{Order{Size{1, large.Memory, 0}, time.Hour}, "large", true}, {Order{Size{8, 0, 1}, time.Hour}, "gpu", true}}}
	view.Workers = []slots.Offer{{Lineage: "large", Active: true, Capacity: large}}
	for _, step := range []struct {
		busy    schema.Resources
		backlog []slots.Pending
		want    string
	}{
		{large, nil, "[] []"},
		{large, nil, "[] []"},
		{schema.Resources{}, []slots.Pending{waiting(1, time.Second, needing(large))}, "[] []"},
		{schema.Resources{}, []slots.Pending{usual}, "[{8 0 0}] []"},
		{schema.Resources{}, []slots.Pending{usual}, "[{8 0 0}] [large]"},
	} {
		view.Workers[0].Busy, view.Backlog, view.Now = step.busy, step.backlog, view.Now.Add(p.IdleExit)
		if d := p.Decide(view); fmt.Sprint(sizesOf(d), " ", d.Retire) != step.want {
			t.Errorf("at %v: got %+v, want %s", view.Now, d, step.want)
		}
	}
}

func TestAGangGetsAllItsWorkersOrNone(t *testing.T) {
	view := View{Load: Load{Backlog: []slots.Pending{waiting(1, time.Hour, schema.Task{Ranks: 24})}}}
	p := Policy{Terms: usualTerms()}
	if d := p.Decide(view); len(d.Submit) != 3 || !d.Gathering {
		t.Errorf("with no budget: %+v", d)
	}
	p.Budget = 16 * p.Time.Seconds()
	if d := p.Decide(view); len(d.Submit) != 0 || d.Gathering || !d.NoBudget {
		t.Errorf("with a budget for two of three: %+v", d)
	}
}

func TestRefusalsBackOffOnlyTheirOwnKind(t *testing.T) {
	p, start := Policy{Terms: usualTerms()}, time.Unix(0, 0)
	load := Load{Backlog: []slots.Pending{waiting(2, time.Hour, needing(schema.Resources{GPUs: 1})), waiting(8, time.Hour, schema.Task{})}}
	var tries []time.Duration
	var d Decision
	for passed := time.Duration(0); passed < 2*time.Hour; passed += p.Period() {
		d = p.Decide(View{Load: load, Now: start.Add(passed)})
		if !slices.ContainsFunc(d.Submit, func(o Order) bool { return o.GPUs == 0 }) {
			t.Fatalf("no usual worker after %v", passed)
		}
		if d.Submit[0].GPUs > 0 {
			tries = append(tries, passed)
			p.Failed(d.Submit[0].Size, "no GPUs here", start.Add(passed))
		}
	}
	if got := fmt.Sprint(tries); got != "[0s 30s 1m30s 3m30s 7m30s 15m30s 31m30s 1h1m30s 1h31m30s]" || d.Retrying || d.Failure != "no GPUs here" {
		t.Errorf("tried at %s; at last %+v", got, d)
	}
}

// simulated is a worker job in a simulated cluster.
type simulated struct {
	Job
	starts, lastBusy time.Duration
	ends             []time.Duration // of its running tasks
}

// simulate runs four bursts of tasks second by second. The queue delays worker jobs, a share of
// them is preempted each second, and the policy starts anew now and then, as with a requeued main job.
func simulate(t *testing.T, terms Terms, random *rand.Rand, length time.Duration, preempted float64) (granted, held float64, left int) {
	p, epoch := &Policy{Terms: terms}, time.Unix(0, 0)
	var jobs []*simulated
	var spent float64
	ended, submitted := 0, 0
	for now := time.Duration(0); now < 12*time.Hour; now += time.Second {
		if now%(2*time.Hour) == 0 && now < 8*time.Hour {
			left += int(time.Duration(10+random.IntN(30)) * time.Hour / length)
		}
		jobs = slices.DeleteFunc(jobs, func(j *simulated) bool {
			if !j.Running && now >= j.starts {
				j.Running, j.lastBusy = true, now
			} else if !j.Running {
				return false
			}
			running := len(j.ends)
			j.ends = slices.DeleteFunc(j.ends, func(end time.Duration) bool { return end <= now })
			ended += running - len(j.ends)
			for ; left > 0 && len(j.ends) < j.Cores; left-- {
				j.ends = append(j.ends, now+length/2+time.Duration(random.Int64N(int64(length))))
			}
			if len(j.ends) > 0 {
				j.lastBusy = now
			}
			if now-j.starts >= j.Time || now-j.lastBusy > terms.IdleExit || random.Float64() < preempted {
				left, spent = left+len(j.ends), spent+float64(j.Cores)*(now-j.starts).Seconds()
				return true
			}
			granted, held = granted+float64(j.Cores), held+float64(len(j.ends))
			return false
		})
		if now%terms.Period() != 0 {
			continue
		} else if random.IntN(200) == 0 {
			p = &Policy{Terms: terms}
		}
		tasks := waiting(uint64(left), length, schema.Task{})
		view := View{Now: epoch.Add(now), Spent: spent}
		for _, j := range jobs {
			if view.Jobs = append(view.Jobs, j.Job); j.Running {
				tasks.Served = true
				view.Workers = append(view.Workers, slots.Offer{
					Lineage: j.Key, Active: true, Deadline: epoch.Add(j.starts + j.Time),
					Capacity: schema.Resources{Cores: j.Cores}, Busy: schema.Resources{Cores: len(j.ends)},
				})
			}
		}
		if tasks.Ended = ended; ended == 0 {
			tasks.Each = 0
		}
		view.Backlog = []slots.Pending{tasks}
		d := p.Decide(view)
		jobs = slices.DeleteFunc(jobs, func(j *simulated) bool { return slices.Contains(d.Remove, j.Key) && !j.Running })
		for _, order := range d.Submit {
			submitted++
			jobs = append(jobs, &simulated{Job: Job{Order: order, Key: fmt.Sprint(submitted)}, starts: now + time.Duration(random.IntN(300))*time.Second})
		}
		if len(jobs) > terms.Most {
			t.Fatalf("%d worker jobs after %v", len(jobs), now)
		}
	}
	if len(jobs) > 0 {
		t.Errorf("%d worker jobs are left at the end", len(jobs))
	}
	return granted, held, left
}

func TestBurstsAreRunWithLittleWaste(t *testing.T) {
	for seed, length := range []time.Duration{5 * time.Second, time.Minute, 5 * time.Minute} {
		terms := usualTerms()
		terms.Time = 20 * time.Minute // so that workers time out in a burst
		granted, held, left := simulate(t, terms, rand.New(rand.NewPCG(1, uint64(seed))), length, 1.0/3600)
		if left > 0 || held < 0.85*granted {
			t.Errorf("tasks of %v: %d are left, and they held %.0f of %.0f core-seconds", length, left, held, granted)
		}
	}
}

func TestTheBudgetIsUsedAndNeverPassed(t *testing.T) {
	for seed := range uint64(12) {
		random, terms := rand.New(rand.NewPCG(2, seed)), usualTerms()
		terms.Most, terms.Budget = 1+random.IntN(30), float64(5+random.IntN(30))*3600
		granted, _, left := simulate(t, terms, random, time.Duration(10+random.IntN(200))*time.Second, 1.0/1800)
		if granted > terms.Budget || left > 0 && granted < terms.Budget-8*600 {
			t.Errorf("seed %d: granted %.0f of %.0f core-seconds, with %d tasks left", seed, granted, terms.Budget, left)
		}
	}
}
