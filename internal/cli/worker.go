package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"salvo/broker"
	"salvo/internal/client"
	"salvo/internal/cluster/scheduler"
	"salvo/schema"
	"salvo/worker"
	"salvo/worker/keeper"
)

// followerWait is how long the other nodes of a batch job wait for the first.
const followerWait = "30m"

type workerFlags struct {
	access, node   string
	folder         string
	slots          shareValue
	resources      amountsValue
	idleExit, wait timeValue
	waitGiven      bool
	launched       string // the start of the job that launched this worker
	lineage        string // set by the keeper, for its child
	// These are for the worker jobs of submit. One stays for the job's next start, and a pooled one keeps to its
	// lease: its keeper gives its child the time by which to leave, in Unix milliseconds.
	stay, pooled bool
	leaveBy      int64
}

func (a *App) workerCommand() *cobra.Command {
	f := workerFlags{wait: timeValue(2 * time.Second)}
	cmd := &cobra.Command{
		Use:   "worker JOB",
		Short: "Lend this host, or this batch job, to a live job",
		Long: `Worker joins a live job and runs its tasks, until the job ends or a signal asks it
to leave. It is sized to what this host, or the batch job around it, was granted.`,
		Example: `  salvo worker tasks.txt.salvo
  salvo worker --access copy-of-access -j 8 --idle-exit 5m`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a.useOutlets()
			a.hurry() // none of a worker's messages is worth a wait
			switch {
			case (len(args) == 0) == (f.access == ""):
				return errors.New("name a job, or else its access file with --access")
			case f.slots.N > maxSlots || f.slots.N == 0 && cmd.Flags().Changed("slots"):
				return fmt.Errorf("--slots must be from 1 to %d", maxSlots)
			case f.lineage == "":
				return a.keepWorkerJob(cmd.Context(), &f, args)
			}
			f.waitGiven = cmd.Flags().Changed("wait")
			if err := a.work(cmd.Context(), &f, args); err != nil {
				a.sayf("%v", err)
				if _, joined := errors.AsType[afterJoining](err); !joined {
					return exitCode(keeper.Refused)
				}
				return exitCode(keeper.GaveUp)
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.access, "access", "", "join through a copy of the job's access `FILE`, where no file system is shared")
	flags.StringVar(&f.folder, "dir", "", "run the tasks in `DIR` on this host (default: the job's folder)")
	flags.VarP(&f.slots, "slots", "j", "hand out this many cores, or this share (default: as the job says)")
	flags.Var(&f.resources, "node-resource", "have N of NAME, such as scratch=500G; may be a list, or repeated (default: as the job says)")
	flags.Var(&f.idleExit, "idle-exit", "leave when idle this long")
	flags.Var(&f.wait, "wait", "wait this long for the job to start")
	flags.StringVar(&f.node, "node", "", "call this host `NAME` in the logs")
	flags.StringVar(&f.launched, "launched", "", "")
	flags.StringVar(&f.lineage, "lineage", "", "")
	flags.BoolVar(&f.stay, "stay", false, "")
	flags.BoolVar(&f.pooled, "pooled", false, "")
	flags.Int64Var(&f.leaveBy, "leave-by", 0, "")
	for _, name := range []string{"launched", "lineage", "stay", "pooled", "leave-by"} {
		flags.Lookup(name).Hidden = true
	}
	return cmd
}

// follow joins the job that the first node of this batch job runs.
func (a *App) follow(dir string) error {
	return exitCode(a.Main([]string{"worker", "--launched=" + client.AnyStart, "--wait=" + followerWait, "--", dir}))
}

// keepWorker runs the same command again, as a child that is started anew if it dies.
// Any flags are for the child alone.
func (a *App) keepWorker(flags ...string) error {
	argv := slices.Concat(os.Args[:1], a.args[:1], []string{"--lineage=" + rand.Text()[:10]}, flags, a.args[1:])
	code, err := keeper.Keep(keeper.Config{Argv: argv, Env: a.Env, Stderr: a.Stderr, Say: a.sayf, Stop: stopSignals()})
	if err != nil {
		return err
	}
	if code == keeper.Refused {
		code = exitUsage
	}
	return exitCode(code)
}

// afterJoining marks an error that came after the worker had joined its job.
type afterJoining struct{ error }

func (e afterJoining) Unwrap() error { return e.error }

func (a *App) work(ctx context.Context, f *workerFlags, args []string) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	hurry, signals := make(chan struct{}), stopSignals()
	go func() {
		<-signals
		stop()
		// The first signal arrives twice, from the scheduler and through the keeper, so
		// only a later Ctrl-C asks the worker to hurry.
		for first := time.Now(); ; {
			if signal := <-signals; signal == syscall.SIGINT && time.Since(first) > 100*time.Millisecond {
				close(hurry)
				return
			}
		}
	}()
	config := worker.Config{
		Env: a.Env, Name: cmp.Or(f.node, scheduler.NodeName(a.Env)), Launched: f.launched != "", Slots: f.slots.String(),
		Resources: schema.Amounts(f.resources), Lineage: f.lineage, IdleExit: time.Duration(f.idleExit), Hurry: hurry, Executor: a.Executor, Enter: true,
	}
	if !config.Launched {
		a.takeOwnGrant(ctx, &config)
	}
	var err error
	if f.folder != "" {
		if config.Folder, err = client.TaskFolder(f.folder); err != nil {
			return err
		}
	}
	if f.stay && len(args) == 1 {
		return a.workEachStart(ctx, f, args[0], config)
	}
	config.Access, err = f.awaitJob(ctx, args)
	return a.join(ctx, config, err)
}

// join works for the start that config has the way into, unless the search for that has ended in err.
func (a *App) join(ctx context.Context, config worker.Config, err error) error {
	switch {
	case ctx.Err() != nil:
		return nil
	case errors.Is(err, client.ErrJobOver):
		a.sayf("%v", err)
		return nil
	case err != nil:
		return err
	case !config.Launched:
		a.sayf("joining the job on %s as %s", config.Access.Host, config.Name)
	}
	if err = worker.Run(ctx, config); err != nil && !errors.Is(err, worker.ErrNotJoined) {
		return afterJoining{err}
	}
	return err
}

// awaitJob is findJob, but returns when ctx is done even if the job's files have stalled.
func (f *workerFlags) awaitJob(ctx context.Context, args []string) (broker.Access, error) {
	var access broker.Access
	found := make(chan error, 1)
	go func() {
		var err error
		access, err = f.findJob(ctx, args)
		found <- err
	}()
	select {
	case err := <-found:
		return access, err
	case <-ctx.Done():
		return broker.Access{}, ctx.Err()
	}
}

func (f *workerFlags) findJob(ctx context.Context, args []string) (broker.Access, error) {
	if f.access != "" {
		return broker.ReadAccess(f.access)
	}
	return client.Search{Path: args[0], Launched: f.launched, Wait: time.Duration(f.wait), WaitGiven: f.waitGiven}.Find(ctx)
}
