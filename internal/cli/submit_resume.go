package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"salvo/internal/client"
	"salvo/internal/cluster/submit"
	"salvo/internal/coordinator"
	"salvo/internal/input/check"
	"salvo/internal/input/sweep"
	"salvo/internal/store/jobdir"
	"salvo/internal/view/terminal"
)

// submitResume is salvo submit JOB --resume.
func (a *App) submitResume(ctx context.Context, f *submitFlags, job string) error {
	var start restartFlags
	cmd := new(cobra.Command)
	start.register(cmd)
	if err := f.passOn(cmd.Flags(), "resume"); err != nil {
		return err
	}
	dir, err := client.OpenNow(job)
	if err != nil {
		return err
	}
	_, err = a.queueResume(ctx, f, &start, dir, job)
	return err
}

// queueResume submits salvo resume, with the request of the job's last submission under f. It reports
// whether there was anything to submit.
func (a *App) queueResume(ctx context.Context, f *submitFlags, start *restartFlags, dir *jobdir.Dir, job string) (bool, error) {
	if dir.Live() {
		return false, errors.New("the job is running already")
	} else if !dir.Started() {
		return false, errNeverStarted
	}
	last, err := f.repeatRequest(dir)
	if err = cmp.Or(err, checkInputIsAtHand(dir)); err != nil {
		return false, err
	}
	passedOn := start.passedOn()
	config, err := a.storedConfig(ctx, start, dir, job, nil)
	if err = cmp.Or(err, f.takeOver(&start.runFlags)); err != nil {
		return false, err
	}
	if finished, err := coordinator.HasFinished(ctx, config); err != nil {
		return false, err
	} else if finished {
		a.sayf("the job has already finished, so nothing was submitted: %s runs failed tasks again", terminal.Command("submit", job, "--replay"))
		return false, a.printNoBatchJobs(dir.Path, f.json)
	}
	status, err := statusSource{&client.Monitor{Dir: dir, Env: a.Env}, job}.load(ctx)
	if err != nil {
		return false, err
	}
	planner, err := a.newPlanner(ctx, f)
	if err != nil {
		return false, err
	}
	tasks := check.Report{Total: status.Total - status.Done, Largest: last.Largest, MPI: last.MPI}
	plan, err := planner.Fit(ctx, tasks)
	if err != nil {
		return false, err
	}
	plan.Dir, plan.Request = dir.Path, f.request(tasks)
	f.setCommands(plan, append([]string{"resume", dir.Path, "--here"}, passedOn...))
	return true, a.send(ctx, f, plan, nil, tasks)
}

// checkInputIsAtHand refuses a job that has yet to read some of its stdin, which resume would leave out.
func checkInputIsAtHand(dir *jobdir.Dir) error {
	settings, err := dir.Settings()
	if err != nil || !settings.Unread {
		return err
	}
	input, err := sweep.DecodeInput(settings.Input)
	if err != nil || input == nil || input.Repeatable(settings.Folder) {
		return err
	}
	return fmt.Errorf("%s was not read to its end: pipe it into salvo submit again, with this --job-dir; what submit was given is kept in %s",
		input.Label(), filepath.Join(dir.Path, submit.InputFile))
}
