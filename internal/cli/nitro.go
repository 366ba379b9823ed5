package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/nitro"
	"salvo/internal/view/terminal"
)

func (a *App) nitroCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "nitro [FILE] [FLAG...]",
		Short: "Run a job that is set up with Nitro's variables and flags",
		Long: `Nitro is what launch_nitro.sh calls. It runs FILE, or $NITRO_TASK_FILE, as job
$NITROJOBID in $HOME/nitro, with the flags of Nitro or of salvo run that are given
here and in $NITRO_OPTIONS, $NITRO_COORD_OPTIONS and $NITRO_WORKER_OPTIONS. With
--mode worker, this batch job's nodes join that job.`,
		Example: `  NITROJOBID=fits salvo nitro tasks.txt --coord-threads 1
  NITROJOBID=fits salvo nitro --mode worker`,
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			job, err := nitro.Parse(a.Env, args, func(flags *pflag.FlagSet) { new(runFlags).register(flags) })
			if errors.Is(err, pflag.ErrHelp) {
				return cmd.Help()
			} else if err != nil {
				return err
			}
			for _, note := range job.Ignored() {
				a.sayf("%s", note)
			}
			if job.IsWorker() {
				status, err := job.RunWorkers(cmd.Context(), nitro.Host{Env: a.Env, Stdout: a.Stdout, Stderr: a.Stderr, Say: a.sayf, Main: a.Main})
				return cmp.Or[error](err, exitCode(status))
			}
			status := a.Main(job.RunArgs())
			if status == exitStopped {
				a.sayf("the same job script resumes it with NITROJOBID=%s", terminal.Printable(scheduler.ShellWords(job.ID())))
			}
			return exitCode(status)
		},
	}
}
