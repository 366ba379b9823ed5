package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"

	"salvo/integration/harness"
)

const (
	// roundLimit ends a round in which some command of Salvo hangs.
	roundLimit      = 10 * time.Minute
	violationsShown = 5 // of a round
)

// campaign plays rounds, each one job, until enough faults have hit.
type campaign struct {
	seed, firstRound uint64
	faults, jobs     int
	salvo, parent    string
	nats, root       bool
	out              io.Writer

	dir, server                             string
	hits                                    map[string]int
	hit, rounds, tasks, replays, violations int
	cpu                                     time.Duration // of the rounds, less that of processes which outlived them
}

// verdict is how a round went. An error means that it could not be judged.
type verdict struct {
	number     uint64
	planned    int
	cpu        time.Duration
	account    account
	violations []violation
	err        error
}

func (c *campaign) run(ctx context.Context) (err error) {
	if c.dir, err = os.MkdirTemp(c.parent, "chaos"); err != nil {
		return err
	}
	if c.dir, err = filepath.Abs(c.dir); err != nil {
		return err
	}
	if c.salvo == "" {
		c.salvo, err = harness.Build(c.dir)
	} else {
		c.salvo, err = filepath.Abs(c.salvo)
	}
	if err == nil && c.nats {
		c.server = filepath.Join(c.dir, "nats-server")
		err = buildServer(c.server)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(c.dir))
	}
	began := time.Now()
	err = c.playRounds(ctx)
	c.report(time.Since(began))
	if c.violations > 0 {
		err = errors.Join(err, errors.New("a guarantee was violated"))
	}
	if err != nil {
		return fmt.Errorf("%w\nthe evidence is in %s", err, c.dir)
	}
	return os.RemoveAll(c.dir)
}

func (c *campaign) playRounds(ctx context.Context) (err error) {
	c.hits = map[string]int{}
	verdicts := make(chan verdict)
	for next, playing, planned := c.firstRound, 0, 0; ; {
		if wanted := min(c.faults-c.hit-planned, len(deck(c.nats, c.mediumOf(next)))); wanted > 0 && playing < c.jobs && err == nil {
			go func(number uint64) { verdicts <- c.play(ctx, number, wanted) }(next)
			next, playing, planned = next+1, playing+1, planned+wanted
			continue
		}
		if playing == 0 {
			return err
		}
		v := <-verdicts
		playing, planned = playing-1, planned-v.planned
		if v.err == nil {
			c.count(v)
		}
		if err == nil && v.err != nil {
			err = fmt.Errorf("round %d could not be played: %w", v.number, v.err)
		} else if err == nil && len(v.account.Faults) == 0 && len(v.violations) > 0 {
			err = fmt.Errorf("round %d failed before any fault", v.number)
		}
	}
}

// mediumOf goes by the number alone, so that a round can be played again.
func (c *campaign) mediumOf(round uint64) medium {
	if !c.root {
		return inMemory
	}
	return []medium{inMemory, onImage, onServer}[round%3]
}

// play runs a round in namespaces of its own. Its mounts,
// addresses and processes are seen by nobody else, and go when it ends.
func (c *campaign) play(ctx context.Context, number uint64, planned int) (v verdict) {
	v.number, v.planned = number, planned
	dir := filepath.Join(c.dir, fmt.Sprint("round-", number))
	self, err := os.Executable()
	if v.err = errors.Join(err, os.Mkdir(dir, 0o777)); v.err != nil {
		return v
	}
	ctx, cancel := context.WithTimeout(ctx, roundLimit)
	defer cancel()
	// The shell is process 1, and reaps orphans.
	cmd := exec.CommandContext(ctx, "unshare", "--net", "--pid", "--mount-proc", "--kill-child",
		"bash", "-c", `"$@"; exit`, "init", self, "round", c.salvo, fmt.Sprint(c.seed), fmt.Sprint(number), strconv.Itoa(planned), c.server, string(c.mediumOf(number)))
	if !c.root {
		cmd.Args = slices.Insert(cmd.Args, 1, "--map-root-user")
	}
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		v.err = errors.Join(ctx.Err(), fmt.Errorf("%w: %s", err, output))
		return v
	}
	v.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	e, err := readEvidence(dir)
	if v.err = err; err != nil {
		return v
	}
	if v.account, v.violations = e.account, check(e); len(v.violations) == 0 {
		v.err = os.RemoveAll(dir)
	}
	return v
}

func (c *campaign) count(v verdict) {
	for _, name := range v.account.Faults {
		c.hits[name]++
	}
	c.hit, c.rounds = c.hit+len(v.account.Faults), c.rounds+1
	c.replays, c.cpu = c.replays+len(v.account.Replays), c.cpu+v.cpu
	c.tasks, c.violations = c.tasks+len(v.account.Accepted), c.violations+len(v.violations)
	fmt.Fprintf(c.out, "round %d: %d faults, %d tasks, %d violations\n", v.number, len(v.account.Faults), len(v.account.Accepted), len(v.violations))
	for _, found := range v.violations[:min(len(v.violations), violationsShown)] {
		fmt.Fprintf(c.out, "  not true that %s: %s\n", found.rule, found.detail)
	}
}

func (c *campaign) report(took time.Duration) {
	table := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table)
	for _, name := range slices.Sorted(maps.Keys(c.hits)) {
		fmt.Fprintf(table, "%s\t%d\n", name, c.hits[name])
	}
	table.Flush()
	fmt.Fprintf(c.out, "\ntotal: seed=%d faults=%d jobs=%d tasks=%d replays=%d violations=%d seconds=%.0f cpu_seconds=%.0f\n",
		c.seed, c.hit, c.rounds, c.tasks, c.replays, c.violations, took.Seconds(), c.cpu.Seconds())
}
