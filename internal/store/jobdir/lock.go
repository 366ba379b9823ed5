package jobdir

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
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
	return fmt.Sprintf("%s is in use by job %s on %s (pid %d): wait for it, or stop it with salvo cancel",
		e.Path, e.JobID, e.Host, e.PID)
}

// Lock is the right to write a job directory.
type Lock struct {
	dir   *Dir // its fence is set once the owner file is this holder's
	flock *flock.Flock
	stop  context.CancelFunc
	done  chan struct{}

	// These are set before the heartbeat starts, and only read from then on.
	self       owner
	former     owner // whom it took over from, if anyone
	staleFlock bool  // flock was refused, and no holder showed a sign of life
	file       *os.File
	found      []fs.DirEntry // in the directory; nil if a former holder may still have added to it

	guardMade, guardSeen time.Time // of a rival's takeover file, while this one waits for it

	renewed atomic.Pointer[time.Time] // when the last heartbeat began
	sure    atomic.Pointer[time.Time] // when the last one began that found the lock still held, and was written
	ended   atomic.Pointer[time.Time] // when the last one ended, in any way
	lost    atomic.Bool
}

// Claimant is who asks for the lock.
type Claimant struct {
	JobID string // empty for a moment's work
	Batch Batch
	Say   func(format string, args ...any) // may be nil
}

// Lock is LockFor a claimant that is in no batch job, and needs no messages.
func (d *Dir) Lock(ctx context.Context, jobID string) (*Lock, error) {
	return d.LockFor(ctx, Claimant{JobID: jobID})
}

// LockFor takes the directory. It waits for a brief holder, and fails with a
// BusyError for a coordinator. It migrates a directory of an older format.
func (d *Dir) LockFor(ctx context.Context, c Claimant) (*Lock, error) {
	l := &Lock{
		dir:   &Dir{Path: d.Path, Witness: d.Witness},
		flock: flock.New(d.file(lockFile), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666)),
		self:  newOwner(c.JobID), done: make(chan struct{}),
	}
	var locking sync.WaitGroup
	locking.Go(func() { _, _ = l.flock.TryLock() }) // acquire learns the outcome
	l.self.Batch, l.self.Place = c.Batch, PlaceOf(d.Path)
	locking.Wait()
	if err := d.Created(); err != nil { // an owner file with no format file is taken for the user's
		return nil, errors.Join(err, l.flock.Close())
	}
	if err := l.acquire(ctx); err != nil {
		return nil, errors.Join(err, l.flock.Close())
	}
	version := make(chan int, 1)
	go func() {
		found, _ := d.format() // migrate reports an error
		version <- found
	}()
	if err := l.fenceOthers(); err != nil {
		l.letGo()
		return nil, err
	}
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(l.done)
		for sleep(ctx, beatEvery) == nil {
			_ = l.beat() // Check reports a lost lock
		}
	}()
	if !l.lacked(accessFile) {
		l.dir.RemoveAccess() // of a start that was killed
	}
	err := l.detachFiles()
	if err == nil && l.staleFlock {
		err = l.replaceFlock(c.Say)
	}
	if l.dir.version = <-version; l.dir.version != formatVersion && err == nil {
		err = l.dir.migrate()
	}
	if err != nil {
		l.Release()
		return nil, err
	}
	return l, nil
}

// Dir returns the directory for the holder to write. Writes through it cannot reach
// the files of a later holder.
func (l *Lock) Dir() *Dir { return l.dir }

// Holder returns what Dir.Holder gives others while this lock is held.
func (l *Lock) Holder() string { return l.self.Token }

// Place returns that of the directory, as the lock found it.
func (l *Lock) Place() Place { return l.self.Place }

func (l *Lock) acquire(ctx context.Context) error {
	var first owner // the holder as first seen
	since := time.Now()
	for tried := false; ; tried = true {
		// An error means that the file system has no locks, and the owner file must do.
		locked, flockErr := l.flock.TryLock()
		l.staleFlock = !locked && flockErr == nil
		if !tried && !l.staleFlock { // most often there is no holder to read about
			if won, err := l.claim(); won || err != nil {
				return err
			}
		}
		watched := time.Since(since) // first, since a read that stalls shows no silence
		holder, err := l.dir.readOwner()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("lock the job: %w", err)
		}
		if holder.Token != first.Token {
			first, since, watched = holder, time.Now(), 0
		}
		copied := holder.Place.CopiedTo(l.dir.Path)
		seen := holder.visible() && !copied
		beating := seen && holder.alive() || !holder.Beat.Equal(first.Beat)
		silent := !beating && (watched > staleAfter || watched > watchAtLeast && (copied || !holder.beatsLately()))
		if silent && !seen && l.dir.vouchedFor(holder) {
			beating, silent = true, false
		}
		switch {
		case holder.JobID != "" && beating:
			return &BusyError{Path: l.dir.Path, Host: holder.Host, JobID: holder.JobID, PID: holder.PID}
		case l.staleFlock && !silent: // its holder may be about to write its name
		case err != nil:
			if won, err := l.claim(); won || err != nil {
				return err
			}
		case silent, holder.visible() && !holder.alive():
			if won, err := l.takeOver(holder); won || err != nil {
				return err
			}
		}
		if err := sleep(ctx, retryEvery); err != nil {
			return err
		}
	}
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
	l.sure.Store(new(time.Now()))
	l.ended.Store(l.sure.Load())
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
	// The text of the time varies in length, so the size is rounded up well past it.
	size := (len(data) - len(self.Beat.Format(time.RFC3339Nano)) + 64) | 511
	_, err = l.file.WriteAt(fmt.Appendf(nil, "%-*s\n", size, data), 0)
	return err
}

// beat renews the owner file, unless that is no longer this holder's.
func (l *Lock) beat() error {
	began := time.Now()
	defer func() { l.ended.Store(new(time.Now())) }()
	holder, err := l.dir.readOwner()
	if errors.Is(err, fs.ErrNotExist) || holder.Token != "" && holder.Token != l.self.Token {
		l.lost.Store(true)
	}
	if l.lost.Load() {
		return l.dir.fence.Lost()
	}
	if l.write() == nil {
		_ = l.file.Sync() // on a network file system, other nodes see it only then
		l.sure.Store(&began)
	}
	return nil
}

// Check fails within a few seconds of the lock's going to another, as it can while this
// process is suspended. It mostly costs no I/O.
func (l *Lock) Check() error {
	if !l.lost.Load() && time.Since(*l.renewed.Load()) < watchAtLeast-beatEvery {
		return nil
	}
	return l.beat()
}

// SureFor returns how much longer no other node will take this holder for dead, unless its
// clock is wrong. It is 0 or less if one may have done so. It does no I/O.
func (l *Lock) SureFor() time.Duration {
	if l.lost.Load() {
		return 0
	}
	return staleAfter - beatEvery - time.Since(*l.sure.Load())
}

// Stalled reports whether a heartbeat is waiting for the file system. It does no I/O.
func (l *Lock) Stalled() bool { return time.Since(*l.ended.Load()) > 2*beatEvery }

// Confirm fails if the lock has gone to another. Otherwise any later holder will find all
// that was synced before the call, so call it before telling anyone that a write is safe.
func (l *Lock) Confirm() error { return l.dir.fence.Confirm() }

// Release gives the lock up. All the holder's writes must have ended.
func (l *Lock) Release() {
	l.stop()
	<-l.done
	l.letGo()
}

func (l *Lock) letGo() {
	var closing sync.WaitGroup
	closing.Go(func() { _ = l.file.Close() })
	mine := !l.lost.Load() && time.Since(*l.sure.Load()) < watchAtLeast-beatEvery // too soon for a takeover
	if !mine {
		holder, _ := l.dir.readOwner()
		mine = holder.Token == l.self.Token
	}
	if closing.Wait(); l.dir.fence != nil {
		if mine {
			_ = l.dir.fence.Remove(l.dir.file(ownerFile)) // one left behind goes stale
		}
		_ = l.dir.fence.Close() // the next holder tries again
	}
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
