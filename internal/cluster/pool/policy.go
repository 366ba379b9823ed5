package pool

import (
	"cmp"
	"math"
	"slices"
	"time"

	"salvo/internal/node/slots"
	"salvo/internal/units"
	"salvo/schema"
)

// maxOrders bounds the submissions of one decision, for the sake of a scheduler that the whole site shares.
const maxOrders = 20

// Terms is what the user allows the pool.
type Terms struct {
	Most   int     `json:"most"`   // worker jobs at once, queued or running
	Budget float64 `json:"budget"` // core-seconds for all that the job ever has; 0 for no limit
	// Usual is the size of a worker job. A Memory of 0 is the site's default. Only one for GPU tasks has the GPUs.
	Usual Size `json:"usual"`
	// MemoryPerCore is how much a node is taken to have, if Usual names no memory.
	MemoryPerCore int64         `json:"memory_per_core"`
	Time          time.Duration `json:"time"`   // the longest limit of a worker job
	Margin        time.Duration `json:"margin"` // of that limit, which no task can use
	IdleExit      time.Duration `json:"idle_exit"`
}

// Period returns the time between decisions.
func (t Terms) Period() time.Duration { return min(max(t.IdleExit/2, time.Second/2), 30*time.Second) }

// horizon is how soon the backlog is to be done. A worker job is added only for work of about that
// length, so the idle time at its end is a small part of its life.
func (t Terms) horizon() time.Duration { return min(max(10*t.IdleExit, 10*time.Second), t.Time/2) }

// Size is what a worker job asks for, on one node.
type Size struct {
	Cores  int   `json:"cores"`
	Memory int64 `json:"memory,omitzero"`
	GPUs   int   `json:"gpus,omitzero"`
}

// Order is one worker job to submit.
type Order struct {
	Size
	Time time.Duration `json:"time"`
}

// CoreSeconds returns the most that the worker job can cost.
func (o Order) CoreSeconds() float64 { return float64(o.Cores) * o.Time.Seconds() }

// Job is a worker job of the pool that is queued or running.
type Job struct {
	Order
	Key     string // the lineage of its worker
	Running bool
}

// Load is what the job's coordinator knows.
type Load struct {
	Backlog []slots.Pending // empty while the job is paused
	Workers []slots.Offer   // of any origin
	Slots   units.Share     // that each worker hands out; zero for its cores
	Named   schema.Amounts  // that each node has
}

// View is all that a decision rests on.
type View struct {
	Load
	Now   time.Time
	Jobs  []Job   // oldest first
	Spent float64 // core-seconds, by the worker jobs that have ended
}

// Decision says what to do now, and what stands in the way of more.
type Decision struct {
	Submit []Order
	Remove []string // the keys of queued worker jobs
	Retire []string // and of running ones that are to leave once their tasks have ended
	// Gathering says that an MPI task waits for worker jobs that are on their way, so those that are there should stay.
	Gathering bool
	Retrying  bool   // a worker job that is wanted has failed lately, but not so often as to give up hope
	NoBudget  bool   // one that is wanted does not fit in the budget
	Failure   string // why one that is wanted is put off, or ""
}

// Policy makes the decisions of one pool. Its zero value, with Terms, has seen nothing yet.
type Policy struct {
	Terms
	progress map[int]progress // by queue
	failures map[Size]failure
	queued   map[string]time.Time // since when each worker job has been seen in the queue
	spare    map[string]time.Time // and since when one with much memory has had no use for it
}

// supply is a worker that is there or on its way, in the course of one decision.
type supply struct {
	slots.Offer
	left   float64 // the share of its horizon that no tasks have been counted against
	queued bool
	wanted bool
	// rare is its kind if it has yet to join and is of an unusual size, which may wait long in the queue, and else zero.
	rare    Size
	overdue bool // it has been in the queue for a horizon
}

// decision is a Decision in the making.
type decision struct {
	Decision
	*Policy
	view     View
	supplies []*supply
	places   int // for more worker jobs
	// rarePlaces is how many more of unusual sizes may be queued. They must leave half the places to usual tasks that wait.
	rarePlaces int
	budget     float64 // that is neither spent nor set aside
}

// Decide returns what to submit and to remove. Even if all the worker jobs then run to their limits, they
// stay within the budget.
func (p *Policy) Decide(view View) Decision {
	d := decision{Policy: p, view: view, places: p.Most - len(view.Jobs), budget: math.Inf(1)}
	if p.Budget > 0 {
		d.budget = p.Budget - view.Spent
	}
	p.noteQueued(view)
	joined := map[string]bool{}
	for _, w := range view.Workers {
		if joined[w.Lineage] = true; w.Active {
			d.supplies = append(d.supplies, &supply{Offer: w, left: 1})
		}
	}
	for _, running := range []bool{true, false} {
		for _, job := range view.Jobs {
			if job.Running == running && !joined[job.Key] {
				d.expect(job)
			}
		}
	}
	for _, job := range view.Jobs {
		d.budget -= job.CoreSeconds()
	}
	backlog := p.split(p.estimate(view))
	if d.rarePlaces = math.MaxInt; slices.ContainsFunc(backlog, func(tasks slots.Pending) bool { return p.isUsual(p.sizeFor(unitOf(tasks.Demand), 1, 1)) }) {
		d.rarePlaces = (p.Most + 1) / 2
	}
	for _, job := range view.Jobs {
		if !job.Running && !p.isUsual(job.Size) {
			d.rarePlaces--
		}
	}
	for _, tasks := range backlog {
		d.serve(tasks)
	}
	for _, s := range d.supplies {
		if s.queued && !s.wanted {
			d.Remove = append(d.Remove, s.Lineage)
		}
	}
	d.Retire = p.outgrown(view, backlog)
	return d.Decision
}

// expect counts on a worker job that has yet to join.
func (d *decision) expect(job Job) *supply {
	offer := slots.Offer{Lineage: job.Key, Capacity: d.capacity(job.Size), OnlyGPUs: job.GPUs > 0, Deadline: d.view.Now.Add(job.Time - min(d.Margin, job.Time/2))}
	s := &supply{Offer: offer, left: 1, queued: !job.Running}
	if since, waits := d.queued[job.Key]; !d.isUsual(job.Size) {
		s.rare, s.overdue = d.kindOf(job.Size), waits && d.view.Now.Sub(since) >= d.horizon()
	}
	d.supplies = append(d.supplies, s)
	return s
}

func (d *decision) capacity(size Size) schema.Resources {
	capacity := schema.Resources{Cores: size.Cores, Memory: size.Memory, GPUs: size.GPUs, Needs: d.view.Named}
	if d.view.Slots.N > 0 {
		capacity.Cores = d.view.Slots.Of(size.Cores)
	}
	return capacity
}

// need is what the tasks of one queue still lack. An MPI task counts as its ranks.
type need struct {
	slots.Pending
	each  schema.Resources // of a task or a rank
	load  float64          // the share of a horizon that one lasts, up to 1
	work  float64          // their number times load
	least int              // that must run at once for any task to start
}

// unitOf returns what a task needs of one worker: for an MPI task, what one rank does.
func unitOf(demand slots.Demand) schema.Resources {
	if demand.Ranks > 1 {
		return demand.Rank()
	}
	return demand.Resources
}

// serve counts the tasks of a queue against the supplies, and orders worker jobs for the rest.
func (d *decision) serve(tasks slots.Pending) {
	n := need{Pending: tasks, each: unitOf(tasks.Demand), least: max(tasks.Demand.Ranks, 1)}
	n.load = min(max(tasks.Each, time.Millisecond).Seconds()/d.horizon().Seconds(), 1)
	n.work = float64(tasks.Waiting) * float64(n.least) * n.load
	kind := d.kindOf(d.sizeFor(n.each, 1, 1))
	for _, s := range d.supplies {
		// A larger worker that other tasks have called for may never start. Usual tasks do not wait for it, and others not for long.
		if foreign := s.wanted && s.rare != (Size{}) && s.rare != kind; !foreign || !d.isUsual(kind) && !s.overdue {
			d.draw(&n, s)
		}
	}
	before := *d
	for more := true; more && d.places > 0 && len(d.Submit) < maxOrders; {
		more = d.order(&n)
	}
	if tasks.Demand.Ranks > 1 && n.least > 0 && len(d.Submit) < maxOrders { // a part of a gang could only stand idle
		d.Submit, d.supplies, d.places, d.rarePlaces, d.budget = before.Submit, before.supplies, before.places, before.rarePlaces, before.budget
	} else if tasks.Demand.Ranks > 1 && !tasks.Served {
		d.Gathering = true
	}
}

// draw takes off a need what a supply can do for it within the horizon.
func (d *decision) draw(n *need, s *supply) {
	fit, lasts := slots.Times(n.each, s.Capacity), 1.0
	if !s.Deadline.IsZero() {
		timeLeft := s.Deadline.Sub(d.view.Now)
		// One that has yet to join has all the time that the pool can ask for, or that the budget allowed.
		if lasts = min(max(timeLeft.Seconds()/d.horizon().Seconds(), 0), 1); s.Active && timeLeft < n.Demand.MaxTime {
			return
		}
	}
	if fit == 0 || s.OnlyGPUs && n.each.Devices() == 0 {
		return
	}
	free := min(slots.Times(n.each, slots.Minus(s.Capacity, s.Busy)), fit)
	all := lasts * (float64(free) + float64(fit-free)*(1-n.load))
	taken := min(n.work, all*s.left)
	if s.wanted = s.wanted || taken > 0 || n.least > 0; taken > 0 {
		n.work, s.left = n.work-taken, s.left-taken/all
	}
	n.least -= fit
}

// order adds one worker job for a need, if it is worth one and may have it. It reports whether to try for another.
func (d *decision) order(n *need) bool {
	atLeast := max((n.least+d.places-1)/d.places, 1) // larger workers, if the usual ones would be too many for a gang
	size := d.sizeFor(n.each, atLeast, math.MaxInt)
	fit := slots.Times(n.each, d.capacity(size))
	// Tasks that outlast the horizon would wait long for a slot, so even one is worth a worker.
	if fit == 0 || n.least <= 0 && n.work < float64(fit)/2 && (n.load < 1 || n.work < 0.5) {
		return false
	}
	kind := d.kindOf(size)
	if f := d.failures[kind]; d.view.Now.Before(f.until) {
		d.Failure, d.Retrying = f.reason, d.Retrying || f.count < hopeless
		return false
	}
	// Each size may have one in the queue, so that those which never start keep no other out.
	if !d.isUsual(kind) && d.rarePlaces <= 0 && n.least <= 0 {
		return false
	}
	if tasks := max(int(min(math.Ceil(n.work/n.load), math.MaxInt32)), n.least); tasks < fit && d.view.Slots.N == 0 {
		size = d.sizeFor(n.each, 1, tasks)
	}
	order := Order{size, d.timeFor(n, size)}
	if order.Time == 0 {
		d.NoBudget = true
		return false
	}
	d.Submit, d.places, d.budget = append(d.Submit, order), d.places-1, d.budget-order.CoreSeconds()
	if !d.isUsual(kind) {
		d.rarePlaces--
	}
	s := d.expect(Job{Order: order, Running: true})
	d.draw(n, s)
	return d.failures[kind].count == 0 || n.least > 0 // after a failure, one tries for all
}

// sizeFor returns a worker job that runs as many tasks at once as a usual one has room for, within two bounds.
// It has no cores or GPUs that they would leave idle.
func (t Terms) sizeFor(each schema.Resources, atLeast, atMost int) Size {
	each.Needs = ""
	room := schema.Resources{
		Cores: max(t.Usual.Cores, each.Cores), GPUs: max(t.Usual.GPUs, each.Devices()),
	}
	room.Memory = max(cmp.Or(t.Usual.Memory, int64(room.Cores)*t.MemoryPerCore), each.Memory)
	n := min(max(slots.Times(each, room), atLeast), atMost)
	size := Size{Cores: n * each.Cores, GPUs: n * each.GPUs}
	if each.GPUShare > 0 {
		perGPU := int(schema.WholeGPU / each.GPUShare)
		size.GPUs = (n + perGPU - 1) / perGPU
	}
	size.Memory = max(int64(n)*each.Memory, t.Usual.Memory/int64(t.Usual.Cores)*int64(min(size.Cores, t.Usual.Cores)))
	return size
}

// timeFor returns the limit of a worker job, or 0 if the budget has too little left for one that is of use.
// The budget is shared among the places, or the first worker job would set all of it aside.
func (d *decision) timeFor(n *need, size Size) time.Duration {
	affordable := d.budget / float64(size.Cores) // seconds
	if affordable/float64(d.places) >= d.Time.Seconds() {
		return d.Time
	}
	// A task that the limit interrupts is paid for twice.
	shortest := min((max(2*n.Each, n.Demand.MaxTime)+d.Margin).Truncate(time.Minute)+time.Minute, d.Time)
	fair := max(time.Duration(affordable/float64(d.places)*float64(time.Second)), 10*n.Each, 2*d.horizon(), shortest)
	limit := time.Duration(min(fair.Seconds(), affordable) * float64(time.Second))
	if limit >= d.Time {
		return d.Time
	} else if limit = limit.Truncate(time.Minute); limit < shortest { // schedulers round up to minutes
		return 0
	}
	return limit
}
