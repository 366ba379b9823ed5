package worker

import (
	"context"
	"testing"

	"salvo/schema"
	"salvo/worker/process"
)

func TestAKillCountsAsADeathByMemoryOnlyIfTheKernelCountedOne(t *testing.T) {
	for _, c := range []struct {
		exit  int
		kills int64
		want  process.Cause
	}{{137, 1, process.OutOfMemory}, {137, 0, process.Exited}, {1, 1, process.Exited}, {0, 1, process.Exited}} {
		kills := int64(5)
		n := &node{oomKills: func() int64 { return kills }, executor: Func(func(context.Context, *schema.Task) int {
			kills += c.kills
			return c.exit
		})}
		if got := n.runGrowing(t.Context(), process.Spec{Task: &schema.Task{}}); got.Ended != c.want {
			t.Errorf("%+v ends as %v", c, got.Ended)
		}
	}
}
