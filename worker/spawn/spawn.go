package spawn

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Program describes a call of exec.
type Program struct {
	// Paths holds the program's path. With Search it holds any number, and the first
	// that is an executable regular file is taken.
	Paths  []string
	Search bool
	// ExportPath sets the variable "_" to the path that is taken, as a shell does.
	ExportPath bool

	Args      []string
	Globs     []Glob // in the order of Args
	Env       *Environ
	Overrides []string   // KEY=value, applied to Env; a later one wins
	Redirects []Redirect // applied in order, after the Request's Files
}

// Request describes a process to start.
type Request struct {
	Program
	// List, if it is not empty, is run in place of the Program.
	List     []Command
	Pipefail bool // a pipeline of List fails if any of its stages does
	// Collation orders what globs match. It must be set if there are any.
	Collation *Collation

	Dirs []string // entered one after the other, before any other path is used
	// Files become descriptors 0, 1 and so on, in that order, so none may be
	// numbered at or below its own place. The caller may close them after Start.
	Files []int
	CPUs  []int // nil for the parent's
}

// Redirect points a descriptor at a file, or at what another descriptor has.
type Redirect struct {
	FD    int
	Path  string // empty to copy From
	Flags int    // for open
	From  int
	// OnlyRegular makes the start fail, with the file unopened, if Path names a
	// link, a file of /proc, or anything else that is not a regular file.
	OnlyRegular bool
}

// Step is a stage of starting a process.
type Step uint8

// The steps, in order.
const (
	Prepare Step = iota
	Pin
	Chdir
	Open
	Exec
)

// Error says why a program was not started.
type Error struct {
	Step  Step
	Errno syscall.Errno
}

func (e *Error) Error() string {
	return [...]string{"prepare", "pin", "chdir", "open", "exec"}[e.Step] + ": " + e.Errno.Error()
}

func (e *Error) Unwrap() error { return e.Errno }

const pathVariable = "_="

// Starter starts one process at a time. The kernel kills the group of its latest
// process when the Starter is closed or this process dies.
//
// Until its exec, a process runs on the Starter's memory. So the Starter must stay
// reachable, and be neither closed nor used again, until the process is collected.
type Starter struct {
	child  child
	shared []byte // the mapping that holds the child's report
	text   []byte // the request's strings, each ended by a NUL
	hasNUL bool   // one of them holds a NUL of its own
}

// highestFile is the highest descriptor that any Starter has seen.
var highestFile atomic.Int32

// NewStarter returns a Starter, which holds two descriptors.
func NewStarter() (*Starter, error) {
	inherited, err := readInherited()
	if err != nil {
		return nil, err
	}
	shared, err := unix.Mmap(-1, 0, int(unsafe.Sizeof(report{})), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("map a page: %w", err)
	}
	tripwire, err := newTripwire()
	if err != nil {
		_ = unix.Munmap(shared)
		return nil, err
	}
	return &Starter{shared: shared, child: child{tripwire: tripwire, inherited: inherited, report: (*report)(unsafe.Pointer(&shared[0]))}}, nil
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
	_ = unix.Munmap(s.shared)
}

// Pid returns the id of the latest process, or 0. Any goroutine may call it,
// and finds the id there before the child has left this process's group.
func (s *Starter) Pid() int { return int(s.child.report.pid.Load()) }

// Forget makes Pid return 0.
func (s *Starter) Forget() { s.child.report.pid.Store(0) }

// Start makes a process, and returns without waiting for it to reach its program.
// The caller must collect the process, and then ask Result. An error is an *Error.
func (s *Starter) Start(r *Request) error {
	if s.encode(r); s.hasNUL {
		return &Error{Exec, unix.EINVAL}
	}
	c := &s.child
	c.report.failure, c.report.stage, c.current = Error{}, 0, -1
	pid := c.fork(unix.CLONE_VM)
	if pid == -int(unix.EINVAL) {
		pid = c.fork(0) // an emulator shares memory only between threads
	}
	if pid < 0 {
		return &Error{Prepare, syscall.Errno(-pid)}
	}
	c.report.pid.Store(int32(pid)) // an emulator may not have yet
	_ = unix.Setpgid(pid, pid)     // the child does so too, but a signal to its group must not come first
	return nil
}

// Result says, once the latest process has been collected, which of the Paths it
// took, or why it never reached its program. An error is an *Error.
func (s *Starter) Result() (path int, err error) {
	if failure := s.child.report.failure; failure.Errno != 0 {
		return 0, &failure
	}
	return s.child.report.path, nil
}

// FailedStage returns, once the latest process has been collected, the number and
// the status of the first stage that failed in the last pipeline that succeeded in
// spite of one. The number is 0 if there is none. A death by SIGPIPE is no failure.
func (s *Starter) FailedStage() (stage, status int) {
	return s.child.report.stage, s.child.report.stageStatus
}

func (s *Starter) encode(r *Request) {
	c := &s.child
	s.text, s.hasNUL = s.text[:0], false
	c.collation = r.Collation
	s.encodeProgram(&c.program, &r.Program)
	c.list, c.pipefail = slices.Grow(c.list[:0], len(r.List))[:len(r.List)], r.Pipefail
	for i := range r.List {
		from, to := &r.List[i], &c.list[i]
		to.Action, to.operand = from.Action, s.cString(from.Operand)
		s.encodeProgram(&to.program, &from.Program)
		s.encodeProgram(&to.fallback, &from.Fallback)
	}
	c.dirs = s.cStrings(c.dirs, r.Dirs)
	c.files = append(c.files[:0], r.Files...)
	for _, fd := range append(c.tripwire[:], r.Files...) {
		if int32(fd) > highestFile.Load() {
			highestFile.Store(int32(fd))
		}
	}
	c.lastFile = int(highestFile.Load()) + 16 // for those opened since
	c.cpus = c.cpus[:0]
	for _, cpu := range r.CPUs {
		for len(c.cpus) <= cpu/64 {
			c.cpus = append(c.cpus, 0)
		}
		c.cpus[cpu/64] |= 1 << (cpu % 64)
	}
}

func (s *Starter) encodeProgram(p *program, r *Program) {
	p.redirects = p.redirects[:0]
	for _, wanted := range r.Redirects {
		next := redirect{Redirect: wanted}
		if wanted.Path != "" {
			next.path = s.cString(wanted.Path)
		}
		p.redirects = append(p.redirects, next)
	}
	p.globs = p.globs[:0]
	for _, wanted := range r.Globs {
		p.globs = append(p.globs, glob{wanted, s.cStrings(nil, wanted.Avoid)})
	}
	if len(p.globs) > 0 && s.child.space == nil {
		s.child.space = new(globSpace)
	}
	p.paths, p.search = p.paths[:0], r.Search
	for _, path := range r.Paths {
		p.paths = append(p.paths, (*byte)(unsafe.Add(unsafe.Pointer(s.cString(pathVariable+path)), len(pathVariable))))
	}
	if len(p.paths) == 0 {
		return
	}
	p.argv = append(s.cStrings(p.argv, r.Args), nil)
	p.arguments = uintptr(unsafe.Pointer(&p.argv[0]))

	overrides := r.Overrides
	if r.ExportPath {
		overrides = append(slices.Clip(overrides), pathVariable)
	}
	added := map[string]int{}
	p.env, p.pathEntry = append(p.env[:0], r.Env.entries...), -1
	for _, entry := range overrides {
		key, _, _ := strings.Cut(entry, "=")
		i, ok := r.Env.index[key]
		if !ok {
			i, ok = added[key]
		}
		if !ok {
			i, added[key], p.env = len(p.env), len(p.env), append(p.env, nil)
		}
		p.env[i] = s.cString(entry)
		if r.ExportPath {
			p.pathEntry = i
		}
	}
	p.env = append(p.env, nil)
}

func (s *Starter) cStrings(list []*byte, values []string) []*byte {
	list = list[:0]
	for _, value := range values {
		list = append(list, s.cString(value))
	}
	return list
}

// cString stays valid when text grows, since it keeps the old array alive.
func (s *Starter) cString(value string) *byte {
	s.hasNUL = s.hasNUL || strings.IndexByte(value, 0) >= 0
	start := len(s.text)
	s.text = append(append(s.text, value...), 0)
	return &s.text[start]
}
