package schema

import "time"

// State says whether a job is at work.
type State string

// The states of a job.
const (
	Running  State = "running"
	Paused   State = "paused"
	Stopped  State = "stopped"
	Finished State = "finished"
	Queued   State = "queued"   // it has no coordinator, and a batch job is yet to start one
	Stopping State = "stopping" // it has been told to stop, and its tasks have yet to end

	// A coordinator that does not answer is known to be Suspended, or else is Silent.
	Suspended State = "suspended"
	Silent    State = "silent"
)

// Live reports whether a job in this state has a coordinator.
func (s State) Live() bool { return s != Stopped && s != Finished && s != Queued && s != "" }

// StopCause is why a job stopped, for code to act on. It is empty for the many
// causes that only people need to tell apart.
type StopCause string

// The causes that some part of Salvo acts on.
const (
	AtBarrier StopCause = "barrier" // a barrier check found a task that had not succeeded
	OutOfTime StopCause = "walltime"
	Killed    StopCause = "killed" // its coordinator had no chance to stop
)

// Run is what a coordinator knows that the task log does not tell.
type Run struct {
	State     State     `json:"state"`
	Reason    string    `json:"reason,omitempty"` // why it stopped, for people
	Cause     StopCause `json:"cause,omitempty"`
	JobID     string    `json:"job_id"`
	Scheduler string    `json:"scheduler"`
	Host      string    `json:"host"`
	PID       int       `json:"pid"`
	Started   time.Time `json:"started"`
	Updated   time.Time `json:"updated"`
	Deadline  time.Time `json:"deadline,omitzero"` // end of the walltime

	Total       uint64  `json:"total"`                 // tasks known so far, less removed ones
	Counting    bool    `json:"counting"`              // the source has not been read to its end
	Open        bool    `json:"open"`                  // the job waits for more tasks
	Waiting     string  `json:"waiting,omitempty"`     // for what worker some tasks wait, for people
	Rate        float64 `json:"rate"`                  // tasks ended a second, lately; 0 if unknown
	SecondsLeft float64 `json:"seconds_left,omitzero"` // 0 if unknown

	// Unfit says that some tasks are too large for all the job's own workers, and that it has no pool and invites no others.
	Unfit bool `json:"-"`

	Pool string `json:"pool,omitempty"` // how its worker jobs stand, for people

	// These are sums over the job's starts, this one included.
	Rounds  int     `json:"rounds,omitzero"`  // those in a batch job
	Granted float64 `json:"granted,omitzero"` // core-seconds of their own nodes
	// These are the same for worker jobs, which record them by themselves. A reader fills them in.
	WorkerJobs     int     `json:"-"`
	WorkersGranted float64 `json:"-"`
	// Submitted says of a job that has ended that salvo submit made it. A reader fills it in too.
	Submitted bool `json:"-"`

	Resources []NamedResource `json:"resources,omitempty"`
	Waits     []WaitCount     `json:"waits,omitempty"` // largest first

	Workers []Worker `json:"workers"`
	Missing []string `json:"missing,omitempty"` // nodes whose worker never joined
	Stages  []Stage  `json:"stages,omitempty"`  // of a job with dependencies
	Replay  Answer   `json:"replay,omitzero"`   // if salvo replay made this start
}

// End puts the run in a state in which it gets no further.
func (r *Run) End(state State, reason string, cause StopCause) {
	r.State, r.Reason, r.Cause, r.Rate, r.SecondsLeft = state, reason, cause, 0, 0
}

// Stage counts the tasks whose names begin alike.
type Stage struct {
	Name    string `json:"name"`
	Tasks   uint64 `json:"tasks"`
	Success uint64 `json:"success"`
	Failed  uint64 `json:"failed"` // ended with no success, and were not skipped
	Skipped uint64 `json:"skipped"`

	// Of the tasks that are left: how many wait for a parent, and how many at a barrier.
	Blocked  uint64   `json:"blocked"`
	Barred   uint64   `json:"at_barrier"`
	WaitsFor []string `json:"waits_for,omitempty"` // the stages of those parents
}

// Left returns how many of its tasks have not ended.
func (s Stage) Left() uint64 { return s.Tasks - s.Success - s.Failed - s.Skipped }

// NamedResource describes one resource of --resource, or of --node-resource on all workers together.
type NamedResource struct {
	Name    string `json:"name"`
	OnNodes bool   `json:"on_nodes"`
	Size    bool   `json:"bytes"` // the amounts are in bytes
	Total   int64  `json:"total"`
	InUse   int64  `json:"in_use"`
	Waiting uint64 `json:"waiting"` // tasks, among those that the job has read
}

// WorkerState says whether a worker takes tasks.
type WorkerState string

// The states of a worker.
const (
	WorkerActive  WorkerState = "active"
	WorkerPaused  WorkerState = "paused"
	WorkerBenched WorkerState = "benched" // it alone failed everything
	WorkerLeft    WorkerState = "left"
	WorkerLost    WorkerState = "lost"
)

// Worker describes one worker as of its last heartbeat.
type Worker struct {
	ID       string        `json:"id"`
	Host     string        `json:"host"`
	PID      int           `json:"pid"`
	State    WorkerState   `json:"state"`
	CPUModel string        `json:"cpu_model"`
	Capacity Resources     `json:"capacity"`
	Busy     Resources     `json:"busy"`
	Lacking  Amounts       `json:"lacking,omitzero"` // how many of the tasks that it holds wait for each named resource
	Running  int           `json:"running"`
	Ended    uint64        `json:"ended"`             // attempts that it has run
	Longest  []RunningTask `json:"longest,omitempty"` // its few oldest, oldest first

	ByQueue map[int]int `json:"-"` // Running, by the queues that the tasks came from
}

// RunningTask describes an attempt in progress.
type RunningTask struct {
	ID      uint64  `json:"id"`
	Name    string  `json:"name"`
	Command string  `json:"command"` // its start, if it is long
	Seconds float64 `json:"seconds"`
}
