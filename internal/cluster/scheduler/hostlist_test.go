package scheduler

import (
	"slices"
	"strings"
	"testing"
)

func TestExpandHosts(t *testing.T) {
	for list, want := range map[string]string{
		"n1":                       "n1",
		"n[008-011]":               "n008 n009 n010 n011",
		"c[9-10]":                  "c9 c10",
		"c[098-101]":               "c098 c099 c100 c101",
		"a,b[001,003]":             "a b001 b003",
		"r[0-1]_n[0-1]":            "r0_n0 r0_n1 r1_n0 r1_n1",
		"x[1-2]-ib":                "x1-ib x2-ib",
		"a[08-10],r[1-2]n[1,3],b7": "a08 a09 a10 r1n1 r1n3 r2n1 r2n3 b7",
		"[1-2].example.org":        "1.example.org 2.example.org",
	} {
		got, err := expandHosts(list)
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, %v; want %s", list, got, err, want)
		}
	}
}

func TestBadHostLists(t *testing.T) {
	for _, list := range []string{
		"", ",", "a,,b", "n[1-", "n[", "n]", "n1-2]", "n[]", "n[1,]", "n[2-1]", "n[a-b]", "n[1-2-3]", "n[[1]]", "n[+1]",
		"a b", "-oProxyCommand=x", "n;rm", "n[0-65536]", "a[1-300]b[1-300]", "a[1-65536],b", "n[0-99999999999999999999]",
		strings.Repeat("n", 256), strings.Repeat("[1]", 100_000),
	} {
		if got, err := expandHosts(list); err == nil {
			t.Errorf("%.40q gave %d names and no error", list, len(got))
		}
	}
}

func TestExpandCounts(t *testing.T) {
	for list, want := range map[string][]int{
		"40,8": {40, 8}, "4(x2),1": {4, 4, 1}, "2(x3)": {2, 2, 2},
		"": nil, "0": nil, "4(x0)": nil, "4(x": nil, "4,": nil, "four": nil, "1(x99999999)": nil,
	} {
		got, err := expandCounts(list)
		if !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%q: got %v, %v; want %v", list, got, err, want)
		}
	}
}

// FuzzNodeList holds that a list gives a bounded number of names that are safe
// to hand a launcher, and that the names are a list of themselves.
func FuzzNodeList(f *testing.F) {
	for _, seed := range []string{"n[008-011]", "a,b[001,003]", "r[0-1]_n[0-1]", "n[1-", "4(x2),1", "me@n[1-2]:8,b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		if counts, _ := expandCounts(list); len(counts) > maxNodes || slices.Contains(counts, 0) {
			t.Errorf("%d counts, or one of 0", len(counts))
		}
		if fleet, err := parseSSHHosts(nil, list); err == nil && (len(fleet.nodes) == 0 || len(fleet.nodes) > maxNodes) {
			t.Errorf("a fleet of %d", len(fleet.nodes))
		}
		hosts, err := expandHosts(list)
		if err != nil {
			return
		}
		if len(hosts) == 0 || len(hosts) > maxNodes {
			t.Fatalf("%d names", len(hosts))
		}
		for _, host := range hosts {
			if ShellWords(host) != host || host[0] == '-' {
				t.Fatalf("unsafe name %q", host)
			}
		}
		if again, err := expandHosts(strings.Join(hosts, ",")); !slices.Equal(again, hosts) {
			t.Errorf("the names do not read back: %v", err)
		}
	})
}
