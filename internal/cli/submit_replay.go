package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"salvo/internal/client"
	"salvo/internal/coordinator"
	"salvo/internal/input/check"
	"salvo/internal/store/jobdir"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

// submitReplay is salvo submit JOB --replay.
func (a *App) submitReplay(ctx context.Context, f *submitFlags, job string) error {
	var replay replayFlags
	cmd := new(cobra.Command)
	replay.register(cmd)
	if err := f.passOn(cmd.Flags(), "replay"); err != nil {
		return err
	}
	request, err := replay.request(cmd.Flags())
	if err != nil {
		return err
	}
	dir, err := client.OpenNow(job)
	if err != nil {
		return err
	}
	if dir.Live() {
		return fmt.Errorf("the job is running, and takes a replay in by itself: use %s", terminal.Command("replay", job))
	}
	_, err = a.queueReplay(ctx, f, &replay, dir, request)
	return err
}

// queueReplay submits a replay, with the request of the job's last submission under f. It reports
// whether there was anything to submit.
func (a *App) queueReplay(ctx context.Context, f *submitFlags, replay *replayFlags, dir *jobdir.Dir, request schema.Request) (bool, error) {
	if !dir.Started() {
		return false, errors.New("nothing to replay: the job has never started")
	}
	last, err := f.repeatRequest(dir)
	if err != nil {
		return false, err
	}
	passedOn := replay.start.passedOn()
	if err := cmp.Or(replay.start.repeatStored(dir, waitingFlags), f.takeOver(&replay.start.runFlags)); err != nil {
		return false, err
	}
	answer, alone, err := coordinator.PreviewReplay(ctx, dir, request)
	if err != nil {
		return false, err
	}
	if a.sayInvalid(answer); answer.Tasks == 0 {
		a.sayf("nothing to replay, so nothing was submitted")
		return false, a.printNoBatchJobs(dir.Path, f.json)
	}
	if alone && len(last.MPI) == 0 { // a few tasks need not wait for all the nodes of the first submission
		f.mostNodes = int(min(answer.Tasks, maxRequest))
	}
	planner, err := a.newPlanner(ctx, f)
	if err != nil {
		return false, err
	}
	tasks := check.Report{Total: answer.Tasks, Largest: last.Largest, MPI: last.MPI}
	tasks.Largest.Cores, tasks.Largest.Memory = max(tasks.Largest.Cores, request.Cores), max(tasks.Largest.Memory, request.Memory)
	tasks.Largest.MaxTime = cmp.Or(request.MaxTime.Seconds(), tasks.Largest.MaxTime)
	plan, err := planner.Fit(ctx, tasks)
	if err != nil {
		return false, err
	}
	plan.Dir, plan.Request = dir.Path, f.request(check.Report{Largest: last.Largest, MPI: last.MPI})
	f.setCommands(plan, append([]string{"replay", dir.Path, "--here"}, passedOn...))
	return true, a.send(ctx, f, plan, nil, tasks)
}
