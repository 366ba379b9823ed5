package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/broker"
	"salvo/internal/cluster/submit"
	"salvo/internal/input/sweep"
	"salvo/internal/store/jobdir"
	"salvo/schema"
)

// Steer makes a request of the live job. It gives ErrNotLive, with nothing
// done, if the job has ended or ends first, unless the request was to end it.
func Steer(ctx context.Context, dir *jobdir.Dir, request schema.Request) (schema.Answer, error) {
	for asked := false; ; asked = true {
		conn, err := Dial(ctx, dir)
		if asked && errors.Is(err, ErrNotLive) && request.Verb == schema.VerbCancel && request.Filter.IsZero() {
			return schema.Answer{}, nil // an idle job can stop before its answer has been read
		} else if err != nil {
			return schema.Answer{}, err
		}
		answer, err := broker.Steer.Ask(ctx, conn, request)
		conn.Close()
		switch {
		case errors.Is(err, broker.ErrGone), err == nil && answer.Ending:
		case err != nil:
			return answer, fmt.Errorf("%s: %w", request.Verb, err)
		default:
			return answer, nil
		}
		if err := WaitToRetry(ctx); err != nil {
			return schema.Answer{}, err
		}
	}
}

// Close lets an open job end once its tasks are done. One that is not running
// is no longer open when it is resumed. What was read of a pipe that was cut off
// counts as all of it from then on.
func Close(ctx context.Context, dir *jobdir.Dir) error {
	return steerOrStore(ctx, dir, schema.Request{Verb: schema.VerbClose}, func(settings *jobdir.Settings) {
		settings.Close()
		if input, err := sweep.DecodeInput(settings.Input); err == nil && input != nil && !input.Repeatable(settings.Folder) {
			settings.Unread = false
		}
	})
}

// CancelTasks ends tasks that the job has accepted. A job that is not running does so at its next start.
func CancelTasks(ctx context.Context, dir *jobdir.Dir, ids *roaring.Bitmap) error {
	if ids.IsEmpty() { // an empty filter would stop the job
		return nil
	}
	request := schema.Request{Verb: schema.VerbCancel}
	for first, end := range ids.Ranges() {
		request.Filter.IDs = append(request.Filter.IDs, schema.Range{First: uint64(first), Last: end - 1})
	}
	return steerOrStore(ctx, dir, request, func(settings *jobdir.Settings) { settings.Cancelled.Or(ids) })
}

// steerOrStore makes a request of the job if it is live, and else changes its settings to the same effect.
func steerOrStore(ctx context.Context, dir *jobdir.Dir, request schema.Request, change func(*jobdir.Settings)) error {
	for {
		if _, err := Steer(ctx, dir, request); !errors.Is(err, ErrNotLive) {
			return err
		}
		lock, err := lockUnlessLive(func() (*jobdir.Lock, error) { return dir.Lock(ctx, "") }, dir.Live)
		if err != nil {
			return err
		} else if lock == nil {
			continue
		}
		defer lock.Release()
		if !dir.Started() {
			return fmt.Errorf("the job has not started yet: %s it once it has", request.Verb)
		}
		stored, err := dir.Settings()
		if err != nil {
			return err
		}
		settings := stored.Clone()
		change(settings)
		return lock.Dir().SaveSettings(*settings)
	}
}

// AwaitEnd waits, for a while, until the start that holds the job has ended.
func AwaitEnd(ctx context.Context, dir *jobdir.Dir) {
	ctx, cancel := context.WithTimeout(ctx, endWithin)
	defer cancel()
	for holder := dir.Holder(); holder != "" && dir.Holder() == holder; {
		if WaitToRetry(ctx) != nil {
			return
		}
	}
}

// Cancelled tells what Cancel did.
type Cancelled struct {
	Draining  bool              // the job stops once its running tasks have ended
	Stopping  bool              // its tasks have been told to end, and some are taking their time
	BatchJobs []submit.BatchJob // removed from the scheduler's queue
}

// String tells the user.
func (c Cancelled) String() string {
	text, joint := "cancelled", ", and"
	if c.Draining {
		text = "the job stops when its running tasks have ended"
	} else if c.Stopping {
		text, joint = "the job is still stopping: its tasks have yet to end", ";"
	}
	var ids []string
	for _, job := range c.BatchJobs {
		ids = append(ids, job.ID)
	}
	if len(ids) > 0 {
		text += joint + " removed batch job " + strings.Join(ids, ", ")
	}
	return text
}

// Cancel stops a whole job and removes its batch jobs. With drain, a live job
// lets its running tasks end, and keeps its batch jobs. The coordinator is asked
// first, because a scheduler might end it with no warning.
func Cancel(ctx context.Context, dir *jobdir.Dir, drain bool, env []string) (Cancelled, error) {
	_, unheard := Steer(ctx, dir, schema.Request{Verb: schema.VerbCancel, Drain: drain})
	if unheard == nil && drain {
		return Cancelled{Draining: true}, nil
	}
	holder := dir.Holder()
	if unheard == nil {
		AwaitEnd(ctx, dir)
	}
	stopping, cancel := unheard == nil && holder != "" && dir.Holder() == holder, submit.Cancel
	if stopping {
		cancel = submit.CancelQueued
	}
	removed, err := cancel(ctx, dir.Path, env)
	if len(removed) == 0 {
		err = cmp.Or(unheard, err)
	}
	return Cancelled{BatchJobs: removed, Stopping: stopping}, err
}
