package spawn

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The functions in this file run in the child, under the rules at the top of
// child.go. Each that returns false has found that only a shell can expand the glob.

// MaxPaths is the most arguments that a command with globs may come to.
const MaxPaths = 4096

type glob struct {
	Glob
	avoid []*byte
}

// globSpace is all the memory that expanding needs. It holds no pointer that the
// runtime must know of.
type globSpace struct {
	entries [32 << 10]byte // as getdents64 gives them
	folder  unix.Stat_t

	text     [128 << 10]byte // paths, each ended by a NUL
	textSize int
	// paths are places in text. Those from level on have matched the latest segment.
	paths        [MaxPaths]int32
	level, count int

	argv     [MaxPaths + 1]uintptr
	argCount int
}

// expand gives a program its arguments, with the matches of each glob in its place.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) expand(p *program) bool {
	if len(p.globs) == 0 {
		return true
	}
	s, next := c.space, 0
	s.textSize, s.argCount = 0, 0
	for i := range p.argv {
		s.level, s.count = 0, 0
		if next < len(p.globs) && p.globs[next].Arg == i {
			if !c.findPaths(&p.globs[next]) || !s.sort(c.collation) {
				return false
			}
			next++
		}
		if s.argCount+max(s.count-s.level, 1) > len(s.argv) {
			return false
		}
		if s.level == s.count {
			s.argv[s.argCount] = uintptr(unsafe.Pointer(p.argv[i]))
			s.argCount++
		}
		for ; s.level < s.count; s.level++ {
			s.argv[s.argCount] = uintptr(unsafe.Pointer(&s.text[s.paths[s.level]]))
			s.argCount++
		}
	}
	p.arguments = uintptr(unsafe.Pointer(&s.argv))
	return true
}

// findPaths leaves the matches of a glob in the last level of paths.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) findPaths(g *glob) bool {
	s := c.space
	ok := s.addPath(-1, nil, g.Folder)
	for i := 0; i < len(g.Segments) && ok; i++ {
		folder := s.level
		for s.level = s.count; folder < s.level && ok; folder++ {
			path := &s.text[s.paths[folder]]
			if *path == 0 {
				path = unsafe.StringData(".\x00")
			}
			fd, _, errno := syscall.RawSyscall6(unix.SYS_OPENAT, currentFolder, uintptr(unsafe.Pointer(path)), unix.O_DIRECTORY|unix.O_CLOEXEC, 0, 0, 0)
			if ok = errno == unix.ENOENT || errno == unix.ENOTDIR; errno == 0 {
				ok = c.mayRead(fd, g, i == len(g.Segments)-1) && s.read(fd, folder, &g.Segments[i])
				_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, fd, 0, 0, 0, 0, 0)
			}
		}
	}
	// A name that follows the last pattern has not been looked for yet.
	for i := s.count - 1; ok && i >= s.level && g.Segments[len(g.Segments)-1].Rest != ""; i-- {
		errno := c.statFile(&s.text[s.paths[i]], unix.AT_SYMLINK_NOFOLLOW)
		if ok = errno == 0 && c.stat.Dev != c.inherited.procDevice; errno == unix.ENOENT || errno == unix.ENOTDIR {
			s.count--
			s.paths[i], ok = s.paths[s.count], true
		}
	}
	return ok
}

// mayRead refuses a folder of /proc, which differs between processes, and one that
// the glob's last segment must avoid.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (c *child) mayRead(fd uintptr, g *glob, last bool) bool {
	folder := &c.space.folder
	if _, _, errno := syscall.RawSyscall6(unix.SYS_FSTAT, fd, uintptr(unsafe.Pointer(folder)), 0, 0, 0, 0); errno != 0 {
		return false
	}
	for i := 0; last && i < len(g.avoid); i++ {
		_, _, errno := syscall.RawSyscall6(unix.SYS_NEWFSTATAT, currentFolder, uintptr(unsafe.Pointer(g.avoid[i])), uintptr(unsafe.Pointer(&c.stat)), 0, 0, 0)
		// Devices are not compared, since one folder may be mounted twice.
		if errno != 0 || c.stat.Ino == folder.Ino {
			return false
		}
	}
	return folder.Dev != c.inherited.procDevice
}

// read adds a path for each name that matches in one of the folders among the paths.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (s *globSpace) read(fd uintptr, folder int, segment *Segment) bool {
	const nameAt = int(unsafe.Offsetof(unix.Dirent{}.Name))
	for {
		size, _, errno := syscall.RawSyscall6(unix.SYS_GETDENTS64, fd, uintptr(unsafe.Pointer(&s.entries)), uintptr(len(s.entries)), 0, 0, 0)
		if errno != 0 || size == 0 {
			return errno == 0
		}
		for at := 0; at < int(size); {
			entry := (*unix.Dirent)(unsafe.Pointer(&s.entries[at]))
			end, bits := at+nameAt, byte(0)
			for ; s.entries[end] != 0; end++ {
				bits |= s.entries[end]
			}
			name := s.entries[at+nameAt : end]
			at += int(entry.Reclen)
			switch {
			case entry.Ino == 0, len(name) == 0: // which only some C libraries pass over
				return false
			case name[0] == '.' && !segment.Dots, entry.Type == unix.DT_REG && segment.Rest != "":
			case bits >= 0x80 && segment.OnlyASCII:
				return false
			case segment.Match(name) && !s.addPath(folder, name, segment.Rest):
				return false
			}
		}
	}
}

// addPath joins one of the paths, or none for -1, a name and what follows that. It
// refuses a name with a byte that bash uses for quoting.
//
//go:nosplit
//go:norace
func (s *globSpace) addPath(folder int, name []byte, rest string) bool {
	if s.count == len(s.paths) || s.textSize+unix.PathMax+len(name)+len(rest) >= len(s.text) {
		return false
	}
	end := s.textSize
	if folder >= 0 {
		for at := s.paths[folder]; s.text[at] != 0; at++ {
			s.text[end] = s.text[at]
			end++
		}
	}
	for _, b := range name {
		if b == '\\' || b == 0x01 || b == 0x7f {
			return false
		}
		s.text[end] = b
		end++
	}
	for i := range len(rest) {
		s.text[end] = rest[i]
		end++
	}
	length := end - s.textSize
	s.text[end], s.paths[s.count] = 0, int32(s.textSize)
	s.textSize, s.count = end+1, s.count+1
	return length < unix.PathMax
}

// sort orders the last level of paths, by Shell's method. Any sort compares each two
// paths that end up as neighbours, so the order is certain if every comparison was.
//
//go:nosplit
//go:norace
func (s *globSpace) sort(weights *Collation) bool {
	paths := s.paths[s.level:s.count]
	for gap := 1093; gap > 0; gap /= 3 {
		for i := gap; i < len(paths); i++ {
			for j := i; j >= gap; j -= gap {
				order := s.compare(paths[j-gap], paths[j], weights)
				if order == 0 {
					return false
				} else if order < 0 {
					break
				}
				paths[j-gap], paths[j] = paths[j], paths[j-gap]
			}
		}
	}
	return true
}

// compare returns a negative number if the path at a comes before the one at b, a
// positive one if it comes after, and 0 if that is not certain.
//
//go:nosplit
//go:norace
func (s *globSpace) compare(a, b int32, weights *Collation) int {
	for s.text[a] == s.text[b] && s.text[a] != 0 {
		a, b = a+1, b+1
	}
	for ; ; a, b = a+1, b+1 {
		for s.text[a] != 0 && weights[s.text[a]] == Ignored {
			a++
		}
		for s.text[b] != 0 && weights[s.text[b]] == Ignored {
			b++
		}
		first, second := weights[s.text[a]], weights[s.text[b]]
		switch {
		case first == UnknownWeight || second == UnknownWeight:
			return 0
		case first != second || s.text[a] == 0:
			return int(first) - int(second)
		}
	}
}
