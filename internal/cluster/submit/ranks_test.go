package submit

import (
	"fmt"
	"strings"
	"testing"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/input/check"
	"salvo/schema"
)

func TestNodesAreSizedForRanks(t *testing.T) {
	const sinfo = `printf '%s\n' 'n1 main* 4 4000' 'n2 main* 4 4000' 'n3 main* 2 2000' 'n3 big 2 2000' 'b1 big 64 64000'`
	for _, test := range []struct {
		asked  Options
		ranks  int
		memory int64
		want   string
	}{
		{Options{}, 2, 0, "1 nodes"},
		{Options{}, 6, 0, "2 nodes"},
		{Options{}, 7, 0, "3 nodes"},
		{Options{}, 3, 2000 << 20, "2 nodes"},
		{Options{}, 11, 0, "mpi-ranks=11 of cores=1, and there is room for 10 such ranks on all 3 nodes of the partition"},
		{Options{Shape: Shape{Queue: "big"}}, 11, 0, "2 nodes"},
		{Options{Shape: Shape{Nodes: 2}}, 8, 0, "2 nodes"},
		{Options{Shape: Shape{Nodes: 2}}, 9, 0, "room for 8 such ranks on the 2 nodes that --nodes"},
		{Options{Shape: Shape{Cores: 16}}, 64, 0, "4 nodes"},
		{Options{Shape: Shape{Cores: 16}, ReserveCores: 1}, 64, 0, "5 nodes"},
		{Options{Shape: Shape{Cores: 16}, Workers: 3}, 64, 0, "1 nodes"},
		{Options{Shape: Shape{Cores: 16, Memory: 4 << 30}}, 64, 1 << 30, "16 nodes"},
	} {
		asked := test.asked
		asked.Env, _ = standIns(t, map[string]string{"sinfo": sinfo})
		asked.Scheduler, asked.Site, asked.Say = scheduler.Slurm, "none", func(string, ...any) {}
		planner, err := NewPlanner(t.Context(), asked)
		if err != nil {
			t.Fatal(err)
		}
		task := check.Shape{Resources: schema.Resources{Cores: 1, Memory: test.memory}, Ranks: test.ranks}
		plan, err := planner.Fit(t.Context(), check.Report{Largest: task, MPI: []check.Shape{task}})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(plan.Shape.Nodes, " nodes")
		}
		if err == nil && got != test.want || !strings.Contains(got, test.want) {
			t.Errorf("%d ranks with %+v: got %s, want %s", test.ranks, test.asked.Shape, got, test.want)
		}
	}
}
