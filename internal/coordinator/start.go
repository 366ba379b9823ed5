package coordinator

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"salvo/broker"
	"salvo/internal/cluster/scheduler"
	"salvo/internal/cluster/submit"
	"salvo/internal/coordinator/collector"
	"salvo/internal/coordinator/fleet"
	"salvo/internal/coordinator/ledger"
	"salvo/internal/input/sweep"
	"salvo/internal/node/suspension"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/internal/units"
	"salvo/internal/version"
	"salvo/internal/wake"
	"salvo/producer/intake"
	"salvo/schema"
)

// job is one start of a job.
type job struct {
	config     Config
	console    *console
	cleanups   []func()
	background errgroup.Group // work on the job's files that the next step need not wait for
	files      []io.Closer    // closed just before the lock is released

	dir         *jobdir.Dir
	lock        *jobdir.Lock
	onNetwork   func() bool     // the directory is not on a disk of this node
	settings    jobdir.Settings // as of the start
	former      jobdir.Settings // of the job that --fresh moved aside
	before      schema.Run      // what the last start left
	left        string          // the job's folder, if this start is in another
	movedFrom   string          // likewise, if that was moved or copied here with the job
	newFolder   bool            // the job's folder has another path than at the last start
	repaired    bool            // this start has found the log damaged
	input       *sweep.Input    // nil if every task was added
	source      *intake.Source
	store       string // this start's folder for JetStream
	journal     *jobdir.Journal
	diagnostics *diagnostics
	broker      *broker.Broker
	collector   *collector.Collector
	ledger      *ledger.Ledger
	intake      *intake.Intake
	roster      *fleet.Roster
	launcher    *fleet.Launcher
	printer     *printer
	scripted    *Scripted     // nil unless a script makes the tasks
	logged      chan struct{} // likewise

	feeding, collecting *stage
	wake                chan struct{}       // something may have changed
	deadline            suspension.Deadline // of the walltime; run has a copy
	losses              sync.WaitGroup
	brokerClosed        sync.Once

	// The guard and the job's own goroutine share these.
	signals     chan os.Signal
	hurried     context.Context // done once the job has been told to stop
	markHurried context.CancelFunc
	started     atomic.Bool
	responsive  atomic.Bool // the job's goroutine has come round since the guard last looked

	mu       sync.Mutex
	run      schema.Run
	stopping stopping
	outlook  submit.Outlook       // of the pool
	released map[string]time.Time // when each node was given back
	rate     rate
	untried  bool // as hasUntriedStages last found
	moved    bool // rows were logged since the last tick
	broken   bool // results can no longer be logged
}

func newJob(config Config) *job {
	host, _ := os.Hostname()
	hurried, markHurried := context.WithCancel(context.Background())
	return &job{
		released: map[string]time.Time{},
		signals:  make(chan os.Signal, 4), hurried: hurried, markHurried: markHurried,
		config: config, console: newConsole(config.Stderr, config.Env), wake: make(chan struct{}, 1),
		run: schema.Run{JobID: config.JobID, Scheduler: config.Allocation.Scheduler, Host: host, PID: os.Getpid(), Started: time.Now()},
	}
}

// atRelease has release call cleanup, before all that were named earlier.
func (j *job) atRelease(cleanup func()) { j.cleanups = append(j.cleanups, cleanup) }

func (j *job) release() {
	for _, cleanup := range slices.Backward(j.cleanups) {
		cleanup()
	}
	j.cleanups = nil
}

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

func (j *job) openSource(folder string) (err error) {
	if folder == "" {
		if folder, err = os.Getwd(); err != nil {
			return err
		}
	}
	if j.source, err = intake.OpenSource(*j.config.Input, folder, j.config.Stdin, j.config.Follow); err != nil {
		return err
	}
	j.source.Optional = j.config.OptionalInput
	j.files = append(j.files, j.source)
	return nil
}

// openInput settles the job's folder and input, where the user gave none.
func (j *job) openInput(context.Context) (err error) {
	config, s := &j.config, &j.settings
	folder, err := os.Getwd()
	if config.Input != nil || s.Folder == "" || config.Script != nil {
		j.input = config.Input
	} else if j.input, err = sweep.DecodeInput(s.Input); err == nil {
		folder, err = j.storedFolder(folder)
	}
	if err != nil {
		return err
	}
	j.enterFolder(folder)
	if s.Input = nil; j.input != nil {
		s.Input = j.input.Encode()
	}
	if s.UID == "" {
		s.UID = rand.Text()[:16]
	}
	switch {
	case config.Input != nil, j.input == nil:
		return nil
	case j.onlyReplays():
		j.warnOfEdit()
		return nil
	case !j.input.Repeatable(s.Folder):
		if s.Unread {
			j.sayf("%s was not read to its end: to run the rest, pipe it into salvo run --job-dir %s; to do without, use salvo close", j.input.Label(), config.Dir)
		}
		return nil
	}
	config.Input = j.input
	if err = j.openSource(s.Folder); err != nil && (!s.Unread || config.Replay != nil) {
		j.sayf("%v: carrying on with the tasks that the job has read", err)
		return nil
	}
	return err
}

// onlyReplays is false for the replay of a job that stopped at a barrier check,
// which goes on past it.
func (j *job) onlyReplays() bool {
	return j.config.Replay != nil && j.before.Cause != schema.AtBarrier
}

// warnOfEdit tells one who replays a mended line that the old text will run.
func (j *job) warnOfEdit() {
	s := j.settings
	if j.input.Sweep != nil || !j.input.Repeatable(s.Folder) || j.movedFrom != "" { // a copy makes every file new
		return
	}
	for _, name := range append([]string{j.input.File}, j.input.Uses(s.Folder).Files...) {
		if info, err := os.Stat(within(s.Folder, name)); err == nil && info.ModTime().After(j.before.Updated) {
			j.sayf("%s has changed since the job ran: a replay runs the old text, and salvo run takes in the edit", sweep.Input{File: name}.Label())
		}
	}
}

// openResults opens the journal and the log, and sees that their results still hold.
func (j *job) openResults(ctx context.Context) error {
	if j.lock.Blank() {
		j.recordChanges(jobdir.Environment{}, j.config.environment())
		return j.openLog(j.dir.NewJournal)
	}
	if err := j.openLog(j.dir.WriteJournal); err != nil {
		return err
	}
	if j.config.Script != nil {
		return nil
	}
	return j.checkChanges(ctx)
}

func (j *job) openLog(openJournal func() (*jobdir.Journal, error)) error {
	// Both files may be long, or on a slow file server.
	var journal errgroup.Group
	journal.Go(func() (err error) {
		if j.journal, err = openJournal(); err != nil {
			return err
		}
		return j.journal.CatchUp()
	})
	files := j.dir.Files()
	files.Blank = j.lock.Blank()
	rows, log, damage, err := tally.Recover(files, j.settings.Scope())
	if err != nil {
		err = fmt.Errorf("open the task log: %w", err)
	} else {
		j.files = append(j.files, log)
	}
	if err = cmp.Or(journal.Wait(), err); j.journal != nil {
		j.files = append(j.files, j.journal)
	}
	if j.repaired = damage.Found(); j.repaired {
		j.sayf("%s", damage)
	}
	if err != nil {
		return err
	}
	j.collector = collector.New(collector.Config{Files: files, Lock: j.lock, Journal: j.journal, Log: log, Tally: rows})
	return j.journal.CutTail(rows.MaxID())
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

// taskFinder returns a function that finds a task of the journal by its id, or else nil.
func (j *job) taskFinder() func(id uint64) (*schema.Task, error) {
	last, _ := j.journal.Count()
	loader := intake.Loader{
		Journal: j.journal.Fetcher(), Tally: j.collector.Tally, Settings: func() *jobdir.Settings { return &j.settings },
		Defaults: j.config.Defaults, MaxWeight: math.MaxInt,
	}
	return func(id uint64) (*schema.Task, error) {
		if id == 0 || id > last {
			return nil, nil
		}
		tasks, _, err := loader.Load([]uint32{uint32(id)})
		if err != nil {
			return nil, err
		}
		return &tasks[0], nil
	}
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
		Terms: terms, Nodes: nodes, Timeout: config.Broker.Timeout, Ledger: j.ledger,
		Say: j.sayf, Lost: j.reportLoss, Nudge: j.broker.Nudge, Changed: j.poke,
	})
	j.launcher = &fleet.Launcher{
		Roster: j.roster, Allocation: config.Allocation, Env: config.Env, Diagnostics: j.diagnostics,
		Worker: []string{program, "worker", j.dir.Path, "--launched=" + j.broker.Access().Start, "--wait=" + units.ExactTime(config.Broker.Timeout)},
	}
	return nil
}

// poke makes the supervisor look at the job now.
func (j *job) poke() { wake.Up(j.wake) }

func (j *job) sayf(format string, args ...any) {
	j.console.say("salvo: " + fmt.Sprintf(format, args...))
}
