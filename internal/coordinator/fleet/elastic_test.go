package fleet

import (
	"slices"
	"testing"
	"time"

	"salvo/schema"
)

func TestOnlyIdleNodesThatAnotherCoversAreReleased(t *testing.T) {
	c := newCluster(t, "first", "busy", "idle", "large")
	idle := func(id string, memory int64) schema.Heartbeat {
		beat := heartbeat(id)
		beat.Worker.Running, beat.Worker.Capacity.Memory = 0, memory
		return beat
	}
	for _, beat := range []schema.Heartbeat{idle("first", 1), heartbeat("busy"), idle("idle", 1), idle("large", 2)} {
		c.send(beat)
	}
	spare := c.Spare()
	if empty := c.Release(spare); !slices.Equal(spare, []string{"idle"}) || len(empty) > 0 {
		t.Fatalf("spare %q, empty before the worker has left %q", spare, empty)
	}
	if mode, other := c.send(idle("idle", 1)).Mode, c.send(idle("large", 2)).Mode; mode != schema.Drain || other != schema.Work {
		t.Errorf("the released worker has mode %v, and the other %v", mode, other)
	}
	leaving := idle("idle", 1)
	leaving.Leaving = true
	c.send(leaving)
	c.Tick(5 * time.Second)
	if empty := c.Release(nil); !slices.Equal(empty, spare) || c.stderr.Len() > 0 {
		t.Errorf("empty %q; said %q", empty, &c.stderr)
	}
	c.launch(2)

	// If the scheduler does not take the node, it gets a worker again.
	c.Reclaim(func(string) bool { return true })
	c.launch(2, "idle")
}
