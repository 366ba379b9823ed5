package main

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
)

// peer runs the lines on its stdin, with its output going nowhere.
type peer struct {
	name  string
	args  []string
	share int // it is so slow that it gets one in this many lines
}

func launch(b *bench) {
	const rounds = 5
	slots := strconv.Itoa(runtime.NumCPU())
	check(os.Setenv("SHELL", must(exec.LookPath("bash"))))
	check(os.Setenv("RUSH_SHELL", os.Getenv("SHELL")))
	check(os.Mkdir("folder", 0o777))
	xargs := peer{"xargs bash -c", []string{"xargs", "-P" + slots, `-d\n`, "-n1", "bash", "-c"}, 2}
	shells := []peer{xargs, {"rush", []string{"rush", "-j", slots, "{}"}, 4}, {"GNU parallel", []string{"parallel", "-j" + slots, "--joblog", "joblog"}, 6}}
	shells = slices.DeleteFunc(shells, func(p peer) bool {
		_, err := exec.LookPath(p.args[0])
		if err != nil {
			fmt.Printf("NOT MEASURED: %s is not on PATH; docs/performance.md says how to install it\n", p.name)
		}
		return err != nil
	})
	bare := peer{"bare xargs", []string{"xargs", "-P" + slots, "-n1", "/bin/echo"}, 1}
	lowest := math.Inf(1)
	for _, kind := range []struct {
		format   string
		lines    int  // a slot
		headline bool // it counts towards the last line
		peers    []peer
	}{
		{"/bin/echo %d", 3000, true, append([]peer{bare}, shells...)},
		{"/bin/echo %d > /dev/null", 3000, true, append([]peer{bare}, shells...)},
		{"cd folder && /bin/echo %d", 3000, true, []peer{bare, xargs}},
		{"echo $((%d * 2))", 2500, false, []peer{xargs}},
		{"/bin/echo %d | cat", 1250, false, []peer{xargs}},
		{"/bin/true && /bin/echo %d", 1250, false, []peer{xargs}},
		{"echo %d >> appended", 3000, false, []peer{xargs}},
	} {
		n := b.size(kind.lines * runtime.NumCPU())
		line := func(i int) string { return fmt.Sprintf(kind.format, i) }
		writeTasks("tasks", n, line)
		var ours []float64
		theirs := make([][]float64, len(kind.peers))
		for range rounds {
			ours = append(ours, float64(n)/command(b.salvo, "run", "tasks", "-j", slots).start().wait(0))
			b.verify("tasks.salvo", n)
			for i, p := range kind.peers {
				if p.name == bare.name {
					theirs[i] = append(theirs[i], p.rate(n, strconv.Itoa))
				} else {
					theirs[i] = append(theirs[i], p.rate(n, line))
				}
			}
		}
		fmt.Printf("%-30s salvo %6.0f tasks/s\n", line(7), median(ours))
		for i, p := range kind.peers {
			ratio := ratios(ours, theirs[i])
			fmt.Printf("%36s %6.0f tasks/s   ratio %.2f\n", p.name, median(theirs[i]), ratio)
			if kind.headline && p.name == xargs.name {
				lowest = min(lowest, ratio)
			}
		}
	}
	fmt.Printf("launch %.2f\n", lowest)
}

func (p peer) rate(n int, line func(int) string) float64 {
	n /= p.share
	writeTasks("lines", n, line)
	run, in := command(p.args...), must(os.Open("lines"))
	defer in.Close()
	run.Stdin = in
	return float64(n) / run.start().wait(0)
}

func slurm(b *bench) {
	script := exec.Command(os.Getenv("SALVO_SOURCE")+"/integration/clusters/bench-slurm.sh", b.salvo)
	script.Stdout, script.Stderr = os.Stdout, os.Stderr
	script.Env = append(os.Environ(), "SALVO_LISTEN=") // the cluster has namespaces of its own
	check(script.Run())
}
