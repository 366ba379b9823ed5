package process

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"salvo/worker/spawn"
)

const (
	patrolEvery = 100 * time.Millisecond
	// pidWindow is how many ids are tried one by one before /proc is listed instead.
	pidWindow = 2048
	// listEvery bounds how long a leftover goes unseen because ids wrapped around.
	listEvery = time.Second
)

// tasks is a global because a process has one set of children, however many
// Runners it makes.
var tasks = family{running: map[uint64]*attempt{}, stuck: map[int]*spawn.Starter{}, loadavg: -1}

// family knows which attempt each descendant of this process belongs to.
//
// Orphans are handed to this process. So once a leader has exited, whatever is
// left of its task hangs below a child that is no leader, and the usual case of
// no such child is quick to establish.
type family struct {
	// Set by the first Runner.
	pid, group int
	adopts     bool // orphans come to this process; otherwise only process groups can be followed
	pidfds     bool // the kernel has them; otherwise SIGCHLD announces exits
	loadavg    int  // /proc/loadavg, which ends with the newest process id

	mu       sync.Mutex
	runners  int
	running  map[uint64]*attempt
	serial   uint64                 // of the newest attempt
	claims   map[int]claim          // by process id, as of the last census
	stuck    map[int]*spawn.Starter // processes that outlasted KILL, with the Starter of each that runs on one's memory
	listedAt time.Time
	dismiss  chan struct{} // ends the patrol; nil while there is none

	census census
}

// claim says whose a process is.
type claim struct {
	started uint64 // tells it from a later process with the same id
	serial  uint64
	// unsure is set for an orphan that left its group and cleared its
	// environment. It may belong to any attempt up to serial.
	unsure bool
	looks  int // how often an unsure one was looked at
}

// enoughLooks is how often the patrol returns to an unsure claim, since a
// process shows no environment while it is in the middle of an exec.
const enoughLooks = 10

// Adopt makes this process, in place of init, the parent of its descendants'
// orphans. It reports false under an emulator that does not know the request.
func Adopt() (adopts bool, err error) {
	if err = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil && !errors.Is(err, unix.EINVAL) {
		return false, fmt.Errorf("become a subreaper: %w", err)
	}
	return err == nil, nil
}

// enlist registers a Runner.
func (f *family) enlist() (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.loadavg < 0 {
		if f.adopts, err = Adopt(); err != nil {
			return err
		}
		if f.loadavg, err = unix.Open("/proc/loadavg", unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
			return fmt.Errorf("open /proc/loadavg: %w", err)
		}
		for _, fd := range listIDs("/proc/self/fd") {
			if fd > 2 {
				unix.CloseOnExec(fd) // what this process inherited is not for tasks
			}
		}
		makeBriefRoom()
		reserveThreads()
		f.pid, f.group = os.Getpid(), unix.Getpgrp()
		pidfd := openPidfd(f.pid)
		f.pidfds = pidfd >= 0
		closeFD(&pidfd)
	}
	f.runners++
	return nil
}

// discharge undoes enlist, and ends any orphan that the quick checks missed.
func (f *family) discharge() {
	f.mu.Lock()
	f.runners--
	if f.runners == 0 && f.dismiss != nil {
		close(f.dismiss)
		f.dismiss = nil
	}
	f.mu.Unlock()
	for start := time.Now(); f.hasOrphans() && f.survey().abandoned > 0 && time.Since(start) < killTime; {
		time.Sleep(time.Millisecond)
	}
}

func (f *family) join(a *attempt) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.serial++
	a.serial = f.serial
	f.running[a.serial] = a
	if f.dismiss == nil {
		f.dismiss = make(chan struct{})
		exits := make(chan os.Signal, 1)
		if !f.pidfds {
			signal.Notify(exits, unix.SIGCHLD)
		}
		go f.patrol(exits, f.dismiss)
	}
}

func (f *family) leave(a *attempt) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.running, a.serial)
	a.slot.starter.Forget()
	if a.slot.stuck {
		f.stuck[a.stuckPid] = a.slot.starter
	}
}

// giveUp records processes that KILL has not ended, so that nothing waits for
// them again. A census collects them once they have exited.
func (f *family) giveUp(procs []proc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range procs {
		f.stuck[p.pid] = nil
	}
}

// patrol does what no single attempt is woken for, as long as any is running:
// it collects orphans that have exited and samples memory.
func (f *family) patrol(exits chan os.Signal, dismiss chan struct{}) {
	defer signal.Stop(exits)
	timer := time.NewTimer(patrolEvery)
	defer timer.Stop()
	for {
		select {
		case <-dismiss:
			return
		case <-exits:
			f.announceExits()
			continue
		case <-timer.C:
		}
		limited, untidy, idle := f.inspect(dismiss)
		pause := patrolEvery
		if len(limited) > 0 {
			pause = f.sampleMemory(limited)
		} else if untidy {
			f.survey()
		}
		if idle {
			return
		}
		timer.Reset(pause)
	}
}

// inspect returns the attempts with a memory limit, and whether there is an
// orphan to collect or to kill. If nothing runs, it ends the caller's patrol.
func (f *family) inspect(dismiss chan struct{}) (limited []*attempt, untidy, idle bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, a := range f.running {
		if a.memory > 0 {
			limited = append(limited, a)
		}
	}
	exited, _ := peek(unix.P_ALL, 0)
	untidy = exited != 0 && f.leading(exited) == nil
	for _, c := range f.claims {
		owner, spared := f.owner(c)
		untidy = untidy || owner == nil && (!spared || c.looks < enoughLooks)
	}
	if idle = len(f.running) == 0; idle && f.dismiss == dismiss {
		f.dismiss = nil
	}
	return limited, untidy, idle
}

func (f *family) announceExits() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, a := range f.running {
		if pid := a.slot.starter.Pid(); pid != 0 {
			if exited, _ := peek(unix.P_PID, pid); exited != 0 {
				a.slot.poller.interrupt()
			}
		}
	}
}

// leading returns the attempt whose leader and group have this id.
// The caller holds mu.
func (f *family) leading(id int) *attempt {
	for _, a := range f.running {
		if a.slot.starter.Pid() == id {
			return a
		}
	}
	return nil
}

// owner returns the running attempt that answers for a claim. An unsure one is
// spared until the last attempt that it may belong to ends. The caller holds mu.
func (f *family) owner(c claim) (owner *attempt, spared bool) {
	if !c.unsure {
		return f.running[c.serial], false
	}
	for _, a := range f.running {
		if a.serial <= c.serial {
			if !a.leaderGone.Load() {
				return nil, true
			}
			if owner == nil || a.serial < owner.serial {
				owner = a
			}
		}
	}
	return owner, false
}

// isOrphan reports whether pid is an adopted child. The order of the checks
// matters: a leader's id is on record before it leaves our group. The caller
// holds mu.
func (f *family) isOrphan(pid int) bool {
	if _, isChild := peek(unix.P_PID, pid); !isChild || f.isStuck(pid) {
		return false
	}
	group, err := unix.Getpgid(pid)
	return err == nil && group != f.group && f.leading(pid) == nil
}

func (f *family) hasOrphans() bool {
	if _, hasChildren := peek(unix.P_ALL, 0); !hasChildren {
		return false
	}
	pids := allPids()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, pid := range pids {
		if f.isOrphan(pid) {
			return true
		}
	}
	return false
}

// mayHaveLeftovers is the quick check after a's leader has been collected. Its
// descendants have ids between the leader's and the newest.
func (f *family) mayHaveLeftovers(a *attempt) bool {
	if unix.Kill(-a.pid, 0) == nil {
		return true
	}
	if _, hasChildren := peek(unix.P_ALL, 0); !hasChildren {
		return false
	}
	span := f.newestPid() - a.pid
	now := a.outcome.Start.Add(a.outcome.Elapsed)

	f.mu.Lock()
	if span < 0 || span > pidWindow || now.Sub(f.listedAt) > listEvery {
		f.listedAt = now
		f.mu.Unlock()
		return f.hasOrphans()
	}
	defer f.mu.Unlock()
	for _, c := range f.claims {
		if owner, _ := f.owner(c); owner == a {
			return true
		}
	}
	var leads [pidWindow + 1]bool
	for _, other := range f.running {
		if i := other.slot.starter.Pid() - a.pid; i > 0 && i <= span {
			leads[i] = true
		}
	}
	for i := 1; i <= span; i++ {
		if _, known := f.claims[a.pid+i]; !known && !leads[i] && f.isOrphan(a.pid+i) {
			return true
		}
	}
	return false
}

// newestPid returns 0 if it cannot tell.
func (f *family) newestPid() int {
	var buf [96]byte
	n, _ := unix.Pread(f.loadavg, buf[:], 0)
	text := bytes.TrimSpace(buf[:max(n, 0)])
	pid, _ := strconv.Atoi(string(text[bytes.LastIndexByte(text, ' ')+1:]))
	return pid
}
