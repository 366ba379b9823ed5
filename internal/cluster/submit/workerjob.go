package submit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"salvo/internal/cluster/pool"
	"salvo/internal/cluster/scheduler"
	"salvo/internal/store/jobdir"
)

// RejoinWait is how long a worker job waits for the next start of its job. A requeued batch job
// waits about two minutes on Slurm, and a worker job that waits may hold the very node that it needs.
const RejoinWait = 10 * time.Minute

// pooledKey starts the keys of the grants that count against the budget. No other key has a small letter.
const pooledKey = "pool"

// gpuKey starts those of the pool's worker jobs for GPU tasks.
const gpuKey = pooledKey + "gpu"

// IsForGPUs reports whether the worker of a lineage was submitted for GPU tasks. Others would keep its GPUs idle.
func IsForGPUs(lineage string) bool { return strings.HasPrefix(lineage, gpuKey) }

func newLease(order pool.Order) Lease {
	if order.GPUs > 0 {
		return Lease{gpuKey + newKey(), order}
	}
	return Lease{pooledKey + newKey(), order}
}

// recordedWithin is how long a worker job of the pool waits to find itself in the record.
const recordedWithin = 30 * time.Second

// Lease is the part of the budget that is set aside for one worker job of the pool.
type Lease struct {
	Key string `json:"key"` // of its grant, and the lineage of its worker
	pool.Order
}

// TakeLease returns the lease of the worker job that env belongs to. Without one it must not run, since
// the budget knows nothing of it. That is also so when the scheduler runs it a second time.
func TakeLease(dir string, env []string) (Lease, error) {
	number := jobNumber.FindString(scheduler.JobID(env))
	for giveUp := time.Now().Add(recordedWithin); time.Now().Before(giveUp); time.Sleep(time.Second / 2) {
		r, err := readRecord(dir)
		if err != nil {
			return Lease{}, err
		}
		for _, job := range slices.Backward(r.jobs) {
			if job.Role != Pooled || jobNumber.FindString(job.ID) != number {
				continue
			}
			grants, err := Grants(dir)
			if _, used := grants[job.Lease.Key]; used {
				err = errors.New("this worker job has run before, and the pool submits another in its place")
			}
			return job.Lease, err
		}
	}
	return Lease{}, errors.New("the pool has no record of this worker job")
}

// AddWorkers submits the plan's worker jobs, and no main batch job, to a job that is live or queued.
func (p *Plan) AddWorkers(ctx context.Context, dir *jobdir.Dir, env []string) (BatchJob, error) {
	r, err := readRecord(p.Dir)
	if err != nil {
		return BatchJob{}, err
	} else if len(r.jobs) > 0 && r.Scheduler != p.Scheduler {
		return BatchJob{}, fmt.Errorf("the job's batch jobs are under %s, not %s", r.Scheduler, p.Scheduler)
	}
	after := ""
	if !dir.Live() {
		queued, err := Queued(ctx, p.Dir, env)
		if err != nil {
			return BatchJob{}, err
		}
		i := slices.IndexFunc(queued, func(job BatchJob) bool { return isMain(job) && job.State != Ending })
		if i < 0 {
			return BatchJob{}, errors.New("the job is neither running nor queued, so workers would have nothing to join: submit it with --workers")
		}
		after = queued[i].ID
	}
	if len(r.jobs) == 0 {
		err = appendRecord(p.Dir, entry{Terms: &terms{Scheduler: p.Scheduler, Place: jobdir.PlaceOf(p.Dir), Request: r.Request}})
	}
	if err = errors.Join(err, p.write(Added)); err != nil {
		return BatchJob{}, err
	}
	return submission{dir: p.Dir, role: Added, after: after}.send(ctx, env, p.Scheduler, p.Folder)
}

// AwaitAbandoned is AwaitEnd for a worker job. It then removes the worker jobs that a killed main batch job
// has left in the queue. That may include the caller's own array.
func AwaitAbandoned(ctx context.Context, dir *jobdir.Dir, env []string) error {
	before, _ := readRecord(dir.Path) // those of a later submission are not abandoned
	if err := AwaitEnd(ctx, dir, env, time.Second); err != nil {
		return err
	}
	own := jobNumber.FindString(scheduler.JobID(env))
	// If this fails, each does the same when it starts.
	_ = removeWorkers(ctx, dir.Path, env, func(job BatchJob) bool {
		return jobNumber.FindString(job.ID) != own && (job.State != Running || job.Role.isArray()) &&
			slices.ContainsFunc(before.jobs, func(known BatchJob) bool { return known.ID == job.ID })
	})
	return nil
}

// removeWorkers removes the chosen worker jobs. It runs no command if the job has had none.
func removeWorkers(ctx context.Context, dir string, env []string, chosen func(BatchJob) bool) error {
	r, err := readRecord(dir)
	if err == nil && len(r.mains()) < len(r.jobs) {
		_, err = removeAll(ctx, dir, env, func(job BatchJob) bool { return !isMain(job) && chosen(job) })
	}
	return err
}

// EndAdded removes the worker jobs that AddWorkers has given a start that is no round. After a signal
// the running ones stay, as in Round.Close.
func EndAdded(ctx context.Context, dir string, env []string, signalled bool) error {
	return removeWorkers(ctx, dir, env, func(job BatchJob) bool { return job.Role == Added && (!signalled || job.State != Running) })
}
