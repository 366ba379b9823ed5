package jobdir

import (
	"os"
	"syscall"
)

// Place tells a directory from its copies. A file that names processes or batch
// jobs holds one, so that a copy of the file gives no hold on them.
type Place struct {
	Path  string `json:"path"`
	Inode uint64 `json:"inode"` // the same on every node, on all but a few file systems
}

// PlaceOf returns the place of the directory at an absolute path.
func PlaceOf(path string) Place {
	info, err := os.Stat(path)
	if err != nil {
		return Place{}
	}
	return Place{path, info.Sys().(*syscall.Stat_t).Ino}
}

// Is reports whether the directory at path is surely the one of this place.
func (p Place) Is(path string) bool { return p.Inode == PlaceOf(path).Inode }

// CopiedTo reports whether the directory at path is surely another one. For one
// under the same name with another inode, neither this nor Is holds.
func (p Place) CopiedTo(path string) bool {
	if p.Inode == 0 {
		return false
	}
	here := PlaceOf(path)
	return here.Inode != 0 && p.Inode != here.Inode && PlaceOf(p.Path).Inode != here.Inode
}
