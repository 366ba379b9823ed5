package fence

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

// File is the new content of a file.
type File struct {
	Path string
	Data []byte
	// Private makes it readable by its owner alone. A holder lets any other keep the mode that it had.
	Private bool
	// Unsynced lets a power cut leave it empty or torn.
	Unsynced bool
}

// Replacement is a file whose draft is being written. On a file server that takes several round
// trips, which the drafts of different files can share.
type Replacement struct {
	fence       *Fence
	path, draft string
	written     func() error // waits for the draft
	committed   bool
}

// Begin starts to write a draft. The caller must Commit or Discard it, from one goroutine.
func (f *Fence) Begin(file File) *Replacement {
	folder := filepath.Dir(f.Draft(file.Path))
	r := &Replacement{fence: f, path: file.Path, draft: filepath.Join(folder, "."+filepath.Base(file.Path)+rand.Text()[:12])}
	result := make(chan error, 1)
	go func() { result <- file.writeTo(r.draft, f != nil && !file.Private) }()
	r.written = sync.OnceValue(func() error { return <-result })
	return r
}

func (file File) writeTo(path string, sameMode bool) error {
	mode, old := fs.FileMode(0o666), make(chan fs.FileInfo, 1)
	if file.Private {
		mode = 0o600
	}
	if sameMode {
		go func() {
			info, _ := os.Stat(file.Path) // nil for a new file
			old <- info
		}()
	}
	draft, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if sameMode {
		keepMode(draft, <-old)
	}
	if _, err = draft.Write(file.Data); err == nil && !file.Unsynced {
		err = draft.Sync()
	}
	return cmp.Or(err, draft.Close())
}

func keepMode(draft *os.File, old fs.FileInfo) {
	if info, err := draft.Stat(); old != nil && err == nil && info.Mode() != old.Mode() {
		_ = draft.Chmod(old.Mode().Perm()) // some file systems have no modes
	}
}

// Commit puts the file in place, so that a reader, or a crash, sees all or none of it.
func (r *Replacement) Commit() error {
	err := r.written()
	if err == nil {
		err = rename(r.draft, r.path)
	}
	if r.committed = err == nil; r.committed {
		return nil
	}
	r.Discard()
	return r.fence.explain(fmt.Errorf("write %s: %w", r.path, cmp.Or(errors.Unwrap(err), err))) // without the draft's path
}

// Discard removes the draft, unless that has been committed.
func (r *Replacement) Discard() {
	if !r.committed {
		_ = r.written()
		_ = os.Remove(r.draft) // else it goes with the holder's folder
	}
}

// Replace is Begin and Commit.
func (f *Fence) Replace(file File) error { return f.Begin(file).Commit() }

// rename is os.Rename without its look at the target, which costs a file server one more request.
func rename(from, to string) error {
	for {
		if err := syscall.Rename(from, to); err == nil {
			return nil
		} else if !errors.Is(err, syscall.EINTR) {
			return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
		}
	}
}
