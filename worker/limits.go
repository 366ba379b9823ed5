package worker

import (
	"fmt"

	"golang.org/x/sys/unix"

	"salvo/internal/node/host"
	"salvo/schema"
	"salvo/worker/spawn"
)

// sharedLimits are those that mean the same on every node. A scheduler sizes the
// limits on memory and CPU time to each node's grant, so those stay the node's.
var sharedLimits = []int{unix.RLIMIT_STACK, unix.RLIMIT_CORE, unix.RLIMIT_FSIZE, unix.RLIMIT_MEMLOCK, unix.RLIMIT_NOFILE}

// OwnLimits returns the limits that this process was started with, or nil if they cannot be read.
func OwnLimits() *schema.Limits {
	mask, known := host.Umask()
	openFiles, err := spawn.OpenFiles()
	if !known || err != nil {
		return nil
	}
	limits := &schema.Limits{Umask: mask, Soft: map[int]uint64{}}
	for _, resource := range sharedLimits {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil {
			limits.Soft[resource] = limit.Cur
		}
	}
	limits.Soft[unix.RLIMIT_NOFILE] = openFiles
	return limits
}

// adoptLimits passes limits on to this process's tasks, as far as the hard limits here allow.
func adoptLimits(limits *schema.Limits) error {
	unix.Umask(limits.Umask)
	for resource, soft := range limits.Soft {
		var limit unix.Rlimit
		err := unix.Getrlimit(resource, &limit)
		switch {
		case err != nil:
		case resource == unix.RLIMIT_NOFILE: // the worker itself needs all that it can get
			err = spawn.SetOpenFiles(soft)
		case resource == unix.RLIMIT_MEMLOCK && soft < limit.Cur: // a login node's low limit would break MPI over InfiniBand
		default:
			limit.Cur = min(soft, limit.Max)
			err = unix.Setrlimit(resource, &limit)
		}
		if err != nil {
			return fmt.Errorf("take on the limits of salvo run: %w", err)
		}
	}
	return nil
}
