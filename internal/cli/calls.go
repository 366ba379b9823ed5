package cli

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
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"salvo/broker"
	"salvo/internal/calls"
	"salvo/internal/coordinator"
	"salvo/internal/version"
	"salvo/schema"
)

// notForCalls are the flags of run that are about an input, or that would cut or print a pickle.
var notForCalls = []string{"output-limit", "print", "keep-order", "json", "notify", "open", "linger", "follow", "first", "resident", "keep-results"}

func (a *App) callsCommand() *cobra.Command {
	var f runFlags
	var protocol int
	var pipes []int
	var fetch, sameRun bool
	cmd := &cobra.Command{
		Use: "calls", Short: "Serve the Python package", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case protocol != calls.Protocol:
				return fmt.Errorf("the Python package speaks protocol %d, and salvo %s speaks %d: install both from one release", protocol, version.Current().Version, calls.Protocol)
			case fetch:
				return calls.Fetch(f.dir, a.Stdin, a.Stdout)
			case len(pipes) != 3:
				return errors.New("--pipes needs three descriptors")
			}
			for _, name := range slices.Concat(notForCalls, inputFlags) {
				if cmd.Flags().Changed(name) && !slices.Contains([]string{"job-dir", "fresh"}, name) {
					return fmt.Errorf("--%s is not for a job that Python runs", name)
				}
			}
			if err := f.validate(cmd.Flags()); err != nil {
				return err
			}
			stored := storedFlags(cmd.Flags())
			delete(stored, "protocol")
			delete(stored, "pipes")
			delete(stored, "same-run")
			return a.serveCalls(cmd.Context(), &f, stored, pipes, sameRun)
		},
	}
	f.register(cmd.Flags())
	cmd.Flags().IntVar(&protocol, "protocol", 0, "the `VERSION` that the script speaks")
	cmd.Flags().IntSliceVar(&pipes, "pipes", nil, "the descriptors for requests, results and answers")
	cmd.Flags().BoolVar(&fetch, "fetch", false, "only read results from --job-dir, for an interpreter")
	cmd.Flags().BoolVar(&sameRun, "same-run", false, "the job's last start was for this run of the script too")
	return cmd
}

// serveCalls runs an open job for the script that is this process's parent.
func (a *App) serveCalls(ctx context.Context, f *runFlags, stored map[string][]string, pipes []int, sameRun bool) error {
	script, files := os.Getppid(), make([]*os.File, len(pipes))
	for i, fd := range pipes {
		syscall.CloseOnExec(fd)
		files[i] = os.NewFile(uintptr(fd), "the script's pipe")
	}
	signals := stopSignals()
	config, err := a.jobConfig(ctx, f)
	if err != nil {
		return err
	} else if config.Allocation.Follower {
		return errors.New("the scheduler started this script on several nodes: start it on the first alone")
	}
	if config.Dir, err = makeScriptDir(f.dir, config.Broker.Listen != "" || len(config.Allocation.Remote()) > 0); err != nil {
		return err
	} else if f.dir == "" {
		defer os.RemoveAll(config.Dir)
	}
	gone := sync.OnceFunc(func() { _ = syscall.Kill(os.Getpid(), syscall.SIGINT) }) // a process may signal itself
	d := config.Defaults
	server := calls.NewServer(calls.Config{
		Requests: files[0], Results: files[1], Answers: files[2], Gone: gone, SameRun: sameRun,
		Salt: fmt.Sprintf("%q", [][]string{d.Env, {d.Shell, f.setup, fmt.Sprint(f.pipefail, d.Ranks)}}),
	})
	go func() {
		// The pipes alone would not tell, if a child that the script has forked holds them open.
		for os.Getppid() == script {
			time.Sleep(200 * time.Millisecond)
		}
		server.Abandon()
		_ = files[1].Close() // nobody is left to read it
	}()
	if config.NoLocalWorker {
		config.Broker.Listen = cmp.Or(config.Broker.Listen, broker.ListenAll)
	}
	config.Open, config.Fresh, config.Flags, config.Script = true, f.fresh, stored, server.Start
	config.Signals, config.Watch = signals, a.watch
	summary, err := coordinator.Run(ctx, config)
	if err != nil {
		return err
	}
	if a.stalled = summary.Stalled; !a.stalled && os.Getppid() == script {
		server.End()
	}
	if summary.Status.State != schema.Finished {
		a.sayf("the job has stopped: %s", summary.Status.Reason)
		return exitCode(exitStopped)
	}
	return nil
}

// makeScriptDir makes a job directory that only the user can write, or checks one that is there. With no
// path it makes a temporary one: in the current folder, if other nodes must see it.
func makeScriptDir(path string, shared bool) (string, error) {
	if path == "" && shared {
		return os.MkdirTemp(".", ".temporary-*.salvo")
	} else if path == "" {
		return os.MkdirTemp("", "temporary-*.salvo")
	}
	err := os.MkdirAll(filepath.Dir(filepath.Clean(path)), 0o777)
	if err == nil {
		err = os.Mkdir(path, 0o700)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("make the job directory: %w", err)
	}
	return path, calls.CheckPrivate(path)
}
