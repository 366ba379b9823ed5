package submit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"salvo/internal/store/jobdir"
	"salvo/schema"
)

// ErrQueued means that the scheduler still has a main batch job of the job. The
// error that wraps it goes on with that batch job's state and id.
var ErrQueued = errors.New("the job is already")

// InputFile is the file in the job directory that has what was on stdin.
const InputFile = "batch.input"

// KeepStdin copies a stream into a nameless file, so that it can be checked now
// and stored for the batch job afterwards.
func KeepStdin(stdin io.Reader) (*os.File, error) {
	file, err := os.CreateTemp("", "salvo-submit-")
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(file, stdin)
	_, seekErr := file.Seek(0, io.SeekStart)
	if err = errors.Join(os.Remove(file.Name()), err, seekErr); err != nil {
		file.Close()
		return nil, fmt.Errorf("keep stdin: %w", err)
	}
	return file, nil
}

// PrepareDir makes the job directory ready for a batch job, unless it has one. watch
// gives the directory its jobdir.Witness. stdin is nil for a replay or a resume, which take no input.
func (p *Plan) PrepareDir(ctx context.Context, env []string, stdin *os.File, fresh bool, watch func(*jobdir.Dir), say func(format string, args ...any)) error {
	dir, err := jobdir.Create(p.Dir)
	if err != nil {
		return err
	}
	if err := dir.CheckPrivate(ctx); err != nil {
		return err
	}
	queued, err := Queued(ctx, dir.Path, env)
	if err != nil {
		say("%v", err) // they may be another cluster's; the lock still keeps two runs apart
	}
	for _, job := range queued {
		if job.Role == Main && job.State != Ending {
			return fmt.Errorf("%w %s as batch job %s", ErrQueued, job.State, job.ID)
		}
	}
	watch(dir)
	lock, err := dir.LockFor(ctx, jobdir.Claimant{JobID: "submit", Say: say})
	if err != nil {
		return err
	}
	defer lock.Release()
	if fresh {
		_ = removeWorkers(ctx, dir.Path, env, func(BatchJob) bool { return true }) // their grants go aside with the old job, and Submit tries again
		if aside, err := lock.Dir().MoveAside(); err != nil {
			return err
		} else if aside != "" {
			say("moved the old job to %s", aside)
		}
	}
	if err := dir.CheckFiles(); err != nil {
		return err
	}
	if last, err := dir.Run(); err == nil {
		if p.Follows = last.Started; last.State == schema.Finished && stdin != nil {
			say("the job has finished before, so only new tasks will run; --fresh starts over")
		}
	}
	if p.Stdin == "" {
		return nil
	}
	kept, err := os.Create(p.Stdin)
	if err != nil {
		return err
	}
	_, seekErr := stdin.Seek(0, io.SeekStart)
	_, err = io.Copy(kept, stdin)
	return errors.Join(seekErr, err, kept.Sync(), kept.Close()) // the record of the submission syncs the folder
}
