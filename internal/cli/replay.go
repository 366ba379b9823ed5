package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"salvo/internal/client"
	"salvo/internal/input/taskfile"
	"salvo/internal/store/jobdir"
	"salvo/internal/units"
	"salvo/internal/view/export"
	"salvo/producer/intake"
	"salvo/schema"
)

type replayFlags struct {
	start    restartFlags
	filter   filterFlags
	cores    int
	memory   sizeValue
	maxTime  timeValue
	priority priorityValue
	wait     bool
	force    bool
}

func (a *App) replayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay JOB",
		Short: "Run again the tasks that did not succeed",
		Long: `Replay runs again each task whose last row is not a success, under its own id,
and then the tasks that depend on those, unless told --keep-results.
It needs only the job directory. A live job takes the tasks in, and replay returns
at once; otherwise it starts workers and exits as run does. For a job that was
submitted it queues a new batch job, unless it is told --here.`,
		Example: `  salvo replay tasks.txt.salvo
  salvo replay tasks.txt.salvo --status timeout --maxtime 2h
  salvo replay tasks.txt.salvo --force --name align.s07`,
		Args: oneJob,
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := f.request(cmd.Flags())
			if err != nil {
				return err
			}
			dir, err := client.OpenNow(args[0])
			if err != nil {
				return err
			}
			if err := a.replayLive(cmd.Context(), &f, dir, request); !errors.Is(err, client.ErrNotLive) {
				return err
			}
			if !dir.Started() {
				return errors.New("nothing to replay: the job has never started")
			}
			if queued, err := a.goesThroughQueue(&f.start, dir); err != nil {
				return err
			} else if queued {
				return a.startInQueue(cmd.Context(), "replay", &f.start, dir, args[0], func(asked *submitFlags) (bool, error) {
					return a.queueReplay(cmd.Context(), asked, &f, dir, request)
				})
			}
			config, err := a.storedConfig(cmd.Context(), &f.start, dir, args[0], waitingFlags)
			if err != nil {
				return err
			}
			config.Flags = storedFlags(f.start.set)
			maps.DeleteFunc(config.Flags, func(name string, _ []string) bool { return !slices.Contains(lastingFlags, name) })
			if config.Replay = &request; config.Allocation.Follower {
				return a.follow(config.Dir)
			}
			return a.coordinate(cmd.Context(), &f.start.runFlags, config, "")
		},
	}
	f.register(cmd)
	return cmd
}

func (f *replayFlags) register(cmd *cobra.Command) {
	f.filter.register(cmd.Flags())
	f.filter.complete(cmd)
	cmd.Flags().IntVar(&f.cores, "cores", 0, "give these tasks `N` cores, whatever they asked for")
	cmd.Flags().Var(&f.memory, "memory", "give these tasks this much memory")
	cmd.Flags().Var(&f.maxTime, "maxtime", "give these tasks this much time")
	f.priority.register(cmd.Flags(), "give these tasks this priority, whatever they had")
	cmd.Flags().BoolVar(&f.force, "force", false, "run tasks again that succeeded, too")
	cmd.Flags().BoolVar(&f.wait, "wait", false, "on a live job, wait for the tasks and exit as run would")
	f.start.register(cmd, "cores", "memory", "maxtime", "start-priority", "open", "linger", "follow")
}

func (f *replayFlags) request(flags *pflag.FlagSet) (schema.Request, error) {
	filter, err := f.filter.filter()
	if err != nil {
		return schema.Request{}, err
	}
	for _, name := range []string{"cores", "memory", "maxtime"} {
		if flag := flags.Lookup(name); flag.Changed && flag.Value.String() == "0" {
			return schema.Request{}, fmt.Errorf("--%s of a replay must be more than 0", name)
		} else if flag.Changed {
			if err := taskfile.Set(new(schema.Task), name, flag.Value.String()); err != nil {
				return schema.Request{}, fmt.Errorf("--%s: %w", name, err)
			}
		}
	}
	return schema.Request{
		Verb: schema.VerbReplay, Filter: filter, Force: f.force, KeepResults: f.start.keepResults,
		Cores: f.cores, Memory: int64(f.memory), MaxTime: time.Duration(f.maxTime), Priority: f.priority.ifGiven(flags),
	}, nil
}

func (a *App) replayLive(ctx context.Context, f *replayFlags, dir *jobdir.Dir, request schema.Request) error {
	replayed, err := client.Replay(ctx, dir, request)
	if err != nil {
		return err
	}
	answer := replayed.Answer
	f.start.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && flag.Name != "json" && flag.Name != "keep-results" {
			a.sayf("--%s has no effect: the job is running with its own settings", flag.Name)
		}
	})
	if a.sayInvalid(answer); answer.Tasks == 0 {
		a.sayf("nothing to replay")
	} else {
		a.sayf("the live job will run %s again", units.Counted(answer.Tasks, "task"))
	}
	if answer.Stale > 0 {
		a.sayf("%s", intake.StaleNotice(answer.Stale, request.KeepResults))
	}
	if f.start.asJSON {
		if err := export.WriteJSON(a.Stdout, answer); err != nil {
			return err
		}
	}
	if !f.wait || answer.Tasks == 0 {
		return nil
	}
	tasks, err := replayed.Awaited()
	if err != nil {
		return err
	}
	return a.await(ctx, tasks)
}

func (a *App) sayInvalid(answer schema.Answer) {
	if answer.Invalid > 0 {
		a.sayf("%s will stay invalid: a replay cannot change a line, so mend it and run or add it anew", units.Counted(answer.Invalid, "task"))
	}
}
