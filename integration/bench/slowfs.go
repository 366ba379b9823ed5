package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const slowDelay = 50 * time.Millisecond

// twoPlaces makes a folder on the local disk and one on a slow mount. Each is to hold task files
// and job directories, and tasks run there.
func (b *bench) twoPlaces() (local, slow place, mount *slowMount) {
	top := must(os.Getwd())
	for _, name := range []string{"local", "served", "slow"} {
		check(os.Mkdir(name, 0o777))
	}
	mount = b.mountSlowly(top+"/served", top+"/slow", time.Duration(b.size(int(slowDelay))))
	return place{b, "local", "local"}, place{b, "slow", "served"}, mount
}

func showBoth(what string, local, slow float64) {
	fmt.Printf("%-28s local %6.2f s, slow %6.2f s\n", what, local, slow)
}

func slowChain(b *bench) {
	local, slow, mount := b.twoPlaces()
	defer mount.unmount()
	barriers := b.size(100)
	showBoth(fmt.Sprintf("a chain of %d barriers", barriers), local.chain(barriers), slow.chain(barriers))
}

func slowfs(b *bench) {
	local, slow, mount := b.twoPlaces()
	defer mount.unmount()
	n := b.size(1000)
	var took, first [2][]float64
	var requests []float64
	for round := range min(b.size(300), 3) {
		for i, p := range []place{local, slow} {
			mount.requests()
			total, start := p.shortTasks(fmt.Sprint("short", round), n)
			took[i], first[i] = append(took[i], total), append(first[i], start)
		}
		requests = append(requests, float64(mount.requests()))
	}
	showBoth(fmt.Sprintf("%d short tasks", n), median(took[0]), median(took[1]))
	showBoth("the start of the first", median(first[0]), median(first[1]))
	fmt.Printf("requests to the file server: %.0f\n", median(requests))

	near, far := local.commands("short0"), slow.commands("short0")
	for i := range near {
		showBoth(near[i].what, near[i].seconds, far[i].seconds)
	}
	fmt.Printf("slowfs %.2f\n", ratios(took[1], took[0]))
}

// place is a folder in which jobs run. The benchmark itself reads and writes it by way of direct, with no delay.
type place struct {
	*bench
	folder, direct string
}

func (p place) command(job string, args ...string) *process {
	// The shell enters the folder, since a Go program stands still while its child does.
	return command(slices.Concat([]string{"sh", "-c", `cd "$0" && exec "$@"`, "./" + filepath.Join(p.folder, job), p.salvo}, args)...)
}

// prepare writes a task file in a new folder, and returns the direct path of its job directory.
func (p place) prepare(job string, n int, line func(int) string) string {
	check(os.Mkdir(filepath.Join(p.direct, job), 0o777))
	writeTasks(filepath.Join(p.direct, job, "tasks"), n, line)
	return filepath.Join(p.direct, job, "tasks.salvo")
}

// shortTasks returns the seconds until the job has ended, and until its first task runs.
func (p place) shortTasks(job string, n int) (total, first float64) {
	dir := p.prepare(job, n, func(i int) string {
		if i == 1 {
			return "date +%s%N"
		}
		return echo(i)
	})
	run := p.command(job, "run", "tasks", "-j2").start()
	total = run.wait(0)
	var out strings.Builder
	output := command(p.salvo, "output", dir)
	output.Stdout = &out
	output.start().wait(0)
	lines := strings.Fields(out.String())
	if len(lines) != n {
		panic(fmt.Sprintf("%d of %d tasks have output", len(lines), n))
	}
	return total, time.Unix(0, must(strconv.ParseInt(lines[0], 10, 64))).Sub(run.began).Seconds()
}

type timing struct {
	what    string
	seconds float64
}

// commands times what a user types after a job has finished, and while it runs again.
func (p place) commands(job string) (times []timing) {
	measure := func(what string, args ...string) {
		times = append(times, timing{what, p.command(job, args...).start().wait(0)})
	}
	add := []string{"add", "tasks", "--", "/bin/echo", ":::", "added"}
	measure("status of a finished job", "status", "tasks")
	measure("add to it", add...)
	measure("resume, to run that task", "resume", "tasks")
	live := p.command(job, "run", "tasks", "-j2", "--open").start()
	await(func() bool { _, err := os.Stat(filepath.Join(p.direct, job, "tasks.salvo/access")); return err == nil })
	measure("status of a live job", "status", "tasks")
	measure("add to it", add...)
	check(live.Process.Signal(syscall.SIGTERM))
	live.wait(3)
	return times
}

func (p place) chain(barriers int) float64 {
	dir := p.prepare("chain", barriers+1, func(i int) string {
		if i == 1 {
			return echo(i)
		}
		return "#SALVO barrier\n" + echo(i)
	})
	seconds := p.command("chain", "run", "tasks", "-j2").start().wait(0)
	p.verify(dir, barriers+1)
	return seconds
}
