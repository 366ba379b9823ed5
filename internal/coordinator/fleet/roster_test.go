package fleet

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/coordinator/ledger"
	"salvo/producer/selector"
	"salvo/schema"
)

const (
	timeout = 30 * time.Second
	tick    = 250 * time.Millisecond
)

// cluster is a roster, with a record of what it tells the job and the user.
type cluster struct {
	*Roster
	t      *testing.T
	stderr strings.Builder
	lost   []string
	nudged []string
}

// newCluster launches a worker on each node. The first node is this one.
func newCluster(t *testing.T, names ...string) *cluster {
	c := &cluster{t: t}
	var nodes []scheduler.Node
	for i, name := range names {
		nodes = append(nodes, scheduler.Node{Name: name, Cores: 4 + i, Local: i == 0})
	}
	c.Roster = NewRoster(Config{
		Terms: schema.Terms{Setup: "prepare", Reserve: 1}, Nodes: nodes, Timeout: timeout,
		Ledger: ledger.New(ledger.Config{Selector: selector.New(selector.Config{})}),
		Say:    func(format string, args ...any) { fmt.Fprintf(&c.stderr, format+"\n", args...) },
		Nudge:  func(workers ...string) { c.nudged = append(c.nudged, workers...) }, Changed: func() {},
		Lost: func(worker string, crashed bool) { c.lost = append(c.lost, fmt.Sprint(worker, " crashed=", crashed)) },
	})
	c.launch(1, names...)
	return c
}

// launch checks which nodes are due a launch, and gives it a number.
func (c *cluster) launch(number int, want ...string) {
	c.t.Helper()
	var names []string
	for _, n := range c.vacant() {
		names = append(names, n.Name)
	}
	if !slices.Equal(names, want) {
		c.t.Fatalf("launching on %q, want %q", names, want)
	}
	c.launched(number, names)
}

// heartbeat is that of a busy worker whose id is its host, or host/anything.
func heartbeat(id string) schema.Heartbeat {
	host, _, _ := strings.Cut(id, "/")
	return schema.Heartbeat{Node: host, Lineage: id, Worker: schema.Worker{
		ID: id, Host: host, State: schema.WorkerActive, Capacity: schema.Resources{Cores: 4}, Running: 1,
	}}
}

func (c *cluster) send(beat schema.Heartbeat) schema.Orders {
	c.t.Helper()
	orders, err := c.Heartbeat(beat)
	if err != nil {
		c.t.Fatal(err)
	}
	return orders
}

// pass lets time go by, in which the workers with these ids keep beating.
func (c *cluster) pass(d time.Duration, ids ...string) {
	for ; d > 0; d -= tick {
		for _, id := range ids {
			c.send(heartbeat(id))
		}
		c.Tick(tick)
	}
}

func (c *cluster) wantMode(want schema.Mode, ids ...string) {
	c.t.Helper()
	for _, id := range ids {
		if got := c.send(heartbeat(id)).Mode; got != want {
			c.t.Fatalf("%s is in mode %d, want %d", id, got, want)
		}
	}
}

// wantSaid checks the messages since the last call, one text a line.
func (c *cluster) wantSaid(texts ...string) {
	c.t.Helper()
	if lines := slices.Collect(strings.Lines(c.stderr.String())); !slices.EqualFunc(lines, texts, strings.Contains) {
		c.t.Fatalf("the user was told %q, want %q", lines, texts)
	}
	c.stderr.Reset()
}

func (c *cluster) wantWorkers(want string) {
	c.t.Helper()
	var states []string
	for _, w := range c.Workers() {
		states = append(states, w.ID+" "+string(w.State))
	}
	if got := strings.Join(states, ", "); got != want {
		c.t.Fatalf("the workers are %q, want %q", got, want)
	}
}

func (c *cluster) wantLost(want ...string) {
	c.t.Helper()
	if !slices.Equal(c.lost, want) {
		c.t.Fatalf("lost %q, want %q", c.lost, want)
	}
}

func TestASilentWorkerIsLostOnceAndMustJoinAnew(t *testing.T) {
	c := newCluster(t)
	c.wantMode(schema.Work, "a", "b")
	c.pass(timeout, "a")
	c.wantLost()
	c.pass(10*timeout, "a")
	c.wantLost("b crashed=false")
	c.wantSaid("the worker on b has been silent for 30s")
	c.wantMode(schema.Expelled, "b")
	c.wantWorkers("a active, b lost")

	again := heartbeat("b/2")
	again.Lineage = "b"
	if orders := c.send(again); orders.Mode != schema.Work || orders.Peers != 1 {
		t.Errorf("on joining anew: %+v", orders)
	}
	c.wantWorkers("a active, b/2 active")
	c.wantLost("b crashed=false")
}

func TestAWorkerThatLeavesIsNotLost(t *testing.T) {
	c := newCluster(t)
	c.wantMode(schema.Work, "a", "b")
	leaving := heartbeat("a")
	leaving.Leaving = true
	c.send(leaving)
	c.pass(2*timeout, "b")
	c.GiveUp()
	c.wantWorkers("a left, b lost")
	c.wantLost("b crashed=false")
	c.wantSaid("the worker on a was stopped by a signal")
}

func TestANewProcessOfTheSameLineageProvesACrash(t *testing.T) {
	c := newCluster(t, "a")
	c.wantMode(schema.Work, "a")
	heir := heartbeat("a/2")
	heir.Lineage, heir.Worker.PID = "a", 2
	c.send(heir)
	c.wantLost("a crashed=true")
	c.wantSaid("the worker on a died, and was started again")
	c.wantMode(schema.Stop, "a/3") // the node has its worker
	c.wantWorkers("a/2 active")
}

func TestAWorkerHearsOnlyOfItsOwnQueuesAndOfRoomElsewhere(t *testing.T) {
	c, gpu := newCluster(t), schema.Resources{Cores: 1, GPUs: 1}
	beats := map[string]schema.Heartbeat{}
	for id, busy := range map[string]schema.Resources{"busy": gpu, "free": {Cores: 3}, "plain": {}} {
		beat := heartbeat(id)
		if beat.Worker.Busy = busy; id != "plain" {
			beat.Worker.Capacity.GPUs = 1
		}
		beats[id] = beat
		c.send(beat)
	}
	queues := []selector.Queue{{ID: 7, Need: gpu, Workers: []string{"busy", "free"}}}
	c.SetQueues(queues, false)
	c.SetQueues(queues, false)
	if slices.Sort(c.nudged); !slices.Equal(c.nudged, queues[0].Workers) {
		t.Errorf("nudged %q", c.nudged)
	}
	if got, want := c.send(beats["busy"]).Queues, []schema.Queue{{ID: 7, Need: gpu, Spare: gpu}}; !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := c.send(beats["plain"]).Queues; got != nil {
		t.Errorf("a worker with no GPU is told of %+v", got)
	}
}

func TestOnlySoManyWorkersThatHaveGoneAreListed(t *testing.T) {
	c := newCluster(t)
	for i := range maxGone + 50 {
		beat := heartbeat(fmt.Sprint("w", i))
		c.send(beat)
		beat.Leaving = true
		c.send(beat)
	}
	if listed, joined := len(c.Workers()), c.Count().Joined; listed != maxGone+1 || joined != maxGone+50 {
		t.Errorf("%d are listed, of %d that joined", listed, joined)
	}
	c.wantMode(schema.Expelled, "w0")
}

func TestAWorkerOfAnotherVersionIsRefusedByName(t *testing.T) {
	c := newCluster(t)
	c.config.Terms.Version = "v2.0.0"
	for version, want := range map[string]string{"v3.0.0": "v2.0.0, and the worker salvo v3.0.0", "": "v2.0.0, and the worker salvo 61b084e or older"} {
		if _, err := c.Terms(schema.Hello{Version: version, Host: "a"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		c.wantSaid(want)
	}
}

func TestADismissalStands(t *testing.T) {
	c := newCluster(t)
	c.Dismiss(schema.Stop, 0)
	c.Dismiss(schema.Drain, 0)
	if err := c.Pause(nil, true); err != nil {
		t.Fatal(err)
	}
	c.wantMode(schema.Stop, "a", "late")
}

func TestPauseTakesTheJobOrWholeHostNames(t *testing.T) {
	c := newCluster(t)
	c.wantMode(schema.Work, "n1.site", "n10.site")
	if c.Pause([]string{"n10", "n"}, true) == nil || c.Pause([]string{"n1"}, true) != nil {
		t.Fatal("n1 must name a host, and n none")
	}
	c.wantWorkers("n1.site paused, n10.site active")
	c.wantMode(schema.Hold, "n1.site")
	for _, mode := range []schema.Mode{schema.Hold, schema.Work} {
		if err := c.Pause(nil, mode == schema.Hold); err != nil {
			t.Fatal(err)
		}
		c.wantMode(mode, "n1.site", "n10.site")
	}
}

func TestAWarningFromEveryNodeIsShownOnce(t *testing.T) {
	c := newCluster(t)
	for _, id := range []string{"a", "b"} {
		beat := heartbeat(id)
		beat.Notes = []string{"has few files open"}
		c.send(beat)
	}
	c.wantSaid("the worker on a has few")
}
