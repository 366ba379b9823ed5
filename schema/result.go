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
	Skipped     Status = "skipped" // a task that it depends on has not succeeded
	Interrupted Status = "interrupted"
	Lost        Status = "lost"
)

// Blocked is the state of a task that waits for another. No row has it.
const Blocked Status = "blocked"

// Statuses lists every status of a row, in the order that views show them.
func Statuses() []Status {
	return []Status{Success, Failure, Timeout, Memory, Invalid, Unplaceable, Cancelled, Skipped, Interrupted, Lost}
}

// Failed reports whether the status is the task's own fault. Only those use up a
// retry, or count toward a halt.
func (s Status) Failed() bool { return s == Failure || s == Timeout || s == Memory }

// CancelReason is the Reason of a Cancelled result.
const CancelReason = "cancelled by salvo cancel"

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
	MaxRSS    int64 // bytes; 0 if it was not measured
	Cores     int
	Labels    []string
	Reason    string
	Command   string // may share memory with its neighbours: clone it to keep it long
	Output    string // the last 256 bytes of stdout followed by stderr
	// ErrorLine is the line of stderr that best tells why a Failure failed. It is empty in a row of format 1.
	ErrorLine string

	Final  bool  // the task runs no more, short of a replay
	Retry  int   // retries used before this attempt
	Replay int   // the replay that asked for this attempt; 0 for none
	Memory int64 // bytes requested; 0 for none
	// GPUs is the request as text, such as "0", "2" or "1/3". It is empty in a row of
	// format 1, which did not record it.
	GPUs string
	// NextMemory, unless 0, is the bytes that the task's next attempt has, since this one died of its
	// memory and had a max-memory. That attempt uses no retry.
	NextMemory int64
	// Ranks says where the ranks of an MPI task ran, as "n1:4,n2:2". Cores, Memory and GPUs
	// are then those of all ranks together, and NextMemory is for each.
	Ranks string

	// The job's output file holds StdoutBytes and then StderrBytes at OutputAt.
	OutputAt     int64
	StdoutBytes  int64
	StderrBytes  int64
	DroppedBytes int64 // cut from the middle by the output limit

	StdoutSum, StderrSum Checksum // as the worker computed them
}

// Retrying reports whether the attempt failed with retries left.
func (r *Result) Retrying() bool { return !r.Final && r.Status.Failed() }

// Ref names one task of one assignment.
type Ref struct {
	Assignment uint64
	Index      int
}

// Attempt is a result on its way from a worker to the task log.
type Attempt struct {
	Ref    Ref
	Result Result
	// Output is stdout followed by stderr, if Result.OutputAt is Inline. Larger
	// output is stored before its result is reported.
	Output []byte
}

// Inline is the OutputAt of a result whose output travels with it.
const Inline = -1

// Report is one message of the result stream: what a worker has to tell since
// its last.
type Report struct {
	Worker   string // that sends it
	Failed   int    // what it counts against Orders.MayFail, as of this report
	Attempts []Attempt
	Returned []Ref // tasks given back unstarted
	// Redelivered lists assignments that reached this worker because another
	// failed to renew them. It ran nothing of them.
	Redelivered []uint64
	// Gone names a worker that will report no more, so that what it still holds
	// is lost. It travels here to come after all that the worker did report.
	Gone    string
	Crashed bool // its process died on a node that lives
}

// Room answers a worker that asks to upload output too large for a Report.
type Room struct {
	TooLarge bool  // the output would take more than its share of the job's disk: do not ask again
	Granted  bool  // if not, too many uploads are under way: ask again soon
	At       int64 // where the output goes in the job's output file
}

// Chunk is a piece of an upload.
type Chunk struct {
	Upload int64 // the At of its Room
	Offset int64 // within the upload
	Data   []byte
	Last   bool
}
