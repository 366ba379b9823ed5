package tasklog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// SyncDir puts the name of the file at path on disk, where the file system can.
func SyncDir(path string) error {
	dir := OpenDirOf(path)
	defer dir.Close()
	return dir.Sync()
}

// DirOf is the folder that holds a file.
type DirOf struct {
	path string
	open func() (*os.File, error)
}

// OpenDirOf begins to open the folder of the file at path, so that a later Sync need not wait for that.
func OpenDirOf(path string) DirOf {
	d := DirOf{path, sync.OnceValues(func() (*os.File, error) { return os.Open(filepath.Dir(path)) })}
	go d.open() //nolint:errcheck // Sync reports it
	return d
}

// Sync puts the names in the folder on disk, where the file system can.
func (d DirOf) Sync() error {
	dir, err := d.open()
	if err != nil {
		return err
	}
	if err := dir.Sync(); err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("saving %s: %w", d.path, err)
	}
	return nil
}

// Close closes the folder.
func (d DirOf) Close() {
	if dir, err := d.open(); err == nil {
		dir.Close()
	}
}
