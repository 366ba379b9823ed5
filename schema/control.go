package schema

import (
	"cmp"
	"fmt"
	"time"
)

// Terms is what a worker must know of a job before it joins.
type Terms struct {
	Version string // of the coordinator's salvo
	UID     string // tells the job from all others, across its starts
	JobID   string
	JobDir  string
	Folder  string   // where tasks run
	Env     []string // of salvo run
	Limits  *Limits  // of salvo run, for the workers that it launches; nil leaves them their own

	Grant         Resources // 0 where the worker is to ask its node; GPUs -1 for none
	Slots         string    // as given to --slots; empty for one a core
	Reserve       int       // cores to leave unused
	NodeResources Amounts   // that a worker has, unless it is told otherwise
	Pin           bool
	StartAnyway   bool // a task whose MaxTime outlasts the walltime
	Pipefail      bool
	Setup         string
	Grace         time.Duration
	GraceGiven    bool  // by the user, so that a short walltime does not cut it
	OutputLimit   int64 // 0 for none
}

// Limits are what a process inherits beside its environment.
type Limits struct {
	Umask int
	Soft  map[int]uint64 // by the number of the resource, as in setrlimit
}

// Hello asks for the Terms.
type Hello struct {
	Version string // of the worker's salvo
	Host    string
	Node    string // the name under which the job launched this worker, if it did
	Lineage string // shared with the workers that it replaces
}

// Heartbeat tells the coordinator that a worker lives. The first one joins it
// to the job, and the reply to each is its Orders.
type Heartbeat struct {
	Worker     Worker
	Node       string        // as in Hello
	Lineage    string        // likewise
	TimeLeft   time.Duration // until it must leave its own batch job; 0 for no limit
	Held       []uint64      // assignments that it has not acknowledged
	Obeyed     uint64        // the Version of the last Orders that it applied
	Notes      []string      // warnings for the user
	Gang       GangState
	Leaving    bool
	Fault      string // why it leaves, if its node is unfit
	BadProgram bool   // that is a resident program which serves no task
}

// Claim tells, without waiting for a heartbeat, who took an assignment.
type Claim struct {
	Worker     string
	Assignment uint64
}

// Mode is what a worker is to do. From Drain on, a later one overrides an
// earlier one and none is taken back.
type Mode int

// The modes of a worker.
const (
	Work      Mode = iota
	Hold           // start nothing
	Drain          // let running tasks end, then leave
	Stop           // end running tasks, then leave
	Signalled      // Stop, and distrust tasks that ended just now: they may have got the signal first
	Kill           // Signalled with no grace
	Expelled       // it was given up for lost: kill all, report nothing, join anew
)

// Orders is the whole of what the coordinator asks of one worker, so that
// missing one reply costs nothing.
type Orders struct {
	Version uint64 // rises when a change of Mode is ordered
	Mode    Mode
	Grace   time.Duration // if not 0, replaces that of the Terms

	Queues   []Queue // to pull from
	Cancel   []Ref   // tasks that it holds, and is to end or give back
	Stay     bool    // it is not to leave for being idle, since an MPI task waits for more workers
	Retired  bool    // its Drain is for good: it is not to wait for the job's next start
	HideGPUs bool    // some task asks for GPUs, so those that do not must see none
	Gang     GangOrders

	Peers    int           // other workers that take tasks
	TimeLeft time.Duration // start no task with a longer MaxTime; 0 for no limit
	// MayFail, if not 0, stops the worker from starting tasks once so many of its attempts
	// have failed with no retry left. An order to halt would come too late for that.
	MayFail int
	// StartWithin, unless 0, is for how long from the heartbeat tasks may start. After that another
	// run may have taken the job over, and have run them.
	StartWithin time.Duration
}

// Queue is a part of the task stream. A worker is told of it only if it can run
// every task there.
type Queue struct {
	ID    int
	Need  Resources // the least that its tasks need
	Spare Resources // what is free on the idlest of the other workers that pull from it

	Priority Priority
	Ready    bool // it has tasks that could start, and some other queue has a lower priority

	Shared  Amounts // the least that its tasks need of the job's resources
	Backlog bool    // further tasks wait for those
	// YieldAfter, unless 0, is how long a task may wait at a worker, since other tasks wait for its Shared.
	YieldAfter time.Duration
}

// MaxBacklog is how many tasks of one source a job reads ahead. A pipe that brings more is held back.
const MaxBacklog = 1 << 20

// Batch is a request to add tasks to a job.
type Batch struct {
	Token   [16]byte // not zero, and the same if the batch is sent again
	Yield   bool     // refuse it for now if the job is far behind
	Attempt int      // of the task that adds it, if the token names one
	Lines   []Line
	Barrier Barrier // of a batch with no lines: for the next task that is added
}

// Receipt answers a Batch.
type Receipt struct {
	First uint64 // the id of its first new task; 0 if it is to be sent again later
	// Earlier is empty, or has for each line the id under which another attempt of the same
	// task added it, and 0 for a new one.
	Earlier []uint32
}

// AppendIDs appends the id of each of the batch's lines, in their order.
func (r Receipt) AppendIDs(ids []uint32, lines int) []uint32 {
	next := uint32(r.First)
	for i := range lines {
		if i < len(r.Earlier) && r.Earlier[i] > 0 {
			ids = append(ids, r.Earlier[i])
		} else {
			ids, next = append(ids, next), next+1
		}
	}
	return ids
}

// Verb is the kind of a Request.
type Verb string

// What a live job can be asked to do.
const (
	VerbClose   Verb = "close"
	VerbPause   Verb = "pause"   // with Filter.Hosts, those hosts only
	VerbUnpause Verb = "unpause" // likewise
	VerbCancel  Verb = "cancel"  // with a Filter, those tasks only
	VerbReplay  Verb = "replay"
)

// Request steers a live job.
type Request struct {
	Verb   Verb
	Filter Filter
	Drain  bool // for VerbCancel: let running tasks end

	// For VerbReplay: take successes too, and leave standing the results of tasks that depend on those taken.
	Force, KeepResults bool

	// For VerbReplay: limits that replace the tasks' own where they are not 0.
	Cores    int
	Memory   int64
	MaxTime  time.Duration
	Priority *Priority // nil keeps their own
}

// Answer tells what a Request came to.
type Answer struct {
	Tasks   uint64 `json:"tasks"`            // replayed, or cancelled so far
	Invalid uint64 `json:"invalid"`          // selected for replay, but they stay invalid
	Stale   uint64 `json:"stale,omitempty"`  // results of other tasks that depend on the replayed ones
	Replay  int    `json:"replay,omitempty"` // the number of the replay
	More    bool   `json:"-"`                // the job has yet to read tasks that may be cancelled too
	Ending  bool   `json:"-"`                // nothing was done, because the job is ending
}

// SameVersion fails unless a job and a worker run the same version of salvo. One that names none
// is from before they were told.
func SameVersion(job, worker string) error {
	const untold = "61b084e or older"
	if job == worker {
		return nil
	}
	return fmt.Errorf("the job runs salvo %s, and the worker salvo %s: start the worker with the job's program", cmp.Or(job, untold), cmp.Or(worker, untold))
}
