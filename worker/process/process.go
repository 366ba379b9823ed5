package process

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"salvo/schema"
)

// Config is what all tasks of a Runner share.
type Config struct {
	Dir         string        // the job's folder; empty for the current one
	Env         []string      // KEY=value; its TMPDIR also takes large output
	Grace       time.Duration // from TERM to KILL
	OutputLimit int64         // bytes kept of a task's output; 0 for all
	Pipefail    bool          // a pipeline fails if any of its stages does
	JobUID      string        // tells this job's processes from other jobs'; see EndStrays
}

// Spec is one attempt to run.
type Spec struct {
	Task *schema.Task
	Env  []string // KEY=value, applied after Config.Env and before Task.Env
	CPUs []int    // to pin the task to; nil for none
	Slot int      // the lowest of those that it was granted
	GPUs []int    // the devices that it was granted

	Attachment *Attachment // nil for a task that reads nothing, and whose output is kept
}

// Cause says what ended a task.
type Cause uint8

// The causes. Exited also covers a signal that the Runner did not send, and a
// command that could not be started.
const (
	Exited Cause = iota
	TimedOut
	OutOfMemory
	Stopped
)

// Outcome is how an attempt went. The caller closes its Output.
type Outcome struct {
	Start              time.Time
	Elapsed            time.Duration
	UserCPU, SystemCPU time.Duration
	MaxRSS             int64 // bytes; 0 if the task was too small and too brief to measure
	// Exit is schema.NoExit if the task never started or a signal ended it,
	// except that it is 128 plus Signal where bash would have said so. It is never 0
	// if output was cut for want of room.
	Exit   int
	Signal syscall.Signal
	Ended  Cause
	Reason string // for people: a limit that was passed, why nothing started, or what a success hides
	Output Output
	// Err is no fault of the task: ErrCrowded, or why its output was not kept.
	Err error
}

// ErrCrowded means that a task was not started for want of descriptors,
// process ids or memory. It may start once others have ended.
var ErrCrowded = errors.New("no room to start another task")

// crowded returns an ErrCrowded if that is what err amounts to, or else nil.
func crowded(err error) error {
	var errno syscall.Errno
	if errors.As(err, &errno) {
		switch errno {
		case syscall.EAGAIN, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE, syscall.ENOSPC:
			return fmt.Errorf("%w: %w", ErrCrowded, err)
		}
	}
	return nil
}
