package spawn

import (
	"fmt"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// inherited is what every child needs to know of this process's surroundings.
type inherited struct {
	// openFiles is the limit that this process was started with. The runtime has
	// raised it since, which breaks programs that use select.
	openFiles  unix.Rlimit
	procDevice uint64 // of /proc, whose files only look regular
}

var known atomic.Pointer[inherited]

// readInherited remembers only a success, since a failure may be for want of room.
func readInherited() (*inherited, error) {
	if found := known.Load(); found != nil {
		return found, nil
	}
	var proc unix.Stat_t
	if err := unix.Stat("/proc/self", &proc); err != nil {
		return nil, fmt.Errorf("look at /proc: %w", err)
	}
	found := &inherited{procDevice: proc.Dev}
	// The runtime tells the old limit only to the children that it starts itself.
	pid, err := syscall.ForkExec("/bin/sh", []string{"sh", "-c", ""}, nil)
	if err != nil {
		return nil, fmt.Errorf("start /bin/sh: %w", err)
	}
	err = unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &found.openFiles)
	_ = unix.Kill(pid, unix.SIGKILL)
	_, _ = unix.Wait4(pid, nil, 0, nil)
	if err != nil {
		return nil, fmt.Errorf("read the limit on open files: %w", err)
	}
	known.Store(found)
	return found, nil
}

// OpenFiles returns the soft limit on open files that children get.
func OpenFiles() (uint64, error) {
	found, err := readInherited()
	if err != nil {
		return 0, err
	}
	return found.openFiles.Cur, nil
}

// SetOpenFiles changes that limit for later children, within the hard limit.
func SetOpenFiles(soft uint64) error {
	found, err := readInherited()
	if err != nil {
		return err
	}
	changed := *found
	changed.openFiles.Cur = min(soft, changed.openFiles.Max)
	known.Store(&changed)
	return nil
}
