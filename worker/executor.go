package worker

import (
	"context"
	"time"

	"salvo/schema"
	"salvo/worker/process"
)

// Executor is how a worker runs tasks. The worker decides what starts when, and
// with which resources; the Executor knows nothing of the job or the broker.
// All its methods may be called concurrently.
type Executor interface {
	// Run runs one attempt, and returns once nothing of it is left running. When ctx
	// is done it asks the attempt to end, and ends it after the grace.
	Run(ctx context.Context, spec process.Spec) process.Outcome
	// SetGrace changes the grace, also for attempts that are in theirs.
	SetGrace(time.Duration)
	// Kill ends every running attempt at once.
	Kill()
	// Close kills what runs, and frees what the Executor holds.
	Close()
}

// Func is an Executor that calls a function in place of starting a process, and takes
// its result for the exit status. Benchmarks and tests use it to run all the rest.
type Func func(context.Context, *schema.Task) int

// Run calls f, which should return soon after ctx is done.
func (f Func) Run(ctx context.Context, spec process.Spec) process.Outcome {
	outcome := process.Outcome{Start: time.Now()}
	outcome.Exit = f(ctx, spec.Task)
	if outcome.Elapsed = time.Since(outcome.Start); ctx.Err() != nil {
		outcome.Ended = process.Stopped
	}
	return outcome
}

// SetGrace does nothing: a function cannot be killed.
func (Func) SetGrace(time.Duration) {}

// Kill does nothing.
func (Func) Kill() {}

// Close does nothing.
func (Func) Close() {}
