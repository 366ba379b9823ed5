package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// graph measures dependencies: with real processes beside make and ninja, and then at a large size without.
func graph(b *bench) {
	if len(b.parts) == 0 || slices.Contains(b.parts, "make") {
		b.chains(b.size(1000), 3)
		b.chains(1, b.size(1000))
	}
	if len(b.parts) > 0 && !slices.Contains(b.parts, "large") {
		return
	}
	for _, n := range []int{b.size(1_000_000), b.size(10_000_000)} {
		b.largeGraph("in chains of three, sample by sample", n, func(i int) string { return stepOf((i-1)/3, (i-1)%3) })
		b.largeGraph("in chains of three, step by step", n, func(i int) string { return stepOf((i-1)%(n/3), min((i-1)/(n/3), 2)) })
	}
	n := b.size(1_000_000)
	b.largeGraph("of which the last depends on all", n+1, func(i int) string {
		if i > n {
			return "name=merge depends-on='align.*' ./merge"
		}
		return stepOf(i, 0)
	})
}

func stepOf(sample, step int) string {
	steps := [...]string{"align", "sort", "call"}
	line := fmt.Sprintf("name=%s.s%d ./%[1]s %d", steps[step], sample)
	if step == 0 {
		return line
	}
	return fmt.Sprintf("depends-on=%s.s%d %s", steps[step-1], sample, line)
}

func (b *bench) largeGraph(shape string, n int, line func(int) string) {
	writeTasks("large.txt", n, line)
	job := command(b.hollow, "run", "large.txt", "-j", "2").start()
	peak := job.peak(50*time.Millisecond, nil)
	seconds := job.wait(0)
	b.verify("large.txt.salvo", n)
	fmt.Printf("%d tasks %s: %.1f s, %.0f tasks/s, coordinator at most %.0f MB\n", n, shape, seconds, float64(n)/seconds, peak)
}

// chains has each runner touch the same files in a new folder, every file after the one before it in its chain.
func (b *bench) chains(count, length int) {
	var tasks, makefile, ninja strings.Builder
	ninja.WriteString("rule touch\n  command = touch $out\n")
	for chain := range count {
		fmt.Fprintf(&makefile, "all: f%d_%d\n", chain, length-1)
		for link := range length {
			file, parent, option := fmt.Sprintf("f%d_%d", chain, link), "", ""
			if link > 0 {
				parent = fmt.Sprintf("f%d_%d", chain, link-1)
				option = " depends-on=" + parent
			}
			fmt.Fprintf(&tasks, "name=%s%s touch %[1]s\n", file, option)
			fmt.Fprintf(&makefile, "%s: %s\n\ttouch %[1]s\n", file, parent)
			fmt.Fprintf(&ninja, "build %s: touch %s\n", file, parent)
		}
	}
	runners := []struct {
		input, text string
		args        []string
		rates       []float64
	}{
		{input: "tasks.txt", text: tasks.String(), args: []string{b.salvo, "run", "tasks.txt", "-j", "2"}},
		{input: "Makefile", text: makefile.String(), args: []string{"make", "-r", "-s", "-j2"}},
		{input: "build.ninja", text: ninja.String(), args: []string{"ninja", "--quiet", "-j2"}},
	}
	if _, err := exec.LookPath("ninja"); err != nil {
		fmt.Println("ninja is left out: install Debian's ninja-build")
		runners = runners[:2]
	}
	for range 5 {
		for i := range runners {
			r, folder := &runners[i], must(os.MkdirTemp(".", "run"))
			check(os.WriteFile(filepath.Join(folder, r.input), []byte(r.text), 0o666))
			p := command(r.args...)
			// A make that calls this benchmark must not pass its flags on.
			p.Dir, p.Env = folder, append(os.Environ(), "MAKEFLAGS=")
			r.rates = append(r.rates, float64(count*length)/p.start().wait(0))
			if made := len(must(filepath.Glob(filepath.Join(folder, "f*_*")))); made != count*length {
				panic(fmt.Sprintf("%s made %d of %d files", r.args[0], made, count*length))
			}
		}
	}
	fmt.Printf("%d chains of %d: %.0f tasks/s", count, length, median(runners[0].rates))
	for _, peer := range runners[1:] {
		fmt.Printf("; %.2f times %s's %.0f", ratios(runners[0].rates, peer.rates), peer.args[0], median(peer.rates))
	}
	fmt.Println()
}
