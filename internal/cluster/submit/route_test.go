package submit

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"salvo/internal/units"
)

func shipped(t *testing.T, name string) *Profile {
	t.Helper()
	p, err := LoadProfile("../../../scripts/sites/" + name + ".toml")
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func size(t *testing.T, text string) int64 {
	t.Helper()
	n, err := units.ParseSize(text)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

// expect checks that r lands in the queue called want, or is refused if that is "".
func expect(t *testing.T, p *Profile, r QueueRequest, want string) {
	t.Helper()
	got := ""
	placement, err := p.Route(r)
	if err == nil {
		got = placement.Queue.Name
	}
	if got != want {
		t.Errorf("%+v lands in %q (%v), want %q", r, got, err, want)
	}
}

func TestEverySystemQueueOnBothSidesOfItsLimits(t *testing.T) {
	p := shipped(t, "pbs-routing")
	for _, row := range []struct {
		queue        string
		nodes        int
		fewest, most int // cores a node
		below, above string
		memory       string
		hours        time.Duration
	}{
		{"np1", 1, 1, 1, "", "np2", "1.99G", 672},
		{"np2", 1, 2, 2, "np1", "np4", "3.75G", 192},
		{"np4", 1, 3, 4, "np2", "np8", "7.5G", 192},
		{"np8", 1, 5, 8, "np4", "np16", "15G", 192},
		{"np16", 1, 9, 16, "np8", "np32", "31G", 192},
		{"np32", 1, 17, 32, "np16", "np64", "63G", 288},
		{"np64", 1, 33, 64, "np32", "", "127G", 384},
		{"parallel", 2, 33, 64, "np64", "", "64G", 192},
	} {
		memory, limit := size(t, row.memory), row.hours*time.Hour
		for _, cores := range []int{row.fewest, row.most} {
			expect(t, p, QueueRequest{Nodes: row.nodes, Cores: cores, Memory: memory, Time: limit}, row.queue)
			expect(t, p, QueueRequest{Nodes: row.nodes, Cores: cores, Memory: memory + 1}, "")
			expect(t, p, QueueRequest{Nodes: row.nodes, Cores: cores, Time: limit + time.Second}, "")
		}
		if row.fewest > 1 {
			expect(t, p, QueueRequest{Nodes: row.nodes, Cores: row.fewest - 1}, row.below)
		}
		expect(t, p, QueueRequest{Nodes: row.nodes, Cores: row.most + 1}, row.above)
	}
	for shape, queue := range map[[2]int]string{
		{2, 1}: "np2", {4, 1}: "np4",
		{5, 1}: "np8", {6, 1}: "", {5, 2}: "np16", {6, 2}: "", {5, 4}: "np32", {6, 4}: "", {5, 8}: "np64", {6, 8}: "parallel",
		{8, 4}: "", {11, 3}: "parallel", {1, 65}: "",
	} {
		expect(t, p, QueueRequest{Nodes: shape[0], Cores: shape[1]}, queue)
	}
}

func TestEveryUserQueueOnBothSidesOfItsLimits(t *testing.T) {
	p := shipped(t, "pbs-routing")
	for r, want := range map[QueueRequest]string{
		{Queue: "batch", Nodes: 1, Cores: 1, Jobs: 10}:                            "np1",
		{Queue: "batch", Nodes: 1, Cores: 1, Jobs: 11}:                            "",
		{Queue: "short", Nodes: 1, Cores: 1, Jobs: 40}:                            "np1",
		{Queue: "short", Nodes: 1, Cores: 1, Jobs: 41}:                            "",
		{Queue: "short", Nodes: 1, Cores: 16, Time: 12 * time.Hour}:               "np16",
		{Queue: "short", Nodes: 1, Cores: 16, Time: 12*time.Hour + time.Second}:   "",
		{Queue: "short", Nodes: 1, Cores: 17}:                                     "",
		{Queue: "bigmem", Nodes: 1, Cores: 64, Jobs: 2, Memory: size(t, "127G")}:  "np64",
		{Queue: "bigmem", Nodes: 1, Cores: 64, Jobs: 3}:                           "",
		{Queue: "bigmem", Nodes: 1, Cores: 63}:                                    "",
		{Queue: "bigmem", Nodes: 1, Cores: 65}:                                    "",
		{Queue: "bigmem", Nodes: 2, Cores: 32}:                                    "",
		{Queue: "interactive", Nodes: 1, Cores: 1, Time: time.Hour}:               "",
		{Queue: "interactive", Nodes: 1, Cores: 2, Time: time.Hour + time.Second}: "",
		{Queue: "np4", Nodes: 1, Cores: 4}:                                        "",
		{Queue: "nowhere", Nodes: 1, Cores: 1}:                                    "",
	} {
		expect(t, p, r, want)
	}
}

func TestHTCondorSite(t *testing.T) {
	p := shipped(t, "htcondor")
	const week = 7 * 24 * time.Hour
	for r, want := range map[QueueRequest]string{
		{Nodes: 1, Cores: 1, Time: 3 * time.Hour, Memory: size(t, "2047M")}: "larger-quota",
		{Nodes: 1, Cores: 1, Time: 3 * time.Hour, Memory: size(t, "2G")}:    "standard-quota",
		{Nodes: 1, Cores: 1, Time: 3*time.Hour + time.Second}:               "standard-quota",
		{Nodes: 1, Cores: 1, Time: week}:                                    "standard-quota",
		{Nodes: 1, Cores: 1, Time: week + time.Second}:                      "",
		{Nodes: 2, Cores: 1}: "",
	} {
		expect(t, p, r, want)
	}
}

func TestRefusalNamesTheSmallestThatFits(t *testing.T) {
	p := shipped(t, "pbs-routing")
	for r, want := range map[QueueRequest]string{
		{Nodes: 1, Cores: 4, Memory: size(t, "10G")}: "1 node of 4 cores would land in queue np4, which allows 7.5G of memory, not 10G; " +
			"the smallest request that fits is --cores-per-node 5, in queue np8",
		{Nodes: 1, Cores: 2, Time: 200 * time.Hour}:                "--cores-per-node 17, in queue np32",
		{Queue: "short", Nodes: 1, Cores: 2, Time: 13 * time.Hour}: "--queue batch, in queue np2",
		{Nodes: 6, Cores: 1}:                                       "--nodes 1 --cores-per-node 6, in queue np8",
		{Nodes: 1, Cores: 128}:                                     "--nodes 2 --cores-per-node 64, in queue parallel",
		{Nodes: 1, Cores: 1, Jobs: 21}:                             "--queue short, in queue np1",
		{Nodes: 1, Cores: 1, Jobs: 99}:                             "fewer --workers",
		{Nodes: 1, Cores: 4, Time: 400 * time.Hour}:                "--resubmit 2",
		{Nodes: 1, Cores: 1, Memory: size(t, "128G")}:              "is large enough",
		{Queue: "np4", Nodes: 1, Cores: 4}:                         "reached only through another: use batch, short, bigmem",
	} {
		if _, err := p.Route(r); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", r, err, want)
		}
	}
}

func TestAdviceIsTheSmallestByExhaustiveSearch(t *testing.T) {
	p := shipped(t, "pbs-routing")
	advised := regexp.MustCompile(`fits is --cores-per-node (\d+),`)
	for _, cores := range []int{1, 2, 3, 8, 9, 32} {
		for gibibytes := int64(1); gibibytes <= 127; gibibytes += 7 {
			r := QueueRequest{Nodes: 1, Cores: cores, Memory: gibibytes << 30}
			_, refusal := p.Route(r)
			if refusal == nil {
				continue
			}
			for err := refusal; err != nil; _, err = p.Route(r) {
				r.Cores++
			}
			if m := advised.FindStringSubmatch(refusal.Error()); m == nil || m[1] != strconv.Itoa(r.Cores) {
				t.Fatalf("%v; want %d cores", refusal, r.Cores)
			}
		}
	}
}
