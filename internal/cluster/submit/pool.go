package submit

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"salvo/internal/cluster/pool"
	"salvo/internal/cluster/scheduler"
	"salvo/internal/units"
)

const (
	// listedWithin is how long a scheduler may take to list a job that it has accepted.
	listedWithin = 10 * time.Second
	// finishWithin lets a submission that is under way when the job stops be recorded, and so removed.
	finishWithin = 5 * time.Second
	// blindFor is how long the queue may be unreadable before a job no longer waits for the pool.
	blindFor = 30 * time.Minute
)

// Pool carries out the decisions of a pool.Policy, from inside the main batch job. All that it must
// know after a restart is in the record and the grants.
type Pool struct {
	dir    string
	env    []string
	plan   PoolPlan
	policy pool.Policy
	say    func(format string, args ...any)

	watched  map[string]*watched // by key
	lastSeen time.Time           // the queue
	said     string              // the last obstacle that the user was told of
}

// watched is a worker job that was in the queue at the last look, and has yet to run a task.
type watched struct {
	BatchJob
	submitted time.Time // zero once the scheduler has listed it
}

// Outlook is how the pool stands.
type Outlook struct {
	Text      string   // for people
	Obstacle  string   // the part of Text that says why it lacks a worker job, if it knows
	Gathering bool     // as in pool.Decision
	Retire    []string // likewise
	Hopeless  bool     // it has no worker job, and expects none
}

// OpenPool returns the pool that the job in dir was last submitted with, or nil.
func OpenPool(dir string, env []string) (*Pool, error) {
	r, err := readRecord(dir)
	if err != nil || r.Pool == nil {
		return nil, err
	}
	p := &Pool{dir: dir, env: env, plan: *r.Pool, policy: pool.Policy{Terms: r.Pool.Terms}, watched: map[string]*watched{}, lastSeen: time.Now()}
	if p.plan.Worker.Program, err = os.Executable(); err != nil {
		return nil, err
	}
	p.plan.Worker.Dir = dir
	p.plan.Worker.Folder, err = os.Getwd()
	return p, err
}

// Period returns the time between the pool's decisions.
func (p *Pool) Period() time.Duration { return p.policy.Period() }

// Run keeps the pool until ctx is done. It decides only while ready holds, and gives tell the outlook each time.
func (p *Pool) Run(ctx context.Context, say func(format string, args ...any), load func() pool.Load, ready func() bool, tell func(Outlook)) {
	p.say = say
	for wait := min(p.Period(), time.Second); ; wait = min(2*wait, p.Period()) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if !ready() {
			continue
		}
		outlook, err := p.step(ctx, load)
		if ctx.Err() != nil {
			return
		} else if err != nil {
			outlook = Outlook{Text: "it cannot " + err.Error(), Hopeless: time.Since(p.lastSeen) > blindFor}
			p.sayOnce(outlook.Text)
		}
		tell(outlook)
	}
}

func (p *Pool) sayOnce(obstacle string) {
	if obstacle != p.said && obstacle != "" {
		p.said = obstacle
		p.say("pool: %s", obstacle)
	}
}

func (p *Pool) step(ctx context.Context, load func() pool.Load) (Outlook, error) {
	view, jobs, err := p.look(ctx, load)
	if err != nil {
		return Outlook{}, err
	}
	d := p.policy.Decide(view)
	running, queued := 0, 0
	for _, job := range view.Jobs {
		switch {
		case job.Running:
			running++
		case !slices.Contains(d.Remove, job.Key) || p.remove(ctx, jobs[job.Key]) != nil:
			queued++
		default:
			p.say("pool: removed worker job %s from the queue, as it is no longer needed", jobs[job.Key].ID)
		}
	}
	for _, order := range d.Submit {
		if ctx.Err() != nil || p.policy.PutOff(order.Size, time.Now()) {
			continue
		}
		if job, err := p.submit(ctx, order); err != nil {
			d.Failure = fmt.Sprintf("a worker job of %s: %s", describe(order), strings.ReplaceAll(strings.TrimPrefix(err.Error(), p.dir+"/"), "\n", "; "))
			p.failed(order.Size, d.Failure)
		} else {
			queued, p.watched[job.Lease.Key] = queued+1, &watched{job, time.Now()}
			p.say("pool: submitted worker job %s: %s", job.ID, describe(order))
		}
	}
	text := fmt.Sprintf("%d running and %d queued, of at most %s", running, queued, units.Counted(uint64(p.plan.Most), "worker job"))
	if p.plan.Budget > 0 {
		text += fmt.Sprintf("; %.2f of %s core-hours spent by those that have ended", view.Spent/3600, strconv.FormatFloat(p.plan.Budget/3600, 'g', 6, 64))
	}
	obstacle := d.Failure
	if d.NoBudget && running+queued == 0 {
		obstacle = "the budget has too little left for another worker job; submit again with a larger --budget"
		p.sayOnce(obstacle)
	}
	if obstacle != "" {
		text += "; " + obstacle
	}
	return Outlook{Text: text, Obstacle: obstacle, Gathering: d.Gathering, Retire: d.Retire, Hopeless: running+queued+len(d.Submit) == 0 && !d.Retrying}, nil
}

// look returns what the policy must know, and the batch jobs of its Jobs. It tells the policy what
// has become of those that it has ordered.
func (p *Pool) look(ctx context.Context, load func() pool.Load) (view pool.View, jobs map[string]BatchJob, err error) {
	// The grants are read after the queue, so that a worker job which has left that has its whole grant.
	queued, err := Queued(ctx, p.dir, p.env)
	if err != nil {
		return view, nil, err
	}
	grants, err := Grants(p.dir)
	if err != nil {
		return view, nil, fmt.Errorf("read what the worker jobs have cost: %w", err)
	}
	p.lastSeen = time.Now()
	view, jobs = pool.View{Load: load(), Now: time.Now()}, map[string]BatchJob{}
	for _, job := range queued {
		if w := p.watched[job.Lease.Key]; w != nil {
			w.submitted = time.Time{}
		}
	}
	for key, w := range p.watched {
		if _, started := grants[key]; !started && time.Since(w.submitted) < listedWithin {
			queued = append(queued, w.BatchJob)
		}
	}
	for _, job := range queued {
		grant, started := grants[job.Lease.Key]
		switch {
		case job.Role != Pooled, job.State == Ending, started && !grant.Open:
		case job.State == Held && !started && p.remove(ctx, job) == nil:
			p.failed(job.Lease.Size, fmt.Sprintf("worker job %s (%s) was removed, since the scheduler holds it or can never start it", job.ID, describe(job.Lease.Order)))
		default:
			jobs[job.Lease.Key] = job
			view.Jobs = append(view.Jobs, pool.Job{Order: job.Lease.Order, Key: job.Lease.Key, Running: started || job.State == Running})
		}
	}
	for key, grant := range grants {
		if _, live := jobs[key]; !live && strings.HasPrefix(key, pooledKey) {
			view.Spent += grant.mostCoreSeconds()
		}
	}
	p.judge(view.Load, jobs)
	return view, jobs, nil
}

// judge tells the policy which worker jobs have run a task, and which have ended in vain.
func (p *Pool) judge(load pool.Load, live map[string]BatchJob) {
	joined, lacking := map[string]bool{}, false
	for _, worker := range load.Workers {
		if joined[worker.Lineage] = true; worker.Worked && p.watched[worker.Lineage] != nil {
			p.policy.Worked(p.watched[worker.Lineage].Lease.Size)
			delete(p.watched, worker.Lineage)
		}
	}
	for _, tasks := range load.Backlog {
		lacking = lacking || tasks.Waiting > 0 && !tasks.Served
	}
	for key, w := range p.watched {
		if _, is := live[key]; is {
			continue
		}
		if delete(p.watched, key); !joined[key] || lacking {
			p.failed(w.Lease.Size, fmt.Sprintf("worker job %s ended before it ran a task: see %s", w.ID, Pooled.Log(p.dir)))
		}
	}
}

func (p *Pool) failed(size pool.Size, reason string) {
	if wait := p.policy.Failed(size, reason, time.Now()); wait > 0 {
		p.say("pool: %s; the next try is in %s", reason, units.RoughTime(wait))
	}
}

func (p *Pool) remove(ctx context.Context, job BatchJob) error {
	err := remove(ctx, p.env, job)
	if err == nil {
		delete(p.watched, job.Lease.Key)
	}
	return err
}

func (p *Pool) submit(ctx context.Context, order pool.Order) (BatchJob, error) {
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(finishWithin, cancel) })()
	plan := p.plan.of(order)
	if err := plan.Complete(sending, scheduler.ClientEnv(p.env)); err != nil {
		return BatchJob{}, err
	} else if err := plan.write(Pooled); err != nil {
		return BatchJob{}, err
	}
	return submission{dir: p.dir, role: Pooled, lease: newLease(order)}.send(sending, p.env, plan.Scheduler, plan.Folder)
}

func describe(order pool.Order) string {
	text := units.Counted(uint64(order.Cores), "core")
	if order.Memory > 0 {
		text += ", " + units.RoughSize(order.Memory)
	}
	if order.GPUs > 0 {
		text += ", " + units.Counted(uint64(order.GPUs), "GPU")
	}
	return text + ", for up to " + units.ExactTime(order.Time)
}
