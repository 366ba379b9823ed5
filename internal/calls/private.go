package calls

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"salvo/internal/input/taskfile"
	"salvo/internal/store/jobdir"
)

// private is a job directory that no one else can write. Whoever could would choose the pickles, and so
// run code as the user. Its files are named by way of its descriptor, so it cannot be swapped for another.
type private struct {
	*os.File
	log, pack string
}

// CheckPrivate fails if someone else could write a job directory, or one of its files.
func CheckPrivate(path string) error {
	dir, err := openPrivate(path)
	if err != nil {
		return err
	}
	return dir.Close()
}

func openPrivate(path string) (*private, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	pinned := fmt.Sprintf("/proc/self/fd/%d/", dir.Fd())
	if err := checkWriters(path, pinned); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	files := (&jobdir.Dir{Path: pinned}).Files()
	return &private{dir, files.Log, files.Pack}, nil
}

// checkWriters goes by the group's bits for access lists too, since those are their upper bound.
func checkWriters(path, pinned string) error {
	const danger = "and Python would run what is put there"
	dir, err := os.Stat(pinned)
	if err != nil {
		return err
	}
	for _, name := range append([]string{"."}, jobdir.Trusted()...) {
		info, err := os.Stat(pinned + name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		writers := info.Mode() & 0o022
		if name != "." {
			writers &= dir.Mode() & 0o011 << 1 // they must also get into the directory
		}
		if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
			return fmt.Errorf("%s belongs to another user, %s: choose another directory", filepath.Join(path, name), danger)
		} else if writers != 0 {
			return fmt.Errorf("other users can write %s, %s. If none has: chmod -R go-w %s", filepath.Join(path, name), danger, taskfile.Quote(path))
		}
	}
	return nil
}
