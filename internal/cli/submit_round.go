package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"salvo/internal/cluster/submit"
)

func (a *App) roundCommand() *cobra.Command {
	return &cobra.Command{
		Use:                submit.RoundCommand + " JOB run ARG...",
		Short:              "Run a job inside the batch job that submit made, then see to its other batch jobs",
		Example:            "  salvo " + submit.RoundCommand + " tasks.txt.salvo run tasks.txt",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			status, err := submit.RunRound(cmd.Context(), args[0], a.Env, a.sayf, func(pool *submit.Pool) submit.RunEnd {
				a.inRound, a.pool = true, pool
				status := a.Main(args[1:])
				return submit.RunEnd{Status: status, Stopped: status == exitStopped, Signalled: a.signalled, Stalled: a.stalled}
			})
			return cmp.Or[error](err, exitCode(status))
		},
	}
}
