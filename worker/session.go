package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/bits-and-blooms/bitset"

	"salvo/broker"
	"salvo/internal/node/slots"
	"salvo/internal/wake"
	"salvo/schema"
	"salvo/worker/process"
)

// tickEvery paces what is due by time alone: handing tasks back, and releasing delayed results.
// It is dozeEvery once the worker has had no task for dozeAfter.
const (
	tickEvery = 100 * time.Millisecond
	dozeEvery = 500 * time.Millisecond
	dozeAfter = 3 * time.Second
)

// session is a worker's time in the job under one id and over one connection. Pullers, running tasks, the reporter
// and the heartbeat each take mu, change it, and call advance.
type session struct {
	config Config
	conn   *broker.Conn
	node   *node
	id     string

	alive   context.Context // done when the session has ended
	abort   context.CancelCauseFunc
	beatNow chan struct{}
	flush   chan struct{} // the outbox is no longer empty, or has become urgent
	idle    chan struct{} // the worker is leaving, and no task runs any more
	uploads chan struct{} // has a value for each upload that is under way
	ticker  *time.Ticker
	group   sync.WaitGroup
	closing sync.WaitGroup // the pullers that are being closed

	mu          sync.Mutex
	board       *slots.Board[heldTask]
	sources     []*source
	pulled      time.Time // when it last saw whether to pull
	competing   bool      // see slots.Board.Expect
	assignments map[uint64]*assignment
	runs        map[*run]struct{}
	outbox      outbox
	delayed     []delayedResult
	orders      schema.Orders
	mode        schema.Mode
	cancelled   map[schema.Ref]bool
	lease       time.Time     // no task starts after this time, unless another heartbeat is answered
	deadline    time.Time     // of the walltime; zero for none
	margin      time.Duration // by which it leaves before the end of its own walltime
	lastBusy    time.Time
	dozing      bool
	dismissed   bool // the job has told it to leave
	ended       uint64
	failed      int // attempts that failed with no retry left
	startAnyway bool
	limit       int // the tasks at once that ulimit allows
	crowded     bool
	gang        gangSide
	notes       []string
	fault       error // why this node can work no more
}

// assignment is one that this worker has not yet acknowledged.
type assignment struct {
	*broker.Delivery
	unconfirmed int           // tasks of which the result stream knows nothing yet
	ended       bitset.BitSet // the tasks that have run, by their index
	lead        *lead         // if its task runs on a gang
}

// heldTask is one task of an assignment.
type heldTask struct {
	assignment *assignment
	index      int
}

func (t heldTask) task() *schema.Task { return &t.assignment.Tasks[t.index] }
func (t heldTask) ref() schema.Ref    { return schema.Ref{Assignment: t.assignment.ID, Index: t.index} }

func newSession(config Config, conn *broker.Conn, n *node, terms schema.Terms) *session {
	s := &session{
		config: config, conn: conn, node: n, id: rand.Text()[:10],
		beatNow: make(chan struct{}, 1), flush: make(chan struct{}, 1), idle: make(chan struct{}, 1), uploads: make(chan struct{}, maxUploads),
		board: slots.NewBoard[heldTask](n.capacity), assignments: map[uint64]*assignment{}, runs: map[*run]struct{}{},
		startAnyway: terms.StartAnyway, lastBusy: time.Now(), limit: n.capacity.Cores, notes: n.notes,
	}
	s.alive, s.abort = context.WithCancelCause(context.Background())
	if end := config.walltime.Time(); !end.IsZero() {
		margin, grace, err := terms.StopMargin(time.Until(end))
		s.margin, s.fault = margin, err
		n.executor.SetGrace(grace)
	}
	if config.Executor == nil {
		s.limit = min(s.limit, process.MaxConcurrent())
	}
	if s.board.Limit = s.limit; s.limit < n.capacity.Cores {
		s.noteCrowded()
	}
	return s
}

// leaveAt returns when to leave for the sake of this worker's own walltime, or zero for never.
func (s *session) leaveAt() time.Time {
	end := s.config.walltime.Time()
	if end.IsZero() {
		return end
	}
	return end.Add(-s.margin)
}

// update changes the state under the lock, and acts on the change.
func (s *session) update(change func(now time.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	change(now)
	s.advance(now, nil)
}

var errLeft = errors.New("left the job")

func (s *session) run(ctx context.Context) error {
	if s.fault != nil {
		s.mode = schema.Stop
		s.farewell()
		return s.fault
	}
	s.ticker = time.NewTicker(tickEvery)
	defer s.ticker.Stop()
	if err := s.conn.OnNudge(s.id, func() { wake.Up(s.beatNow) }); err != nil {
		return err
	}
	if err := s.serveViews(); err != nil {
		return err
	}
	s.group.Go(s.keepBeating)
	s.group.Go(s.keepReporting)
	s.serve(ctx)

	// Nothing may go on running here once the job can give it to others.
	s.update(func(time.Time) { s.enter(schema.Expelled) })
	s.group.Wait()
	if err := context.Cause(s.alive); !errors.Is(err, errLeft) {
		return err
	}
	if s.farewell(); s.fault == nil && s.dismissed && s.config.Outlast && ctx.Err() == nil {
		return ErrStartEnded
	}
	return s.fault
}

// serve returns when the session has ended, in any way.
func (s *session) serve(ctx context.Context) {
	stop, hurry, idle := ctx.Done(), s.config.Hurry, s.idle
	for {
		select {
		case <-s.alive.Done():
			return
		case <-s.conn.Closed():
			s.abort(errCutOff)
		case <-stop:
			stop = nil
			s.update(func(time.Time) { s.enter(schema.Signalled) })
		case <-hurry:
			hurry = nil
			s.update(func(time.Time) { s.enter(schema.Kill) })
		case <-idle:
			idle = nil
			s.group.Go(s.leave)
		case <-s.ticker.C:
			s.update(s.tick)
		}
	}
}

func (s *session) tick(now time.Time) {
	s.releaseDelayed(now)
	if s.orders.Peers > 0 {
		s.handBackOverdue(now)
	}
	s.yieldShares(now)
	if s.mayNotFail() {
		wake.Up(s.beatNow) // the answer tells whether those failures halt the job
	}
	if s.board.Running()+s.board.Waiting() > 0 || s.gang.hold != 0 || s.orders.Stay {
		s.lastBusy = now
	} else if s.config.IdleExit > 0 && now.Sub(s.lastBusy) > s.config.IdleExit {
		s.enter(schema.Drain)
	}
	if leaveAt := s.leaveAt(); !leaveAt.IsZero() && now.After(leaveAt) {
		s.enter(schema.Stop)
	}
	s.board.Limit = min(s.board.Limit+1, s.limit) // the node may have descriptors or process ids to spare again
	s.doze(now.Sub(s.lastBusy) > dozeAfter)
}

func (s *session) doze(dozing bool) {
	if dozing == s.dozing {
		return
	}
	if s.dozing = dozing; dozing {
		s.ticker.Reset(dozeEvery)
	} else {
		s.ticker.Reset(tickEvery)
	}
}

// enter changes the mode, and does what the new one calls for.
func (s *session) enter(mode schema.Mode) {
	if mode == s.mode || s.mode >= schema.Drain && mode < s.mode {
		return
	}
	s.mode = mode
	if mode >= schema.Hold {
		s.handBack(s.board.Remove(func(heldTask, time.Time) bool { return true })...)
	}
	if mode >= schema.Stop {
		for r := range s.runs {
			r.stop()
		}
		s.releaseDelayed(time.Now())
	}
	if mode >= schema.Kill {
		s.node.executor.Kill()
	}
	wake.Up(s.beatNow)
}

// fail makes the worker leave, because it cannot go on without losing work.
func (s *session) fail(err error) {
	if s.fault == nil {
		s.fault = err
	}
	s.enter(schema.Drain)
}

// leave gives back what is still on its way here, and sends the last report.
func (s *session) leave() {
	s.update(func(time.Time) { s.setQueues(nil) })
	s.node.endPrograms() // before the job can end, since they may still be writing files
	s.closing.Wait()
	s.update(func(time.Time) {
		s.outbox.last = true
		wake.Up(s.flush)
	})
}

func (s *session) noteCrowded() {
	if !s.crowded {
		s.crowded = true
		s.notes = append(s.notes, fmt.Sprintf("runs only %d tasks at once on its %d slots: raise ulimit -n or ulimit -u",
			s.board.Limit, s.node.capacity.Cores))
	}
}
