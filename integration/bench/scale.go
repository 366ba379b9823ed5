package main

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// scale runs the shorter jobs both before and after the longest, since a machine's
// own speed drifts over its minutes.
func scale(b *bench) {
	rates := map[int][]float64{}
	for _, millions := range []int{1, 1, 1, 10, 100, 10, 1, 1, 1} {
		n := b.size(millions * 1_000_000)
		rates[n] = append(rates[n], b.straggled(n))
		if millions == 10 {
			file := must(os.OpenFile("tasks", os.O_APPEND|os.O_WRONLY, 0))
			must(fmt.Fprintln(file, "/bin/true"))
			check(file.Close())
			fmt.Printf("%11s resumed to run one more task: %.2f s\n", "", command(b.salvo, "run", "tasks").start().wait(0))
			n++
		}
		b.verify("tasks.salvo", n)
	}
	b.firstTask(b.size(10_000_000))
	var means []float64
	for _, n := range slices.Sorted(maps.Keys(rates)) {
		var sum float64
		for _, rate := range rates[n] {
			sum += rate
		}
		means = append(means, sum/float64(len(rates[n])))
		fmt.Printf("%11d tasks: %.0f tasks/s on average\n", n, means[len(means)-1])
	}
	fmt.Printf("scale %.2f\n", slices.Min(means)/slices.Max(means))
}

// straggled returns the rate of a job whose first task runs, on a slot of its own,
// until its last has.
func (b *bench) straggled(n int) float64 {
	writeTasks("tasks", n, func(i int) string {
		switch i {
		case 1:
			return "name=straggles " + echo(i)
		case n:
			return "name=last " + echo(i)
		}
		return echo(i)
	})
	job := command(b.hollow, "run", "tasks", "-j", strconv.Itoa(runtime.NumCPU()+1)).start()
	var store float64
	mb := job.peak(200*time.Millisecond, func() { store = max(store, folderMB("tasks.salvo/checkpoint")) })
	rate := float64(n) / job.wait(0)
	fmt.Printf("%11d tasks, starting no process: %7.0f tasks/s, coordinator %3.0f MB, store at most %2.0f MB, job directory %.0f MB\n",
		n, rate, mb, store, folderMB("tasks.salvo"))
	return rate
}

// firstTask times the start of a long file's first task, with real processes.
func (b *bench) firstTask(n int) {
	writeTasks("tasks", n, func(i int) string {
		if i == 1 {
			return "touch first"
		}
		return echo(i)
	})
	job := command(b.salvo, "run", "tasks").start()
	await(func() bool { _, err := os.Stat("first"); return err == nil })
	seconds := time.Since(job.began).Seconds()
	time.AfterFunc(5*time.Second, func() { _ = job.Process.Signal(syscall.SIGTERM) }) // it cannot have finished
	mb := job.peak(100*time.Millisecond, nil)
	job.wait(3)
	fmt.Printf("%11d real tasks: the first started after %.3f s, coordinator %.0f MB\n", n, seconds, mb)
}
