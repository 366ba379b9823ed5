package coordinator

import (
	"context"
	"io"
	"os"
	"time"

	"salvo/broker"
	"salvo/internal/cluster/scheduler"
	"salvo/internal/cluster/submit"
	"salvo/internal/input/sweep"
	"salvo/internal/node/slots"
	"salvo/internal/store/jobdir"
	"salvo/internal/units"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

// Config is all that one start of a job is told.
type Config struct {
	Dir   string // the job directory, as the user would type it
	JobID string
	Fresh bool
	// Watch, if set, gives a job directory its jobdir.Witness.
	Watch func(*jobdir.Dir)
	// KeepResults carries on although the folder, the environment or a value's file has changed,
	// and leaves a result standing although a task that it depends on has.
	KeepResults bool

	// Input is nil to carry on with the job's own, in its own folder.
	Input         *sweep.Input
	OptionalInput bool                // it is a stdin that the user did not name
	Flags         map[string][]string // to store for later starts; those of a replay join the stored ones
	Replay        *schema.Request     // run these tasks again, and no others
	Defaults      schema.Task
	Declared      slots.Declared
	First         uint64
	Open, Follow  bool
	Linger        time.Duration // close an open job when idle this long; 0 for never

	// Script, if set, is called once the job has started, and must not block. It makes all the job's tasks.
	Script func(*Scripted)

	Allocation    *scheduler.Allocation
	Pool          *submit.Pool  // submits worker jobs; nil for none
	ReleaseIdle   time.Duration // give a node back when it has been spare this long; 0 for never
	NoLocalWorker bool
	Invites       bool          // the user means to join workers by hand
	Terms         schema.Terms  // the job fills in who it is, and where
	Broker        broker.Config // likewise; Store is the user's folder, if any

	AssignmentSize int
	RetryDelay     time.Duration
	Halt           units.Share
	Walltime       time.Duration // 0 to ask the scheduler
	Print, InOrder bool
	Tag            bool // each printed line starts with its task's values

	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Signals        <-chan os.Signal // that ask the job to stop
	// Hurry, if set, is called when the job is told to stop: by a signal, by cancel or by its
	// walltime. That may be more than once, and after Run has returned.
	Hurry func()
}

// Summary is how a start ended.
type Summary struct {
	Status terminal.Status
	// Idle is set if the job had finished before, and nothing was to run.
	Idle   bool
	Replay schema.Answer // to Config.Replay
	// Signalled is set if a signal stopped the job.
	Signalled bool
	// Unprinted is set if --print failed, as it can after the last task has ended.
	Unprinted bool
	// Stalled is set if the job's files did not answer. Its goroutines are left, so the process must exit.
	Stalled bool
}

// Run starts a job, or carries on with it, until it finishes or stops. An error
// means that it could not start.
func Run(ctx context.Context, config Config) (Summary, error) {
	j := newJob(config)
	ended := make(chan ending, 1)
	go func() { ended <- j.runToEnd(ctx) }()
	e := j.guard(ended)
	if stopAt, _ := j.stopTime(); !stopAt.IsZero() {
		time.AfterFunc(time.Until(stopAt), j.hurry)
	}
	if !j.await(j.console.close(), config.Signals, sayLimit) {
		j.hurry()
	}
	return e.summary, e.err
}

func (j *job) runToEnd(ctx context.Context) ending {
	defer j.release()
	if err := j.start(ctx); err != nil {
		return ending{err: err}
	}
	j.started.Store(true)
	j.supervise()
	return ending{summary: j.end()}
}
