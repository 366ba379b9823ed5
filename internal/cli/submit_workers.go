package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"salvo/internal/client"
	"salvo/internal/cluster/pool"
	"salvo/internal/cluster/submit"
	"salvo/internal/input/check"
	"salvo/internal/units"
	"salvo/internal/view/export"
	"salvo/internal/view/terminal"
)

// poolIdleExit is shorter than the --idle-exit of other worker jobs, since the pool replaces one that left too soon.
const poolIdleExit = 30 * time.Second

// workersValue is the flag --workers.
type workersValue struct {
	n    int
	auto bool
}

func (v *workersValue) Type() string { return "N|auto" }

func (v *workersValue) String() string {
	if v.auto {
		return "auto"
	}
	return strconv.Itoa(v.n)
}

func (v *workersValue) Set(text string) (err error) {
	if *v = (workersValue{auto: text == "auto"}); v.auto {
		return nil
	} else if v.n, err = strconv.Atoi(text); err != nil {
		return errors.New("give a number, or auto")
	}
	return nil
}

// poolTerms returns nil unless a pool is asked for.
func (f *submitFlags) poolTerms() (*pool.Terms, error) {
	if !f.workers.auto {
		return nil, nil
	}
	if !f.set.Changed("idle-exit") {
		f.idleExit = timeValue(poolIdleExit)
	}
	switch {
	case f.set.Changed("budget") && !(f.budget > 0 && f.budget < 1e12):
		return nil, errors.New("--budget must be a number of core-hours above 0")
	case f.idleExit == 0:
		return nil, errors.New("--workers auto needs an --idle-exit above 0, or the pool could never shrink")
	}
	return &pool.Terms{Most: f.maxWorkers, Budget: f.budget * 3600, IdleExit: time.Duration(f.idleExit)}, nil
}

// checkPoolFlags refuses the limits of a pool where there is none, as they would limit nothing.
func (f *submitFlags) checkPoolFlags() error {
	for _, name := range []string{"max-workers", "budget"} {
		if f.set.Changed(name) && !f.workers.auto {
			return fmt.Errorf("--%s is for --workers auto", name)
		}
	}
	return nil
}

// workerArgs returns the arguments of a worker job, but for its job directory.
func (f *submitFlags) workerArgs() []string {
	return append([]string{"--wait=" + submit.WorkerWait, "--idle-exit=" + f.idleExit.String()}, f.typed.args(func(name string) bool { return name == "slots" })...)
}

// addWorkers is salvo submit JOB --add-workers N.
func (a *App) addWorkers(ctx context.Context, f *submitFlags, job string) error {
	for _, name := range []string{"nodes", "workers", "max-workers", "budget", "resubmit"} {
		if f.set.Changed(name) {
			return fmt.Errorf("--%s does not go with --add-workers", name)
		}
	}
	for _, flag := range f.typed {
		if flag.name != "slots" && flag.name != "scheduler" && flag.name != "dry-run" {
			return fmt.Errorf("--%s does not go with --add-workers: workers take their settings from the job", flag.name)
		}
	}
	dir, err := client.OpenNow(job)
	if err != nil {
		return err
	}
	last, err := f.repeatRequest(dir)
	if err != nil {
		return err
	}
	tasks := check.Report{Largest: last.Largest}
	if f.workers.auto { // its largest tasks get workers of their own
		tasks = check.Report{}
	}
	// A worker that is too small for some tasks can run the others.
	f.workers, f.allowInvalid = workersValue{n: f.added}, true
	if err := f.set.Set("nodes", "1"); err != nil {
		return err
	}
	planner, err := a.newPlanner(ctx, f)
	if err != nil {
		return err
	}
	plan, err := planner.Fit(ctx, tasks)
	if err != nil {
		return err
	}
	plan.Dir = dir.Path
	if plan.WorkerArgs = append([]string{"worker", plan.Dir}, f.workerArgs()...); last.Flags != nil {
		plan.WorkerArgs = append(plan.WorkerArgs, "--stay")
	}
	if f.run.dryRun {
		files, err := plan.FilesOf(submit.Added)
		return cmp.Or(err, a.printScripts(files))
	}
	added, err := plan.AddWorkers(ctx, dir, a.Env)
	if err != nil {
		return err
	}
	a.sayf("submitted %s as %s job %s; their messages go to %s", units.Counted(uint64(plan.Workers), "worker"), added.Scheduler, added.ID, terminal.Printable(submit.Added.Log(plan.Dir)))
	if f.json {
		return export.WriteJSON(a.Stdout, submitted{Dir: plan.Dir, Jobs: []submit.BatchJob{added}})
	}
	_, err = fmt.Fprintln(a.Stdout, added.ID)
	return err
}

func (a *App) announcePool(terms pool.Terms) {
	budget := "with no --budget"
	if terms.Budget > 0 {
		budget = fmt.Sprintf("within %.6g core-hours in all", terms.Budget/3600)
	}
	a.sayf("it will add up to %s of %s at once as tasks call for them, %s", units.Counted(uint64(terms.Most), "worker job"), units.Counted(uint64(terms.Usual.Cores), "core"), budget)
}

// removeAddedWorkers removes the worker jobs that --add-workers has given a job, at its end.
func (a *App) removeAddedWorkers(ctx context.Context, dir string, signalled bool) {
	if err := submit.EndAdded(ctx, dir, a.Env, signalled); err != nil {
		a.sayf("worker jobs that are still queued will start and leave again: %v", err)
	}
}
