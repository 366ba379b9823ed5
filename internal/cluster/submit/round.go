package submit

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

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
	Stopped   bool // with tasks left
	OutOfTime bool // it stopped by its own clock
	Warned    bool // it got the scheduler's warning signal
	Progress  bool // some task got its final row
	Say       func(format string, args ...any)
}

// Close removes the round's worker jobs and, if one is due, submits the next
// round. A status other than 0 is what the batch job must then exit with.
func (r Round) Close(ctx context.Context) (status int, err error) {
	rec, err := readRecord(r.Dir)
	if err != nil {
		return 0, err
	}
	if rec.Workers > 0 {
		if _, err := removeAll(ctx, r.Dir, r.Env, func(job BatchJob) bool { return job.Role == Workers }); err != nil {
			r.Say("worker jobs that are still queued will start and leave again: %v", err)
		}
	}
	mains := rec.mains()
	// Grid Engine gives the same warning for qdel.
	due := r.Stopped && (r.OutOfTime || r.Warned && rec.Scheduler != scheduler.GridEngine)
	switch {
	case !due || rec.Resubmit == 0 || len(mains) == 0 || rec.cancelled:
		return 0, nil
	case !r.Progress:
		r.Say("not resubmitting: no task ended in this round; submit again with a longer --time")
		return 0, nil
	case len(mains) > rec.Resubmit:
		r.Say("not resubmitting: all %d rounds are used; submit again to carry on", len(mains))
		return 0, nil
	}
	next := mains[len(mains)-1]
	if rec.Scheduler == scheduler.HTCondor {
		status, err = requeueStatus, appendRecord(r.Dir, entry{Job: &next})
	} else {
		next, err = submission{dir: r.Dir, role: Main}.send(ctx, r.Env, rec.Scheduler, "")
	}
	if err != nil {
		return 0, fmt.Errorf("resubmit: %w", err)
	}
	r.Say("round %d of at most %d is batch job %s", len(mains)+1, rec.Resubmit+1, next.ID)
	if rec.Workers > 0 {
		if _, err := (submission{r.Dir, Workers, next.ID}).send(ctx, r.Env, rec.Scheduler, ""); err != nil {
			r.Say("it has no worker jobs: %v", err)
		}
	}
	if rec, err = readRecord(r.Dir); err == nil && rec.cancelled {
		_, err = Cancel(ctx, r.Dir, r.Env)
	}
	return status, err
}

// RunRound runs the job in path inside its main batch job, and then closes the
// round. run runs the job, and says whether it stopped with tasks left. The
// status is what the batch job is to exit with. stalled says whether the run gave up
// on the job's files, without which the round cannot be closed.
func RunRound(ctx context.Context, path string, env []string, say func(format string, args ...any), run func() (status int, stopped bool), stalled func() bool) (int, error) {
	if scheduler.Follows(env) {
		status, _ := run()
		return status, nil
	}
	dir, err := jobdir.Create(path)
	if err != nil {
		return 0, err
	}
	before, err := tasksEnded(dir)
	if err != nil {
		return 0, err
	}
	warned := make(chan os.Signal, 1)
	signal.Notify(warned, syscall.SIGUSR2)
	status, stopped := run()
	if stalled() {
		return status, nil
	}
	if dir.Live() { // another run has the job, and these batch jobs may be that one's
		return status, nil
	}
	round := Round{Dir: dir.Path, Env: env, Warned: len(warned) > 0, Say: say}
	if stopped {
		stop, err := dir.Run()
		if err != nil {
			return 0, err
		}
		after, err := tasksEnded(dir)
		if err != nil {
			return 0, err
		}
		round.Stopped, round.OutOfTime = true, stop.Cause == schema.OutOfTime
		round.Progress = after != before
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
