package resident

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"salvo/schema"
	"salvo/worker/process"
)

// The descriptors of a program.
const (
	stdin = iota
	stdout
	stderr
	replies
	descriptors
)

// exitTime is how long a program has to exit by itself once its stdin is closed.
const exitTime = 2 * time.Second

// program is one running process of a resident program, and whatever that starts.
type program struct {
	spec   process.Spec // with which it was started
	record *record
	// Both ends of each pipe stay open here, so a write never breaks one, and what the program
	// has not read can be counted.
	ours, theirs [descriptors]int
	waiter       *process.Waiter
	terminate    context.CancelFunc
	ended        chan struct{}
	exit         process.Outcome // set before ended is closed
	peeks        process.Mailbox

	// These belong to the goroutine of the current task.
	current call
	served  bool // it has replied to a task
	spent   bool // it takes no further task
	quick   bool // its last reply came soon, so the next is likely to
	lastTag []byte
	meter   meter
	buffer  []byte

	// These are guarded by the Executor's lock.
	task      uint64 // the id of the current task; 0 while it is idle
	idleSince time.Time
	claim     *claim
}

// describesTask reports whether a KEY=value entry is about one attempt, and so not for a program.
func describesTask(entry string) bool {
	return strings.HasPrefix(entry, "SALVO_TASK_") || strings.HasPrefix(entry, "NITROTASK") || strings.HasPrefix(entry, "SALVO_ATTEMPT=")
}

// start starts the program of a task, with all that the task would have had as a command.
func start(runner *process.Runner, spec process.Spec, record *record) (_ *program, err error) {
	p := &program{record: record, ended: make(chan struct{}), buffer: make([]byte, 64<<10)}
	if err := p.openPipes(); err != nil {
		p.closePipes()
		return nil, fmt.Errorf("make a pipe: %w", err)
	}
	if p.waiter, err = process.NewWaiter(); err != nil {
		p.closePipes()
		return nil, err
	}
	task := spec.Task
	p.spec = process.Spec{
		Task: &schema.Task{
			Command: strings.Clone(task.Resident), Resources: task.Resources, Shared: task.Shared, Env: slices.Clone(task.Env), Shell: task.Shell, Dir: task.Dir,
		},
		Env: slices.DeleteFunc(slices.Clone(spec.Env), describesTask), CPUs: spec.CPUs, Slot: spec.Slot,
		Attachment: &process.Attachment{Files: slices.Clone(p.theirs[:])},
	}
	started := p.spec
	// If this job is itself a task of another, the program must not take that task for its own.
	started.Env = append([]string{"PYTHONUNBUFFERED=1", "SALVO_TASK_ID=", "SALVO_TASK_NAME=", "SALVO_ATTEMPT="}, started.Env...)
	ctx, terminate := context.WithCancel(context.Background())
	p.terminate = terminate
	go func() {
		p.exit = runner.Run(ctx, started)
		close(p.ended)
		p.waiter.Interrupt()
	}()
	return p, nil
}

func (p *program) openPipes() (err error) {
	for i := range descriptors {
		ends := []int{-1, -1}
		if err == nil {
			err = unix.Pipe2(ends, unix.O_CLOEXEC)
		}
		if err != nil {
			ends = []int{-1, -1}
		}
		if p.ours[i], p.theirs[i] = ends[0], ends[1]; i == stdin {
			p.ours[i], p.theirs[i] = ends[1], ends[0]
		}
		if err == nil {
			err = unix.SetNonblock(p.ours[i], true)
		}
	}
	return err
}

func (p *program) closePipes() {
	for _, fd := range append(p.ours[:], p.theirs[:]...) {
		if fd >= 0 {
			unix.Close(fd)
		}
	}
}

// suits reports whether the program was started just as it would be for this task.
func (p *program) suits(spec process.Spec) bool {
	has, wants := p.spec.Task, spec.Task
	if has.Command != wants.Resident || has.Resources != wants.Resources || has.Shared != wants.Shared || has.Dir != wants.Dir || has.Shell != wants.Shell ||
		!slices.Equal(has.Env, wants.Env) || !slices.Equal(p.spec.CPUs, spec.CPUs) {
		return false
	}
	env := p.spec.Env
	for _, entry := range spec.Env {
		if len(env) > 0 && env[0] == entry {
			env = env[1:]
		} else if !describesTask(entry) {
			return false
		}
	}
	return len(env) == 0
}

func (p *program) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// closeInput tells the program that no task follows.
func (p *program) closeInput() {
	if p.spent = true; p.ours[stdin] >= 0 {
		unix.Close(p.ours[stdin])
		p.ours[stdin] = -1
	}
}

// end returns when the program has ended. What it prints meanwhile belongs to no task, and is dropped.
func (p *program) end() {
	p.closeInput()
	defer time.AfterFunc(exitTime, p.terminate).Stop()
	for fds := p.outputs(nil); !p.hasEnded(); {
		p.waiter.Wait(context.Background(), fds, time.Time{})
		for _, fd := range fds {
			_, _ = unix.Read(int(fd.Fd), p.buffer)
		}
	}
	p.terminate()
	p.waiter.Close()
	p.closePipes()
}

// pollOrder has the replies first. So a poll that finds a reply also finds all that was printed before it.
var pollOrder = [...]int{replies, stdout, stderr}

// outputs appends the descriptors of pollOrder.
func (p *program) outputs(fds []unix.PollFd) []unix.PollFd {
	for _, i := range pollOrder {
		fds = append(fds, unix.PollFd{Fd: int32(p.ours[i]), Events: unix.POLLIN})
	}
	return fds
}
