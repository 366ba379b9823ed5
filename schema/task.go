// Package schema defines the records that the parts of a job exchange: tasks,
// assignments, results and control messages. It does no I/O.
//
// Structs may gain fields in later releases, so name the fields in literals.
package schema

import (
	"time"
)

// Resources is what a task needs, or what a worker has.
type Resources struct {
	Cores  int   `json:"cores"`
	Memory int64 `json:"memory"` // bytes; a task with 0 reserves none and has no limit
	GPUs   int   `json:"gpus"`
	// GPUShare is a part of one further device. A task has either this or GPUs.
	GPUShare GPUShare `json:"gpu_share,omitzero"`
	// Needs holds named resources of a node. Until a job takes a task in, it also has those of its Shared.
	Needs Amounts `json:"named,omitzero"`
}

// Fits reports whether r is no larger than room in any dimension.
func (r Resources) Fits(room Resources) bool {
	return r.Cores <= room.Cores && r.Memory <= room.Memory && r.FitsGPUs(room) && (r.Needs == "" || r.Needs.Within(room.Needs))
}

// ShellNone as a task's Shell splits the command at blanks and starts it with
// no shell.
const ShellNone = "none"

// Task is one attempt at one command.
type Task struct {
	ID      uint64 // counts from 1 within a job
	Line    int64  // line in the task's source
	Attempt int    // counts from 1, across retries, restarts and replays
	Retry   int    // retries used before this attempt
	Replay  int    // the replay that asked for this attempt; 0 for none

	Name    string
	Labels  []string
	Command string
	Resources
	MaxTime time.Duration // 0 for no limit
	Retries int
	Env     []string // KEY=value; a later one wins
	Shell   string   // empty for bash, ShellNone, or a path
	Dir     string   // empty for the job's folder, to which it is relative
	// Resident, unless empty, is the command of a program that stays running. The task is then a call
	// to it, and the words of Command are the values.
	Resident string
	// Values, unless empty, is the one value of such a call. Command then only describes the call to people.
	Values string

	Parents   []Parent
	Shared    Amounts // what it needs of the resources that the whole job shares
	MaxMemory int64   // up to which Memory grows after a death by memory; 0 if it does not
	Ranks     int     // of MPI, each with all of Resources; 0 for a task that is no MPI task
	Priority  Priority
	Awaited   bool // another task waits for it, so its result is reported at once
}

// Parent selects earlier tasks that a task waits for.
type Parent struct {
	Pattern string // a name, or a glob of names
	AnyEnd  bool   // they need not succeed
}

// Option returns the key of the option that gives such a parent.
func (p Parent) Option() string {
	if p.AnyEnd {
		return "depends-on-end"
	}
	return "depends-on"
}

// Priority says which waiting tasks start first.
type Priority int

// The priorities.
const (
	Low Priority = iota - 1
	Normal
	High
)

// String returns the priority as start-priority= takes it.
func (p Priority) String() string { return [...]string{"low", "normal", "high"}[p-Low] }

// Result starts the record of this attempt. Whether it is Final is for the
// coordinator to say.
func (t *Task) Result(status Status, reason string) Result {
	total := &t.Resources
	if t.Ranks > 1 {
		total = new(t.Total())
	}
	return Result{
		ID: t.ID, Line: t.Line, Attempt: t.Attempt, Retry: t.Retry, Replay: t.Replay,
		Name: t.Name, Labels: t.Labels, Command: t.Command, Cores: total.Cores, Memory: total.Memory, GPUs: total.GPUText(),
		Status: status, Reason: reason, Exit: NoExit,
	}
}

// HasRetry reports whether the task has a retry left, should this attempt fail.
func (t *Task) HasRetry() bool { return t.Retry < t.Retries }

// Weight returns about how many bytes the task's text takes, in memory or in a message.
func (t *Task) Weight() int {
	weight := len(t.Command) + len(t.Name) + len(t.Dir) + len(t.Shell) + len(t.Resident) + len(t.Values) + len(t.Needs) + len(t.Shared)
	for _, variable := range t.Env {
		weight += len(variable) + 5
	}
	for _, label := range t.Labels {
		weight += len(label) + 5
	}
	for _, parent := range t.Parents {
		weight += len(parent.Pattern) + 5
	}
	return weight
}

// Assignment is one message of the task stream: tasks that the same workers can run.
type Assignment struct {
	ID    uint64 // unique within one start of a job
	Queue int
	Tasks []Task
}
