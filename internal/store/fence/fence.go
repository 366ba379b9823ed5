package fence

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

const (
	heldPrefix = "held-"
	// revokedPrefix names the folder of a former holder until it is deleted.
	revokedPrefix = "revoked-"
)

// ErrLost means that the directory is no longer this holder's.
var ErrLost = errors.New("was removed, or another run took it over")

// Fence is one holder's way to write the files of a directory. A nil Fence writes
// with no protection, for a directory that nobody holds yet.
type Fence struct {
	folder string
}

// New makes the folder in dir of the holder that token names.
func New(dir, token string) (*Fence, error) {
	f := &Fence{filepath.Join(dir, heldPrefix+token)}
	return f, os.Mkdir(f.folder, 0o777)
}

// Close removes the holder's folder. All its writes must have ended.
func (f *Fence) Close() error { return os.RemoveAll(f.folder) }

// Lost returns the ErrLost of this directory.
func (f *Fence) Lost() error { return fmt.Errorf("%s %w", filepath.Dir(f.folder), ErrLost) }

// Confirm fails once a successor has begun to take over. If it succeeds, any
// successor will find all that was synced before the call.
func (f *Fence) Confirm() error {
	if f == nil {
		return nil
	}
	// An NFS client asks the server at an open, and may answer a stat from its cache.
	folder, err := os.Open(f.folder)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESTALE) {
		return f.Lost()
	} else if err != nil {
		return err
	}
	return folder.Close()
}

// explain names the loss of the directory, where that is why an operation failed.
func (f *Fence) explain(err error) error {
	if err != nil && errors.Is(f.Confirm(), ErrLost) {
		return f.Lost()
	}
	return err
}

// Open opens a file for writing, and makes it if it is missing. A successor must pass
// the file to Detach. The flag may not hold os.O_TRUNC, which acts before the file is
// known to be this holder's.
func (f *Fence) Open(path string, flag int, perm fs.FileMode) (*os.File, error) {
	file, err := os.OpenFile(path, flag|os.O_CREATE, perm)
	if err != nil {
		return nil, f.explain(err)
	}
	if err := f.Confirm(); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Draft returns where to write the file that Commit will put at path.
func (f *Fence) Draft(path string) string {
	if f == nil {
		return path + ".new"
	}
	return filepath.Join(f.folder, filepath.Base(path))
}

// Commit replaces the file at path with its draft.
func (f *Fence) Commit(path string) error { return f.explain(rename(f.Draft(path), path)) }

// Remove removes a file or a folder, by making it a draft first.
func (f *Fence) Remove(path string) error {
	if err := rename(path, f.Draft(path)); err != nil {
		return err
	}
	return os.RemoveAll(f.Draft(path))
}

// MoveOut renames a file of the directory to a path outside it. The file is named by
// way of the holder's folder, and is never in it, where a crash would lose it.
func (f *Fence) MoveOut(path, to string) error {
	if f != nil {
		path = f.folder + "/../" + filepath.Base(path)
	}
	return f.explain(rename(path, to))
}
