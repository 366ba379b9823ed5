package localdisk

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// prefix hides a folder from a task's rm -r $TMPDIR/*.
	prefix = ".salvo-store-"
	// A disk with ampleRoom bytes free is as good as any, and one with under leastRoom is of no use.
	ampleRoom = 1 << 30
	leastRoom = 32 << 20

	zfsMagic = 0x2fc12fc1
	jfsMagic = 0x3153464a
)

// localKinds are the types of statfs(2) that need no server. They are far fewer than the others.
var localKinds = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC,
	unix.REISERFS_SUPER_MAGIC, unix.NILFS_SUPER_MAGIC, unix.MSDOS_SUPER_MAGIC, unix.EXFAT_SUPER_MAGIC, zfsMagic, jfsMagic,
	unix.TMPFS_MAGIC, unix.RAMFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC,
}

// Holds reports whether a path is on a disk of this node, or in its memory.
func Holds(path string) bool {
	_, local := roomAt(path)
	return local
}

// roomAt returns the free bytes under a path.
func roomAt(path string) (room int64, local bool) {
	var disk unix.Statfs_t
	if unix.Statfs(path, &disk) != nil || !slices.Contains(localKinds, uint32(disk.Type)) {
		return 0, false
	}
	return int64(disk.Bavail) * disk.Bsize, true
}

// Folder is a folder that only this user can enter.
type Folder struct {
	Path string
	lock *os.File
}

// Make makes a folder for a job in the first of the parents that is local, can be written and has
// ample room, or else in the one with the most.
func Make(parents []string, job string) (*Folder, error) {
	parents, rooms := usable(parents)
	slices.SortStableFunc(parents, func(a, b string) int { return cmp.Compare(min(rooms[b], ampleRoom), min(rooms[a], ampleRoom)) })
	for _, parent := range parents {
		if rooms[parent] < leastRoom {
			break
		}
		if folder, err := makeIn(parent, job); err == nil {
			return folder, nil
		}
	}
	return nil, fmt.Errorf("this node has no temporary folder on a disk of its own with %d MiB free", leastRoom>>20)
}

// usable returns those of the parents that are local, each once, and their free bytes.
func usable(parents []string) (local []string, rooms map[string]int64) {
	rooms = map[string]int64{}
	for _, parent := range parents {
		if parent = filepath.Clean(parent); !filepath.IsAbs(parent) || slices.Contains(local, parent) {
			continue
		}
		if room, isLocal := roomAt(parent); isLocal {
			local, rooms[parent] = append(local, parent), room
		}
	}
	return local, rooms
}

// makeIn gives the folder the name that Sweep looks for only once it is locked. The lock
// also keeps systemd-tmpfiles away from the files of a long job.
func makeIn(parent, job string) (*Folder, error) {
	draft, err := os.MkdirTemp(parent, ".salvo-")
	if err != nil {
		return nil, err
	}
	f := &Folder{Path: filepath.Join(parent, prefix+job+"-"+strings.TrimPrefix(filepath.Base(draft), ".salvo-"))}
	if f.lock, err = lock(draft); err == nil {
		err = os.Rename(draft, f.Path)
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(draft), f.lock.Close())
	}
	return f, nil
}

func lock(folder string) (*os.File, error) {
	file, err := os.Open(folder)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Remove deletes the folder. What it cannot delete is left for Sweep.
func (f *Folder) Remove() {
	_ = os.RemoveAll(f.Path)
	_ = f.lock.Close()
}

// IsOf reports whether path is a folder that this user made for a job. On another node, or after
// a reboot, anyone may have put something under the name.
func IsOf(path, job string) bool {
	return strings.HasPrefix(filepath.Base(path), prefix+job+"-") && isOwn(path)
}

func isOwn(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir() && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

// Sweep deletes this user's folders in the parents whose makers have died, of whichever job.
func Sweep(parents []string) {
	parents, _ = usable(parents)
	for _, parent := range parents {
		entries, _ := os.ReadDir(parent) // one that cannot be listed is not swept
		for _, entry := range entries {
			path := filepath.Join(parent, entry.Name())
			if !strings.HasPrefix(entry.Name(), prefix) || !isOwn(path) {
				continue
			}
			if file, err := lock(path); err == nil {
				(&Folder{path, file}).Remove()
			}
		}
	}
}
