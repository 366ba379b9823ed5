package coordinator

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"salvo/broker"
	"salvo/internal/cluster/submit"
	"salvo/internal/coordinator/collector"
	"salvo/internal/coordinator/fleet"
	"salvo/internal/coordinator/ledger"
	"salvo/internal/input/sweep"
	"salvo/internal/node/suspension"
	"salvo/internal/store/jobdir"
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

// poke makes the supervisor look at the job now.
func (j *job) poke() { wake.Up(j.wake) }

func (j *job) sayf(format string, args ...any) {
	j.console.say("salvo: " + fmt.Sprintf(format, args...))
}
