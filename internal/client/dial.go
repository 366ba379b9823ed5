package client

import (
	"context"
	"errors"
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

// Dial connects to the live job. It waits for one that is starting, and gives
// ErrNotLive for one that ends meanwhile.
func Dial(ctx context.Context, dir *jobdir.Dir) (*broker.Conn, error) {
	access := func() string {
		text, _ := os.ReadFile(dir.AccessPath()) // dial reports an error
		return string(text)
	}
	giveUp := time.Now().Add(dialWithin)
	for holder := dir.Holder(); holder != ""; holder = dir.Holder() {
		tried := access()
		conn, err := dial(ctx, dir, giveUp)
		// It is reading its log, which may be long, or the one that was silent has lost the job.
		// For a moment after a takeover, the access file is still the former owner's.
		if errors.Is(err, fs.ErrNotExist) || err != nil && (access() != tried || dir.Holder() != holder) {
			giveUp = time.Now().Add(dialWithin)
		}
		if err == nil || time.Now().After(giveUp) || errors.Is(err, fs.ErrPermission) || errors.Is(err, broker.ErrLoopback) || errors.Is(err, broker.ErrSecret) {
			return conn, err
		}
		if err := WaitToRetry(ctx); err != nil {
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
