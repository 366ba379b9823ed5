package pool

import (
	"cmp"
	"slices"
	"time"

	"salvo/internal/node/slots"
	"salvo/schema"
)

const (
	longestBackOff = 30 * time.Minute
	// hopeless is the number of failures in a row after which a job no longer waits for a worker.
	hopeless = 6
)

// progress says since when the workers of a queue have ended none of its tasks.
type progress struct {
	ended int
	since time.Time
}

// estimate returns the backlog, with an Each that also heeds for how long no task has ended. That is
// all there is to go by at the start, and when long tasks follow short ones.
func (p *Policy) estimate(view View) []slots.Pending {
	backlog, seen := slices.Clone(view.Backlog), map[int]progress{}
	for i := range backlog {
		tasks := &backlog[i]
		last, known := p.progress[tasks.Queue]
		if !known || last.ended != tasks.Ended || !tasks.Served || tasks.Waiting == 0 {
			last = progress{tasks.Ended, view.Now}
		}
		quiet := view.Now.Sub(last.since)
		if seen[tasks.Queue] = last; tasks.Ended == 0 {
			quiet *= 2 // a task that is running is taken to be halfway
		}
		tasks.Each = max(tasks.Each, quiet)
	}
	p.progress = seen
	return backlog
}

// noteQueued records since when each worker job has been in the queue.
func (p *Policy) noteQueued(view View) {
	queued := map[string]time.Time{}
	for _, job := range view.Jobs {
		if !job.Running {
			queued[job.Key] = cmp.Or(p.queued[job.Key], view.Now)
		}
	}
	p.queued = queued
}

// outgrown returns the worker jobs with more than their cores' share of memory that no task has needed for
// IdleExit. Usual tasks would keep such a one from ever being idle, and it from giving that memory back.
func (p *Policy) outgrown(view View, backlog []slots.Pending) (keys []string) {
	spare := map[string]time.Time{}
	for _, job := range view.Jobs {
		i := slices.IndexFunc(view.Workers, func(w slots.Offer) bool { return w.Active && w.Lineage == job.Key })
		if i < 0 || job.GPUs > 0 || p.kindOf(job.Size).Memory == 0 {
			continue
		}
		needs := func(need schema.Resources) bool {
			return need.Memory <= job.Memory && p.kindOf(Size{Cores: need.Cores, Memory: need.Memory}).Memory > 0
		}
		if needs(view.Workers[i].Busy) || slices.ContainsFunc(backlog, func(tasks slots.Pending) bool { return tasks.Demand.Ranks > 1 || needs(tasks.Demand.Resources) }) {
			continue
		}
		if spare[job.Key] = cmp.Or(p.spare[job.Key], view.Now); view.Now.Sub(spare[job.Key]) >= p.IdleExit {
			keys = append(keys, job.Key)
		}
	}
	p.spare = spare
	return keys
}

// failure is what has gone wrong with worker jobs of one kind since one last worked.
type failure struct {
	count  int
	until  time.Time
	reason string
}

// kindOf returns the size under which failures are counted. All that are no larger than usual fail
// or work together, and a refusal of GPUs or of a large size does not put them off.
func (t Terms) kindOf(size Size) Size {
	if size.Cores = max(size.Cores, t.Usual.Cores); size.GPUs > 0 {
		size.GPUs = max(size.GPUs, t.Usual.GPUs)
	}
	if size.Memory <= max(t.Usual.Memory, int64(size.Cores)*t.MemoryPerCore) {
		size.Memory = 0
	}
	return size
}

func (t Terms) isUsual(size Size) bool { return t.kindOf(size) == t.kindOf(Size{}) }

// Failed puts off worker jobs like one that was refused, or that was of no use. The wait doubles
// each time, and is returned. Failures within one wait count as one, and return 0.
func (p *Policy) Failed(size Size, reason string, now time.Time) time.Duration {
	f := p.failures[p.kindOf(size)]
	if now.Before(f.until) {
		return 0
	}
	wait := min(2*p.Period()<<min(f.count, 16), longestBackOff)
	if p.failures == nil {
		p.failures = map[Size]failure{}
	}
	p.failures[p.kindOf(size)] = failure{f.count + 1, now.Add(wait), reason}
	return wait
}

// PutOff reports whether worker jobs of a size are to wait because of a failure.
func (p *Policy) PutOff(size Size, now time.Time) bool {
	return now.Before(p.failures[p.kindOf(size)].until)
}

// Worked says that a worker job has run a task, which ends the wait for its like.
func (p *Policy) Worked(size Size) { delete(p.failures, p.kindOf(size)) }
