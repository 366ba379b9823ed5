package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"salvo/broker"
	"salvo/schema"
	"salvo/worker"
)

// besideRoundTrip interleaves a hollow job with the plain round trip.
func (b *bench) besideRoundTrip(name string, job func() (rate, mb float64)) {
	const rounds = 3
	var ours, plain []float64
	var peak float64
	for range rounds {
		rate, mb := job()
		ours, plain, peak = append(ours, rate), append(plain, roundTrip(b.size(300_000))), max(peak, mb)
	}
	fmt.Printf("salvo, starting no process  %8.0f tasks/s, coordinator %.0f MB\n", median(ours), peak)
	fmt.Printf("one message a task          %8.0f tasks/s\n", median(plain))
	fmt.Printf("%s %.2f\n", name, ratios(ours, plain))
}

func dispatch(b *bench) {
	n := b.size(5_000_000)
	writeTasks("tasks", n, echo)
	b.besideRoundTrip("dispatch", func() (rate, mb float64) {
		job := command(b.hollow, "run", "tasks").start()
		mb = job.peak(100*time.Millisecond, nil)
		rate = float64(n) / job.wait(0)
		b.verify("tasks.salvo", n)
		return rate, mb
	})
}

func fleet(b *bench) { b.onFleet("fleet", b.size(5_000_000)) }

// assignments gives each task an assignment of its own, as a job of long tasks does.
func assignments(b *bench) { b.onFleet("assignments", b.size(200_000), "--assignment-size=1") }

// onFleet times a job of n tasks from its first, when all its workers have joined, to its exit.
func (b *bench) onFleet(name string, n int, flags ...string) {
	workers := b.size(1000)
	b.besideRoundTrip(name, func() (rate, mb float64) {
		job := command(append([]string{b.hollow, "run", "-", "--job-dir=job", "--no-local-worker"}, flags...)...)
		tasks := must(job.StdinPipe())
		job.start()
		await(func() bool { _, err := os.Stat("job/access"); return err == nil })
		access := must(broker.ReadAccess("job/access"))
		var group sync.WaitGroup
		for i := range workers {
			group.Go(func() {
				check(worker.Run(context.Background(), worker.Config{
					Access: access, Name: "node" + strconv.Itoa(i), Grant: schema.Resources{Cores: 1}, Executor: worker.Func(startNothing),
				}))
			})
		}
		b.awaitWorkers("job", workers)
		began := time.Now()
		group.Go(func() {
			writeLines(tasks, n, echo)
			check(tasks.Close())
		})
		mb = job.peak(100*time.Millisecond, nil)
		job.wait(0)
		rate = float64(n) / time.Since(began).Seconds()
		cpu := job.ProcessState.UserTime() + job.ProcessState.SystemTime()
		fmt.Printf("the coordinator used %.1f µs of CPU a task\n", cpu.Seconds()*1e6/float64(n))
		group.Wait()
		b.verify("job", n)
		return rate, mb
	})
}
