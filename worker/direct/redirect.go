package direct

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
	"mvdan.cc/sh/v3/syntax"
)

// Redirect points a standard descriptor at a file, or at what another one has.
type Redirect struct {
	FD    int
	Path  string // absolute; empty to copy From
	Flags int    // for open
	From  int
}

// Files says what descriptors 0, 1 and 2 are to be: each is an open descriptor,
// or one of the task's own streams.
type Files [3]int

// The task's own streams.
const (
	Stdin = -1 - iota
	Stdout
	Stderr
)

// Unredirected is the Files of a command without redirections.
var Unredirected = Files{Stdin, Stdout, Stderr}

const (
	truncating = unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC
	appending  = unix.O_WRONLY | unix.O_CREAT | unix.O_APPEND
)

func (p *planner) redirect(r *syntax.Redirect) bool {
	next := Redirect{FD: 1}
	both := r.Op == syntax.RdrAll || r.Op == syntax.AppAll
	switch r.Op {
	case syntax.RdrIn:
		next = Redirect{FD: 0, Flags: unix.O_RDONLY}
	case syntax.RdrOut, syntax.RdrClob, syntax.RdrAll:
		next.Flags = truncating
	case syntax.AppOut, syntax.AppAll:
		next.Flags = appending
	case syntax.DplOut:
	default:
		return false
	}
	if r.N != nil {
		if next.FD = standardFD(r.N.Value); next.FD < 0 || both {
			return false
		}
	}
	if r.Op == syntax.DplOut {
		next.From = standardFD(r.Word.Lit())
		p.Redirects = append(p.Redirects, next)
		return next.From >= 0
	}
	path, _, ok := p.expand(r.Word)
	// To bash, the digits in "> 2>x" start the next redirection.
	if end := int(r.Word.End().Offset()); end < len(p.line) && (p.line[end] == '<' || p.line[end] == '>') && isDigit(p.line[end-1]) {
		return false
	}
	next.Path = within(p.Dir, path)
	p.Redirects = append(p.Redirects, next)
	if both {
		p.Redirects = append(p.Redirects, Redirect{FD: 2, From: 1})
	}
	return ok && path != "" && (next.Path == os.DevNull || !isMagic(next.Path))
}

func standardFD(text string) int {
	if len(text) == 1 && '0' <= text[0] && text[0] <= '2' {
		return int(text[0] - '0')
	}
	return -1
}

// Opened lists descriptors to close once the command has started.
type Opened []int

// Close closes them.
func (o Opened) Close() {
	for _, fd := range o {
		unix.Close(fd)
	}
}

// Open performs the redirections in order. If it reports false, bash can run
// the line as though nothing had happened: the files made or emptied so far are
// ones that bash makes or empties too. Opened must be closed either way.
func (c *Command) Open() (Files, Opened, bool) {
	files := Unredirected
	var opened Opened
	if len(c.Redirects) > 0 && !isFolder(c.Dir) {
		return files, nil, false
	}
	for _, r := range c.Redirects {
		if r.Path == "" {
			files[r.FD] = files[r.From]
			continue
		}
		if r.Path != os.DevNull && !isOrdinary(r.Path) {
			return files, opened, false
		}
		fd, err := unix.Open(r.Path, r.Flags|unix.O_CLOEXEC, 0o666)
		if err != nil {
			return files, opened, false
		}
		files[r.FD], opened = fd, append(opened, fd)
	}
	return files, opened, true
}

var procDevice = sync.OnceValue(func() uint64 {
	var stat unix.Stat_t
	_ = unix.Stat("/proc/self", &stat)
	return stat.Dev
})

// isOrdinary reports whether path is a regular file or free to become one.
// Opening a FIFO or a device can block or be noticed, and a link can lead to
// /dev/stdout.
func isOrdinary(path string) bool {
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return err == unix.ENOENT
	}
	return stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Dev != procDevice()
}
