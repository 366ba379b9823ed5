package main

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"salvo/broker"
	"salvo/integration/harness"
)

// load is a set of sleeping tasks that should keep some slots busy.
type load struct {
	name    string
	slots   int
	seconds float64
	widths  []int
}

// startsPerCore is about how many processes a core can start and reap in a second.
const startsPerCore = 700

func efficiency(b *bench) {
	lowest := 1.0
	for _, l := range []load{
		{"1 s tasks", 256, 1, []int{1}},
		{"100 ms tasks", 256, 0.1, []int{1}},
		{"100 ms tasks", 96, 0.1, []int{1}},
		{"1 s tasks of 1 to 32 cores", 256, 1, []int{1, 1, 1, 1, 2, 2, 4, 8, 16, 32}},
	} {
		for _, delay := range []time.Duration{0, 10 * time.Millisecond} {
			busy, asleep := b.occupy(l, delay)
			fmt.Printf("%-28s %3d slots, round trip %4v: %5.1f%% busy, %5.1f%% in the sleep itself\n", l.name, l.slots, 2*delay, 100*busy, 100*asleep)
			if float64(l.slots)/l.seconds > startsPerCore*float64(runtime.NumCPU()) {
				fmt.Println("  left out of the last line: it needs more starts a second than these cores can make")
				break
			}
			lowest = min(lowest, busy)
		}
	}
	writeTasks("one", 1, echo)
	var seconds []float64
	for range 21 {
		seconds = append(seconds, command(b.salvo, "run", "one").start().wait(0))
		b.verify("one.salvo", 1)
	}
	fmt.Printf("a job of one task: %.0f ms\n", 1000*median(seconds))
	fmt.Printf("an idle job and its worker: %.2f%% of a core\n", 100*b.idle())
	fmt.Printf("efficiency %.3f\n", lowest)
}

// occupy returns the share of all slots' time, from the first start to the last
// end, that tasks held, and the share that they were asked to sleep for.
func (b *bench) occupy(l load, delay time.Duration) (busy, asleep float64) {
	random, work := rand.New(rand.NewPCG(1, 1)), float64(l.slots)*min(40*l.seconds+10, 40)
	var lines []string
	var asked float64
	for asked < work && (!b.quick || len(lines) < l.slots) {
		width := l.widths[random.IntN(len(l.widths))]
		lines, asked = append(lines, fmt.Sprintf("cores=%d sleep %v", width, l.seconds)), asked+float64(width)*l.seconds
	}
	writeTasks("tasks", len(lines), func(i int) string { return lines[i-1] })
	job := command(b.salvo, "run", "tasks", "--no-local-worker").start()
	await(func() bool { _, err := os.Stat("tasks.salvo/access"); return err == nil })
	access := must(broker.ReadAccess("tasks.salvo/access"))
	if delay > 0 {
		r := newRelay(must(url.Parse(access.URLs[0])).Host, delay)
		defer r.Close()
		access.URLs = []string{"tls://" + r.Addr().String()}
	}
	check(os.WriteFile("access", access.Text(), 0o600))
	command(b.salvo, "worker", "--access=access", "-j", strconv.Itoa(l.slots)).start().wait(0)
	job.wait(0)

	var held, first, last float64
	for i, row := range must(harness.Rows("tasks.salvo")) {
		start, seconds := float64(must(time.Parse(time.RFC3339, row["start"])).UnixMilli())/1000, must(strconv.ParseFloat(row["seconds"], 64))
		if i == 0 || start < first {
			first = start
		}
		held, last = held+seconds*float64(row.Number("cores")), max(last, start+seconds)
	}
	b.verify("tasks.salvo", len(lines))
	all := float64(l.slots) * (last - first)
	return held / all, asked / all
}

// idle returns the share of a core that all processes of an open job use.
func (b *bench) idle() float64 {
	job := command(b.salvo, "run", "one", "--open")
	mark := "IDLE_JOB_OF=" + os.Getenv(markName)
	job.Env = append(os.Environ(), mark)
	job.start()
	await(func() bool { return b.status("one.salvo").Success == 1 })
	used := func() (total time.Duration) {
		for _, p := range harness.Marked(mark) {
			for _, thread := range must(os.ReadDir(fmt.Sprintf("/proc/%d/task", p.PID))) {
				stat := must(os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/schedstat", p.PID, thread.Name())))
				total += time.Duration(must(strconv.ParseInt(strings.Fields(string(stat))[0], 10, 64)))
			}
		}
		return total
	}
	span := time.Duration(b.size(20)) * time.Second
	time.Sleep(span / 4) // for it to settle
	before := used()
	time.Sleep(span)
	share := float64(used()-before) / float64(span)
	check(job.Process.Signal(syscall.SIGTERM))
	job.wait(3)
	return share
}
