package ledger

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"pgregory.net/rapid"

	"salvo/internal/node/slots"
	"salvo/producer/selector"
	"salvo/schema"
)

const step = 100 * time.Millisecond

// cluster is a job whose workers obey their orders and run tasks on the simulated clock. It
// checks that a gang has its workers to itself, and all its ranks.
type cluster struct {
	*job
	lasts  map[uint64]time.Duration // by task
	nodes  []*simWorker
	nudged map[string]bool
	began  map[uint64]time.Time // each task's last attempt
	idle   time.Duration        // of cores
}

type simWorker struct {
	name    string
	cores   int
	runs    []simRun
	orders  schema.GangOrders
	joined  uint64
	inGang  bool // and not as its first
	typical time.Duration
	gone    bool
}

type simRun struct {
	assignment schema.Assignment
	since      time.Time
	parts      []schema.Part
}

func newCluster(t rapid.TB, cores ...int) *cluster {
	c := &cluster{lasts: map[uint64]time.Duration{}, nudged: map[string]bool{}, began: map[uint64]time.Time{}}
	c.job = newJob(t, Config{AssignmentSize: 1, Nudge: func(workers ...string) {
		for _, name := range workers {
			c.nudged[name] = true
		}
	}})
	c.fleet.Complete = true
	for _, n := range cores {
		c.nodes = append(c.nodes, &simWorker{name: c.join(n), cores: n})
	}
	return c
}

// add offers tasks, and returns the id of the first.
func (c *cluster) add(copies, ranks int, lasts time.Duration) uint64 {
	first := uint64(len(c.tasks) + 1)
	c.offer(selector.Input, copies, schema.Task{Ranks: ranks})
	for id := first; id <= uint64(len(c.tasks)); id++ {
		c.lasts[id] = lasts
	}
	return first
}

func (w *simWorker) free() int {
	free := w.cores
	for _, r := range w.runs {
		free -= r.assignment.Tasks[0].Total().Cores
	}
	if w.inGang || len(w.runs) > 0 && w.runs[0].parts != nil {
		return 0
	}
	return free
}

func (c *cluster) beat(w *simWorker) {
	state := schema.GangState{Joined: w.joined, Typical: w.typical}
	if len(w.runs) == 0 && !w.inGang {
		state.Ready = w.orders.Hold
	}
	for _, r := range w.runs {
		age := c.now.Sub(r.since) + 1
		state.Oldest, state.Empties = max(state.Oldest, age), max(state.Empties, slots.Remaining(w.typical, age))
	}
	c.Heard(w.name, state, c.now)
	var orders schema.Orders
	c.Orders(w.name, &orders)
	told := orders.Gang
	if told.Hold != w.orders.Hold {
		c.nudged[w.name] = true
	}
	w.orders, w.inGang = told, w.inGang && told.ID == w.joined
	switch {
	case told.Task != nil:
		if w.free() != w.cores {
			c.t.Fatalf("%s is to run task %d while it is busy", w.name, told.Task.ID)
		}
		if w.joined, w.inGang = told.ID, told.Parts == nil; !w.inGang {
			c.begin(w, schema.Assignment{ID: told.ID, Tasks: []schema.Task{*told.Task}}, told.Parts)
		}
	case len(told.Gone) > 0 && len(w.runs) > 0:
		c.Settle(report(w.runs[0].assignment, 0, w.name, schema.Lost, time.Hour), c.now)
		w.runs = nil
	}
}

func (c *cluster) begin(w *simWorker, a schema.Assignment, parts []schema.Part) {
	ranks := 0
	for _, part := range parts {
		if ranks += part.Ranks; part.Ranks > c.node(part.Host).cores {
			c.t.Fatalf("task %d has %+v", a.Tasks[0].ID, parts)
		}
	}
	if parts != nil && ranks != a.Tasks[0].Ranks {
		c.t.Fatalf("task %d of %d ranks has %+v", a.Tasks[0].ID, a.Tasks[0].Ranks, parts)
	}
	w.runs, c.began[a.Tasks[0].ID] = append(w.runs, simRun{a, c.now, parts}), c.now
}

func (c *cluster) node(name string) *simWorker { return c.nodes[slices.Index(c.joined, name)] }

// talk lets the nudged workers send heartbeats until all have their orders.
func (c *cluster) talk() {
	for c.publish(); len(c.nudged) > 0; c.publish() {
		for _, w := range c.nodes {
			if nudged := c.nudged[w.name]; nudged {
				if delete(c.nudged, w.name); !w.gone {
					c.beat(w)
				}
			}
		}
	}
}

func (c *cluster) advance() {
	for _, w := range c.nodes {
		w.runs = slices.DeleteFunc(w.runs, func(r simRun) bool {
			lasts := c.lasts[r.assignment.Tasks[0].ID]
			if c.now.Sub(r.since) < lasts {
				return false
			}
			ended := report(r.assignment, 0, w.name, schema.Success, lasts)
			if ended.Attempts[0].Result.Ranks = schema.FormatParts(r.parts); r.parts == nil {
				w.typical = lasts
			}
			c.Settle(ended, c.now)
			return true
		})
		if c.now.UnixNano()%int64(time.Second) == 0 || w.orders.Hold != 0 {
			c.nudged[w.name] = true
		}
	}
	c.talk()
	for _, w := range c.nodes {
		for !w.gone && w.orders.Hold == 0 && w.free() > 0 {
			pulled := c.pull(w.name, 1)
			if len(pulled) == 0 {
				break
			}
			c.begin(w, pulled[0], nil)
		}
		c.idle += step * time.Duration(max(w.free(), 0))
	}
	c.pass(step)
}

// until steps until done, and returns how long that took.
func (c *cluster) until(limit time.Duration, done func() bool) time.Duration {
	c.t.Helper()
	start := c.now
	for !done() {
		if c.advance(); c.now.Sub(start) > limit {
			c.t.Fatalf("still waiting after %v, with %d of %d tasks ended", limit, c.final, len(c.tasks))
		}
	}
	return c.now.Sub(start)
}

func (c *cluster) started(id uint64) func() bool { return func() bool { return !c.began[id].IsZero() } }

func (c *cluster) finished() bool { return c.final == len(c.tasks) }

func (c *cluster) kill(name string) {
	w := c.node(name)
	w.gone, w.runs, w.inGang = true, nil, false
	c.fleet.Missing = append(c.fleet.Missing, schema.Resources{Cores: w.cores})
	c.settle(c.lose(name, false))
}

func (c *cluster) wantRanks(id uint64, want string) {
	c.t.Helper()
	if rows := c.log[id]; rows[len(rows)-1].Ranks != want {
		c.t.Fatalf("task %d ran on %q, want %q", id, rows[len(rows)-1].Ranks, want)
	}
}

func TestRanksTakeOneWorkerOrAsFewAsWillDo(t *testing.T) {
	c := newCluster(t, 4, 4, 2)
	for ranks, want := range map[int]string{4: "", 5: "n1:4,n3:1", 6: "n1:4,n3:2", 7: "n1:4,n2:3", 10: "n1:4,n2:4,n3:2"} {
		id := c.add(1, ranks, step)
		c.until(time.Second, c.finished)
		c.wantRanks(id, want)
		for range 10 {
			c.advance()
		}
	}
	id := c.add(1, 11, step)
	c.until(time.Second, c.finished)
	if row := c.log[id][0]; row.Status != schema.Unplaceable || row.Reason != "needs mpi-ranks=11 and all the workers together have room for 10 ranks of cores=1" {
		t.Fatalf("%s: %s", row.Status, row.Reason)
	}
}

func TestGangsInARowLeaveNoCoreIdle(t *testing.T) {
	c := newCluster(t, 2, 2, 2, 2)
	c.add(20, 4, time.Second)
	if took := c.until(time.Minute, c.finished); took > 10*time.Second+2*step {
		t.Fatalf("ten rounds of a second took %v", took)
	}
}

func TestGangPassesAWorkerWithALongTask(t *testing.T) {
	c := newCluster(t, 2, 2, 2)
	c.add(1, 0, time.Hour)
	c.add(1000, 0, 3*step)
	c.advance()
	gang := c.add(1, 4, time.Second)
	c.until(4*time.Second, func() bool { return len(c.log[gang]) > 0 })
	c.wantRanks(gang, "n2:2,n3:2")
}

func TestShortTasksFillTheWaitForALongOne(t *testing.T) {
	c := newCluster(t, 2, 2, 2)
	c.add(1, 0, time.Minute)
	c.add(2000, 0, 3*step)
	c.advance()
	gang := c.add(1, 6, time.Second)
	c.until(time.Minute+2*time.Second, c.started(gang))
	if c.idle > 20*time.Second {
		t.Fatalf("cores stood idle for %v of 6 minutes", c.idle)
	}
}

func TestGangsAndOtherTasksTakeTurns(t *testing.T) {
	c := newCluster(t, 2, 2)
	c.add(1000, 4, time.Second)
	others := c.add(1000, 0, 5*step)
	end := c.now.Add(time.Minute)
	c.until(time.Hour, func() bool { return c.now.After(end) })
	var gangs, plain time.Duration
	for id := range c.log {
		if id < others {
			gangs += 4 * c.lasts[id]
		} else {
			plain += c.lasts[id]
		}
	}
	if min(gangs, plain) < time.Minute || gangs+plain < 230*time.Second {
		t.Fatalf("of 4 minutes of cores, gangs had %v and other tasks %v", gangs, plain)
	}
}

func TestLosingAnyWorkerLosesTheAttempt(t *testing.T) {
	for _, victim := range []string{"n1", "n2"} {
		c := newCluster(t, 2, 2, 2)
		gang := c.add(1, 4, time.Minute)
		c.until(time.Second, c.started(gang))
		if c.kill(victim); len(c.log[gang]) > 0 {
			t.Fatalf("the attempt was closed before the worker beside %s had ended its ranks", victim)
		}
		c.until(2*time.Minute, c.finished)
		c.wantStory(gang, "[lost success]")
	}
}

func TestGatheringEndsWithAPauseOrACancel(t *testing.T) {
	c := newCluster(t, 2, 2)
	c.add(1, 0, time.Hour)
	c.advance()
	gang, held := c.add(1, 4, step), func() bool { return c.nodes[1].orders.Hold != 0 }
	setActive := func(active bool) {
		c.fleet.Workers = slices.Clone(c.fleet.Workers)
		c.fleet.Workers[0].Active = active
		c.SetFleet(c.fleet)
	}
	c.until(time.Second, held)
	setActive(false)
	c.until(time.Second, func() bool { return !held() })
	setActive(true)
	c.until(time.Second, held)
	c.Cancel(roaring.BitmapOf(uint32(gang)))
	c.until(time.Second, func() bool { return !held() })
	c.wantStory(gang, "[cancelled]")
}

func TestEveryMixOfGangsAndTasksEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cores := rapid.SliceOfN(rapid.IntRange(1, 4), 3, 5).Draw(t, "cores")
		c, victim, total := newCluster(t, cores...), rapid.IntRange(0, len(cores)-1).Draw(t, "victim"), 0
		for i, n := range cores {
			if i != victim {
				total += n
			}
		}
		for round := range 6 {
			// Ranks that fit one worker are plain tasks to the ledger.
			ranks := rapid.IntRange(0, total).Draw(t, "ranks")
			if ranks <= slices.Max(cores) {
				ranks = 0
			}
			c.add(rapid.IntRange(1, 4).Draw(t, "copies"), ranks, step*time.Duration(rapid.SampledFrom([]int{1, 3, 30}).Draw(t, "steps")))
			for range rapid.IntRange(0, 5).Draw(t, "pause") {
				c.advance()
			}
			if round == 3 {
				c.kill(fmt.Sprint("n", victim+1))
			}
		}
		c.until(3*time.Minute, c.finished)
		if c.advance(); len(c.gangs.held) > 0 {
			t.Fatalf("%d workers are still held", len(c.gangs.held))
		}
	})
}

func TestAnUrgentTaskPassesAGangThatIsGathering(t *testing.T) {
	for _, ranks := range []int{0, 3} {
		c := newCluster(t, 2, 2)
		c.add(1, 0, 5*time.Second)
		c.advance()
		gang := c.add(1, 4, step)
		c.until(time.Second, func() bool { return c.nodes[1].orders.Hold != 0 })
		c.offer(selector.Added, 1, schema.Task{Ranks: ranks, Priority: schema.High})
		c.until(time.Minute, c.finished)
		if urgent := c.began[gang+1]; !urgent.Before(c.began[gang]) {
			t.Errorf("an urgent task of %d ranks started %v after the gang", ranks, urgent.Sub(c.began[gang]))
		}
	}
}

func TestMemoryOfRanksGrowsAsFarAsTheWorkersTogetherAllow(t *testing.T) {
	c := newCluster(t, 4, 4) // of 64G each
	task := schema.Task{Resources: schema.Resources{Cores: 1, Memory: 20 << 30}, Ranks: 4, MaxMemory: 1 << 40}
	var result schema.Result
	if c.grow(&task, &result); result.NextMemory != 32<<30 {
		t.Errorf("each rank gets %d bytes next: %s", result.NextMemory, result.Reason)
	}
}

func TestRanksWaitForTheWorkersThatAreStarting(t *testing.T) {
	c := newCluster(t, 2, 2)
	c.fleet.Starting = true
	c.SetFleet(c.fleet)
	id := c.add(1, 4, step)
	c.advance()
	c.fleet.Starting = false
	c.nodes = append(c.nodes, &simWorker{name: c.join(4), cores: 4})
	c.until(time.Second, c.finished)
	if host := c.log[id][0].Host; host != "n3" {
		t.Errorf("four ranks ran on %s, and not on the worker that holds them all", host)
	}
}
