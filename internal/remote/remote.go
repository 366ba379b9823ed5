// Package remote reaches the coordinator of a job from another process.
package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"salvo/broker"
	"salvo/internal/jobdir"
	"salvo/schema"
)

const (
	// describeWithin bounds what a firewall or a suspended job costs a status.
	describeWithin = time.Second
	dialWithin     = 15 * time.Second
	retryEvery     = 20 * time.Millisecond
)

// ErrNotLive means that no coordinator holds the job.
var ErrNotLive = errors.New("the job is not running")

// Dial connects to the live job. It waits for one that is starting, and gives
// ErrNotLive for one that ends meanwhile.
func Dial(ctx context.Context, dir *jobdir.Dir) (*broker.Conn, error) {
	for giveUp := time.Now().Add(dialWithin); dir.Live(); {
		conn, err := dial(ctx, dir, giveUp)
		if err == nil || time.Now().After(giveUp) || errors.Is(err, fs.ErrPermission) {
			return conn, err
		}
		if err := Pause(ctx); err != nil {
			return nil, err
		}
	}
	return nil, ErrNotLive
}

func dial(ctx context.Context, dir *jobdir.Dir, giveUp time.Time) (*broker.Conn, error) {
	access, err := broker.ReadAccess(dir.AccessPath())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithDeadline(ctx, giveUp)
	defer cancel()
	return broker.Dial(ctx, access)
}

// Pause waits a moment before another try.
func Pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(retryEvery):
		return nil
	}
}

// Run returns what the coordinator knows now. Where that is out of reach it
// returns what the job directory holds, which is a few seconds old at most.
func Run(ctx context.Context, dir *jobdir.Dir) (schema.Run, error) {
	if dir.Live() {
		ctx, cancel := context.WithTimeout(ctx, describeWithin)
		defer cancel()
		if conn, err := dial(ctx, dir, time.Now().Add(describeWithin)); err == nil {
			defer conn.Close()
			if run, err := broker.Describe.Ask(ctx, conn, struct{}{}); err == nil {
				return run, nil
			}
		}
	}
	return dir.Run()
}

// Steer makes a request of the live job. It gives ErrNotLive, with nothing
// done, if the job has ended or ends first.
func Steer(ctx context.Context, dir *jobdir.Dir, request schema.Request) (schema.Answer, error) {
	for {
		conn, err := Dial(ctx, dir)
		if err != nil {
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
		if err := Pause(ctx); err != nil {
			return schema.Answer{}, err
		}
	}
}
