package selector

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/node/slots"
	"salvo/internal/wake"
	"salvo/schema"
)

// A source is read ahead of the job by schema.MaxBacklog tasks, or by fewer if their text comes
// to lookAheadBytes. That is how far a task can pass others that cannot start.
const lookAheadBytes = 1 << 30

// Source is the way by which a task came. A barrier waits for the tasks of its own
// source, and for all those of the sources before it in this list.
type Source uint8

// The sources.
const (
	Input Source = iota
	Added
	sources
)

// Config holds what a Selector must know of its job.
type Config struct {
	First    uint64 // admit only so many tasks; 0 for all
	Declared slots.Declared
	Sizes    bool // Pending is to tell what the waiting tasks ask for, and is called now and then
	// Failed counts the failed tasks that a barrier check in a source is about. above covers
	// the source's tasks before the barrier. It must not call the Selector.
	Failed func(source Source, above *roaring.Bitmap) uint64
}

// Selector holds the ids of the tasks that are due and not published.
type Selector struct {
	config Config
	// Ready has a value when the publisher may have something new to do.
	Ready chan struct{}

	mu        sync.Mutex
	room      *sync.Cond // some source's backlog has shrunk
	sources   [sources]source
	admitted  uint64
	frozen    bool
	hold      Hold
	returned  map[comeback]*roaring.Bitmap
	nextDue   time.Time       // the earliest in returned
	cancelled *roaring.Bitmap // and without a final row so far
	redo      roaring.Bitmap  // published, and reopened since
	endings   endings
	// lines has today's line number of each admitted task that an edit has moved.
	lines map[uint32]int64

	queues    []*queue
	lastQueue int
	kinds     slots.Kinds
	fleet     fleet
	nextFleet *Fleet // takes effect in Queues
	expecting bool
	usesGPUs  bool
}

// Hold says why some tasks will not run in this start.
type Hold struct {
	Reason string
	Cause  schema.StopCause
}

// New returns a Selector with no tasks and no workers.
func New(config Config) *Selector {
	s := &Selector{
		config: config, Ready: make(chan struct{}, 1),
		returned: map[comeback]*roaring.Bitmap{}, cancelled: roaring.New(), lines: map[uint32]int64{}, kinds: slots.Kinds{},
	}
	s.room = sync.NewCond(&s.mu)
	s.fleet = newFleet(Fleet{}, time.Time{})
	return s
}

// Wake makes the publisher look again.
func (s *Selector) Wake() { wake.Up(s.Ready) }

// HasRoom reports whether a source should be read further now.
func (s *Selector) HasRoom(of Source) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hasRoom(of)
}

func (s *Selector) hasRoom(of Source) bool {
	src := &s.sources[of]
	tasks, runs := src.offered.len()+src.blocked.GetCardinality(), uint64(src.offered.runs.Len())
	for _, q := range s.queues {
		tasks += q.fresh[of].len()
	}
	limit := uint64(schema.MaxBacklog)
	if s.config.First > 0 && of == Input {
		limit = min(limit, s.config.First+pastFirst)
	}
	return s.frozen && of == Input || max(tasks, runs) < limit && tasks*(src.bytes/max(src.measured, 1)) < lookAheadBytes
}

// pastFirst is how far the input is read beyond Config.First, so that a short file is
// known whole.
const pastFirst = 8192

// AwaitRoom waits until HasRoom holds, or ctx is done.
func (s *Selector) AwaitRoom(ctx context.Context, of Source) error {
	defer context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.room.Broadcast()
	})()
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.hasRoom(of) && ctx.Err() == nil {
		s.room.Wait()
	}
	return ctx.Err()
}

// Ended names a task whose final row is on disk.
type Ended struct {
	Source Source
	ID     uint32
}

// Done forgets tasks that have ended. Only that opens a barrier.
func (s *Selector) Done(tasks []Ended) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tidy := len(s.lines) > 0 || !s.cancelled.IsEmpty()
	for _, task := range tasks {
		if s.redone(task.Source, task.ID) {
			continue
		}
		if s.endings.wanted {
			s.endings.ids = append(s.endings.ids, task.ID)
		}
		if s.sources[task.Source].open.Remove(task.ID); tidy {
			delete(s.lines, task.ID)
			s.cancelled.Remove(task.ID)
		}
	}
	s.Wake()
}

// lacksNamed bounds the requests that Census.Lacking names.
const lacksNamed = 3

// Census counts the tasks that have no final row.
type Census struct {
	Offered  uint64 // not admitted yet
	Blocked  uint64 // past their barriers, and wait for a parent
	Admitted uint64 // past their barriers, and not blocked; the next four are among these
	Delayed  uint64 // wait for the time of their retry
	TooLong  uint64 // cannot end before the walltime does
	Unserved uint64 // no worker that is there can run them
	Unfit    uint64 // of those, the ones that no worker has ever been large enough for
	Lacking  string // what a worker must have to run some of the Unserved ones

	LastDue time.Time // of the Delayed tasks

	Ever  uint64 // admitted in this start, ended or not
	Quiet bool   // no task can get any further, unless more are offered
	Hold  Hold
}

// Census counts the tasks now.
func (s *Selector) Census() Census {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := Census{Ever: s.admitted, Quiet: !s.endings.pending()}
	for of := range sources {
		src := &s.sources[of]
		ready, blocked := s.advance(of), src.blocked.GetCardinality()
		c.Offered, c.Blocked, c.Quiet = c.Offered+src.offered.len(), c.Blocked+blocked, c.Quiet && !ready
		c.Admitted += src.open.GetCardinality() - blocked
	}
	for key, ids := range s.returned {
		if !key.due.IsZero() {
			if c.Delayed += ids.GetCardinality(); key.due.After(c.LastDue) && !ids.IsEmpty() {
				c.LastDue = key.due
			}
		}
	}
	var lacking []string
	for _, q := range s.queues {
		switch q.audience.fate {
		case tooLong:
			if s.nextFleet == nil { // or else the deadline may have moved
				c.TooLong += q.len()
			}
		case unfit:
			c.Unfit += q.len()
			fallthrough
		case unserved:
			if c.Unserved += q.len(); q.len() > 0 && !slices.Contains(lacking, describe(q.least)) {
				lacking = append(lacking, describe(q.least))
			}
		}
	}
	if len(lacking) > lacksNamed {
		lacking = append(lacking[:lacksNamed], "yet another size")
	}
	c.Lacking = strings.Join(lacking, ", or ")
	c.Quiet, c.Hold = c.Quiet && c.Admitted == c.TooLong, s.hold
	return c
}
