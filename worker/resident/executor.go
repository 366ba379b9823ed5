package resident

import (
	"context"
	"slices"
	"sync"
	"time"

	"salvo/schema"
	"salvo/worker/process"
)

const (
	// maxPerSlot is how many programs a slot keeps. The one that was used longest ago goes first.
	maxPerSlot = 3
	// maxIdle is how long a program is kept without a task. One that was given a named resource, such
	// as a licence, has maxIdleNamed: another node may be granted that next.
	maxIdle      = time.Minute
	maxIdleNamed = time.Second
	tidyEvery    = 500 * time.Millisecond
)

// Executor runs calls in resident programs, and other tasks as its Runner does. All its methods
// may be called concurrently.
type Executor struct {
	*process.Runner
	memory int64 // bytes that the node grants to tasks

	mu      sync.Mutex
	slots   map[int][]*program // the latest to be used is last
	claims  map[*claim]struct{}
	leaving int                // how many of those are of retired programs
	records map[string]*record // by the program's command
	tidier  *time.Timer        // nil while there is no program
	notes   []string
	living  sync.WaitGroup // the programs that have not been ended
}

// New returns an Executor for a node that grants so many bytes of memory.
func New(runner *process.Runner, memory int64) *Executor {
	return &Executor{Runner: runner, memory: memory, slots: map[int][]*program{}, claims: map[*claim]struct{}{}, records: map[string]*record{}}
}

// Run runs one attempt. No two may run at once with the same Slot.
func (e *Executor) Run(ctx context.Context, spec process.Spec) process.Outcome {
	if spec.Task.Resident == "" {
		if c := claimOf(spec); c != nil {
			e.makeRoom(c)
			defer e.release(c)
		}
		return e.Runner.Run(ctx, spec)
	}
	for {
		p, err := e.take(spec)
		if err != nil {
			return process.Outcome{Start: time.Now(), Exit: schema.NoExit, Err: process.Crowded(err)}
		}
		c := p.call(ctx, spec.Task, e.NewRecorder())
		outcome, again := c.outcome, c.missed && ctx.Err() == nil
		if e.finish(p, c, &outcome); !again {
			return outcome
		}
		outcome.Output.Close()
	}
}

// take returns the slot's program for a task, and starts it if need be.
func (e *Executor) take(spec process.Spec) (*program, error) {
	e.mu.Lock()
	kept := e.slots[spec.Slot]
	for i := len(kept) - 1; i >= 0; i-- {
		if p := kept[i]; p.suits(spec) {
			copy(kept[i:], kept[i+1:])
			kept[len(kept)-1], p.task = p, spec.Task.ID
			e.mu.Unlock()
			return p, nil
		}
	}
	if len(kept) >= maxPerSlot {
		e.retire(kept[0])
	}
	record := e.recordOf(spec.Task.Resident)
	e.mu.Unlock()

	c := claimOf(spec)
	e.makeRoom(c)
	p, err := start(e.Runner, spec, record)
	e.mu.Lock()
	defer e.mu.Unlock()
	if err != nil {
		delete(e.claims, c)
		e.retireIdle(func(*program) bool { return true }) // their descriptors may be what is lacking
		return nil, err
	}
	p.claim, p.task = c, spec.Task.ID
	e.slots[spec.Slot] = append(e.slots[spec.Slot], p)
	e.living.Add(1)
	if e.tidier == nil {
		e.tidier = time.AfterFunc(tidyEvery, e.tidy)
	}
	return p, nil
}

// finish takes a program back after a call.
func (e *Executor) finish(p *program, c *call, outcome *process.Outcome) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.judge(p, c, outcome)
	if p.task, p.idleSince = 0, outcome.Start.Add(outcome.Elapsed); p.spent {
		e.retire(p)
	}
}

// retire has an idle program ended. The caller holds mu.
func (e *Executor) retire(p *program) {
	e.slots[p.spec.Slot] = slices.DeleteFunc(e.slots[p.spec.Slot], func(other *program) bool { return other == p })
	if p.claim != nil {
		p.claim.leaving = p.ended
		e.leaving++
	}
	go func() {
		defer e.living.Done()
		p.end()
		e.release(p.claim)
	}()
}

// retireIdle retires those of the idle programs that match. The caller holds mu.
func (e *Executor) retireIdle(match func(*program) bool) {
	for _, kept := range e.slots {
		for _, p := range slices.Clone(kept) {
			if p.task == 0 && match(p) {
				e.retire(p)
			}
		}
	}
}

func (e *Executor) tidy() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.retireIdle(func(p *program) bool {
		idle, task := time.Since(p.idleSince), p.spec.Task
		return p.hasEnded() || idle > maxIdle || idle > maxIdleNamed && (task.Needs != "" || task.Shared != "")
	})
	e.tidier = nil
	for _, kept := range e.slots {
		if len(kept) > 0 {
			e.tidier = time.AfterFunc(tidyEvery, e.tidy)
			return
		}
	}
}

// Peek returns a piece of a running task's output, or the zero Piece.
func (e *Executor) Peek(question schema.Peek) schema.Piece {
	p := e.serving(question.ID)
	if p == nil {
		return e.Runner.Peek(question)
	}
	return p.peeks.Ask(question, func() bool { return e.serving(question.ID) == p }, p.waiter.Interrupt)
}

// serving returns the program that runs a task, or nil.
func (e *Executor) serving(task uint64) *program {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, kept := range e.slots {
		if i := slices.IndexFunc(kept, func(p *program) bool { return p.task == task }); i >= 0 {
			return kept[i]
		}
	}
	return nil
}

// EndPrograms ends the idle programs as gently as when their time is up, and waits for them. No
// task may be running.
func (e *Executor) EndPrograms() {
	e.mu.Lock()
	e.retireIdle(func(*program) bool { return true })
	e.mu.Unlock()
	e.living.Wait()
}

// Close kills what runs, and frees what the Executor holds.
func (e *Executor) Close() {
	e.Runner.Close()
	e.EndPrograms()
}
