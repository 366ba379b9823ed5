package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"salvo/broker"
	"salvo/internal/client"
	"salvo/internal/cluster/scheduler"
	"salvo/internal/coordinator"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/query"
	"salvo/internal/units"
	"salvo/internal/view/export"
	"salvo/internal/view/notify"
	"salvo/internal/view/terminal"
	"salvo/schema"
	"salvo/worker"
)

// jobConfig returns what the flags and the allocation say of a start.
func (a *App) jobConfig(ctx context.Context, f *runFlags) (coordinator.Config, error) {
	defaults, err := f.defaults.task()
	if err != nil {
		return coordinator.Config{}, err
	}
	allocation, err := scheduler.Detect(ctx, scheduler.Options{Env: a.Env, Name: f.scheduler, Hosts: f.hosts})
	if err != nil {
		return coordinator.Config{}, err
	}
	urls, env := broker.LoginFromEnv(query.List([]string{f.nats}), a.Env)
	config := coordinator.Config{
		JobID:       cmp.Or(f.jobID, allocation.JobID, time.Now().Format("20060102150405")),
		KeepResults: f.keepResults, Defaults: defaults, Declared: f.defaults.resources.declared(), First: f.first, Open: f.open || f.follow || f.linger > 0, Follow: f.follow, Linger: time.Duration(f.linger),
		Allocation: allocation, NoLocalWorker: f.noLocalWorker, Invites: f.listen != "",
		Terms: schema.Terms{
			Slots: f.slots.String(), Reserve: f.reserveCores, Pin: f.pin, Pipefail: f.pipefail, Setup: f.setup,
			StartAnyway: f.startAnyway, Grace: time.Duration(f.grace), GraceGiven: f.graceGiven, OutputLimit: int64(f.outputLimit),
		},
		Broker: broker.Config{
			Timeout: time.Duration(f.silent), Store: f.store, URLs: urls, Site: f.site,
			Listen: cmp.Or(f.listen, scheduler.Environ(a.Env).Get("SALVO_LISTEN")),
		},
		AssignmentSize: f.assignmentSize, RetryDelay: time.Duration(f.retryDelay), Halt: units.Share(f.halt),
		Walltime: time.Duration(f.walltime), ReleaseIdle: time.Duration(f.releaseIdle), Print: f.print || f.tag, InOrder: f.inOrder, Tag: f.tag,
		Env: env, Stdin: a.Stdin, Stdout: a.Stdout, Stderr: a.Stderr,
	}
	// srun passes limits on by itself, as far as the site wants it to.
	if allocation.Scheduler != scheduler.Slurm && len(allocation.Remote()) > 0 {
		config.Terms.Limits = worker.OwnLimits()
	}
	// Other hosts are to be expected in all these cases.
	if config.Broker.Listen == "" && (allocation.Scheduler != "" || config.NoLocalWorker || config.Open) {
		config.Broker.Listen = broker.ListenAll
	}
	return config, nil
}

func (a *App) watch(dir *jobdir.Dir) { client.Watch(dir, a.Env) }

// stopSignals returns the signals with which users and schedulers end a job.
// Grid Engine warns with USR2, and limits with ALRM and XCPU.
func stopSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 4)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGXCPU)
	// A closed pipe must give an error, where it would end the process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signals
}

// coordinate runs one start of a job, and tells how it went. again is the
// command that carries on with it, if that is not resume.
func (a *App) coordinate(ctx context.Context, f *runFlags, config coordinator.Config, again string) error {
	a.useOutlets()
	config.Signals, config.Watch, config.Hurry = stopSignals(), a.watch, a.hurry
	config.Pool = a.pool
	summary, err := coordinator.Run(ctx, config)
	a.stalled, a.signalled = summary.Stalled, summary.Signalled
	go func() {
		<-config.Signals
		a.hurry()
	}()
	if _, busy := errors.AsType[*jobdir.BusyError](err); busy || summary.Idle {
		a.sayIfOneOfManyRanks()
	}
	if err != nil {
		return err
	}
	if !summary.Stalled && !a.inRound && (config.Broker.Listen != "" || len(config.Broker.URLs) > 0) {
		a.removeAddedWorkers(ctx, config.Dir, summary.Signalled)
	}
	status, code := summary.Status, exitFor(summary.Status)
	if summary.Unprinted {
		code = exitStopped
	}
	if config.Replay != nil {
		a.sayInvalid(summary.Replay)
	}
	switch {
	case config.Replay != nil && summary.Replay.Tasks == 0:
		a.sayf("nothing to replay")
	case summary.Idle:
		a.sayf("this job has already finished: salvo replay runs failed tasks again, and salvo run --fresh starts over")
	}
	a.stderr.write(func() {
		_ = terminal.WriteSummary(a.Stderr, status, terminal.StyleOf(a.Stderr, a.Env), again) // there is nowhere else to say it
	})
	if f.asJSON {
		a.stdout.write(func() { _ = export.WriteJSON(a.Stdout, status) }) // the exit code is the job's
	}
	for _, text := range f.notify {
		if text == "" || summary.Idle {
			continue
		}
		command := notify.Command{Text: text, Env: a.Env, Output: a.Stderr}
		if a.stderr.drain(); a.stderr.blocked() {
			command.Output = nil
		}
		if err := command.Run(ctx, status, code, again); err != nil {
			a.sayf("--notify: %v", err)
		}
	}
	return exitCode(code)
}

// exitFor returns the exit code that tells how a job ended.
func exitFor(status terminal.Status) int {
	if status.State != schema.Finished {
		return exitStopped
	} else if status.Failed > 0 {
		return exitFailed
	}
	return exitSuccess
}

// sayIfOneOfManyRanks names the likely cause when another run got to the job first.
func (a *App) sayIfOneOfManyRanks() {
	if ranks := scheduler.Ranks(a.Env); ranks > 1 {
		a.sayf("srun or mpirun started %d copies of this command, and most likely another got to the job first: "+
			"call salvo directly in the batch script, and it starts a worker on every node", ranks)
	}
}
