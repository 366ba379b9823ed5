package terminal

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestFailuresAreGroupedByCause(t *testing.T) {
	s := statusOf(schema.Run{}, inTurn(17, func(r *schema.Result) {
		switch id := r.ID; {
		case id <= 5:
			fail(r, 2, fmt.Sprintf("starting\nin/%d.csv: bad row %d\n", id, 7*id))
		case id <= 9:
			fail(r, 2, "cannot open /ref/hg38.fa\n")
		case id <= 12:
			r.Status, r.Reason, r.Elapsed = schema.Timeout, "ran past its maxtime of 1m", time.Minute+30*time.Millisecond
		case id <= 14:
			r.Status, r.Memory = schema.Memory, 3*gib
		case id == 15:
			r.Status, r.Exit, r.Signal = schema.Failure, schema.NoExit, "SIGSEGV"
		case id == 16:
			r.Status, r.Reason = schema.Invalid, "cores=0 is too few"
		}
	})...)
	var got []string
	for _, g := range s.Groups {
		got = append(got, fmt.Sprintf("%d|%s|%s|task %d|%s", g.Count, g.Title, g.Message, g.Example.ID, g.Replay))
	}
	replay := func(i int) string { return "salvo replay 'my tasks.txt' --cause " + s.Groups[i].Key }
	want := []string{
		"5|exit 2|PATH: bad row N|task 1|" + replay(0),
		"4|exit 2|cannot open /ref/hg38.fa|task 6|" + replay(1),
		"3|timeout|ran past its maxtime of 1m|task 10|" + replay(2) + " --maxtime 2m",
		"2|memory||task 13|" + replay(3) + " --memory 6G",
		"1|SIGSEGV||task 15|" + replay(4),
		"1|invalid|cores=0 is too few|task 16|",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAReplayAsksForMoreMemoryThanWasSeenInUse(t *testing.T) {
	s := statusOf(schema.Run{}, inTurn(1, func(r *schema.Result) { r.Status, r.Memory, r.MaxRSS = schema.Memory, 50<<20, 169<<20 })...)
	wantIn(t, s.Groups[0].Replay, " --memory 224M")
}

func TestUnplaceableTasksAreNotOfferedTheSameAgain(t *testing.T) {
	s := statusOf(schema.Run{}, logtest.Row(1, schema.Unplaceable))
	wantIn(t, summaryText(s, Style{}), "Once the job has what these lack, or with less asked for them:\n     salvo replay ")
}

func TestFailuresGatherOnAHostOnlyBeyondChance(t *testing.T) {
	for _, test := range []struct {
		name             string
		failed, attempts [2]int // on n0, and on the other host
		suspect          bool
	}{
		{"a broken host", [2]int{50, 1}, [2]int{50, 500}, true},
		{"one that swallowed the queue", [2]int{900, 2}, [2]int{900, 10}, true},
		{"a flaky host", [2]int{40, 4}, [2]int{400, 800}, true},
		{"failures everywhere", [2]int{60, 50}, [2]int{100, 100}, false},
		{"too few to tell", [2]int{3, 0}, [2]int{3, 500}, false},
		{"a short record elsewhere", [2]int{10, 0}, [2]int{500, 5}, false},
		{"the only host", [2]int{50, 0}, [2]int{50, 0}, false},
	} {
		var rows []schema.Result
		for host, attempts := range test.attempts {
			for i := range attempts {
				r := logtest.Row(uint64(len(rows)+1), schema.Success)
				if r.Host = fmt.Sprint("n", host); i < test.failed[host] {
					fail(&r, 1, "")
				}
				rows = append(rows, r)
			}
		}
		s := statusOf(schema.Run{}, rows...)
		named := slices.ContainsFunc(s.Advice, func(a Advice) bool { return a.Kind == "host" && a.Value == "n0" })
		if s.Hosts[0].Suspect != test.suspect || named != test.suspect {
			t.Errorf("%s: hosts %+v, advice %+v", test.name, s.Hosts, s.Advice)
		}
	}
}

func TestAmongAThousandHostsOnlyTheBrokenOneIsNamed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := statusOf(schema.Run{}, inTurn(20_000, func(r *schema.Result) {
		if r.Host = fmt.Sprint("n", r.ID%1000); r.Host == "n7" || random.IntN(40) == 0 {
			fail(r, 1, "")
		}
	})...)
	if suspects := slices.DeleteFunc(s.Hosts, func(h Host) bool { return !h.Suspect }); len(suspects) != 1 || suspects[0].Name != "n7" {
		t.Errorf("suspects: %+v", suspects)
	}
}

func TestAdvice(t *testing.T) {
	uses := func(cores int, cpu time.Duration, memory, rss int64) []schema.Result {
		return inTurn(100, func(r *schema.Result) { r.Cores, r.UserCPU, r.Memory, r.MaxRSS = cores, cpu, memory, rss })
	}
	ranOut := func(memory int64) schema.Result {
		r := logtest.Row(101, schema.Memory)
		r.Memory, r.Start = memory, logtest.Epoch.Add(100*time.Second)
		return r
	}
	var straggler []schema.Result
	for id := range uint64(16) {
		r := logtest.Row(id+1, schema.Success)
		r.Elapsed = time.Minute
		straggler = append(straggler, r)
	}
	straggler[15].Elapsed = 5 * time.Minute
	plain := uses(1, time.Second, 0, 1<<20)
	spare := Advice{"memory", "100 tasks asked for 8G of memory and used at most 1.0G: memory=1.3G would have sufficed.", "1.3G"}

	for _, test := range []struct {
		name string
		run  schema.Run
		rows []schema.Result
		want []Advice
	}{
		{name: "a job that fits", rows: uses(4, 3900*time.Millisecond, 2*gib, gib)},
		{name: "idle cores", rows: uses(8, time.Second, 0, 0), want: []Advice{{
			"cores", "100 tasks asked for 8 cores and used 1.0 on average, 1.0 at most: with cores=1, 8 times as many would run at once.", "1",
		}}},
		{name: "too few cores", rows: uses(1, 4*time.Second, 0, 0), want: []Advice{{
			"cores", "100 tasks asked for 1 core and used 4.0 on average: with cores=4 they would not crowd each other.", "4",
		}}},
		{name: "wide tasks too short to judge", rows: inTurn(100, func(r *schema.Result) {
			r.Cores, r.Elapsed, r.UserCPU = 8, 5*time.Millisecond, 0
		})},
		{name: "spare memory", rows: uses(1, time.Second, 8*gib, gib), want: []Advice{spare}},
		{name: "spare memory beside a small task that ran out", rows: append(uses(1, time.Second, 8*gib, gib), ranOut(50<<20)), want: []Advice{spare}},
		{name: "spare memory, but a like task ran out", rows: append(uses(1, time.Second, 8*gib, gib), ranOut(8*gib))},
		{name: "memory that is not reserved", rows: uses(1, time.Second, 0, 5*gib), want: []Advice{{
			"memory", "100 tasks asked for no memory and used at most 5.0G: memory=6G would keep them from overfilling a node.", "6G",
		}}},
		{name: "a tail", rows: straggler, want: []Advice{{
			Kind: "tail",
			Text: "For the last 4m00s, fewer than half of 16 cores were busy, which lost about 3m45s of 5m00s. Put the longest tasks first, or split them.",
		}}},
		{name: "tasks too brief to keep a core busy", rows: inTurn(100, func(r *schema.Result) {
			if r.Elapsed, r.UserCPU = 0, 0; r.ID == 1 {
				r.Elapsed = 100 * time.Millisecond
			}
		})},
		{name: "stopped", run: schema.Run{State: schema.Stopped, Total: 3100}, rows: plain, want: []Advice{{
			"walltime", "The 3,000 tasks left would take about 50m on the same cores: ask for a walltime of 1h.", "1h",
		}}},
		{name: "stopped with only failures", run: schema.Run{State: schema.Stopped, Total: 3100}, rows: []schema.Result{logtest.Row(1, schema.Failure)}},
		{
			name: "a walltime that is too short", rows: plain,
			run:  schema.Run{State: schema.Running, Total: 3100, SecondsLeft: 3000, Deadline: logtest.Epoch.Add(1900 * time.Second)},
			want: []Advice{{"walltime", "The walltime ends in 30m, about 20m too soon: to finish, run the job again with a walltime of 25m.", "25m"}},
		},
		{
			name: "a walltime that suffices", rows: plain,
			run: schema.Run{State: schema.Running, Total: 3100, SecondsLeft: 3000, Deadline: logtest.Epoch.Add(time.Hour)},
		},
	} {
		if got := statusOf(test.run, test.rows...).Advice; !slices.Equal(got, test.want) {
			t.Errorf("%s:\n%q\nwant\n%q", test.name, got, test.want)
		}
	}
}
