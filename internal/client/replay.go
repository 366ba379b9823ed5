package client

import (
	"context"
	"errors"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/cluster/submit"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// Replayed is a live job's answer to a replay.
type Replayed struct {
	schema.Answer
	dir  *jobdir.Dir
	from tasklog.Mark
}

// Replay asks the live job to run tasks again. It gives ErrNotLive as Steer does.
func Replay(ctx context.Context, dir *jobdir.Dir, request schema.Request) (Replayed, error) {
	from, err := LogEnd(dir)
	if err != nil {
		return Replayed{}, err
	}
	answer, err := Steer(ctx, dir, request)
	return Replayed{answer, dir, from}, err
}

// Awaited returns the tasks of a replay that selected some.
func (r Replayed) Awaited() (Awaited, error) {
	settings, err := r.dir.Settings()
	if err != nil {
		return Awaited{}, err
	} else if len(settings.Replays) < r.Replay {
		return Awaited{}, errors.New("cannot wait: this host does not see the job's latest settings")
	}
	scope := tally.Scope{Replays: settings.Scope().Replays[:r.Replay]}
	return Awaited{r.dir, r.from, settings.Replays[r.Replay-1].IDs.Clone(), scope}, nil
}

// StartsInQueue reports whether a replay or a resume that is asked for in env should be submitted, if the job is not
// live: the job was submitted, and env is not that of a batch job.
func StartsInQueue(dir *jobdir.Dir, env []string) (bool, error) {
	last, err := submit.LastRequest(dir.Path)
	return last.Flags != nil && scheduler.JobID(env) == "", err
}
