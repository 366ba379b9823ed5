package live

import (
	"context"
	"slices"
	"time"

	"salvo/internal/client"
	"salvo/internal/cluster/submit"
	"salvo/internal/store/jobdir"
	"salvo/schema"
)

const (
	// restartWithin is allowed for a script that has put salvo resume in the background just before.
	restartWithin = 2 * time.Second
	// The scheduler, which the whole site shares, is asked after a tenth of the time waited so far, within these bounds.
	soonestAsk, latestAsk = time.Second, 30 * time.Second
	queueAnswerWithin     = 10 * time.Second
	// queueDownFor is how long a scheduler that has answered before may fail to.
	queueDownFor = 10 * time.Minute
)

// Patience tells whether a job that has no coordinator is going to get one.
type Patience struct {
	Dir *jobdir.Dir
	Env []string // for the scheduler's commands
	Say func(format string, args ...any)

	first   time.Time // look
	wasLive bool
	since   time.Time // it has had no coordinator
	next    time.Time // until when the scheduler's last answer stands
	heard   time.Time // when the scheduler last answered
	said    string
}

// look reads the job's state, and reports whether it can get any further. Read the job's other files
// afterwards: once it cannot, they are complete.
func (p *Patience) look(ctx context.Context) (run schema.Run, live, goesOn bool, err error) {
	now := time.Now()
	if p.first.IsZero() {
		p.first = now
	}
	if live = p.Dir.Live(); live || p.since.IsZero() {
		p.since, p.next, p.wasLive = now, now, p.wasLive || live
	}
	if run, err = p.Dir.Run(); err != nil || live || now.Before(p.next) {
		return run, live, true, err
	}
	submitted, queued := !submit.LastChange(p.Dir.Path).IsZero(), false
	for try := 0; submitted && !queued && try < 2; try++ { // the second sees a round that was submitted during the first
		queued = p.isQueued(ctx, run)
	}
	switch {
	case queued:
		p.next = time.Now().Add(min(max(now.Sub(p.since)/10, soonestAsk), latestAsk))
		return run, false, true, nil
	case !submitted && !p.Dir.Started():
		p.SayOnce("the job has not started yet: waiting for it")
		return run, false, true, nil
	case !submitted && run.State != schema.Finished && !p.wasLive && now.Sub(p.first) < restartWithin:
		return run, false, true, nil
	}
	live = p.Dir.Live()
	after, err := p.Dir.Run()
	return run, live, live || !after.Started.Equal(run.Started), err
}

// NoRestart takes away the moment that a script is allowed for starting a stopped job again.
func (p *Patience) NoRestart() { p.wasLive = true }

// AwaitLive waits until the job has a coordinator. It gives client.ErrNotLive if none is to come.
func (p *Patience) AwaitLive(ctx context.Context) error {
	for began := time.Now(); ; {
		_, live, goesOn, err := p.look(ctx)
		if err != nil || live {
			return err
		} else if !goesOn {
			return client.ErrNotLive
		}
		if err := pause(ctx, time.Since(began), 0); err != nil {
			return err
		}
	}
}

// isQueued reports whether a batch job is yet to start the job. One that has run it, and has not
// left the queue, may yet submit another round.
func (p *Patience) isQueued(ctx context.Context, run schema.Run) bool {
	ctx, cancel := context.WithTimeout(ctx, queueAnswerWithin)
	defer cancel()
	jobs, err := submit.Queued(ctx, p.Dir.Path, p.Env)
	if err != nil {
		if run.State == schema.Finished && !submit.SubmittedSince(p.Dir.Path, run) {
			return false
		}
		p.SayOnce("the job may be queued, but salvo could not " + err.Error())
		return time.Since(p.heard) < queueDownFor
	}
	p.heard = time.Now()
	at := slices.IndexFunc(jobs, func(job submit.BatchJob) bool {
		return job.Role == submit.Main && (run.State != schema.Finished || job.ID != run.JobID)
	})
	if at >= 0 && jobs[at].ID != run.JobID {
		p.SayOnce("waiting for batch job " + jobs[at].ID + " to start the job")
	}
	return at >= 0
}

// SayOnce tells the user what is awaited, unless that is the same as the last time.
func (p *Patience) SayOnce(text string) {
	if text != p.said {
		p.said = text
		p.Say("%s", text)
	}
}

// pause waits before the next look: at first briefly, and so that looks take at most a fifth of the time.
func pause(ctx context.Context, quiet, lookTook time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(max(min(10*time.Millisecond+quiet/10, 500*time.Millisecond), 4*lookTook)):
		return nil
	}
}
