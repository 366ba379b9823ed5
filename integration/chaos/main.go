// Chaos runs jobs on the real binary under faults, and checks that no task is
// lost. It imports none of Salvo's code. docs/testing.md gives its method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// roles are what the program does when it has started itself, by first argument.
var roles = map[string]func(args []string) error{"round": playRound, "task": beTask, "litter": beLitter, "on": runOn}

// takeRole does not return if the program was started in one.
func takeRole() {
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		exit(roles[os.Args[1]](os.Args[2:]))
	}
}

func exit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func main() {
	takeRole()
	c := campaign{out: os.Stdout}
	flag.Uint64Var(&c.seed, "seed", 1, "decides the tasks, and the order and strength of the faults")
	flag.IntVar(&c.faults, "faults", 1000, "go on until this many faults have hit")
	flag.IntVar(&c.jobs, "jobs", 4, "jobs to run side by side")
	flag.Uint64Var(&c.firstRound, "round", 1, "start at this round, to play a failed one again")
	flag.BoolVar(&c.nats, "nats", false, "run the jobs with --nats, each on a cluster of three servers")
	flag.BoolVar(&c.root, "root", false, "also cut the power and stall the file server, which needs root, mkfs.ext4 and bindfs")
	flag.StringVar(&c.salvo, "salvo", "", "the `binary` to try (default: build it)")
	flag.StringVar(&c.parent, "dir", "", "work and keep evidence under this `folder` (default: $TMPDIR)")
	if flag.Parse(); flag.NArg() > 0 || c.faults < 1 || c.jobs < 1 {
		exit(errors.New("it takes only flags, and -faults and -jobs must be at least 1"))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := c.run(ctx)
	stop()
	exit(err)
}
