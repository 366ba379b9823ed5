package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"salvo/integration/harness"
)

// salvoMark is in the environment of all of Salvo's processes in a round.
const salvoMark = "CHAOS=salvo"

// child is one salvo command.
type child struct {
	*exec.Cmd
	messages string // the file with its stderr
	done     chan struct{}
}

// start runs salvo on the job's node.
func (r *round) start(args ...string) *child { return r.startOn(r.place(), nil, nil, args...) }

// startOn runs salvo. output, if any, takes its stdout and stderr. An error can only be the campaign's own.
func (r *round) startOn(p place, stdin io.Reader, output *os.File, args ...string) *child {
	c := &child{Cmd: exec.Command(r.self, p.command(append([]string{r.salvo}, args...)...)...), done: make(chan struct{})}
	c.messages = fmt.Sprintf("messages/%03d-%s", r.children.Add(1), args[0])
	stderr := must(os.Create(c.messages))
	defer stderr.Close()
	temp := scratchDisk
	if r.medium == onServer && args[0] != "worker" { // the job then puts its store there
		temp = storeDisk
	}
	c.Env = []string{salvoMark, "SALVO_LISTEN=" + jobAddress, "PATH=" + os.Getenv("PATH"), "TMPDIR=" + must(filepath.Abs(temp))}
	c.Stderr, c.SysProcAttr = stderr, &syscall.SysProcAttr{Setsid: true}
	if c.Stdin = stdin; output != nil {
		c.Stdout, c.Stderr = output, output
	}
	try(c.Start())
	r.notef("%s is process %d", c.messages, c.Process.Pid)
	go func() {
		_ = c.Wait() // ProcessState tells
		r.notef("%s: %v", c.messages, c.ProcessState)
		close(c.done)
	}()
	return c
}

func (c *child) ended() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *child) endsWithin(limit time.Duration) bool {
	select {
	case <-c.done:
		return true
	case <-time.After(limit):
		return false
	}
}

func (c *child) code() int { return c.ProcessState.ExitCode() }

func (c *child) said(words string) bool {
	return strings.Contains(string(must(os.ReadFile(c.messages))), words)
}

func (c *child) signal(signal syscall.Signal) bool { return c.Process.Signal(signal) == nil }

// expect waits for the command, which must exit with one of codes and say words.
func (r *round) expect(c *child, words string, codes ...int) {
	switch {
	case !c.endsWithin(harness.Patience):
		r.mishapf("%s did not end", c.messages)
	case !slices.Contains(codes, c.code()) || !c.said(words):
		r.mishapf("%s was to exit with one of %v and say %q: %v", c.messages, codes, words, c.ProcessState)
	}
}

// node is the processes of one worker.
type node struct {
	keeper, worker int
	tasks          []int
	slots          int
}

func (n node) all() []int { return append([]int{n.keeper, n.worker}, n.tasks...) }

func isWorker(p harness.Process) bool {
	return slices.ContainsFunc(p.Args, func(arg string) bool { return strings.HasPrefix(arg, "--lineage=") })
}

const anyHost = ""

// noteOutOfTouch records the workers of a host, whose tasks may go on after the job has given them up.
func (r *round) noteOutOfTouch(host string) {
	for _, p := range harness.Marked(salvoMark) {
		if isWorker(p) && (host == anyHost || slices.Contains(p.Args, host)) {
			r.record(func(a *account) { a.OutOfTouch[p.PID] = true })
		}
	}
}

// pickNode returns a worker that is running tasks.
func (r *round) pickNode() (node, bool) {
	processes := harness.Marked(salvoMark)
	var nodes []node
	for _, p := range processes {
		if !isWorker(p) {
			continue
		}
		n := node{keeper: p.Parent, worker: p.PID, tasks: descendants(processes, p.PID), slots: localSlots}
		for _, host := range r.remotes {
			if slices.Contains(p.Args, host.name) {
				n.slots = host.slots
			}
		}
		// A worker's own child looks like it until exec, and an orphan has no keeper.
		keeper := slices.IndexFunc(processes, func(k harness.Process) bool { return k.PID == p.Parent && !slices.Equal(k.Args, p.Args) })
		if keeper >= 0 && len(n.tasks) > 0 {
			nodes = append(nodes, n)
		}
	}
	if len(nodes) == 0 {
		return node{}, false
	}
	n := nodes[r.dice.IntN(len(nodes))]
	r.notef("chose worker %d", n.worker)
	return n, true
}

func descendants(processes []harness.Process, ancestor int) (pids []int) {
	for _, p := range processes {
		if p.Parent == ancestor {
			pids = append(append(pids, p.PID), descendants(processes, p.PID)...)
		}
	}
	return pids
}

// freezeFully stops a process, and waits until none of its threads can act. One
// that waits for a stopped child to exec stays in state D.
func freezeFully(pid int) {
	send(syscall.SIGSTOP, pid)
	harness.Await(func() bool {
		return !slices.ContainsFunc(must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))), func(path string) bool {
			status, _ := os.ReadFile(path) // the thread may have ended
			return strings.Contains(string(status), "State:\tR") || strings.Contains(string(status), "State:\tS")
		})
	})
}

func send(signal syscall.Signal, pids ...int) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, signal) // it may have just ended
	}
}

// try ends a round whose own machinery has failed, which says nothing of Salvo.
func try(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	try(err)
	return value
}
