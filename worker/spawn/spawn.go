// Package spawn starts a program as the leader of a process group that cannot
// outlive this process.
//
// It stands in for syscall.ForkExec, which copies the environment and waits on
// an extra pipe at every start, tells the child's id only afterwards, and can
// neither pin a child nor tie its whole group to the parent.
package spawn

import (
	"fmt"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Request describes a process to start.
type Request struct {
	Path      string
	Args      []string
	Env       *Environ
	Overrides []string // KEY=value, applied to Env; a later one wins
	Dir       string
	// Files become descriptors 0, 1 and so on, in that order, so none may be
	// numbered at or below its own place.
	Files []int
	CPUs  []int // nil for the parent's
}

// Step is a stage of starting a process.
type Step uint8

// The steps, in order.
const (
	Prepare Step = iota
	Pin
	Chdir
	Exec
)

// Error says why a program was not started.
type Error struct {
	Step  Step
	Errno syscall.Errno
}

func (e *Error) Error() string {
	return [...]string{"prepare", "pin", "chdir", "exec"}[e.Step] + ": " + e.Errno.Error()
}

func (e *Error) Unwrap() error { return e.Errno }

// Starter starts one process at a time, and allocates nothing once warm. The
// kernel kills the group of its latest process when the Starter is closed or
// this process dies.
type Starter struct {
	child     child
	text      []byte // the request's strings, each ended by a NUL
	hasNUL    bool   // one of them holds a NUL of its own
	argv, env []*byte
	added     map[string]int // where in env the keys are that only overrides have
}

// NewStarter returns a Starter, which holds two descriptors.
func NewStarter() (*Starter, error) {
	openFiles, err := originalOpenFiles()
	if err != nil {
		return nil, err
	}
	tripwire, err := newTripwire()
	if err != nil {
		return nil, err
	}
	return &Starter{child: child{tripwire: tripwire, openFiles: openFiles}, added: map[string]int{}}, nil
}

// newTripwire returns a pipe that carries nothing. When either end is closed,
// the kernel sends SIGKILL to the owner of the other, and each child makes its
// group the owner of both. The parent-death signal would reach only the leader,
// and would fire whenever the thread that forked it exits.
func newTripwire() (ends [2]int, err error) {
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return ends, fmt.Errorf("make a pipe: %w", err)
	}
	for _, fd := range ends {
		if _, err = unix.FcntlInt(uintptr(fd), unix.F_SETSIG, int(unix.SIGKILL)); err == nil {
			_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_ASYNC)
		}
		if err != nil {
			unix.Close(ends[0])
			unix.Close(ends[1])
			return ends, fmt.Errorf("arm a pipe: %w", err)
		}
	}
	return ends, nil
}

// Close kills what is left of the latest process group.
func (s *Starter) Close() {
	unix.Close(s.child.tripwire[0])
	unix.Close(s.child.tripwire[1])
}

// Pid returns the id of the latest process, or 0. Any goroutine may call it,
// and finds the id there before the child has left this process's group.
func (s *Starter) Pid() int { return int(s.child.pid.Load()) }

// Forget makes Pid return 0.
func (s *Starter) Forget() { s.child.pid.Store(0) }

// Start starts a process, which the caller must wait for. An error is an *Error.
func (s *Starter) Start(r *Request) error {
	if s.encode(r); s.hasNUL {
		return &Error{Exec, unix.EINVAL}
	}
	c := &s.child
	pid := c.fork()
	afterFork()
	if pid < 0 {
		return &Error{Prepare, syscall.Errno(-pid)}
	}
	if c.errno == 0 {
		c.pid.Store(int32(pid)) // an emulator's vfork may not have
		return nil
	}
	for {
		if _, err := unix.Wait4(pid, nil, 0, nil); err != unix.EINTR {
			s.Forget()
			return &Error{c.step, c.errno}
		}
	}
}

func (s *Starter) encode(r *Request) {
	s.text, s.hasNUL = s.text[:0], false
	s.argv = s.argv[:0]
	for _, arg := range r.Args {
		s.argv = append(s.argv, s.cString(arg))
	}
	s.argv = append(s.argv, nil)

	clear(s.added)
	s.env = append(s.env[:0], r.Env.entries...)
	for _, entry := range r.Overrides {
		key, _, _ := strings.Cut(entry, "=")
		i, ok := r.Env.index[key]
		if !ok {
			i, ok = s.added[key]
		}
		if ok {
			s.env[i] = s.cString(entry)
			continue
		}
		s.added[key] = len(s.env)
		s.env = append(s.env, s.cString(entry))
	}
	s.env = append(s.env, nil)

	c := &s.child
	c.path, c.dir = s.cString(r.Path), s.cString(r.Dir)
	c.argv, c.env = &s.argv[0], &s.env[0]
	c.files, c.errno = r.Files, 0
	c.cpus = c.cpus[:0]
	for _, cpu := range r.CPUs {
		for len(c.cpus) <= cpu/64 {
			c.cpus = append(c.cpus, 0)
		}
		c.cpus[cpu/64] |= 1 << (cpu % 64)
	}
}

// cString stays valid when text grows, since it keeps the old array alive.
func (s *Starter) cString(value string) *byte {
	s.hasNUL = s.hasNUL || strings.IndexByte(value, 0) >= 0
	start := len(s.text)
	s.text = append(append(s.text, value...), 0)
	return &s.text[start]
}

var original struct {
	sync.Mutex
	openFiles *unix.Rlimit
}

// originalOpenFiles returns the limit on open files that this process was
// started with. The runtime has raised it since, which breaks programs that use
// select, and tells the old value only to the children that it starts itself.
func originalOpenFiles() (*unix.Rlimit, error) {
	original.Lock()
	defer original.Unlock()
	if original.openFiles != nil {
		return original.openFiles, nil
	}
	pid, err := syscall.ForkExec("/bin/sh", []string{"sh", "-c", ""}, nil)
	if err != nil {
		return nil, fmt.Errorf("start /bin/sh: %w", err)
	}
	var limit unix.Rlimit
	err = unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &limit)
	_ = unix.Kill(pid, unix.SIGKILL)
	_, _ = unix.Wait4(pid, nil, 0, nil)
	if err != nil {
		return nil, fmt.Errorf("read the limit on open files: %w", err)
	}
	original.openFiles = &limit
	return &limit, nil
}
