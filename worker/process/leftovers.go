package process

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"salvo/internal/units"
)

const (
	// flushTime is how long leftovers may go on while they are busy.
	flushTime = 500 * time.Millisecond
	// readerIdle is how long a reader of a pipe may rest before it is taken for a
	// leftover, unless the line itself shows that it is the task's work.
	readerIdle = 2 * time.Second
	// maxPause is the longest time between looks at what outlives a leader.
	maxPause = 250 * time.Millisecond
)

// endLeftovers returns when the leader's descendants are gone. Those that do the
// task's work may finish, under its limits, and the others are killed. After TERM
// all have the rest of the grace: a shell dies at once, while the program that it
// started may be saving its state.
func (a *attempt) endLeftovers(ctx context.Context) {
	a.watchOutput()
	s := sorter{attempt: a, began: time.Now(), readerBusy: time.Now(), killed: map[int]time.Time{}}
	for {
		left := tasks.membersOf(a)
		if len(left) == 0 {
			break
		}
		if a.termAt.IsZero() && a.killAt.IsZero() {
			s.killLeftovers(left)
		}
		if s.worked || !a.termAt.IsZero() || a.slot.killed.Load() || a.overLimit.Load() {
			a.enforce(ctx)
		}
		if !a.killAt.IsZero() {
			for _, m := range left {
				send(m.pid, unix.SIGKILL)
			}
			if time.Since(a.killAt) > killTime {
				a.giveUp(left)
				break
			}
		}
		pause := min(time.Millisecond+time.Since(s.began)/8, maxPause)
		if !a.script.background && !a.script.substitutes || !a.termAt.IsZero() {
			pause = min(pause, 2*pollEvery) // often enough to see a reader's bursts
		}
		a.slot.poller.setDeadline(time.Now().Add(pause))
		for a.wait(); !a.slot.poller.expired; {
			a.wait()
		}
	}
	send(-a.pid, unix.SIGKILL) // in case /proc could not be read
	if s.worked || !a.termAt.IsZero() {
		a.outcome.Elapsed = time.Since(a.outcome.Start)
	}
	if exit := a.orphanExit.Load(); exit != 0 && s.worked && a.termAt.IsZero() {
		a.remark(fmt.Sprint("work that outlived the shell exited with ", exit))
	}
	if len(s.killed) > 0 && s.firstKilled != RemoteShell {
		a.remark("killed " + units.Counted(uint64(len(s.killed)), "leftover") + " (" + s.firstKilled + "): end the line with `wait` to let it finish")
	}
}

// giveUp stops waiting for processes that KILL has not ended. If one is a list's
// command before its exec, the file server's answer may yet be written to the
// Starter's memory, so no other task may use that.
func (a *attempt) giveUp(procs []proc) {
	tasks.giveUp(procs)
	for _, p := range procs {
		if a.list && p.beforeExec && p.group == a.pid && !a.slot.stuck {
			a.slot.stuck, a.stuckPid = true, p.pid
		}
	}
}

// sorter tells the work that outlives an attempt's leader from its leftovers.
type sorter struct {
	*attempt
	began       time.Time
	readerBusy  time.Time // when a reader was last seen busy
	quiet       int       // looks in a row that found no leftover busy
	worked      bool      // some work outlived the leader
	killed      map[int]time.Time
	firstKilled string // its name
}

func (s *sorter) killLeftovers(left []proc) {
	readers := readersAmong(left, s.pid)
	if s.script.substitutes || anyBusy(readers) {
		s.readerBusy = time.Now()
	}
	if time.Since(s.readerBusy) > readerIdle || s.spec.Attachment != nil { // whose own stdin is a pipe
		readers = nil
	}
	leftovers := slices.DeleteFunc(slices.Clone(left), func(p proc) bool {
		return s.script.background && p.group == s.pid || slices.Contains(readers, p)
	})
	s.worked = s.worked || len(leftovers) < len(left)
	// One look could fall between a writer's sleep and its reader's waking.
	if s.quiet++; anyBusy(leftovers) {
		s.quiet = 0
	}
	if s.quiet < 2 && time.Since(s.began) < flushTime || s.script.background && len(leftovers) < len(left) {
		return // work in the background may need the daemons that it started
	}
	for _, p := range leftovers {
		switch at, again := s.killed[p.pid]; {
		case p.exited():
		case !again:
			if len(s.killed) == 0 {
				s.firstKilled = p.name
			}
			s.killed[p.pid] = time.Now()
			send(p.pid, unix.SIGKILL)
		case time.Since(at) > killTime:
			s.giveUp([]proc{p})
		}
	}
}

// readersAmong returns the processes of a group whose stdin is a pipe, as in
// `>(gzip > file)`, and their descendants. They end by themselves once the writers
// have. Among procs, a parent precedes its children.
func readersAmong(procs []proc, group int) (readers []proc) {
	isReader := map[int]bool{}
	for _, p := range procs {
		stdin, _ := os.Readlink(procPath(p.pid, "fd/0"))
		if isReader[p.parent] || p.group == group && strings.HasPrefix(stdin, "pipe:") {
			isReader[p.pid], readers = true, append(readers, p)
		}
	}
	return readers
}

// remark adds to the Reason of an attempt that otherwise ended as its command did.
func (a *attempt) remark(text string) {
	if a.outcome.Reason != "" {
		text = a.outcome.Reason + "; " + text
	}
	a.outcome.Reason = text
}
