package submit

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/store/jobdir"
)

// State is a batch job's state in the same words for every scheduler.
type State string

// The states of a batch job.
const (
	Waiting State = "queued"
	Running State = "running"
	Held    State = "held" // or suspended, or in error: it waits for somebody
	Ending  State = "ending"

	gone State = ""
)

// statePrecedence orders the states that an array's elements may be in at once.
// The array as a whole has the latest of them in this list.
var statePrecedence = []State{gone, Ending, Held, Waiting, Running}

// BatchJob is one job, or one array, in a scheduler's queue.
type BatchJob struct {
	Scheduler  string `json:"scheduler"`
	ID         string `json:"id"`
	Role       Role   `json:"role"`
	State      State  `json:"state"`
	SubmitHost string `json:"submit_host"`
	Lease      Lease  `json:"lease,omitzero"` // of a worker job of the pool
}

// Queued returns those batch jobs of the job in dir that the scheduler still
// has. It runs no command for a job that was never submitted.
func Queued(ctx context.Context, dir string, env []string) ([]BatchJob, error) {
	r, err := readRecord(dir)
	if err != nil || len(r.jobs) == 0 {
		return nil, err
	}
	d, err := dialectOf(r.Scheduler)
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(r.jobs))
	for i, job := range r.jobs {
		ids[i] = job.ID
	}
	states, err := d.states(ctx, scheduler.ClientEnv(env), ids)
	if err != nil {
		return nil, fmt.Errorf("ask about the batch jobs submitted on %s: %w", r.jobs[0].SubmitHost, err)
	}
	var queued []BatchJob
	for _, job := range r.jobs {
		if job.State = states[job.ID]; job.State != gone {
			queued = append(queued, job)
			delete(states, job.ID)
		}
	}
	return queued, nil
}

// StateOf asks a scheduler about one batch job. The state is empty for one that it does not have.
func StateOf(ctx context.Context, batch jobdir.Batch, env []string) (State, error) {
	d, err := dialectOf(batch.Scheduler)
	if err != nil {
		return gone, err
	}
	states, err := d.states(ctx, scheduler.ClientEnv(env), []string{batch.ID})
	return states[batch.ID], err
}

// Cancel removes all batch jobs of the job in dir, returns them, and keeps any
// from submitting another round.
func Cancel(ctx context.Context, dir string, env []string) ([]BatchJob, error) {
	return cancel(ctx, dir, env, func(BatchJob) bool { return true })
}

// CancelQueued is Cancel for a job that is stopping by itself. Its running batch jobs are left to end with
// it, since the scheduler would cut its tasks' grace short.
func CancelQueued(ctx context.Context, dir string, env []string) ([]BatchJob, error) {
	return cancel(ctx, dir, env, func(job BatchJob) bool { return job.State != Running })
}

func cancel(ctx context.Context, dir string, env []string, chosen func(BatchJob) bool) ([]BatchJob, error) {
	if r, err := readRecord(dir); err != nil || len(r.jobs) == 0 {
		return nil, err
	}
	// The cancel is recorded before the removal. A round that submits meanwhile reads
	// the record again, and removes what it has submitted.
	if err := appendRecord(dir, entry{Cancelled: true}); err != nil {
		return nil, err
	}
	return removeAll(ctx, dir, env, chosen)
}

// removeAll removes the chosen batch jobs, the newest first so that none is
// released by the end of the one it waits for.
func removeAll(ctx context.Context, dir string, env []string, chosen func(BatchJob) bool) ([]BatchJob, error) {
	jobs, err := Queued(ctx, dir, env)
	if err != nil {
		return nil, err
	}
	jobs = slices.DeleteFunc(jobs, func(job BatchJob) bool { return job.State == Ending || !chosen(job) })
	refusals := map[string]error{}
	for _, job := range slices.Backward(jobs) {
		if err := remove(ctx, env, job); err != nil {
			refusals[job.ID] = fmt.Errorf("remove batch job %s: %w", job.ID, err)
		}
	}
	if len(refusals) == 0 {
		return jobs, nil
	}
	// A scheduler also refuses to remove a job that has just ended by itself.
	left, err := Queued(ctx, dir, env)
	for _, job := range left {
		if job.State != Ending {
			err = errors.Join(err, refusals[job.ID])
		}
	}
	return jobs, err
}

func remove(ctx context.Context, env []string, job BatchJob) error {
	d, err := dialectOf(job.Scheduler)
	if err == nil {
		_, err = scheduler.ClientEnv(env).Run(ctx, scheduler.Command{Argv: d.remove(job.ID)})
	}
	return err
}

var jobNumber = regexp.MustCompile(`^\d+`)

// readStates reads a listing whose lines begin with a job's number, whatever
// follows it there: listings shorten ids, and add an array's indexes.
func readStates(listing string, ids []string, stateOf func(words []string) State) map[string]State {
	byNumber := map[string]string{}
	for _, id := range ids {
		byNumber[jobNumber.FindString(id)] = id
	}
	states := map[string]State{}
	for line := range strings.Lines(listing) {
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		if id, ours := byNumber[jobNumber.FindString(words[0])]; ours {
			if state := stateOf(words); slices.Index(statePrecedence, state) > slices.Index(statePrecedence, states[id]) {
				states[id] = state
			}
		}
	}
	return states
}
