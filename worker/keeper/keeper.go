package keeper

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"salvo/worker/mpi"
	"salvo/worker/process"
)

const (
	// GaveUp is the exit code of a worker that gave up, and has said why.
	GaveUp = 3
	// Refused is that of one that could not begin. Go's runtime takes 2 for a crash.
	Refused = 4
	// A worker that dies within briefLife maxBriefLives times in a row is not
	// started again.
	briefLife     = time.Second
	maxBriefLives = 100
)

// Config describes the worker process.
type Config struct {
	Argv   []string
	Env    []string
	Stderr io.Writer                        // of the worker
	Say    func(format string, args ...any) // must not block
	Stop   <-chan os.Signal                 // each is passed on to the worker, and no worker starts after the first
}

// Keep runs the worker until it exits of its own accord, and returns its exit
// code. The calling process must have no other children.
func Keep(config Config) (int, error) {
	if _, err := process.Adopt(); err != nil {
		return 0, err
	}
	// The parent-death signal comes when the thread that forked ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for brief := 0; brief < maxBriefLives; {
		born := time.Now()
		state, stopping, err := runOnce(config)
		if err != nil {
			return 0, err
		}
		if code := state.ExitCode(); code == 0 || code == GaveUp || code == Refused {
			return code, nil
		}
		process.EndChildren()
		mpi.EndAbandoned(config.Env)
		if stopping {
			return GaveUp, nil
		}
		config.Say("worker %d died (%v): starting another", state.Pid(), state)
		if brief++; time.Since(born) > briefLife {
			brief = 0
		}
		select {
		case <-config.Stop:
			return 0, nil
		case <-time.After(time.Duration(brief) * 10 * time.Millisecond):
		}
	}
	return 0, errors.New("the worker keeps dying as soon as it starts")
}

func runOnce(config Config) (state *os.ProcessState, stopping bool, err error) {
	// By this name it still starts after an upgrade has replaced the binary.
	cmd := exec.Command("/proc/self/exe")
	cmd.Args, cmd.Env, cmd.Stderr = config.Argv, config.Env, config.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if err := cmd.Start(); err != nil {
		return nil, false, fmt.Errorf("start the worker: %w", err)
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // ProcessState tells
		close(ended)
	}()
	for {
		select {
		case <-ended:
			return cmd.ProcessState, stopping, nil
		case signal := <-config.Stop:
			stopping = true
			_ = cmd.Process.Signal(signal) // it may have just ended
		}
	}
}
