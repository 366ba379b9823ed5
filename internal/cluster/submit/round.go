package submit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/schema"
)

// RoundCommand is the subcommand with which a script runs a job that has
// worker jobs or further rounds. Scripts that wait in a queue rely on its name.
const RoundCommand = "batch-round"

// requeueStatus is the exit status at which HTCondor runs a batch job again.
// Its execute nodes can rarely submit.
const requeueStatus = 75

// Round is how one main batch job of a job ended.
type Round struct {
	Dir       string
	Env       []string
	Stopped   bool          // with tasks left
	OutOfTime bool          // it stopped by its own clock
	Warned    bool          // it got the scheduler's warning signal
	Signalled bool          // it stopped for that or another signal
	Progress  bool          // some task got its final row
	Walltime  time.Duration // that it had; 0 if not known
	Say       func(format string, args ...any)
}

// Close submits the next round if one is due, and removes the worker jobs that no later start can use.
// A status other than 0 is what the batch job must then exit with.
func (r Round) Close(ctx context.Context) (status int, err error) {
	rec, err := readRecord(r.Dir)
	if err != nil {
		return 0, err
	}
	next, status, err := r.resubmit(ctx, rec)
	// After a signal the scheduler may requeue this batch job. It does not tell in time, so the
	// running worker jobs stay, and leave by themselves if the queue has lost it.
	goesOn := next != "" || r.Stopped && r.Signalled && !rec.cancelled
	if !goesOn {
		err = errors.Join(err, appendRecord(r.Dir, entry{Over: true}))
	}
	if err := removeWorkers(ctx, r.Dir, r.Env, func(job BatchJob) bool { return !goesOn || job.State != Running }); err != nil {
		r.Say("worker jobs that are still queued will start and leave again: %v", err)
	}
	if next != "" && rec.Workers > 0 {
		r.renewArray(ctx, rec, next)
	}
	if next == "" {
		return status, err
	}
	if rec, err = readRecord(r.Dir); err == nil && rec.cancelled {
		_, err = Cancel(ctx, r.Dir, r.Env)
	}
	return status, err
}

// reopen gives a batch job that the scheduler has requeued its array of worker jobs again, if that has gone.
func (r Round) reopen(ctx context.Context, dir *jobdir.Dir) {
	rec, _ := readRecord(r.Dir) // Close tells if it cannot be read
	if rec.Workers == 0 || rec.cancelled {
		return
	}
	if last, err := dir.Run(); err != nil || last.Started.Equal(rec.Follows) || last.JobID != scheduler.JobID(r.Env) || last.Cause == schema.OutOfTime {
		return
	}
	queued, err := Queued(ctx, r.Dir, r.Env)
	if err == nil && !slices.ContainsFunc(queued, func(job BatchJob) bool { return job.Role == Workers && job.State != Ending }) {
		r.sendArray(ctx, rec, rec.Workers, "")
	}
}

// resubmit returns the batch job of the next round, or "" if none is due.
func (r Round) resubmit(ctx context.Context, rec record) (id string, status int, err error) {
	mains := rec.mains()
	// Grid Engine gives the same warning for qdel.
	due := r.Stopped && (r.OutOfTime || r.Warned && rec.Scheduler != scheduler.GridEngine)
	switch {
	case !due || rec.Resubmit == 0 || len(mains) == 0 || rec.cancelled:
		return "", 0, nil
	case !r.Progress:
		r.Say("not resubmitting: no task ended in this round; submit again with a longer --time")
		return "", 0, nil
	case len(mains) > rec.Resubmit:
		r.Say("not resubmitting: all %d rounds are used; submit again to carry on", len(mains))
		return "", 0, nil
	}
	next := mains[len(mains)-1]
	if rec.Scheduler == scheduler.HTCondor {
		status, err = requeueStatus, appendRecord(r.Dir, entry{Job: &next})
	} else {
		next, err = submission{dir: r.Dir, role: Main}.send(ctx, r.Env, rec.Scheduler, "")
	}
	if err != nil {
		return "", 0, fmt.Errorf("resubmit: %w", err)
	}
	r.Say("round %d of at most %d is batch job %s", len(mains)+1, rec.Resubmit+1, next.ID)
	return next.ID, status, nil
}

// RunEnd is how the job's start in a round ended.
type RunEnd struct {
	Status    int  // of salvo run
	Stopped   bool // with tasks left
	Signalled bool
	Stalled   bool // it gave up on the job's files, without which the round cannot be closed
}

// RunRound runs the job in path inside its main batch job, and then closes the
// round. run runs the job, with its pool if it has one. The status is what the batch job is to exit with.
func RunRound(ctx context.Context, path string, env []string, say func(format string, args ...any), run func(*Pool) RunEnd) (int, error) {
	if scheduler.Follows(env) {
		return run(nil).Status, nil
	}
	dir, err := jobdir.Create(path)
	if err != nil {
		return 0, err
	}
	before, err := tasksEnded(dir)
	if err != nil {
		return 0, err
	}
	pool, err := OpenPool(dir.Path, env)
	if err != nil {
		return 0, err
	}
	round := Round{Dir: dir.Path, Env: env, Say: say}
	round.reopen(ctx, dir)
	warned := make(chan os.Signal, 1)
	signal.Notify(warned, syscall.SIGUSR2)
	end := run(pool)
	status := end.Status
	if end.Stalled {
		return status, nil
	}
	if dir.Live() { // another run has the job, and these batch jobs may be that one's
		return status, nil
	}
	if round.Warned, round.Signalled = len(warned) > 0, end.Signalled; end.Stopped {
		stop, err := dir.Run()
		if err != nil {
			return 0, err
		}
		after, err := tasksEnded(dir)
		if err != nil {
			return 0, err
		}
		round.Stopped, round.OutOfTime = true, stop.Cause == schema.OutOfTime
		if round.Progress = after != before; !stop.Deadline.IsZero() {
			round.Walltime = stop.Deadline.Sub(stop.Started)
		}
	}
	requeue, err := round.Close(ctx)
	if err != nil {
		say("%v", err)
	}
	if requeue != 0 {
		status = requeue
	}
	return status, nil
}

// tasksEnded returns how many tasks have a final row, also those since removed from the input.
func tasksEnded(dir *jobdir.Dir) (uint64, error) {
	settings, err := dir.Settings()
	if err != nil {
		return 0, err
	}
	settings.Removed = nil
	counted, err := tally.Load(dir.Files(), settings.Scope())
	if err != nil {
		return 0, err
	}
	return counted.Counts().Done, nil
}
