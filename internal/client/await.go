package client

import (
	"context"
	"errors"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// lookEvery is the longest wait between two looks at the task log.
const lookEvery = 200 * time.Millisecond

// ErrStopped means that a job is not running, and some tasks have not ended.
var ErrStopped = errors.New("the job is not running, and tasks are left")

// Await calls ended with the first row after the mark from that settles
// each task in ids. It takes each such task out of ids, and returns when none is
// left.
func Await(ctx context.Context, dir *jobdir.Dir, from tasklog.Mark, ids *roaring.Bitmap, scope tally.Scope, ended func(*schema.Result) error) error {
	for wait := time.Duration(0); ; wait = min(2*wait+time.Millisecond, lookEvery) {
		if err := sleep(ctx, wait); err != nil {
			return err
		}
		live := dir.Live() // first: a job writes its last rows before it lets go
		var err error
		from, err = tasklog.ScanAfter(dir.Files().Log, from, func(r *schema.Result) error {
			if !scope.Settles(r) || !ids.CheckedRemove(uint32(r.ID)) {
				return nil
			}
			wait = 0
			return ended(r)
		})
		switch {
		case errors.Is(err, tasklog.ErrRewritten): // by a start, so the rows have moved
			from = tasklog.Mark{}
		case err != nil, ids.IsEmpty():
			return err
		case !live:
			return ErrStopped
		}
	}
}

// LogEnd marks the present end of the task log.
func LogEnd(dir *jobdir.Dir) (tasklog.Mark, error) { return tasklog.End(dir.Files().Log) }

// Awaited is a set of tasks that were given to a job, and where their rows will be.
type Awaited struct {
	Dir   *jobdir.Dir
	From  tasklog.Mark    // LogEnd from before the job got the tasks
	IDs   *roaring.Bitmap // Wait leaves in it those that have not ended
	Scope tally.Scope     // which tells a replay's rows from earlier ones
}

// Wait returns, once the tasks have ended, how many did not succeed.
func (w Awaited) Wait(ctx context.Context) (failed uint64, err error) {
	err = Await(ctx, w.Dir, w.From, w.IDs, w.Scope, func(r *schema.Result) error {
		if r.Status != schema.Success {
			failed++
		}
		return nil
	})
	return failed, err
}
