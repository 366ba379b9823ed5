package names

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func matched(t testing.TB, x *Index, pattern string) (values []uint64) {
	t.Helper()
	if err := x.Match(pattern, func(value uint64) bool { values = append(values, value); return true }); err != nil {
		t.Fatal(err)
	}
	slices.Sort(values)
	return values
}

func add(t testing.TB, x *Index, name string, value int) {
	if err := x.Add(name, uint64(value)); err != nil {
		t.Fatal(err)
	}
}

func TestMatchAgreesWithAPlainList(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	letters := []string{"a", "a", "b", "b", "c", ".", "/", "é", "\xff", "[", "*", `\`}
	pieces := append([]string{"*", "*", "*", "?", "[ab]", "[!a]", "[^/]", `\[`, `\*`, `\\`, "]", `[\]a]`}, letters...)
	for seed, spillAt := range []int{3, 40, 300, spillCount} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		word := func(from []string) (text string) {
			for range 1 + random.IntN(4) {
				text += from[random.IntN(len(from))]
			}
			return text
		}
		x := New()
		x.forward.spillAt = spillAt
		var list []string
		for len(list) < 1500 {
			list = append(list, word(letters))
			if add(t, x, list[len(list)-1], len(list)-1); random.IntN(2) == 0 {
				continue
			}
			pattern := word(pieces)
			if random.IntN(4) == 0 {
				pattern = list[random.IntN(len(list))]
			}
			var want []uint64
			for i, name := range list {
				if Matches(pattern, name) {
					want = append(want, uint64(i))
				}
			}
			if got := matched(t, x, pattern); !slices.Equal(got, want) {
				t.Fatalf("seed %d: %q matches %v, want %v", seed, pattern, got, want)
			}
			visits := 0
			if err := x.Match(pattern, func(uint64) bool { visits++; return visits < 2 }); err != nil || visits != min(len(want), 2) {
				t.Fatalf("seed %d: %q had %d visits, of %d matches, when told to stop at 2: %v", seed, pattern, visits, len(want), err)
			}
		}
		if spilled := len(x.forward.runs) > 0; x.backward == nil || spilled != (spillAt < len(list)) {
			t.Errorf("seed %d: spilled is %v, and the backward table %v", seed, spilled, x.backward != nil)
		}
		if left, _ := os.ReadDir(temp); len(left) > 0 {
			t.Errorf("TMPDIR holds %v", left)
		}
		if err := x.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestAddSaysWhenTMPDIRIsUnusable(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	x := New()
	x.forward.spillAt = 2
	add(t, x, "a", 1)
	if err := x.Add("b", 2); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("got %v", err)
	}
}

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"call.*", "call.data/a.fq", true}, {"a?b", "a/b", true}, {"a[^/]b", "a/b", false}, {"*/a", "x/y/a", true},
		{"s[1]", "s[1]", true}, {"s[1]", "s1", true}, {`s\[1\]`, "s[1]", true}, {`s\[1\]`, "s1", false},
		{"s[!1]", "s2", true}, {"s[!1]", "s1", false}, {"s[", "s[", true}, {"call.*", "recall.a", false},
	} {
		if got := Matches(c.pattern, c.name); got != c.want {
			t.Errorf("Matches(%q, %q) = %v", c.pattern, c.name, got)
		}
	}
}

func TestStage(t *testing.T) {
	for name, want := range map[string]string{
		"align.s01": "align", "align.s01.r2": "align", "bowtie2.s01": "bowtie2", "step1.5": "step1", "merge": "merge", "merge_all": "merge_all",
		"align_s01": "align", "align-7": "align", "fit12": "fit", "call_snps_s01_b": "call_snps", "step1_s01": "step1", "fit_0.5": "fit", "fit_-1": "fit",
		"data/a.fq": "data", "./data/a.fq": "data", "17": "", "0.5": "", "": "",
	} {
		if got := Stage(name); got != want {
			t.Errorf("Stage(%q) = %q, want %q", name, got, want)
		}
	}
}

func TestNearest(t *testing.T) {
	x := New()
	defer x.Close()
	x.forward.spillAt = 500
	for _, format := range []string{"align.s%03d", "call.s%03d", "plot_%d"} {
		for i := range 900 {
			add(t, x, fmt.Sprintf(format, i), i)
		}
	}
	add(t, x, "merge", 0)
	for pattern, want := range map[string]string{
		"algin.s417": "align.s417", "Align.s417": "align.s417", "align.s417x": "align.s417", "xall.s002": "call.s002", "mrege": "merge",
		"cal.*": "call.*", "call": "call.*", "call_*": "call.*", "plot": "plot_*", "plto_*": "plot_*", "merge.*": "",
		"report": "", "x": "", "*.bam": "",
	} {
		if got := x.Nearest(pattern); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", pattern, got, want)
		}
	}
	for pattern, want := range map[string]string{
		"cal.*":  `no earlier task has a name that matches "cal.*" (did you mean "call.*"?)`,
		`s\[1\]`: `no earlier task is named "s[1]"; a task can depend only on those before it`,
	} {
		if got := x.NoMatch(pattern).Error(); got != want {
			t.Errorf("NoMatch(%q) = %q, want %q", pattern, got, want)
		}
	}
}

// BenchmarkIndex adds a name and matches a pattern in each round.
func BenchmarkIndex(b *testing.B) {
	for _, c := range []struct {
		title, name, pattern string
		parent               func(i int) int
	}{
		{"chain", "step.%d", "step.%d", func(i int) int { return i - 1 }},
		{"far", "step.%d", "step.%d", func(i int) int { return i / 2 }},
		{"random", "step.%d", "step.%d", func(i int) int { return rand.IntN(i + 1) }},
		{"prefix", "chunk.s%d.a", "chunk.s%d.*", func(i int) int { return i / 2 }},
		{"suffix", "chunk.a.s%d", "chunk.*.s%d", func(i int) int { return i / 2 }},
	} {
		b.Run(c.title, func(b *testing.B) {
			x := New()
			defer x.Close()
			for i := 0; b.Loop(); i++ {
				add(b, x, fmt.Sprintf(c.name, i), i)
				if err := x.Match(fmt.Sprintf(c.pattern, c.parent(i)), func(uint64) bool { return true }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
