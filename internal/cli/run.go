package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"salvo/internal/view/export"
	"salvo/internal/view/terminal"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"salvo/broker"
	"salvo/internal/cluster/scheduler"
	"salvo/internal/input/check"
	"salvo/internal/input/sweep"
	"salvo/internal/store/jobdir"
	"salvo/schema"
)

func (a *App) runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [FILE | -] [-- TEMPLATE]",
		Short: "Run a job, or carry on with it",
		Long: `Run runs every task of a file, a pipe or a sweep: on all cores of this machine or,
in a batch script, of all its nodes. After any kind of stop, the same command
carries on.

It exits with 0 if every task succeeded, 1 if some did not, 2 if the job could
not start, and 3 if it stopped with tasks left.`,
		Example: `  salvo run tasks.txt
  find . -name '*.fa' | salvo run -- gzip {}
  salvo run -- ./sim --seed {1} --temp {2} ::: 1 2 3 ::: 280 300`,
		RunE: func(cmd *cobra.Command, args []string) error {
			input, err := f.source.resolve(args, cmd.ArgsLenAtDash())
			if err = cmp.Or(err, f.validate(cmd.Flags())); err != nil {
				return err
			}
			return a.run(cmd.Context(), &f, input, len(args) == 0 && input.Sweep == nil, storedFlags(cmd.Flags()))
		},
	}
	f.register(cmd.Flags())
	return cmd
}

// run starts a job on an input. unnamed says that the user gave none.
func (a *App) run(ctx context.Context, f *runFlags, input sweep.Input, unnamed bool, stored map[string][]string) error {
	waits := f.open || f.linger > 0
	typing := input.ReadsStdin() && term.IsTerminal(int(a.Stdin.Fd()))
	switch {
	case typing && input.Sweep != nil:
		return errors.New("the template has no values: give them after :::, or pipe them in")
	case unnamed && !isPiped(a.Stdin) && (!waits || f.dryRun):
		return errors.New("nothing to run: name a task file, or pipe tasks in (see salvo run --help)")
	case f.dryRun:
		return a.dryRun(f, input)
	}
	a.useOutlets()
	config, err := a.jobConfig(ctx, f)
	if err != nil {
		return err
	}
	config.Dir, config.Fresh, config.Flags = f.jobDir(input, config), f.fresh, stored
	if config.Allocation.Follower {
		return a.follow(config.Dir)
	}
	if config.Input, config.OptionalInput = &input, unnamed && waits; config.OptionalInput && !isPiped(a.Stdin) {
		config.Input = nil
	}
	if f.dir == "" && !input.Repeatable("") {
		if f.jobID == "" {
			first := config.Dir
			if config.ClaimStreamDir(); config.Dir != first {
				a.sayIfOneOfManyRanks() // srun gives each of them the same stdin
			}
		}
		a.sayf("the job directory is %s", config.Dir)
	}
	var again string
	secret := len(f.defaults.env) > 0 || f.nats != broker.WithoutLogins(f.nats) // stderr may be a log that others read
	if input.Repeatable("") && !f.fresh && f.first == 0 && !secret && a.args[0] == "run" {
		again = "salvo " + scheduler.ShellWords(a.args...)
	}
	return a.coordinate(ctx, f, config, again)
}

func isPiped(stdin *os.File) bool {
	info, err := stdin.Stat()
	return err == nil && info.Mode()&fs.ModeCharDevice == 0
}

// dryRun prints the tasks of an input as a task file, and its invalid lines as messages.
func (a *App) dryRun(f *runFlags, input sweep.Input) error {
	defaults, err := f.defaults.task()
	if err != nil {
		return err
	}
	invalid, graph := false, check.NewGraph(defaults)
	defer graph.Close()
	err = a.toStdout(func(w io.Writer) error {
		out := bufio.NewWriter(w)
		file := export.TaskFile{W: out, Terminal: terminal.StyleOf(a.Stdout, a.Env).Terminal()}
		left := cmp.Or(f.first, jobdir.MaxTasks)
		_, err := a.eachBatch(input, func(lines []schema.Line) error {
			lines = lines[:min(uint64(len(lines)), left)]
			for _, line := range lines {
				if _, bad, err := graph.Add(line); err != nil {
					return err
				} else if bad != nil {
					invalid = true
					invalidPrinter(a.Stderr, input)(*bad)
				} else if err := file.WriteLine(line); err != nil {
					return err
				}
			}
			if left -= uint64(len(lines)); left == 0 {
				return io.EOF
			}
			return out.Flush()
		})
		return cmp.Or(err, out.Flush())
	})
	if err == nil && invalid {
		return exitCode(exitFailed)
	}
	return err
}
