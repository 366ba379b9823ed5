package schema

import (
	"time"

	"github.com/RoaringBitmap/roaring/v2"
)

// The states of a task that has yet to get its final row. Only views give them: no row of the log has one.
const (
	TaskRunning Status = "running"
	TaskWaiting Status = "waiting"
)

// WaitKind is what a task waits for, for code to act on.
type WaitKind string

// What a task can wait for.
const (
	ForSlot     WaitKind = "slot"
	ForCores    WaitKind = "cores"
	ForMemory   WaitKind = "memory"
	ForGPUs     WaitKind = "gpus"
	ForResource WaitKind = "resource" // a named one
	ForParent   WaitKind = "parent"
	ForBarrier  WaitKind = "barrier"
	ForRetry    WaitKind = "retry"
	ForUnpause  WaitKind = "pause"
	ForWalltime WaitKind = "walltime"
	ForNodes    WaitKind = "nodes" // whole ones, which are being gathered for an MPI task
	ForWorker   WaitKind = "worker"
	ForStart    WaitKind = "start"   // the next one of the job
	ForUnknown  WaitKind = "unknown" // the job does not answer
)

// Wait is why tasks have not started.
type Wait struct {
	Kind WaitKind `json:"waits_for"`
	// Text completes "waits for". That of a retry leaves out the time, which each view gives in its own zone.
	Text  string    `json:"text"`
	Until time.Time `json:"retry_at,omitzero"`
}

// NotRunning is the Wait of every task of a job that has no coordinator.
var NotRunning = Wait{Kind: ForStart, Text: "the job to start: it is not running"}

// Describe completes "waits for", with the time of a retry in this host's zone.
func (w Wait) Describe() string {
	if w.Until.IsZero() {
		return w.Text
	}
	return w.Text + " at " + w.Until.Local().Format(time.TimeOnly)
}

// WaitCount says how many tasks have one Wait. For retries, Until is that of the first.
type WaitCount struct {
	Wait
	Tasks uint64 `json:"tasks"`
}

// WaitSet is tasks that have one Wait.
type WaitSet struct {
	Wait
	IDs *roaring.Bitmap
}

// Holder is a worker, and the tasks that it has taken and not reported.
type Holder struct {
	Worker, Host string
	IDs          *roaring.Bitmap
}

// Backlog tells where the tasks of a live job are that have no final row. It has sets of ids and no
// text, so that it stays small however many wait.
type Backlog struct {
	// Sets also has the tasks of the Holders, which alone know which of theirs have started.
	Sets    []WaitSet
	Rest    Wait // of every task that is in no set
	Holders []Holder
	Ending  *roaring.Bitmap // their rows are being written
}

// Parentage names, for each of some blocked tasks, one parent that has not ended.
type Parentage struct {
	Tasks, Parents []uint32
}

// ActivityQuery asks a worker for its attempts at tasks with ids above After.
type ActivityQuery struct {
	After   uint64
	Measure bool // their use of CPU and memory, which takes a moment
}

// Activity is a page of a worker's attempts, by id.
type Activity struct {
	Attempts []Progress
	More     bool
}

// Progress is how far an attempt has come.
type Progress struct {
	ID      uint64
	Attempt int
	Ended   bool // its result is on its way, and no later field is set

	Start              time.Time
	Elapsed            time.Duration
	Measured           bool // the fields below are known
	UserCPU, SystemCPU time.Duration
	CPU                float64 // cores in use now
	RSS                int64   // bytes resident now, in all its processes
}

// Now is what a view adds to the record of a task that runs or waits.
type Now struct {
	Wait
	Measured bool // CPU, RSS and the record's CPU times are known
	CPU      float64
	RSS      int64
}

// Peek asks a worker for a piece of what a running task has written to one stream.
type Peek struct {
	ID     uint64
	Stderr bool
	From   int64 // in all that it has written; if negative, so many bytes before the end
}

// Piece answers a Peek. It is zero if the task has no process on that worker.
type Piece struct {
	Attempt int
	Start   time.Time // tells apart two attempts of one number, as before and after a crash
	At      int64     // of Data; past From if the output limit has cut what lay between
	Data    []byte
	Written [2]int64 // to stdout and to stderr so far
}
