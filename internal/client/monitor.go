package client

import (
	"context"
	"fmt"
	"slices"
	"time"

	"salvo/internal/cluster/submit"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/schema"
)

const (
	queueAnswerWithin = 10 * time.Second
	// askQueueEvery spares a scheduler that the whole site shares.
	askQueueEvery = 30 * time.Second
)

// Monitor tells the state of one job again and again, from its coordinator, its
// files and the scheduler's queue. It is not safe for concurrent use.
type Monitor struct {
	Dir *jobdir.Dir
	Env []string // for the scheduler's commands

	// The scheduler's last answer, and when the job had last been started and submitted then.
	asked, started, submitted time.Time
	batchJobs                 []submit.BatchJob
	queueErr                  error

	// Whether the scheduler had suspended the batch job of a silent coordinator, and when it was asked.
	held      bool
	heldAsked time.Time
}

// Run is like the function Run, but also knows a job that waits in a queue or is suspended.
func (m *Monitor) Run(ctx context.Context) (schema.Run, error) {
	run, err := m.state(ctx)
	run.WorkerJobs, run.WorkersGranted = submit.SumOfGrants(m.Dir.Path)
	run.Submitted = !run.State.Live() && submit.WasSubmitted(m.Dir.Path)
	return run, err
}

func (m *Monitor) state(ctx context.Context) (schema.Run, error) {
	if run, answered := describe(ctx, m.Dir); answered {
		m.heldAsked = time.Time{}
		return run, nil
	}
	run, err := m.Dir.Run()
	if run.State == schema.Stopped || run.State == schema.Finished {
		m.consultQueue(ctx, &run)
	} else if err == nil {
		m.explainSilence(ctx, &run)
	}
	return run, err
}

// Load returns Run and the counts of the task log. The log is read last, so
// that a job which reads as ended has all its rows.
func (m *Monitor) Load(ctx context.Context) (schema.Run, *tally.Tally, error) {
	run, err := m.Run(ctx)
	if err != nil {
		return run, nil, err
	}
	settings, err := m.Dir.Settings()
	if err != nil {
		return run, nil, err
	}
	rows, err := tally.Load(m.Dir.Files(), settings.Scope())
	return run, rows, err
}

// consultQueue makes a job without a coordinator Queued, if a batch job is yet
// to start one.
func (m *Monitor) consultQueue(ctx context.Context, run *schema.Run) {
	if submitted := submit.LastChange(m.Dir.Path); time.Since(m.asked) >= askQueueEvery || !m.started.Equal(run.Started) || !m.submitted.Equal(submitted) {
		ctx, cancel := context.WithTimeout(ctx, queueAnswerWithin)
		defer cancel()
		m.batchJobs, m.queueErr = submit.Queued(ctx, m.Dir.Path, m.Env)
		m.asked, m.started, m.submitted = time.Now(), run.Started, submitted
	}
	if m.queueErr != nil && run.State == schema.Stopped {
		run.Reason += fmt.Sprintf("; it may be queued, but salvo could not %v", m.queueErr)
	}
	i := slices.IndexFunc(m.batchJobs, func(job submit.BatchJob) bool {
		// A running batch job is yet to start the job, unless the last start bears its id.
		starting := job.State == submit.Running && job.ID != run.JobID && (run.State == schema.Stopped || submit.SubmittedSince(m.Dir.Path, *run))
		return job.Role == submit.Main && (starting || job.State == submit.Waiting || job.State == submit.Held)
	})
	if i < 0 {
		return
	}
	job := m.batchJobs[i]
	doing := map[submit.State]string{submit.Waiting: "waits in the queue", submit.Held: "is held", submit.Running: "is starting"}
	run.State, run.Reason = schema.Queued, fmt.Sprintf("batch job %s %s", job.ID, doing[job.State])
	run.Cause = ""
	run.JobID, run.Scheduler, run.Host, run.PID = job.ID, job.Scheduler, job.SubmitHost, 0
}
