package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"salvo/internal/client"
	"salvo/internal/input/sweep"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/tasklog"
	"salvo/internal/units"
	"salvo/internal/view/export"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

// addReport is what add prints as JSON.
type addReport struct {
	Added   uint64      `json:"added"`
	Invalid uint64      `json:"invalid"` // how many of the added tasks are invalid
	IDs     [][2]uint64 `json:"ids"`     // the first and last id of each consecutive range
}

func (a *App) addCommand() *cobra.Command {
	var source sourceFlags
	var wait, asJSON bool
	var folder string
	var priority priorityValue
	cmd := &cobra.Command{
		Use:   "add JOB [FILE | -] [-- TEMPLATE]",
		Short: "Stream tasks into a job",
		Long: `Add gives a job more tasks, from any host and from inside its own tasks. Exit 0
means that they are on disk, and will run whatever crashes. They run in the
current folder. On a job that is not running they wait for salvo resume.

A task that calls add --wait keeps its slot while it waits, so leave others free.`,
		Example: `  ./generate | salvo add tasks.txt.salvo
  salvo add tasks.txt.salvo --wait -- ./refine {} ::: 1 2 3`,
		RunE: func(cmd *cobra.Command, args []string) error {
			dashAt := cmd.ArgsLenAtDash()
			if len(args) == 0 || dashAt == 0 {
				return errors.New("name the job first, as in: salvo add JOB FILE")
			}
			input, err := source.resolve(args[1:], max(dashAt-1, -1))
			if err != nil {
				return err
			}
			if input.File != "-" && input.ReadsStdin() && term.IsTerminal(int(a.Stdin.Fd())) {
				return errors.New("nothing to add: name a task file, give a template its values, or pipe them in")
			}
			if folder == "" && cmd.Flags().Changed("dir") {
				return errors.New("the value of --dir is empty")
			}
			if folder, err = client.TaskFolder(folder); err != nil {
				return err
			}
			dir, err := client.Open(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.add(cmd.Context(), dir, dir.AsTyped(args[0]), folder, input, priority.ifGiven(cmd.Flags()), wait, asJSON)
		},
	}
	source.register(cmd.Flags())
	cmd.Flags().StringVar(&folder, "dir", "", "run the tasks in `DIR` (default: the current folder)")
	priority.register(cmd.Flags(), "the priority of each task that does not say (default: the job's)")
	cmd.Flags().BoolVar(&wait, "wait", false, "wait for the tasks, and exit as run would")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the ids of the tasks as JSON")
	return cmd
}

func (a *App) add(ctx context.Context, dir *jobdir.Dir, typed, folder string, input sweep.Input, priority *schema.Priority, wait, asJSON bool) (err error) {
	var from tasklog.Mark
	if wait {
		if from, err = client.LogEnd(dir); err != nil {
			return err
		}
	}
	adder := client.NewAdder(dir, input, a.Env, a.sayf)
	adder.Folder = folder
	defer adder.Close()
	ids, report := roaring.New(), addReport{IDs: [][2]uint64{}}
	yields := adder.Yield
	barrier, err := a.eachBatch(input, func(lines []schema.Line) error {
		for _, line := range lines {
			if !a.isValid(input, line) {
				report.Invalid++
			}
		}
		urgent := prioritize(lines, priority)
		adder.Yield = yields && (!urgent || ids.GetCardinality() >= maxUrgentAhead)
		return adder.Add(ctx, lines, ids)
	})
	if barrier != schema.NoBarrier {
		err = adder.AddBarrier(ctx, barrier)
	}
	if report.Added = ids.GetCardinality(); errors.Is(err, client.ErrNoRoom) {
		return fmt.Errorf("%w; only the first %s added. Add the rest from a file, or after: %s", err, units.Counted(report.Added, "task"), terminal.Command("resume", typed))
	} else if err != nil && report.Added > 0 {
		return fmt.Errorf("%w; only the first %s added", err, units.Counted(report.Added, "task"))
	} else if err != nil {
		return err
	}
	switch {
	case report.Added == 0 && barrier != schema.NoBarrier:
		a.sayf("added a barrier, which holds the next task that is added")
	case adder.Offline && !dir.Live():
		a.sayf("added %s to a job that is not running. To run them: %s", units.Counted(report.Added, "task"), terminal.Command("resume", typed))
	case !client.IsTaskOf(dir, a.Env) && !asJSON:
		a.sayf("added %s", units.Counted(report.Added, "task"))
	}
	if asJSON {
		for first, end := range ids.Ranges() {
			report.IDs = append(report.IDs, [2]uint64{uint64(first), end - 1})
		}
		if err := export.WriteJSON(a.Stdout, report); err != nil {
			return err
		}
	}
	if !wait {
		return nil
	}
	tasks := client.Awaited{Dir: dir, From: from, IDs: ids}
	if adder.Repeated { // their rows may be anywhere in the log, and a replay may have reopened them
		settings, err := dir.Settings()
		if err != nil {
			return err
		}
		tasks = client.Awaited{Dir: dir, IDs: ids, Scope: settings.Scope()}
	}
	return a.await(ctx, tasks)
}

// await waits for tasks of a live job, and exits as run would on them alone.
func (a *App) await(ctx context.Context, tasks client.Awaited) error {
	total := tasks.IDs.GetCardinality()
	failed, err := tasks.Wait(ctx)
	switch {
	case errors.Is(err, client.ErrStopped):
		a.sayf("the job is not running: %s of these left", units.Counted(tasks.IDs.GetCardinality(), "task"))
		return exitCode(exitStopped)
	case err == nil && failed > 0:
		a.sayf("%s did not succeed, out of %d", units.Counted(failed, "task"), total)
		return exitCode(exitFailed)
	}
	return err
}
