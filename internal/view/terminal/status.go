package terminal

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"salvo/internal/store/tally"
	"salvo/schema"
)

const longestShown = 5

// Status is all that is known of a job at one moment. Its size does not grow
// with the number of tasks. Lists are never nil, and users' text in it is raw.
type Status struct {
	Dir       string       `json:"dir"`
	State     schema.State `json:"state"`
	Reason    string       `json:"reason,omitempty"` // why it stopped or waits
	JobID     string       `json:"job_id"`
	Scheduler string       `json:"scheduler"`
	Host      string       `json:"host"`
	PID       int          `json:"pid"`
	Started   time.Time    `json:"started,omitzero"` // the last start
	Updated   time.Time    `json:"updated,omitzero"`
	Deadline  time.Time    `json:"deadline,omitzero"`

	// Total is Pending + Running + Done, and Done is the sum of the statuses.
	Total    uint64 `json:"total"`
	Counting bool   `json:"counting"` // Total may yet grow: the source is not read to its end
	Open     bool   `json:"open"`
	Pending  uint64 `json:"pending"`
	Running  uint64 `json:"running"`
	Done     uint64 `json:"done"`
	Failed   uint64 `json:"failed"` // Done less Success

	Success     uint64 `json:"success"`
	Failure     uint64 `json:"failure"`
	Timeout     uint64 `json:"timeout"`
	Memory      uint64 `json:"memory"`
	Invalid     uint64 `json:"invalid"`
	Unplaceable uint64 `json:"unplaceable"`
	Cancelled   uint64 `json:"cancelled"`
	Skipped     uint64 `json:"skipped"`

	Attempts Attempts `json:"attempts"`
	Retrying uint64   `json:"retrying"` // of Pending and Running, those that have failed and get another attempt

	Rate        float64 `json:"rate"`                  // a second: lately if the job is live, else over its last start
	Seconds     float64 `json:"seconds"`               // from Started to Updated
	SecondsLeft float64 `json:"seconds_left,omitzero"` // 0 if unknown

	Stages    []schema.Stage         `json:"stages"`  // of a job with dependencies
	Waiting   []schema.WaitCount     `json:"waiting"` // why the Pending tasks wait, largest first
	Workers   []schema.Worker        `json:"workers"`
	Missing   []string               `json:"missing"`             // nodes whose worker never joined
	Resources []schema.NamedResource `json:"resources,omitempty"` // while the job is live
	Longest   []RunningTask          `json:"longest"`             // oldest first
	Cores     CoreUse                `json:"cores"`
	Pool      string                 `json:"pool,omitempty"` // while a job with --workers auto is live
	Campaign  Campaign               `json:"campaign,omitzero"`
	PeakRSS   Peak                   `json:"peak_rss"`

	Groups        []Group   `json:"failure_groups"` // largest first
	FirstFailures []Example `json:"first_failures"` // by id
	Hosts         []Host    `json:"hosts"`          // by name
	Advice        []Advice  `json:"advice"`

	Durations  Durations  `json:"durations"`
	Throughput Throughput `json:"throughput"`

	cause schema.StopCause
	// A job that has had a batch job was either submitted by Salvo, or started by the user's own script.
	submitted, scripted bool
}

// Attempts counts rows of the task log, over all starts and replays.
type Attempts struct {
	Total       uint64 `json:"total"`
	Retried     uint64 `json:"retried"` // failed with retries left
	Interrupted uint64 `json:"interrupted"`
	Lost        uint64 `json:"lost"`
	OutputCut   uint64 `json:"output_cut"`    // passed the output limit
	CutBytes    int64  `json:"dropped_bytes"` // by that much in all
	Remarks     uint64 `json:"remarks"`       // succeeded, with a reason in their row

	firstRemark string // with the task that it is about
}

// RunningTask is an attempt in progress, and where.
type RunningTask struct {
	schema.RunningTask
	Host string `json:"host"`
}

// CoreUse says how well the cores are used.
type CoreUse struct {
	Total       int     `json:"total"`        // of the workers in service
	Busy        int     `json:"busy"`         // held by tasks now
	HeldSeconds float64 `json:"held_seconds"` // run time times cores, over all attempts
	CPUSeconds  float64 `json:"cpu_seconds"`  // what they really used
}

// NewStatus describes the job in dir, which is named as the user would type it.
// The Status shares no memory with t.
func NewStatus(dir string, run schema.Run, t *tally.Tally) Status {
	usage, groups := t.Usage(), t.Groups()
	s := Status{
		Dir: dir, State: run.State, Reason: cmp.Or(run.Reason, when(run.State == schema.Running, "%s", run.Waiting)),
		cause: run.Cause, JobID: run.JobID, Scheduler: run.Scheduler,
		Host: run.Host, PID: run.PID, Started: run.Started, Updated: run.Updated, Deadline: run.Deadline,
		Counting: run.Counting, Open: run.Open, Missing: append([]string{}, run.Missing...), Stages: append([]schema.Stage{}, run.Stages...),
		Seconds: max(0, run.Updated.Sub(run.Started).Round(time.Millisecond).Seconds()),
		Attempts: Attempts{
			Total: t.Rows(), Retried: usage.Retried, Interrupted: usage.Interrupted, Lost: usage.Lost,
			OutputCut: usage.CutAttempts, CutBytes: usage.CutBytes,
			Remarks: usage.Remarks, firstRemark: when(usage.Remarks > 0, "%s: %s", taskTitle(usage.FirstRemarkID, ""), usage.FirstRemark),
		},
		Cores:   CoreUse{HeldSeconds: seconds(usage.HeldMs), CPUSeconds: seconds(usage.CPUMs)},
		PeakRSS: Peak(usage.PeakRSS),
		Groups:  newGroups(dir, groups), FirstFailures: firstFailures(groups), Hosts: newHosts(usage),
		Durations: newDurations(&usage.Durations), Throughput: newThroughput(usage.Timeline),
	}
	if s.PeakRSS == 0 && len(usage.Hosts) > 0 {
		s.PeakRSS = unmeasured
	}
	s.submitted, s.scripted = run.Submitted, !run.Submitted && run.Rounds > 0
	s.Campaign = newCampaign(run, s.Cores)
	s.setWorkers(run.Workers, t)
	s.setCounts(run.Total, t.Counts())
	s.Retrying = min(t.RetryingIDs().GetCardinality(), s.Total-s.Done)
	s.setWaiting(run.Waits)

	recentWork := sinceLastStart(usage.Timeline, run.Started)
	s.Rate = recentWork.rate()
	if s.Live() {
		s.Rate, s.SecondsLeft, s.Resources, s.Pool = run.Rate, run.SecondsLeft, run.Resources, run.Pool
	}
	s.Advice = advise(&s, usage, groups, recentWork)
	return s
}

// Live reports whether the job has a coordinator.
func (s *Status) Live() bool { return s.State.Live() }

// NeedsReplay reports whether the job has stopped at a barrier check that only a replay, or an edit, gets it past.
func (s *Status) NeedsReplay() bool { return s.cause == schema.AtBarrier && s.Failed > s.Invalid }

// CarryOn returns the command that starts a stopped job again.
func (s *Status) CarryOn() string {
	if s.submitted {
		return Command("submit", s.Dir, "--resume")
	}
	return Command("resume", s.Dir)
}

// WhereNote returns what the user must know before typing a replay or a resume on a login node, or "".
// Salvo cannot repeat the request of the user's own batch script.
func (s *Status) WhereNote() string {
	return when(s.scripted && !s.Live() && s.State != schema.Queued && (s.State == schema.Stopped || s.Failed > s.Invalid+s.Skipped),
		"Tasks run where the command is typed. On a login node, put it in a batch script, or use salvo submit with --replay or --resume.")
}

func (s *Status) setWorkers(workers []schema.Worker, t *tally.Tally) {
	s.Workers, s.Longest = append([]schema.Worker{}, workers...), []RunningTask{}
	for i := range s.Workers {
		w := &s.Workers[i]
		if w.State == schema.WorkerLeft || w.State == schema.WorkerLost || !s.Live() {
			// Its last heartbeat tells of tasks that have died since.
			w.Running, w.Busy, w.Lacking, w.Longest = 0, schema.Resources{}, "", nil
			if w.State == schema.WorkerActive || w.State == schema.WorkerPaused {
				w.State = schema.WorkerLeft
			}
			continue
		}
		s.Running += uint64(w.Running)
		s.Cores.Total += w.Capacity.Cores
		s.Cores.Busy += w.Busy.Cores
		for _, task := range w.Longest {
			if !t.Done(task.ID) { // as it may be since the heartbeat
				s.Longest = append(s.Longest, RunningTask{task, w.Host})
			}
		}
	}
	slices.SortFunc(s.Longest, func(a, b RunningTask) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.ID, b.ID))
	})
	s.Longest = s.Longest[:min(len(s.Longest), longestShown)]
}

// setCounts makes the counts add up, though the log may be some seconds ahead
// of the total and of the workers' heartbeats.
func (s *Status) setCounts(total uint64, counts tally.Counts) {
	s.Done, s.Failed = counts.Done, counts.Failed
	s.Total = max(total, s.Done)
	s.Running = min(s.Running, s.Total-s.Done)
	s.Pending = s.Total - s.Done - s.Running
	for _, c := range s.statusCounts() {
		*c.count = counts.ByStatus[c.status]
	}
}

type statusCount struct {
	status schema.Status
	count  *uint64
}

func (s *Status) statusCounts() []statusCount {
	return []statusCount{
		{schema.Success, &s.Success}, {schema.Failure, &s.Failure}, {schema.Timeout, &s.Timeout},
		{schema.Memory, &s.Memory}, {schema.Invalid, &s.Invalid}, {schema.Unplaceable, &s.Unplaceable},
		{schema.Cancelled, &s.Cancelled}, {schema.Skipped, &s.Skipped},
	}
}

func seconds(ms int64) float64 { return float64(ms) / 1000 }

// Peak is a size in bytes.
type Peak int64

// unmeasured is the Peak of tasks that were all too small and too brief to measure.
const unmeasured Peak = -1

// MarshalJSON gives null for a size that is not known.
func (p Peak) MarshalJSON() ([]byte, error) {
	if p == unmeasured {
		return []byte("null"), nil
	}
	return strconv.AppendInt(nil, int64(p), 10), nil
}
