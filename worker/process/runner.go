package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"salvo/schema"
	"salvo/worker/spawn"
)

// Runner runs tasks. All its methods may be called concurrently.
type Runner struct {
	dir         string
	env         *spawn.Environ
	tempDir     string
	outputLimit int64
	pipefail    bool
	marker      string // the marker variable, less an attempt's serial number
	null        int    // /dev/null, for reading
	bash        *bash
	grace       atomic.Int64
	shortTasks  atomic.Bool // the latest task to end took less than shortTask

	mu     sync.Mutex
	slots  []*slot
	idle   []*slot
	closed bool
	busy   sync.WaitGroup
}

// NewRunner makes this process the parent of its tasks' orphans, and returns a
// Runner.
func NewRunner(c Config) (*Runner, error) {
	dir, err := filepath.Abs(c.Dir)
	if err != nil {
		return nil, fmt.Errorf("find the job's folder: %w", err)
	}
	r := &Runner{dir: dir, env: spawn.NewEnviron(c.Env), tempDir: "/tmp", outputLimit: c.OutputLimit, pipefail: c.Pipefail}
	if pwd, _ := r.env.Lookup("PWD", nil); filepath.IsAbs(pwd) && sameFile(pwd, dir) {
		r.dir = filepath.Clean(pwd) // the name that the user knows it by, links and all
	}
	if temp, _ := r.env.Lookup("TMPDIR", nil); temp != "" {
		r.tempDir = r.resolve(temp)
	}
	if r.marker, err = markerPrefix(c.JobUID); err != nil {
		return nil, err
	}
	if r.null, err = unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
		return nil, fmt.Errorf("open %s: %w", os.DevNull, err)
	}
	if err := tasks.enlist(); err != nil {
		unix.Close(r.null)
		return nil, err
	}
	r.bash = newBash(c.Env, r.env, r.dir)
	r.SetGrace(c.Grace)
	return r, nil
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// resolve returns a path that is relative to the job's folder as an absolute one.
func (r *Runner) resolve(path string) string {
	switch {
	case path == "":
		return r.dir
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	}
	return filepath.Join(r.dir, path)
}

// CheckTempDir says why large output could not be stored, if it could not.
func (r *Runner) CheckTempDir() error {
	file, err := unlinkedFile(r.tempDir, nil)
	if onDisk, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot keep large output in %s: %w; make that folder, or name another in TMPDIR", r.tempDir, onDisk.Err)
	}
	return cmp.Or(err, file.Close())
}

// Run runs a task and returns when all its processes have ended. When ctx is
// done they get TERM, and KILL after the grace.
func (r *Runner) Run(ctx context.Context, spec Spec) Outcome {
	outcome := r.withAttempt(ctx, spec, func(a *attempt) { a.run(ctx) })
	r.shortTasks.Store(outcome.Elapsed < shortTask)
	return outcome
}

// withAttempt calls run with a new attempt in a slot, and returns its outcome.
func (r *Runner) withAttempt(ctx context.Context, spec Spec, run func(*attempt)) Outcome {
	s, err := r.takeSlot()
	if err != nil {
		return Outcome{Start: time.Now(), Exit: schema.NoExit, Err: cmp.Or(crowded(err), err)}
	}
	if s == nil {
		return Outcome{Start: time.Now(), Exit: schema.NoExit, Ended: Stopped}
	}
	defer r.releaseSlot(s)
	if ctx.Done() != nil {
		defer context.AfterFunc(ctx, s.poller.interrupt)()
	}

	a := r.newAttempt(s, spec)
	defer tasks.leave(a)
	run(a)
	s.surplus = errors.Is(a.outcome.Err, ErrCrowded)
	return a.outcome
}

// SetGrace sets the time from TERM to KILL, also for tasks that have had TERM.
func (r *Runner) SetGrace(d time.Duration) {
	r.grace.Store(int64(d))
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.slots {
		s.poller.interrupt()
	}
}

// Kill ends every running task at once, also those in their grace.
func (r *Runner) Kill() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.slots {
		s.killed.Store(true)
		s.poller.interrupt()
	}
}

// Close kills the running tasks and waits for them. Run starts nothing afterwards.
func (r *Runner) Close() {
	r.mu.Lock()
	again := r.closed
	r.closed = true
	r.mu.Unlock()
	if again {
		return
	}
	r.Kill()
	r.busy.Wait()
	tasks.discharge()

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.slots {
		s.close()
	}
	r.slots, r.idle = nil, nil
	unix.Close(r.null)
}

// takeSlot returns nil and no error once the Runner is closed.
func (r *Runner) takeSlot() (*slot, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, nil
	}
	if len(r.idle) == 0 {
		s, err := newSlot()
		if err != nil {
			return nil, err
		}
		r.slots, r.idle = append(r.slots, s), append(r.idle, s)
	}
	s := r.idle[len(r.idle)-1]
	r.idle = r.idle[:len(r.idle)-1]
	s.killed.Store(false)
	r.busy.Add(1)
	return s, nil
}

func (r *Runner) releaseSlot(s *slot) {
	defer r.busy.Done()
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.surplus || s.stuck {
		r.slots = slices.DeleteFunc(r.slots, func(other *slot) bool { return other == s })
		s.close()
		return
	}
	r.idle = append(r.idle, s)
}

// slot holds what one task after another can use, so that none pays for making it.
type slot struct {
	starter *spawn.Starter
	poller  *poller
	killed  atomic.Bool

	brief   bool // its last task ended within briefTime, with too little output to fill a pipe
	surplus bool // its task found no room, so its descriptors are better freed
	stuck   bool // its last process outlasted KILL, and may still run on the starter's memory
}

func newSlot() (*slot, error) {
	starter, err := spawn.NewStarter()
	if err != nil {
		return nil, err
	}
	poller, err := newPoller()
	if err != nil {
		starter.Close()
		return nil, err
	}
	return &slot{starter: starter, poller: poller}, nil
}

func (s *slot) close() {
	if !s.stuck { // or else the family closes it
		s.starter.Close()
	}
	s.poller.close()
}
