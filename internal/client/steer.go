package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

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
	for {
		if _, err := Steer(ctx, dir, schema.Request{Verb: schema.VerbClose}); !errors.Is(err, ErrNotLive) {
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
			return errors.New("the job has not started yet: close it once it has")
		}
		settings, err := dir.Settings()
		if err != nil {
			return err
		}
		settings.Close()
		if input, err := sweep.DecodeInput(settings.Input); err == nil && input != nil && !input.Repeatable(settings.Folder) {
			settings.Unread = false
		}
		return lock.Dir().SaveSettings(settings)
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
	removed, err := submit.Cancel(ctx, dir.Path, env)
	if len(removed) == 0 {
		err = cmp.Or(unheard, err)
	}
	return Cancelled{BatchJobs: removed, Stopping: unheard == nil && holder != "" && dir.Holder() == holder}, err
}
