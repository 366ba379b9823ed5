package jobdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"salvo/internal/store/fence"
	"salvo/internal/store/tasklog"
)

// heldOpen lists the files that a holder writes in place. Each comes before those that
// it refers to, so copies made in this order agree, even while a former holder appends.
var heldOpen = []string{taskLogFile, outputFile, journalFile, blobsFile, removedFile, diagnosticsFile}

// takeOver replaces a holder that is taken for dead, and reports whether it now holds
// the lock. It first makes the takeover file: a rival that found the same dead holder must not
// go on to remove the new owner file. Even a flock that works here may not reach that rival.
func (l *Lock) takeOver(dead owner) (bool, error) {
	guard := l.dir.file(takeoverFile)
	file, err := os.OpenFile(guard, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		l.watchGuard(guard)
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("lock the job: %w", err)
	}
	defer os.Remove(guard)
	_ = file.Close() // nothing was written
	if now, err := l.dir.readOwner(); err != nil || now.Token != dead.Token || !now.Beat.Equal(dead.Beat) {
		return false, nil
	}
	if err := os.Remove(l.dir.file(ownerFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, fmt.Errorf("lock the job: %w", err)
	}
	won, err := l.claim()
	if won {
		l.former = dead
	}
	return won, err
}

// watchGuard removes a takeover file whose maker has died. It goes by how long it has seen the file,
// and not by its age, since the file server's clock may differ from this node's.
func (l *Lock) watchGuard(path string) {
	switch info, err := os.Stat(path); {
	case err != nil:
	case !info.ModTime().Equal(l.guardMade):
		l.guardMade, l.guardSeen = info.ModTime(), time.Now()
	case time.Since(l.guardSeen) > staleAfter:
		_ = os.Remove(path) // if this fails, the next round tries again
	}
}

// fenceOthers ends the power of all earlier holders to change the directory. The
// order of its steps matters. The list is made before the owner file is read, so it
// has no successor. This holder's folder is made before that too, so a successor's
// list has it.
func (l *Lock) fenceOthers() error {
	f, err := fence.New(l.dir.Path, l.self.Token)
	if err != nil {
		return fmt.Errorf("lock the job: %w", err)
	}
	l.dir.fence = f
	entries, err := os.ReadDir(l.dir.Path)
	if err != nil {
		return fmt.Errorf("lock the job: %w", err)
	}
	if holder, err := l.dir.readOwner(); err != nil || holder.Token != l.self.Token {
		l.lost.Store(true)
		return f.Lost()
	}
	if hasName(entries, takeoverFile) { // it guards an owner file that is gone, and would hold up the next takeover
		_ = f.Remove(l.dir.file(takeoverFile)) // or its maker has just done so
	}
	others := f.Others(entries)
	if len(others) == 0 && l.former.Token == "" {
		l.found = entries
	}
	ended := l.former.visible() && !l.former.alive()
	mayWake := func(token string) bool {
		return (token != l.former.Token || !ended) && f.MayWrite(token, l.dir.file(ownerFile))
	}
	// The file outlasts a crash between the revoking and the last copy. A holder of
	// format 1 has no folder.
	marker := l.dir.file(unfencedFile)
	if slices.ContainsFunc(others, mayWake) || l.former.Token != "" && !ended {
		if err := f.Replace(fence.File{Path: marker}); err != nil {
			return err
		}
	}
	for _, token := range others {
		if err := f.Revoke(token); err != nil {
			return fmt.Errorf("lock the job: %w", err)
		}
	}
	return nil
}

// detachFiles replaces the files that an earlier holder may still have open.
func (l *Lock) detachFiles() error {
	d := l.dir
	if l.lacked(unfencedFile) || d.lacks(unfencedFile) {
		return nil
	}
	for _, name := range heldOpen {
		if err := d.fence.Detach(d.file(name)); errors.Is(err, fence.ErrLost) {
			return err
		} else if err != nil {
			return fmt.Errorf("copy %s out of the reach of the last run, which may only be stalled: %w. "+
				"Make room for the copy or, if that run has surely ended, remove %s", d.file(name), err, d.file(unfencedFile))
		}
	}
	if err := tasklog.SyncDir(d.file(unfencedFile)); err != nil {
		return err
	}
	return d.fence.Remove(d.file(unfencedFile))
}

// replaceFlock gives the directory a new lock file, since the file server still holds
// the old one for a process that is gone.
func (l *Lock) replaceFlock(say func(format string, args ...any)) error {
	if err := l.dir.fence.Remove(l.dir.file(lockFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("lock the job: %w", err)
	}
	_, _ = l.flock.TryLock() // the owner file does without
	if say != nil {
		say("%s was still locked for a run that shows no sign of life, as after the death of its node: taking the job over", l.dir.Path)
	}
	return nil
}

// lacked reports whether the directory surely had no file whose name starts so when the lock was taken.
func (l *Lock) lacked(prefix string) bool { return l.found != nil && !hasName(l.found, prefix) }

// Blank reports whether the directory surely held nothing of a job when the lock was taken,
// which spares a first start the search for each file. It does no I/O.
func (l *Lock) Blank() bool {
	return !slices.ContainsFunc(contents, func(name string) bool { return !l.lacked(name) })
}

// MayHaveCheckpoint reports whether an earlier start may have left its store in the directory. It does no I/O.
func (l *Lock) MayHaveCheckpoint() bool { return !l.lacked(checkpointDir) }
