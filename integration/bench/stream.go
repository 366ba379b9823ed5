package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func stream(b *bench) {
	b.latency()
	n := b.size(1_000_000)
	job := command(b.salvo, "run", "--open", "--no-local-worker", "--job-dir=open").start()
	await(func() bool { _, err := os.Stat("open/access"); return err == nil })
	add := command(b.salvo, "add", "open")
	in := must(add.StdinPipe())
	add.start()
	writeLines(in, n, echo)
	check(in.Close())
	fmt.Printf("one add of %d tasks from a pipe: %.0f tasks/s\n", n, float64(n)/add.wait(0))
	check(job.Process.Signal(syscall.SIGTERM))
	job.wait(3)
}

// latency has each task of an idle job tell the time at which it ran.
func (b *bench) latency() {
	job := command(b.salvo, "run", "-", "--job-dir=job")
	in := must(job.StdinPipe())
	job.start()
	b.awaitWorkers("job", 1)
	var sent []time.Time
	for i := range max(b.size(100), 3) + 1 {
		time.Sleep(time.Duration(100+i%7*13) * time.Millisecond) // idle, and out of step with its timers
		sent = append(sent, time.Now())
		must(in.Write([]byte("date +%s%N\n")))
	}
	check(in.Close())
	job.wait(0)
	var out strings.Builder
	times := command(b.salvo, "output", "job")
	times.Stdout = &out
	times.start().wait(0)
	var ms []float64
	for i, text := range strings.Fields(out.String()) {
		ms = append(ms, time.Unix(0, must(strconv.ParseInt(text, 10, 64))).Sub(sent[i]).Seconds()*1000)
	}
	fmt.Printf("from a line on stdin to its program running: median %.1f ms, longest of %d %.1f ms\n", median(ms), len(ms), slices.Max(ms))
}
