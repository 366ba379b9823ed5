package schema

import "time"

// Status says how an attempt ended.
type Status string

// The statuses of an attempt. Interrupted and Lost are never final, and
// Failure, Timeout and Memory are not while the task has retries left.
const (
	Success     Status = "success"
	Failure     Status = "failure"
	Timeout     Status = "timeout"
	Memory      Status = "memory"
	Invalid     Status = "invalid"
	Unplaceable Status = "unplaceable"
	Cancelled   Status = "cancelled"
	Interrupted Status = "interrupted"
	Lost        Status = "lost"
)

// Statuses lists every status, in the order that views show them.
func Statuses() []Status {
	return []Status{Success, Failure, Timeout, Memory, Invalid, Unplaceable, Cancelled, Interrupted, Lost}
}

// NoExit is the Exit of an attempt that a signal ended or that never started.
const NoExit = -1

// Result is the record of one attempt: a row of the task log.
type Result struct {
	ID        uint64
	Line      int64
	Attempt   int
	Name      string
	Status    Status
	Exit      int    // NoExit where there is none
	Signal    string // such as "SIGKILL"; empty for none
	Host      string
	Start     time.Time // for an attempt that never ran, when that was decided
	Elapsed   time.Duration
	UserCPU   time.Duration
	SystemCPU time.Duration
	MaxRSS    int64 // bytes
	Cores     int
	Labels    []string
	Reason    string
	Command   string
	Output    string // the last 256 bytes of stdout followed by stderr

	Final  bool  // the task runs no more, short of a replay
	Retry  int   // retries used before this attempt
	Replay int   // the replay that asked for this attempt; 0 for none
	Memory int64 // bytes requested; 0 for none

	// The job's output file holds StdoutBytes and then StderrBytes at OutputAt.
	OutputAt     int64
	StdoutBytes  int64
	StderrBytes  int64
	DroppedBytes int64 // cut from the middle by the output limit
}

// Report is one message of the result stream: all that a worker has to tell
// since its last.
type Report struct {
	Results []Result
	// Output joins, in order, the output of the Results whose OutputAt is
	// Inline. Larger output is stored before its result is reported.
	Output []byte
	// Returned lists tasks that the worker gives back unstarted.
	Returned []Return
	// Redelivered lists assignments that reached this worker after another
	// failed to renew them. It ran nothing of them.
	Redelivered []uint64
}

// Inline is the OutputAt of a result whose output travels in its Report.
const Inline = -1

// Return names a task that a worker gives back.
type Return struct {
	Assignment uint64
	Task       uint64
}

// Chunk is a piece of output too large to travel in a Report.
type Chunk struct {
	At   int64 // where it goes; Inline in a first piece, which reserves Size bytes
	Size int64 // of the whole output
	Data []byte
	Last bool // the reply then means that all of it is on disk
}
