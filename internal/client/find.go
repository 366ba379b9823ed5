package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"salvo/broker"
	"salvo/internal/cluster/submit"
	"salvo/internal/store/jobdir"
	"salvo/schema"
)

// A worker looks for its job after a tenth of the time that it has waited, within these bounds. Many
// worker jobs may wait for hours, and each look costs the file server several operations.
const soonestLook, latestLook = 50 * time.Millisecond, 10 * time.Second

// glanceFor is short, since NFS may go on saying that a file is missing until its folder is read.
const glanceFor = time.Second

// ErrJobOver is no failure: the worker just came too late.
var ErrJobOver = errors.New("the job has already ended")

// AnyStart as Search.Launched is for a node that the scheduler itself started.
const AnyStart = "any"

// Search is how a worker looks for its job.
type Search struct {
	Path      string        // of the job, as jobdir.Open takes it
	Launched  string        // the start of the job that launched the worker, or ""
	Wait      time.Duration // for the job to start
	WaitGiven bool          // the user chose Wait, as for a worker job
}

// Find waits for the job to be live, and returns the way into it.
func (s Search) Find(ctx context.Context) (broker.Access, error) {
	if access, found := s.glance(ctx); found {
		return access, nil
	}
	for began := time.Now(); ; {
		access, starting, err := s.look()
		if err == nil || errors.Is(err, ErrJobOver) || errors.Is(err, os.ErrPermission) || !starting && time.Since(began) > s.Wait {
			return access, err
		}
		select {
		case <-ctx.Done():
			return access, ctx.Err()
		case <-time.After(min(max(time.Since(began)/10, soonestLook), latestLook)):
		}
	}
}

// glance reads only the access file, which is all that a worker needs of the start that launched it.
// A thousand may be launched at once, and a moment before the file is there.
func (s Search) glance(ctx context.Context) (broker.Access, bool) {
	for began := time.Now(); s.Launched != "" && s.Launched != AnyStart; {
		access, err := broker.ReadAccess((&jobdir.Dir{Path: s.Path}).AccessPath())
		if !errors.Is(err, os.ErrNotExist) || time.Since(began) > min(s.Wait, glanceFor) || sleep(ctx, soonestLook) != nil {
			return access, access.Start == s.Launched
		}
	}
	return broker.Access{}, false
}

func (s Search) look() (access broker.Access, starting bool, err error) {
	dir, err := OpenNow(s.Path)
	if err != nil {
		return access, false, err
	}
	_, _ = os.ReadDir(dir.Path) // NFS then forgets what it knew of the names in it
	holder := dir.Holder()
	access, err = accessOf(dir, holder)
	switch {
	case s.Launched == "" || s.Launched == AnyStart:
	case access.Start == s.Launched:
		return access, false, nil
	case errors.Is(err, errStarting) && holder != "":
	default: // a later start has workers of its own
		return access, false, fmt.Errorf("this host does not see the start of %s that launched it", s.Path)
	}
	if holder != "" {
		return access, true, err
	}
	// A worker that was given --wait is a worker job, which the queue may start after
	// the job has finished.
	if run, _ := dir.Run(); run.State == schema.Finished && s.WaitGiven && !submit.SubmittedSince(dir.Path, run) {
		return access, false, ErrJobOver
	}
	return access, false, fmt.Errorf("%s is not running", s.Path)
}
