package fleet

import (
	"testing"
	"time"

	"salvo/internal/coordinator/ledger"
	"salvo/schema"
)

// ends has the roster see count attempts end alike on a host.
func (c *cluster) ends(host string, status schema.Status, count int) {
	for range count {
		c.Observe([]ledger.Row{{Attempt: &schema.Attempt{Result: schema.Result{Host: host, Status: status, Exit: 1}}}})
	}
}

// withBenched returns a cluster whose host "bad" has just been benched.
func withBenched(t *testing.T) *cluster {
	c := newCluster(t)
	c.wantMode(schema.Work, "a", "b", "bad")
	c.ends("bad", schema.Failure, minStreak-1)
	c.wantMode(schema.Work, "bad")
	c.ends("bad", schema.Failure, 1)
	c.wantMode(schema.Hold, "bad") // before any time has passed
	c.wantWorkers("a active, b active, bad active")
	c.wantSaid()
	c.pass(verdictAfter+tick, "a", "b", "bad")
	c.wantSaid("WARNING: bad is benched: its last 8 tasks all failed")
	c.wantWorkers("a active, b active, bad benched")
	c.wantMode(schema.Work, "a", "b")
	return c
}

func TestAHostThatAloneFailsIsBenchedForLongerEachTime(t *testing.T) {
	c := withBenched(t)
	for _, benchTime := range []time.Duration{firstBenchTime, 4 * firstBenchTime} {
		c.pass(benchTime, "a", "b", "bad")
		c.wantMode(schema.Hold, "bad")
		c.Tick(tick)
		c.wantSaid("bad is off the bench")
		c.wantMode(schema.Work, "bad")
		c.ends("bad", schema.Failure, minStreak)
		c.pass(verdictAfter+tick, "a", "b", "bad")
		c.wantSaid("bad is benched")
	}
}

func TestWhatTakesAHostOffTheBench(t *testing.T) {
	for name, event := range map[string]func(*cluster){
		"a late success":      func(c *cluster) { c.ends("bad", schema.Success, 1) },
		"others fail as well": func(c *cluster) { c.ends("a", schema.Failure, 2) },
		"the others are gone": func(c *cluster) { c.pass(timeout+2*tick, "bad") },
		"unpause --host":      func(c *cluster) { _ = c.Pause([]string{"bad"}, false) },
	} {
		t.Run(name, func(t *testing.T) {
			c := withBenched(t)
			c.hosts["bad"].benchTime = time.Hour
			event(c)
			c.wantMode(schema.Work, "bad")
		})
	}
}

func TestNoHostIsBenchedForWhatIsNotItsFault(t *testing.T) {
	hosts := []string{"a", "b", "c"}
	for name, round := range map[string]func(*cluster){
		"every task fails everywhere": func(c *cluster) {
			for _, host := range hosts {
				c.ends(host, schema.Failure, 100)
			}
		},
		"some tasks succeed": func(c *cluster) {
			c.ends("a", schema.Failure, minStreak-1)
			c.ends("a", schema.Success, 1)
		},
		"tasks pass their own limits": func(c *cluster) {
			for _, status := range []schema.Status{schema.Timeout, schema.Memory, schema.Cancelled, schema.Interrupted} {
				c.ends("a", status, 100)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.wantMode(schema.Work, hosts...)
			for range 20 {
				round(c)
				c.pass(verdictAfter, hosts...)
				c.wantMode(schema.Work, hosts...)
			}
			c.wantSaid()
		})
	}
}

func TestAHostIsNotBenchedOnTheWordOfIdleOnes(t *testing.T) {
	c, idle := newCluster(t), heartbeat("idle")
	idle.Worker.Running = 0
	c.send(idle)
	c.wantMode(schema.Work, "a")
	c.ends("a", schema.Failure, 100)
	c.pass(4*verdictAfter, "a")
	c.wantMode(schema.Work, "a")
	c.wantSaid()
}
