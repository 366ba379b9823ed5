package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"salvo/broker"
	"salvo/internal/cluster/scheduler"
	"salvo/internal/cluster/submit"
	"salvo/internal/coordinator/fleet"
	"salvo/internal/coordinator/ledger"
	"salvo/internal/store/jobdir"
	"salvo/internal/units"
	"salvo/internal/version"
	"salvo/producer/intake"
)

func (j *job) start(ctx context.Context) error {
	j.feeding, j.collecting = newStage(ctx), newStage(ctx)
	j.atRelease(j.closeFiles) // for a start that never gets the lock
	go prepareToLaunch()
	deadline := make(chan time.Time, 1)
	go func() { // a scheduler may be slow to tell
		found := j.findDeadline(ctx)
		j.deadline.Set(found) // for the guard, if the start stalls
		deadline <- found
	}()
	for _, step := range []func(context.Context) error{j.openDir, j.openInput, j.openResults, j.openForScript, j.openBroker, j.openIntake, j.openFleet} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if err := j.setFirstDeadline(<-deadline); err != nil {
		return err
	}
	if err := j.serve(); err != nil {
		return err
	}
	if err := j.announce(); err != nil {
		return err
	}
	j.startStages(ctx)
	j.startScript()
	j.background.Go(j.diagnostics.touch)
	return nil
}

// announce saves all that must be on disk before a task runs, and lets workers and clients in.
func (j *job) announce() error {
	// On a file server the rest takes about as long as a worker needs to start, so those of a new job start beside it.
	var launching sync.WaitGroup
	if j.onNetwork() && j.lock.Blank() && j.source != nil {
		launching.Go(j.launcher.Fill)
	}
	err := j.dir.SaveStart(j.intake.Settings(), j.broker.Access().Text(), j.background.Wait)
	if launching.Wait(); err != nil {
		j.launcher.Close(0)
	}
	return err
}

// prepareToLaunch has package os try out pidfds now. It does so once, in a child whose exit closes
// each file that is open by then, and on a file server each close is a round trip.
func prepareToLaunch() {
	if self, err := os.FindProcess(os.Getpid()); err == nil {
		_ = self.Release() // it cannot fail on Linux
	}
}

func (j *job) openDir(ctx context.Context) (err error) {
	config := &j.config
	if config.Input != nil { // first, so that a mistyped name leaves no directory
		if err := j.openSource(""); err != nil {
			return err
		}
	}
	if err := j.takeDir(ctx); err != nil {
		return err
	}
	if j.lock.Blank() {
		j.before, j.settings.Inode = jobdir.NotStarted(), j.lock.Place().Inode
		return nil
	}
	if config.Fresh {
		j.former, _ = j.dir.Settings() // a damaged job is moved aside too
		aside, err := j.dir.MoveAside()
		if err != nil {
			return fmt.Errorf("--fresh: %w", err)
		} else if aside != "" {
			j.sayf("the old job is now in %s", filepath.Join(filepath.Dir(filepath.Clean(config.Dir)), filepath.Base(aside)))
		}
	}
	var reading sync.WaitGroup
	reading.Go(func() { j.before, _ = j.dir.Run() }) // only for people, and written anew
	reading.Go(func() { j.settings, err = j.dir.Settings() })
	lost := j.dir.CheckFiles()
	if reading.Wait(); lost != nil || err != nil {
		return cmp.Or(lost, err)
	}
	j.partFromOriginal(&j.settings)
	j.partFromOriginal(&j.former)
	return nil
}

func (j *job) openBroker(ctx context.Context) (err error) {
	j.diagnostics = &diagnostics{sync.OnceValues(j.dir.OpenDiagnostics)}
	j.files = append(j.files, j.diagnostics)
	config := j.config.Broker
	config.Job, config.Holder, config.Log = j.settings.UID, j.lock.Holder(), slog.New(slog.NewTextHandler(j.diagnostics, nil))
	if config.Store, err = j.placeStore(); err != nil {
		return err
	}
	if j.broker, err = broker.Open(ctx, config); err != nil {
		return err
	}
	j.atRelease(j.closeBroker)
	if j.former.UID != "" {
		if err := j.broker.Forget(ctx, j.former.UID); err != nil {
			j.sayf("the old job's streams are left on the NATS cluster: %v", err)
		}
	}
	salvaged, err := j.collector.Salvage(ctx, j.broker, j.settings.Start, j.taskFinder())
	if j.settings.Start = j.broker.Access().Start; salvaged > 0 {
		config.Log.Info("logged results that the last start left in the store", "count", salvaged)
	}
	return err
}

func (j *job) openIntake(ctx context.Context) (err error) {
	config := &j.config
	j.anchorAdded()
	intakeConfig := intake.Config{
		Dir: j.dir, Settings: j.settings, Journal: j.journal, Tally: j.collector.Tally,
		Source: j.source, Replay: config.Replay, OnlyReplays: j.onlyReplays(), KeepResults: config.KeepResults, Before: j.before,
		Repaired: j.repaired, Awaited: config.Script != nil, Sizes: config.Pool != nil,
		Defaults: config.Defaults, Declared: config.Declared, MaxWeight: j.broker.MaxMessage() - ledger.Headroom, First: config.First, Open: config.Open,
		Say: j.sayf, Invalid: j.console.say, Changed: j.poke, Withdraw: j.withdraw,
	}
	if j.source != nil {
		intakeConfig.Label, intakeConfig.Stream = j.input.Label(), j.source.Stream
	} else if j.input != nil {
		intakeConfig.Label, intakeConfig.Stream = j.input.Label(), !j.input.Repeatable(j.settings.Folder)
	}
	if j.intake, err = intake.New(ctx, intakeConfig); err != nil {
		return err
	}
	j.atRelease(func() { j.intake.Seal() })
	j.intake.Selector.ExpectWorkers(config.Open && config.Script == nil || config.Invites || config.Pool != nil)
	j.ledger = ledger.New(ledger.Config{
		Selector: j.intake.Selector, AssignmentSize: config.AssignmentSize, RetryDelay: config.RetryDelay, Shared: config.Declared.Shared,
		WorkerTimeout: config.Broker.Timeout, OrphanWait: 3 * j.broker.Access().Beat(), Nudge: j.broker.Nudge,
	})
	return nil
}

func (j *job) openFleet(context.Context) error {
	config := &j.config
	program, err := os.Executable()
	if err != nil {
		return err
	}
	terms := config.Terms
	terms.NodeResources = config.Declared.Node
	terms.UID, terms.JobID, terms.JobDir, terms.Folder = j.settings.UID, config.JobID, j.dir.Path, j.settings.Folder
	terms.Version, terms.Env = version.Current().Version, append(slices.Clip(config.Env), "PWD="+terms.Folder)
	nodes := slices.DeleteFunc(slices.Clone(config.Allocation.Nodes), func(n scheduler.Node) bool { return n.Local && config.NoLocalWorker })
	j.roster = fleet.NewRoster(fleet.Config{
		Terms: terms, Nodes: nodes, Timeout: config.Broker.Timeout, Ledger: j.ledger, OnlyGPUs: submit.IsForGPUs,
		Say: j.sayf, Lost: j.reportLoss, Nudge: j.broker.Nudge, Changed: j.poke,
	})
	j.launcher = &fleet.Launcher{
		Roster: j.roster, Allocation: config.Allocation, Env: config.Env, Diagnostics: j.diagnostics,
		Worker: []string{program, "worker", j.dir.Path, "--launched=" + j.broker.Access().Start, "--wait=" + units.ExactTime(config.Broker.Timeout)},
	}
	return nil
}
