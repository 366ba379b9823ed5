package scheduler

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// RunAll runs launches side by side until all have ended, and returns an error
// for those that failed. Each one's output is passed on whole when it ends.
func RunAll(ctx context.Context, launches []Launch, stdout, stderr io.Writer) error {
	var running sync.WaitGroup
	var writing sync.Mutex
	errs := make([]error, len(launches))
	for i, launch := range launches {
		running.Go(func() {
			var out, complaints strings.Builder
			cmd := exec.CommandContext(ctx, launch.Argv[0], launch.Argv[1:]...)
			cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = launch.Env, &out, &complaints, time.Second
			if err := cmd.Run(); err != nil {
				errs[i] = fmt.Errorf("%s for %s: %w", filepath.Base(launch.Argv[0]), strings.Join(launch.Nodes, ","), err)
			}
			writing.Lock()
			defer writing.Unlock()
			fmt.Fprint(stdout, out.String())
			fmt.Fprint(stderr, complaints.String())
		})
	}
	running.Wait()
	return errors.Join(errs...)
}
