package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"salvo/internal/client"
	"salvo/internal/coordinator"
	"salvo/internal/store/jobdir"
)

// restartFlags is the flags of a command that starts an existing job again.
type restartFlags struct {
	runFlags
	set   *pflag.FlagSet
	here  bool
	typed typedFlags // all of the command's, to pass on to a batch job
}

// register gives cmd, after its own flags, those of run, less inputFlags and those named in except.
func (s *restartFlags) register(cmd *cobra.Command, except ...string) {
	s.set = pflag.NewFlagSet("run", pflag.ContinueOnError)
	s.runFlags.register(s.set)
	cmd.Flags().SortFlags = false
	cmd.Flags().BoolVar(&s.here, "here", false, "run on this host, although the job was submitted")
	s.set.VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(inputFlags, flag.Name) && !slices.Contains(except, flag.Name) {
			cmd.Flags().AddFlag(flag)
		}
	})
	s.typed.watch(cmd.Flags())
}

// passedOn returns the flags for the same command in a batch job. Call it before repeatStored, whose flags would count as typed.
func (s *restartFlags) passedOn() []string {
	return s.typed.args(func(name string) bool { return name != "json" && name != "wait" && name != "here" })
}

// repeatStored sets the job's stored flags, under those that were given.
func (s *restartFlags) repeatStored(dir *jobdir.Dir, except []string) error {
	settings, err := dir.Settings()
	if err != nil {
		return err
	}
	stored, err := dir.FullFlags(settings)
	if err != nil {
		return err
	}
	if values, given := stored["env"]; given && len(values) == 0 && !s.set.Changed("env") {
		return errors.New("the values of the job's --env are lost, or private to the user who gave them: give --env again, with --keep-results")
	}
	return cmp.Or(s.defaults.resources.keepStored(stored), repeatFlags(s.set, stored, except), s.validate(s.set))
}

// storedConfig returns the job's stored settings, under the flags that were given.
func (a *App) storedConfig(ctx context.Context, s *restartFlags, dir *jobdir.Dir, typed string, except []string) (coordinator.Config, error) {
	if err := s.repeatStored(dir, except); err != nil {
		return coordinator.Config{}, err
	}
	config, err := a.jobConfig(ctx, &s.runFlags)
	config.Dir = dir.AsTyped(typed)
	return config, err
}

var errNeverStarted = errors.New("the job has never started, so it has no settings: use salvo run or salvo submit, as at first")

func (a *App) resumeCommand() *cobra.Command {
	var start restartFlags
	cmd := &cobra.Command{
		Use:   "resume JOB",
		Short: "Carry on with a job, from its stored sources and settings",
		Long: `Resume carries on with a job in its own folder, with the flags of its last run.
Flags given here replace those. Tasks get the environment of this command. A job
that was submitted carries on in a new batch job, unless resume is told --here.`,
		Example: `  salvo resume tasks.txt.salvo
  salvo resume tasks.txt -j 8`,
		Args: oneJob,
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := client.OpenNow(args[0])
			if err != nil {
				return err
			}
			if !dir.Started() && !dir.Live() {
				return errNeverStarted
			}
			if queued, err := a.goesThroughQueue(&start, dir); err != nil {
				return err
			} else if queued && !dir.Live() {
				return a.startInQueue(cmd.Context(), "resume", &start, dir, args[0], func(asked *submitFlags) (bool, error) {
					return a.queueResume(cmd.Context(), asked, &start, dir, args[0])
				})
			}
			config, err := a.storedConfig(cmd.Context(), &start, dir, args[0], nil)
			if err != nil {
				return err
			}
			if config.Flags = storedFlags(start.set); config.Allocation.Follower {
				return a.follow(config.Dir)
			}
			return a.coordinate(cmd.Context(), &start.runFlags, config, "")
		},
	}
	start.register(cmd)
	return cmd
}
