package direct

import (
	"os"

	"golang.org/x/sys/unix"
	"mvdan.cc/sh/v3/syntax"

	"salvo/worker/spawn"
)

const (
	truncating = unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC
	appending  = unix.O_WRONLY | unix.O_CREAT | unix.O_APPEND
)

func (p *planner) redirect(r *syntax.Redirect) bool {
	next := spawn.Redirect{FD: 1}
	both := r.Op == syntax.RdrAll || r.Op == syntax.AppAll
	switch r.Op {
	case syntax.RdrIn:
		next = spawn.Redirect{FD: 0, Flags: unix.O_RDONLY}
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
	next.Path = path
	// If the start fails, bash opens the file again, which a FIFO or a device would notice.
	next.OnlyRegular = next.Path != os.DevNull
	p.Redirects = append(p.Redirects, next)
	if both {
		p.Redirects = append(p.Redirects, spawn.Redirect{FD: 2, From: 1})
	}
	return ok && path != "" && (next.Path == os.DevNull || !isMagic(within(p.dir, path)))
}

func standardFD(text string) int {
	if len(text) == 1 && '0' <= text[0] && text[0] <= '2' {
		return int(text[0] - '0')
	}
	return -1
}
