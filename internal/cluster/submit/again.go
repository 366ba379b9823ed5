package submit

import (
	"context"
	"slices"
	"time"

	"salvo/internal/input/check"
	"salvo/internal/store/jobdir"
)

// Request is what a submission asked for, kept so that a replay or more workers can ask for the same.
type Request struct {
	Flags   map[string][]string `json:"flags"` // those of submit that describe its batch jobs, as typed
	Largest check.Shape         `json:"largest"`
	MPI     []check.Shape       `json:"mpi,omitempty"`
}

// LastRequest returns the request with which the job in dir was last submitted. It has no Flags if there was none.
func LastRequest(dir string) (Request, error) {
	r, err := readRecord(dir)
	return r.Request, err
}

// WasSubmitted reports whether the job in dir has a request to repeat. It is for showing, so a record
// that cannot be read counts as none.
func WasSubmitted(dir string) bool {
	last, _ := LastRequest(dir)
	return last.Flags != nil
}

// latestAsk spares a scheduler that the whole site shares.
const latestAsk = 30 * time.Second

// AwaitEnd returns when the job has neither a coordinator nor a main batch job, or when ctx is done. It
// looks every so often while the job is live, and ever more seldom while it is not.
func AwaitEnd(ctx context.Context, dir *jobdir.Dir, env []string, every time.Duration) error {
	for since, asked := time.Now(), (time.Time{}); ; {
		if dir.Live() {
			since = time.Now()
		} else if time.Since(asked) >= min(time.Since(since)/4, latestAsk) {
			if asked = time.Now(); !mainMayCome(ctx, dir.Path, env) {
				return nil
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(max(time.Since(since)/10, every), latestAsk)):
		}
	}
}

// mainMayCome is false only if it is certain that the scheduler has no main batch job of the job in dir.
func mainMayCome(ctx context.Context, dir string, env []string) bool {
	before, err := readRecord(dir)
	if err != nil || len(before.mains()) == 0 { // it is being submitted
		return true
	}
	if before.over {
		return false
	}
	// One that is ending may be about to be requeued.
	queued, err := Queued(ctx, dir, env)
	if err != nil || slices.ContainsFunc(queued, isMain) {
		return true
	}
	after, err := readRecord(dir)
	return err != nil || !slices.Equal(before.mains(), after.mains())
}

func isMain(job BatchJob) bool { return job.Role == Main }

// mains returns the main batch jobs, one for each round.
func (r record) mains() []BatchJob {
	return slices.DeleteFunc(slices.Clone(r.jobs), func(job BatchJob) bool { return !isMain(job) })
}
