package producer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/client"
	"salvo/internal/input/taskfile"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/query"
	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// ErrStopped ends the Results of tasks that a job has left, because it stopped.
var ErrStopped = client.ErrStopped

// Job is a handle on one job, live or not. It is safe for concurrent use.
type Job struct {
	dir    *jobdir.Dir
	log    *query.Log
	lastID atomic.Uint64 // that Add has returned

	mu    sync.Mutex
	adder client.Adder
	lines int64
}

// Open finds the job directory at path, or beside the task file at path.
func Open(ctx context.Context, path string) (*Job, error) {
	dir, err := client.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	return &Job{dir: dir, log: query.New(dir.Files()), adder: client.Adder{Dir: dir, Env: os.Environ()}}, nil
}

// Add adds tasks, each one line of a task file such as "cores=4 ./fit 7", and
// returns their ids. Once it returns they are on disk, and survive any crash.
// If a line is invalid it adds none. After any other error, the ids are those of
// the first tasks, which were added. The tasks run in this program's current folder.
func (j *Job) Add(ctx context.Context, tasks ...string) ([]uint64, error) {
	return j.AddIn(ctx, "", tasks...)
}

// AddIn is Add for tasks that run in folder, where their own relative dir= starts too.
func (j *Job) AddIn(ctx context.Context, folder string, tasks ...string) ([]uint64, error) {
	folder, err := client.TaskFolder(folder)
	if err != nil {
		return nil, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.adder.Folder = folder
	lines := make([]schema.Line, len(tasks))
	for i, text := range tasks {
		line, err := readLine(text)
		if err != nil {
			return nil, fmt.Errorf("task %d of %d: %w", i+1, len(tasks), err)
		}
		line.Number = j.lines + int64(i) + 1
		lines[i] = line
	}
	added, err := j.adder.AddInOrder(ctx, lines)
	ids := make([]uint64, 0, len(lines))
	for _, id := range added {
		ids = append(ids, uint64(id))
		j.lastID.Store(max(j.lastID.Load(), uint64(id)))
	}
	j.lines += int64(len(ids))
	return ids, err
}

func readLine(text string) (schema.Line, error) {
	reader, lines := taskfile.NewReader(strings.NewReader(text)), make([]schema.Line, 2)
	if _, err := reader.Read(lines[:1]); errors.Is(err, io.EOF) {
		return lines[0], errors.New("it holds no command")
	} else if err != nil {
		return lines[0], err
	}
	if _, err := reader.Read(lines[1:]); !errors.Is(err, io.EOF) {
		return lines[0], errors.New("it has more than one line")
	}
	if lines[0].Fault != "" {
		return lines[0], errors.New(lines[0].Fault)
	}
	_, err := taskfile.Parse(lines[0].Text, schema.Task{})
	return lines[0], err
}

// Quote returns text as one word of a command, whatever it holds.
func Quote(text string) string { return taskfile.Quote(text) }

// Results yields the final result of each task, first of those that have ended
// and then of the others as they do. An error is the last thing yielded.
func (j *Job) Results(ctx context.Context, ids ...uint64) iter.Seq2[schema.Result, error] {
	return func(yield func(schema.Result, error) bool) {
		enough := errors.New("the caller has enough")
		err := j.results(ctx, ids, func(r *schema.Result) error {
			if !yield(*r, nil) {
				return enough
			}
			return nil
		})
		if err != nil && !errors.Is(err, enough) {
			yield(schema.Result{}, err)
		}
	}
}

func (j *Job) results(ctx context.Context, ids []uint64, each func(*schema.Result) error) error {
	left, filter := roaring.New(), schema.Filter{}
	for _, id := range ids {
		if id == 0 || id > jobdir.MaxTasks {
			return fmt.Errorf("%d is no task's id", id)
		}
		left.Add(uint32(id))
		if n := len(filter.IDs); n > 0 && filter.IDs[n-1].Last+1 == id {
			filter.IDs[n-1].Last = id
		} else {
			filter.IDs = append(filter.IDs, schema.Range{First: id, Last: id})
		}
	}
	if len(ids) == 0 {
		return nil
	}
	from, err := client.LogEnd(j.dir)
	if err != nil {
		return err
	}
	settings, err := j.dir.Settings()
	if err != nil {
		return err
	}
	scope := settings.Scope()
	if err := j.checkIDs(ctx, left, settings); err != nil {
		return err
	}
	err = j.log.Each(ctx, scope, query.Query{Filter: filter}, func(r *schema.Result) error {
		if !scope.Settles(r) || !left.CheckedRemove(uint32(r.ID)) {
			return nil
		}
		return each(r)
	})
	if err != nil {
		return err
	}
	return client.Await(ctx, j.dir, from, left, scope, each)
}

// checkIDs refuses tasks that would be waited for in vain.
func (j *Job) checkIDs(ctx context.Context, ids *roaring.Bitmap, settings jobdir.Settings) error {
	var removed uint64
	if settings.Removed != nil {
		if gone := roaring.And(ids, settings.Removed); !gone.IsEmpty() {
			return fmt.Errorf("task %d was removed from the job's input", gone.Minimum())
		}
		removed = settings.Removed.GetCardinality()
	}
	if highest := uint64(ids.Maximum()); highest > j.lastID.Load() {
		run, err := client.Run(ctx, j.dir)
		// A total read from a live job's files may be a few seconds old.
		if err == nil && !run.Counting && highest > run.Total+removed && (!j.dir.Live() || time.Since(run.Updated) < time.Second) {
			return fmt.Errorf("%d is no task's id", highest)
		}
	}
	return nil
}

// Output copies what an attempt wrote.
func (j *Job) Output(result schema.Result, stdout, stderr io.Writer) error {
	pack := tasklog.NewPack(j.dir.Files().Pack)
	defer pack.Close()
	if err := pack.Copy(stdout, tasklog.Stdout(&result)); err != nil {
		return err
	}
	return pack.Copy(stderr, tasklog.Stderr(&result))
}

// CloseJob lets an open job end once its tasks are done, as salvo close does.
func (j *Job) CloseJob(ctx context.Context) error { return client.Close(ctx, j.dir) }

// Close releases the handle. The job goes on.
func (j *Job) Close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.adder.Close()
}
