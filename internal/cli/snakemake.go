package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"salvo/internal/client"
	"salvo/internal/live"
	"salvo/internal/snakemake"
	"salvo/internal/view/terminal"
)

var errSnakemakeUsage = errors.New("snakemake takes profile JOB, submit JOB SCRIPT, status JOB ID or cancel JOB ID... (see salvo snakemake --help)")

func (a *App) snakemakeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "snakemake (profile | submit | status | cancel) JOB [SCRIPT | ID...]",
		Short: "Run the rules of a Snakemake workflow as tasks of an open job",
		Long: `Profile writes a Snakemake profile and prints its folder. With it Snakemake calls
submit for each rule that is ready, status until that has ended, and cancel on
Ctrl-C. A task gets its rule's threads, mem_mb, runtime and gpu.`,
		Example: `  salvo run --open --job-dir work.salvo &
  trap 'salvo close work.salvo; wait' EXIT
  snakemake --profile "$(salvo snakemake profile work.salvo)"`,
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return []string{"profile", "submit", "status", "cancel"}, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) < 2 || args[1] == "" {
				return errSnakemakeUsage
			}
			answer, err := a.snakemake(cmd.Context(), args[0], args[1], args[2:])
			if errors.Is(err, client.ErrNotLive) {
				return fmt.Errorf("%s is not running. Start it before Snakemake, with salvo run --open", args[1])
			} else if err == nil && answer != "" {
				_, err = fmt.Fprintln(a.Stdout, answer)
			}
			return err
		},
	}
}

// snakemake returns the line that Snakemake, or the user's shell, is to read.
func (a *App) snakemake(ctx context.Context, verb, job string, args []string) (string, error) {
	switch {
	case verb == "profile" && len(args) == 0:
		return snakemake.WriteProfile(job)
	case (verb == "submit" || verb == "status") && len(args) == 1, verb == "cancel":
	default:
		return "", errSnakemakeUsage
	}
	dir, err := client.Open(ctx, job)
	if err != nil {
		return "", err
	}
	cluster := snakemake.Cluster{Patience: live.Patience{Dir: dir, Env: a.Env, Say: a.sayf}}
	switch verb {
	case "submit":
		return cluster.Submit(ctx, args[0])
	case "cancel":
		return "", cluster.Cancel(ctx, args)
	}
	state, row, err := cluster.Status(ctx, args[0])
	if row != nil {
		why := strings.TrimSuffix(terminal.AttemptTitle(row.Status, row.Exit, row.Signal)+": "+cmp.Or(row.Reason, row.ErrorLine), ": ")
		a.sayf("task %d (%s): %s", row.ID, row.Name, why)
		if row.Host != "" {
			a.sayf("to see what it printed: %s", terminal.Command("output", job, "--id", strconv.FormatUint(row.ID, 10), "--stderr"))
		}
	}
	return string(state), err
}
