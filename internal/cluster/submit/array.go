package submit

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"salvo/internal/cluster/scheduler"
)

// ErrReplaced means that a worker job was still queued when a later round's array took its place.
var ErrReplaced = errors.New("leaving, as a later round has worker jobs of its own")

// GrantKey returns a new key for the grant of the worker job that env belongs to, which is not the pool's. It
// starts with the number of the array and a dash. The only error is ErrReplaced.
func GrantKey(dir string, env []string) (string, error) {
	r, _ := readRecord(dir) // without one, nothing has replaced it
	number := jobNumber.FindString(scheduler.JobID(env))
	if r.Scheduler == scheduler.Slurm { // each element has a job id of its own
		number = cmp.Or(scheduler.Environ(env).Get("SLURM_ARRAY_JOB_ID"), number)
	}
	own := slices.IndexFunc(r.jobs, func(job BatchJob) bool { return job.Role == Workers && jobNumber.FindString(job.ID) == number })
	if own >= 0 && slices.ContainsFunc(r.jobs[own:], isMain) {
		return "", ErrReplaced
	}
	return number + "-" + newKey(), nil
}

// renewArray gives the round in the batch job next as many worker jobs as were asked for. Those that are running
// stay, and count if they have half their time left. The queued ones could keep next from starting, so they go.
func (r Round) renewArray(ctx context.Context, rec record, next string) {
	queued, _ := Queued(ctx, r.Dir, r.Env) // Close has told if it cannot be read
	grants, _ := Grants(r.Dir)
	missing := rec.Workers
	for _, array := range queued {
		if array.Role != Workers || array.State != Running {
			continue
		}
		if array.Scheduler == scheduler.Slurm { // elsewhere, and if this fails, each leaves as it starts
			argv, number := onCluster("scancel", array.ID)
			_, _ = scheduler.ClientEnv(r.Env).Run(ctx, scheduler.Command{Argv: append(argv, "--state=PENDING", number)})
		}
		for key, grant := range grants {
			silent := time.Since(grant.Told)
			if strings.HasPrefix(key, jobNumber.FindString(array.ID)+"-") && grant.Open && silent < 2*renewGrantEvery && grant.Time+silent < r.limit(rec)/2 {
				missing--
			}
		}
	}
	if missing > 0 {
		r.sendArray(ctx, rec, missing, next)
	}
}

// limit returns the time limit of a worker job. Where the site chose it, the main batch job's is all there is to go by.
func (r Round) limit(rec record) time.Duration {
	if rec.Array != nil && rec.Array.Shape.Time > 0 {
		return rec.Array.Shape.Time
	}
	return r.Walltime
}

// sendArray submits so many worker jobs, to start once the batch job after has.
func (r Round) sendArray(ctx context.Context, rec record, workers int, after string) {
	var err error
	if rec.Array != nil {
		plan := *rec.Array
		plan.Workers, plan.Dir = workers, r.Dir
		if plan.Program, err = os.Executable(); err == nil {
			err = cmp.Or(plan.Complete(ctx, scheduler.ClientEnv(r.Env)), plan.write(Workers))
		}
	}
	if err == nil {
		_, err = submission{dir: r.Dir, role: Workers, after: after}.send(ctx, r.Env, rec.Scheduler, "")
	}
	if err != nil {
		r.Say("it has no new worker jobs: %v", err)
	}
}
