// Package schema declares what the promised names of producer reached at
// 61b084e, as it was then. Add to it when a release promises more, and change nothing.
package schema

import "time"

type Status string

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

const NoExit = -1

type Result struct {
	ID        uint64
	Line      int64
	Attempt   int
	Name      string
	Status    Status
	Exit      int
	Signal    string
	Host      string
	Start     time.Time
	Elapsed   time.Duration
	UserCPU   time.Duration
	SystemCPU time.Duration
	MaxRSS    int64
	Cores     int
	Labels    []string
	Reason    string
	Command   string
	Output    string

	Final  bool
	Retry  int
	Replay int
	Memory int64

	OutputAt     int64
	StdoutBytes  int64
	StderrBytes  int64
	DroppedBytes int64
}
