package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"salvo/broker"
	"salvo/internal/node/suspension"
	"salvo/internal/version"
	"salvo/schema"
	"salvo/worker/mpi"
	"salvo/worker/process"
)

// rejoinFor is how long a worker that was cut off tries to get back.
const rejoinFor = 2 * time.Minute

// Config says which job a worker joins, and with what.
type Config struct {
	Access broker.Access
	Env    []string // of this node
	Folder string   // where tasks run here; empty for the job's folder

	// Enter makes that the current folder of the whole process, which spares each task's start a request to a file server.
	Enter bool

	Name string // of this node, in logs; its host name by default
	// Launched is set if the job started this worker for its node of that Name,
	// and so knows its size. Grant sizes any other; 0 asks the machine.
	Launched bool
	Grant    schema.Resources
	Slots    string // as --slots; empty for the job's
	// Resources replace those of the job's NodeResources that have the same names.
	Resources schema.Amounts

	// Lineage is shared by workers that replace one another, so that the job
	// need not wait out the worker timeout for a dead one. Random by default.
	Lineage  string
	IdleExit time.Duration // leave after this long without a task; 0 for never
	Deadline time.Time     // end of this worker's own walltime, before which it leaves; zero for none
	// AskDeadline, if set, gives the Deadline anew after this process was suspended. Without
	// it, the Deadline moves by the time suspended.
	AskDeadline func(context.Context) (time.Time, error)

	// Outlast has Run return ErrStartEnded if the job sends the worker away or vanishes, so that the caller can wait for its next start.
	Outlast bool

	// Hurry, once closed, cuts short the grace of tasks that are being ended.
	Hurry <-chan struct{}
	// Executor runs the tasks. By default each is started as a process.
	Executor Executor

	walltime *suspension.Deadline // Deadline, as it moves
}

// node returns the name under which the job launched this worker, if it did.
func (c Config) node() string {
	if c.Launched {
		return c.Name
	}
	return ""
}

// ErrNotJoined marks the error of a worker that never reached its job.
var ErrNotJoined = errors.New("cannot join")

// ErrStartEnded is as Config.Outlast describes.
var ErrStartEnded = errors.New("this start of the job has ended")

var errCutOff = errors.New("cut off from the job")

// Run works for the job until that ends, or until ctx is done, when it ends its
// tasks as interrupted and leaves. Unless Executor is set, the calling process
// must have no other children.
func Run(ctx context.Context, config Config) error {
	config.Lineage = cmp.Or(config.Lineage, rand.Text())
	hostname, _ := os.Hostname()
	config.Name = cmp.Or(config.Name, hostname)
	config.walltime = new(suspension.Deadline)
	if config.walltime.Set(config.Deadline); config.AskDeadline != nil && !config.Deadline.IsZero() {
		following, stop := context.WithCancel(ctx)
		defer stop()
		go config.walltime.Follow(following, nil, config.AskDeadline)
	}
	conn, err := broker.Dial(ctx, config.Access)
	if err != nil {
		err = fmt.Errorf("%w: %w", ErrNotJoined, err)
	}
	for err == nil {
		err = work(ctx, config, conn)
		conn.Close()
		if !errors.Is(err, errCutOff) {
			break
		}
		if conn, err = redial(ctx, config.Access); err != nil && config.Outlast && ctx.Err() == nil {
			return ErrStartEnded
		}
	}
	if config.Outlast && errors.Is(err, broker.ErrGone) && !errors.Is(err, ErrNotJoined) {
		return ErrStartEnded
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}

// redial reaches only the same start of the job: a later one launches workers
// of its own, and two on a node would oversubscribe it.
func redial(ctx context.Context, access broker.Access) (*broker.Conn, error) {
	for giveUp := time.Now().Add(rejoinFor); ; {
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		conn, err := broker.Dial(attempt, access)
		cancel()
		switch {
		case errors.Is(err, broker.ErrGone):
			return nil, broker.ErrGone
		case err == nil || time.Now().After(giveUp):
			return conn, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(access.Beat()):
		}
	}
}

// work joins the job over a connection, and runs one session.
func work(ctx context.Context, config Config, conn *broker.Conn) error {
	asking, cancel := context.WithTimeout(ctx, max(config.Access.Timeout, time.Minute))
	hello := schema.Hello{Version: version.Current().Version, Host: config.Name, Node: config.node(), Lineage: config.Lineage}
	terms, err := broker.Terms.Ask(asking, conn, hello)
	cancel()
	if err == nil {
		err = schema.SameVersion(terms.Version, hello.Version) // an older job does not check
	}
	if err != nil {
		return fmt.Errorf("join the job: %w", err)
	}
	n, err := newNode(config, terms)
	if err != nil {
		return err
	}
	defer n.view.Close()
	defer n.executor.Close()
	s := newSession(config, conn, n, terms)
	if config.Executor == nil && s.fault == nil {
		process.EndStrays(terms.UID)
		go mpi.EndAbandoned(config.Env) // no task need wait while a large TMPDIR is listed
		if s.fault = n.prepare(ctx, terms); config.Enter && s.fault == nil {
			go os.Chdir(n.folder) //nolint:errcheck // until then, or if it fails, each task enters the folder itself
		}
	}
	return s.run(ctx)
}
