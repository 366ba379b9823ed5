package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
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

// Await calls ended with the first row after the row boundary from that settles
// each task in ids. It takes each such task out of ids, and returns when none is
// left.
func Await(ctx context.Context, dir *jobdir.Dir, from int64, ids *roaring.Bitmap, scope tally.Scope, ended func(*schema.Result) error) error {
	for wait := time.Duration(0); ; wait = min(2*wait+time.Millisecond, lookEvery) {
		if err := sleep(ctx, wait); err != nil {
			return err
		}
		live := dir.Live() // first: a job writes its last rows before it lets go
		var err error
		from, err = tasklog.Scan(dir.Files().Log, from, func(r *schema.Result) error {
			if !scope.Settles(r) || !ids.CheckedRemove(uint32(r.ID)) {
				return nil
			}
			wait = 0
			return ended(r)
		})
		switch {
		case err != nil, ids.IsEmpty():
			return err
		case !live:
			return ErrStopped
		}
	}
}

// LogEnd returns a row boundary at the present end of the task log.
func LogEnd(dir *jobdir.Dir) (int64, error) {
	file, err := os.Open(dir.Files().Log)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	end, err := file.Seek(0, io.SeekEnd)
	for block := make([]byte, 64<<10); end > 0 && err == nil; {
		start := max(end-int64(len(block)), 0)
		var n int
		n, err = file.ReadAt(block[:end-start], start)
		if i := bytes.LastIndexByte(block[:n], '\n'); i >= 0 {
			return start + int64(i) + 1, nil
		}
		end = start
	}
	return 0, err
}

// Awaited is a set of tasks that were given to a job, and where their rows will be.
type Awaited struct {
	Dir   *jobdir.Dir
	From  int64           // LogEnd from before the job got the tasks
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
