package cli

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

const lookForJobEvery = 100 * time.Millisecond

// errJobOver is no failure: the worker just came too late.
var errJobOver = errors.New("the job has already ended")

// findJob waits for the job to be live, and returns the way into it.
func (f *workerFlags) findJob(ctx context.Context, args []string) (broker.Access, error) {
	if f.access != "" {
		return broker.ReadAccess(f.access)
	}
	wait := time.Duration(f.wait)
	for giveUp := time.Now().Add(wait); ; {
		access, starting, err := f.lookForJob(args[0])
		if err == nil || errors.Is(err, errJobOver) || errors.Is(err, os.ErrPermission) || !starting && time.Now().After(giveUp) {
			return access, err
		}
		select {
		case <-ctx.Done():
			return access, ctx.Err()
		case <-time.After(lookForJobEvery):
		}
	}
}

func (f *workerFlags) lookForJob(path string) (access broker.Access, starting bool, err error) {
	dir, err := jobdir.Open(path)
	if err != nil {
		return access, false, err
	}
	_, _ = os.ReadDir(dir.Path) // NFS then forgets what it knew of the names in it
	access, err = broker.ReadAccess(dir.AccessPath())
	switch {
	case f.launched == "" || f.launched == anyStart:
	case err == nil && access.Start == f.launched:
		return access, false, nil
	default: // a later start has workers of its own
		return access, false, fmt.Errorf("this host does not see the start of %s that launched it", path)
	}
	if dir.Live() {
		return access, true, err
	}
	// One that was told to wait is a worker job, which may have left the queue late.
	if run, _ := dir.Run(); run.State == schema.Finished && f.waitGiven && !submit.Awaits(dir.Path, run) {
		return access, false, errJobOver
	}
	return access, false, fmt.Errorf("%s is not running", path)
}
