package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"salvo/internal/units"
)

// sbatchFlags gives, for the flags of sbatch that submit lacks, what to type in their place.
var sbatchFlags = map[string]string{
	"N": "--nodes", "t": "--time", "p": "--partition", "partition": "--partition", "A": "--account", "q": "--qos", "a": "--array", "J": "--job-id", "job-name": "--job-id",
	"n": "--nodes and --cores-per-node", "ntasks": "--nodes and --cores-per-node", "ntasks-per-node": "--cores-per-node",
	"c": "--cores, for each task", "cpus-per-task": "--cores, for each task",
	"mem": "--memory-per-node", "mem-per-cpu": "--memory-per-node, or --memory for each task",
	"gres": "--gpus-per-node", "G": "--gpus-per-node", "gpus-per-task": "--gpus", "export": "--env",
	"exclusive": "to leave out --cores-per-node, which asks for whole nodes", "parsable": "--json", "test-only": "--dry-run",
	"o": "--job-dir", "output": "--job-dir", "e": "--job-dir", "error": "--job-dir", "wrap": "-- COMMAND ::: VALUES",
	"mail-user": "--notify, or --scheduler-arg=--mail-user=ADDRESS", "mail-type": "--notify, or --scheduler-arg=--mail-type=TYPE",
	"W": "salvo wait", "wait": "salvo wait", "D": "to type the command in that folder", "chdir": "to type the command in that folder",

	"C": "--scheduler-arg=--constraint=...", "constraint": "--scheduler-arg=--constraint=...",
	"d": "--scheduler-arg=--dependency=...", "dependency": "--scheduler-arg=--dependency=...",
	"w": "--scheduler-arg=--nodelist=...", "nodelist": "--scheduler-arg=--nodelist=...",
	"x": "--scheduler-arg=--exclude=...", "exclude": "--scheduler-arg=--exclude=...",
	"M": "--scheduler-arg=--clusters=...", "clusters": "--scheduler-arg=--clusters=...",
	"b": "--scheduler-arg=--begin=...", "begin": "--scheduler-arg=--begin=...",
	"H": "--scheduler-arg=--hold", "hold": "--scheduler-arg=--hold",
	"reservation": "--scheduler-arg=--reservation=...", "requeue": "--scheduler-arg=--requeue", "tmp": "--scheduler-arg=--tmp=...",
	"L": "--scheduler-arg=--licenses=...", "licenses": "--scheduler-arg=--licenses=...", "nice": "--scheduler-arg=--nice=...",
	"no-requeue": "--scheduler-arg=--no-requeue", "hint": "--scheduler-arg=--hint=...", "comment": "--scheduler-arg=--comment=...",
	"mem-per-gpu": "--scheduler-arg=--mem-per-gpu=...", "time-min": "--scheduler-arg=--time-min=...",
	"signal": "--grace, from which submit works out the warning",
}

// hintAtSbatchFlag adds to the error for an unknown flag what a user of sbatch is likely to want.
func hintAtSbatchFlag(cmd *cobra.Command, err error) error {
	if unknown, is := errors.AsType[*pflag.NotExistError](err); is {
		name := unknown.GetSpecifiedName()
		if hint := cmp.Or(sbatchFlags[name], sbatchFlags[units.Nearest(name, []string{"partition"})]); hint != "" {
			return fmt.Errorf("%w: did you mean %s?", err, hint)
		}
	}
	return cmd.Root().FlagErrorFunc()(cmd, err)
}

// partitionIsQueue makes --partition another name for --queue.
func partitionIsQueue(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	if name == "partition" {
		return "queue"
	}
	return pflag.NormalizedName(name)
}
