package jobdir

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

const (
	beatEvery = time.Second
	// staleAfter is the silence after which a holder on another node is dead.
	staleAfter = 10 * time.Second
	// watchAtLeast is how long an old heartbeat must stay unchanged before its
	// holder counts as dead, since that node's clock may be wrong.
	watchAtLeast = 3 * beatEvery
	retryEvery   = 20 * time.Millisecond
	noSignal     = syscall.Signal(0)
)

// BusyError means that a coordinator holds the job.
type BusyError struct {
	Path, Host, JobID string
	PID               int
}

func (e *BusyError) Error() string {
	if e.Host == "" {
		return e.Path + " is locked by another process"
	}
	return fmt.Sprintf("%s is in use by job %s on %s (pid %d): wait for it, or stop it with salvo cancel",
		e.Path, e.JobID, e.Host, e.PID)
}

// Lock is the right to write a job directory.
type Lock struct {
	dir   *Dir
	flock *flock.Flock
	stop  context.CancelFunc
	done  chan struct{}

	// These are set before the heartbeat starts, and only read from then on.
	self owner
	file *os.File

	renewed atomic.Pointer[time.Time] // when the last heartbeat began
	lost    atomic.Bool
}

// Lock takes the directory for the coordinator of jobID or, with an empty
// jobID, for a moment's work. It waits for a brief holder, and fails with a
// BusyError for a coordinator. It migrates a directory of an older format.
func (d *Dir) Lock(ctx context.Context, jobID string) (*Lock, error) {
	l := &Lock{dir: d, flock: flock.New(d.file(lockFile), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666)), self: newOwner(jobID), done: make(chan struct{})}
	if err := l.acquire(ctx); err != nil {
		return nil, errors.Join(err, l.flock.Close())
	}
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(l.done)
		for sleep(ctx, beatEvery) == nil {
			_ = l.beat() // Check reports a lost lock
		}
	}()
	if err := d.migrate(); err != nil {
		l.Release()
		return nil, err
	}
	return l, nil
}

func (l *Lock) acquire(ctx context.Context) error {
	var first owner // the holder as first seen
	since := time.Now()
	for {
		// An error means that the file system has no locks, and the owner file must do.
		locked, flockErr := l.flock.TryLock()
		refused := !locked && flockErr == nil
		holder, err := l.dir.readOwner()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("lock the job: %w", err)
		}
		if holder.Token != first.Token {
			first, since = holder, time.Now()
		}
		watched := time.Since(since)
		beating := holder.visible() && holder.alive() || !holder.Beat.Equal(first.Beat)
		dead := holder.visible() && !holder.alive() ||
			!beating && (watched > staleAfter || watched > watchAtLeast && !holder.alive())
		switch {
		case holder.JobID != "" && beating, refused && watched > staleAfter && !beating:
			return &BusyError{Path: l.dir.Path, Host: holder.Host, JobID: holder.JobID, PID: holder.PID}
		case refused:
		case err != nil:
			if won, err := l.claim(); won || err != nil {
				return err
			}
		case dead:
			if won, err := l.takeOver(holder, locked && holder.visible()); won || err != nil {
				return err
			}
		}
		if err := sleep(ctx, retryEvery); err != nil {
			return err
		}
	}
}

// takeOver replaces a dead holder, and reports whether it now holds the lock.
// Unless flock keeps rivals out, it first makes the takeover file: a rival that
// found the same dead holder must not go on to remove the new owner file.
func (l *Lock) takeOver(dead owner, noRivals bool) (bool, error) {
	if guard := l.dir.file(takeoverFile); !noRivals {
		file, err := os.OpenFile(guard, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if errors.Is(err, fs.ErrExist) {
			if info, err := os.Stat(guard); err == nil && time.Since(info.ModTime()).Abs() > staleAfter {
				_ = os.Remove(guard) // its maker died; if this fails, the next round tries again
			}
			return false, nil
		} else if err != nil {
			return false, fmt.Errorf("lock the job: %w", err)
		}
		defer os.Remove(guard)
		_ = file.Close() // nothing was written
		if now, err := l.dir.readOwner(); err != nil || now.Token != dead.Token || !now.Beat.Equal(dead.Beat) {
			return false, nil
		}
	}
	if err := os.Remove(l.dir.file(ownerFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, fmt.Errorf("lock the job: %w", err)
	}
	return l.claim()
}

// claim makes the owner file, and reports whether it was the one to do so.
func (l *Lock) claim() (bool, error) {
	path := l.dir.file(ownerFile)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("lock the job: %w", err)
	}
	l.file = file
	if err := l.write(); err != nil {
		return false, errors.Join(fmt.Errorf("lock the job: %w", err), file.Close(), os.Remove(path))
	}
	return true, nil
}

// write renews the owner file in place: that needs no room on a full disk, and
// NFS shows it to the next open, as it may not a rename. Calls may overlap,
// since each is one write of the same size.
func (l *Lock) write() error {
	self := l.self
	self.Beat = time.Now()
	l.renewed.Store(&self.Beat)
	data, err := json.Marshal(self)
	if err != nil {
		return err
	}
	if _, err := l.file.WriteAt(fmt.Appendf(nil, "%-511s\n", data), 0); err != nil {
		return err
	}
	return nil
}

// beat renews the owner file, unless that is no longer this holder's.
func (l *Lock) beat() error {
	holder, err := l.dir.readOwner()
	if errors.Is(err, fs.ErrNotExist) || holder.Token != "" && holder.Token != l.self.Token {
		l.lost.Store(true)
	}
	if l.lost.Load() {
		return fmt.Errorf("%s was removed, or another run took it over", l.dir.Path)
	}
	if l.write() == nil {
		_ = l.file.Sync() // on a network file system, other nodes see it only then
	}
	return nil
}

// Check fails once the lock has gone to another, as it can while this process
// is suspended. Call it before writing.
func (l *Lock) Check() error {
	if !l.lost.Load() && time.Since(*l.renewed.Load()) < watchAtLeast-beatEvery {
		return nil
	}
	return l.beat()
}

// Release gives the lock up.
func (l *Lock) Release() {
	l.stop()
	<-l.done
	if l.Check() == nil {
		_ = os.Remove(l.dir.file(ownerFile)) // one left behind goes stale
	}
	_ = l.file.Close()
	_ = l.flock.Close()
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
