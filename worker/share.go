package worker

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"salvo/internal/node/slots"
	"salvo/schema"
	"salvo/worker/mpi"
	"salvo/worker/process"
)

const (
	// answerWithin bounds the wait for an answer to one GangCall, after which the caller asks again.
	answerWithin = time.Second
	// daemonsEndWithin is how long a launcher's daemons may take to tidy up after the task has ended.
	daemonsEndWithin = 200 * time.Millisecond
	// maxRelayed is what is kept of each stream of a command that another host asked for.
	maxRelayed = 256 << 10
)

// share is this worker's part in one attempt at an MPI task. It runs the commands that the
// task's launcher asks for. Any goroutine may call its methods.
type share struct {
	node   *node
	task   schema.Task // with the resources of the ranks on this host
	grant  slots.Grant
	env    []string
	folder *mpi.Folder

	ctx     context.Context // of the commands
	stop    context.CancelFunc
	running sync.WaitGroup
	ending  sync.Once
	ended   chan struct{}

	mu       sync.Mutex
	commands map[int]*command
	over     bool
	used     schema.GangAnswer
}

type command struct {
	stop   context.CancelFunc
	done   chan struct{}
	answer schema.GangAnswer
}

// newShare takes the task's usual variables in env. The commands are stopped when ctx is done.
func (s *session) newShare(ctx context.Context, task *schema.Task, ranks int, grant slots.Grant, env []string, mark string) (*share, error) {
	folder, err := mpi.Open(s.config.Env, mark)
	if err != nil {
		return nil, err
	}
	sh := &share{
		node: s.node, task: *task, grant: grant, env: slices.Concat(env, folder.Variables(task)), folder: folder,
		ended: make(chan struct{}), commands: map[int]*command{},
	}
	sh.task.Resources = task.Times(ranks)
	sh.ctx, sh.stop = context.WithCancel(ctx)
	return sh, nil
}

// answer does what a call asks, unless it has before, and tells how far that has come.
func (sh *share) answer(call schema.GangCall) schema.GangAnswer {
	done, answer := sh.ended, &sh.used
	if call.Serial == 0 {
		go sh.end()
	} else if c := sh.command(call); c != nil {
		done, answer = c.done, &c.answer
	} else {
		return schema.GangAnswer{Done: true, Exit: noConnection}
	}
	select {
	case <-done:
		return *answer
	case <-time.After(answerWithin):
		return schema.GangAnswer{}
	}
}

// noConnection is the exit status of ssh when it cannot run a command.
const noConnection = 255

// command starts a command if it is new. It returns nil if that is too late.
func (sh *share) command(call schema.GangCall) *command {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	c := sh.commands[call.Serial]
	if c == nil && !sh.over {
		ctx, stop := context.WithCancel(sh.ctx)
		c = &command{stop: stop, done: make(chan struct{})}
		sh.commands[call.Serial] = c
		sh.running.Go(func() {
			defer close(c.done)
			defer stop()
			c.answer = sh.run(ctx, call)
		})
	}
	if c != nil && call.Stop {
		c.stop()
	}
	return c
}

func (sh *share) run(ctx context.Context, call schema.GangCall) schema.GangAnswer {
	task := sh.task
	task.Command, task.Shell, task.MaxTime, task.Env = call.Command, "", 0, slices.Concat(task.Env, call.Env)
	outcome := sh.node.run(ctx, &task, sh.grant, sh.env)
	defer outcome.Output.Close()

	answer := schema.GangAnswer{Done: true, Exit: outcome.Exit}
	output := outcome.Output.Reader()
	answer.Stdout, answer.Stderr = relayed(output, outcome.Output.Stdout), relayed(output, outcome.Output.Stderr)
	if outcome.Err != nil {
		outcome.Reason = outcome.Err.Error()
	}
	if outcome.Exit == schema.NoExit || outcome.Err != nil {
		if answer.Exit = noConnection; outcome.Signal != 0 {
			answer.Exit = 128 + int(outcome.Signal)
		}
	}
	if outcome.Reason != "" {
		answer.Stderr = append(answer.Stderr, "salvo: on "+sh.node.Name+": "+outcome.Reason+"\n"...)
	}

	sh.mu.Lock()
	defer sh.mu.Unlock()
	used := &sh.used
	used.UserCPU, used.SystemCPU, used.MaxRSS = used.UserCPU+outcome.UserCPU, used.SystemCPU+outcome.SystemCPU, max(used.MaxRSS, outcome.MaxRSS)
	if outcome.Ended == process.OutOfMemory {
		used.OutOfMemory = outcome.Reason
	}
	return answer
}

// relayed reads a stream of a size, and returns as much of it as one answer carries.
func relayed(output io.Reader, size int64) []byte {
	kept, _ := io.ReadAll(io.LimitReader(output, min(size, maxRelayed)))
	if cut, _ := io.CopyN(io.Discard, output, size-int64(len(kept))); cut > 0 {
		kept = append(kept, "\n[salvo: the rest of this command's output is cut]\n"...)
	}
	return kept
}

// end returns once no process of the attempt is left on this host.
func (sh *share) end() {
	sh.ending.Do(func() {
		defer close(sh.ended)
		sh.mu.Lock()
		sh.over = true
		sh.mu.Unlock()
		stopped, finished := sh.ctx.Err() != nil, make(chan struct{})
		go func() {
			sh.running.Wait()
			close(finished)
		}()
		if stopped {
			<-finished // they have the grace
		}
		select {
		case <-finished:
		case <-time.After(daemonsEndWithin):
		}
		sh.stop()
		sh.folder.EndRanks()
		<-finished
		sh.folder.Close()
		sh.used.Done, sh.used.Stopped = true, stopped
	})
}
