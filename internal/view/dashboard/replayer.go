package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"salvo/internal/client"
	"salvo/schema"
)

const (
	keptMessages = 2 << 10 // bytes of a replay's stderr
	// lingerFor bounds the wait for a replay that was told to stop.
	lingerFor = time.Minute
)

// The exit codes by which salvo replay tells of its tasks, not of itself.
const (
	exitFailed  = 1
	exitStopped = 3
)

// localReplay tells the page of the replays that its server started.
type localReplay struct {
	Host    string `json:"host"`
	Running bool   `json:"running"`
	InQueue bool   `json:"in_queue"`       // a replay is submitted, and does not run on Host
	Error   string `json:"error,omitzero"` // why the last one broke off, until the job starts again
}

// replayer runs salvo replay for a job that is not live. No replay outlives it.
type replayer struct {
	config   Config
	lifetime context.Context
	stop     context.CancelFunc
	children sync.WaitGroup

	mu       sync.Mutex
	running  int
	failure  string
	failedAt time.Time
}

func newReplayer(config Config) *replayer {
	r := &replayer{config: config}
	r.lifetime, r.stop = context.WithCancel(context.Background())
	return r
}

// state takes the time of the job's last start.
func (r *replayer) state(started time.Time) localReplay {
	inQueue := r.inQueue()
	r.mu.Lock()
	defer r.mu.Unlock()
	if started.After(r.failedAt) {
		r.failure = ""
	}
	return localReplay{Host: r.config.Host, Running: r.running > 0, InQueue: inQueue, Error: r.failure}
}

// start returns once the replay has chosen its tasks, or has ended.
func (r *replayer) start(ctx context.Context, flags []string) (schema.Answer, error) {
	ended, began := make(chan error, 1), time.Now()
	r.mu.Lock()
	if r.lifetime.Err() != nil {
		r.mu.Unlock()
		return schema.Answer{}, errors.New("salvo web is ending")
	}
	r.running, r.failure = r.running+1, ""
	r.config.Say("replaying on this host: %s", strings.Join(flags, " "))
	r.children.Go(func() {
		err := r.run(flags)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.running--; err != nil {
			r.failure, r.failedAt = err.Error(), time.Now()
		}
		ended <- err
	})
	r.mu.Unlock()
	for {
		over := len(ended) > 0 // first, since a replay saves its answer before it ends
		if run, err := client.Run(ctx, r.config.Dir); err == nil && run.Host == r.config.Host && run.Started.After(began) {
			return run.Replay, nil
		} else if over {
			r.mu.Lock()
			r.failure = "" // the caller tells of it
			r.mu.Unlock()
			return schema.Answer{}, <-ended
		}
		if err := client.WaitToRetry(ctx); err != nil {
			return schema.Answer{}, err
		}
	}
}

func (r *replayer) run(flags []string) error {
	// Pdeathsig follows the thread that started the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	var messages tail
	// The page has promised this host, whichever the job had before.
	args := append([]string{"replay", r.config.Dir.Path, "--scheduler=none", "--hosts="}, flags...)
	cmd := exec.CommandContext(r.lifetime, r.config.Program, args...)
	cmd.Env, cmd.Stderr = r.config.Env, &messages
	// In our process group, Ctrl-C would reach it twice, which means "kill".
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = lingerFor
	err := cmd.Run()
	if code := cmd.ProcessState.ExitCode(); code == 0 || code == exitFailed || code == exitStopped {
		return nil
	}
	return fmt.Errorf("the replay failed: %s", cmp.Or(strings.TrimSpace(string(messages)), err.Error()))
}

func (r *replayer) close() {
	r.mu.Lock()
	if r.running > 0 {
		r.config.Say("stopping the replay; salvo resume carries on with it")
	}
	r.stop()
	r.mu.Unlock()
	r.children.Wait()
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-keptMessages):]
	return len(p), nil
}
