package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"salvo/broker"
	"salvo/internal/store/jobdir"
	"salvo/schema"
)

const (
	// describeWithin bounds the wait for a coordinator that is suspended or behind a
	// firewall. Its state is then read from the job directory.
	describeWithin = time.Second
	appearWithin   = 2 * time.Second
	dialWithin     = 15 * time.Second
	endWithin      = 30 * time.Second
	retryEvery     = 20 * time.Millisecond
)

// ErrNotLive means that no coordinator holds the job.
var ErrNotLive = errors.New("the job is not running")

// errStarting means that the holder of the job has not written its access file yet.
var errStarting = errors.New("the job is still starting")

// Dial connects to the live job. It waits for one that is starting, however long that takes, and
// gives ErrNotLive for one that ends meanwhile.
func Dial(ctx context.Context, dir *jobdir.Dir) (*broker.Conn, error) {
	return dialLive(ctx, dir, dialWithin)
}

// DialWithin connects to the live job if that can be done at once, and within a time.
func DialWithin(ctx context.Context, dir *jobdir.Dir, limit time.Duration) (*broker.Conn, error) {
	holder := dir.Holder()
	if holder == "" {
		return nil, ErrNotLive
	}
	return dial(ctx, dir, holder, time.Now().Add(limit))
}

// IsStarting reports whether DialWithin failed because the job is starting or ending.
func IsStarting(err error) bool { return errors.Is(err, errStarting) || errors.Is(err, ErrNotLive) }

// dialLive gives up once one start has been ready, and out of reach, for that long.
func dialLive(ctx context.Context, dir *jobdir.Dir, patience time.Duration) (*broker.Conn, error) {
	began := time.Now()
	giveUp := began.Add(patience)
	for holder := dir.Holder(); holder != ""; {
		conn, err := dial(ctx, dir, holder, giveUp)
		if err == nil || errors.Is(err, fs.ErrPermission) {
			return conn, err
		}
		if err := sleep(ctx, min(retryEvery+time.Since(began)/10, lookEvery)); err != nil {
			return nil, err
		}
		tried := holder
		if holder = dir.Holder(); holder != tried || errors.Is(err, errStarting) {
			giveUp = time.Now().Add(patience)
		} else if time.Now().After(giveUp) || errors.Is(err, broker.ErrLoopback) || errors.Is(err, broker.ErrSecret) {
			return nil, err
		}
	}
	return nil, ErrNotLive
}

func dial(ctx context.Context, dir *jobdir.Dir, holder string, giveUp time.Time) (*broker.Conn, error) {
	access, err := accessOf(dir, holder)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithDeadline(ctx, giveUp)
	defer cancel()
	return broker.Dial(ctx, access)
}

// accessOf reads the access file of a holder. During a takeover the file is still the former holder's.
func accessOf(dir *jobdir.Dir, holder string) (broker.Access, error) {
	access, err := broker.ReadAccess(dir.AccessPath())
	if errors.Is(err, fs.ErrNotExist) || err == nil && !access.IsOf(holder) {
		return access, fmt.Errorf("%s: %w", dir.Path, errStarting)
	}
	return access, err
}

// WaitToRetry waits a moment before another try.
func WaitToRetry(ctx context.Context) error { return sleep(ctx, retryEvery) }

func sleep(ctx context.Context, d time.Duration) error {
	if d == 0 {
		return ctx.Err()
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// OpenNow finds a job like jobdir.Open, and has it watched.
func OpenNow(path string) (*jobdir.Dir, error) {
	dir, err := jobdir.Open(path)
	if dir != nil {
		Watch(dir, os.Environ())
	}
	return dir, err
}

// Open finds a job like OpenNow. Since a script may have put salvo run in
// the background just before, it waits a moment for one that has never started.
func Open(ctx context.Context, path string) (*jobdir.Dir, error) {
	for giveUp := time.Now().Add(appearWithin); ; {
		dir, err := OpenNow(path)
		if err == nil && (dir.Live() || dir.Started()) || time.Now().After(giveUp) || err != nil && !errors.Is(err, jobdir.ErrNoJob) {
			return dir, err
		}
		if err := WaitToRetry(ctx); err != nil {
			return nil, err
		}
	}
}

// Run returns what the coordinator knows now. Where that is out of reach it
// returns what the job directory holds, which is a few seconds old at most.
func Run(ctx context.Context, dir *jobdir.Dir) (schema.Run, error) {
	if run, answered := describe(ctx, dir); answered {
		return run, nil
	}
	return dir.Run()
}

func describe(ctx context.Context, dir *jobdir.Dir) (run schema.Run, answered bool) {
	if holder := dir.Holder(); holder != "" {
		ctx, cancel := context.WithTimeout(ctx, describeWithin)
		defer cancel()
		if conn, err := dial(ctx, dir, holder, time.Now().Add(describeWithin)); err == nil {
			defer conn.Close()
			run, err = broker.Describe.Ask(ctx, conn, struct{}{})
			return run, err == nil
		}
	}
	return run, false
}
