package fleet

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/coordinator/ledger"
	"salvo/internal/node/slots"
	"salvo/internal/units"
	"salvo/producer/selector"
	"salvo/schema"
)

// Config connects a Roster to the rest of a job.
type Config struct {
	Terms   schema.Terms     // Grant is filled in for each node
	Nodes   []scheduler.Node // those on which the job starts a worker
	Timeout time.Duration    // the worker timeout
	Ledger  *ledger.Ledger
	// OnlyGPUs, if set, tells by its lineage whether a worker is for GPU tasks alone.
	OnlyGPUs func(lineage string) bool

	// None of these may block, or call the Roster.
	Say     func(format string, args ...any)
	Lost    func(worker string, crashed bool) // it will report no more
	Nudge   func(workers ...string)           // their orders have changed, or with none named everyone's
	Changed func()                            // a worker has joined or gone
}

// maxGone bounds the workers that are still listed after they have gone, so that a long job
// with short-lived workers does not grow.
const maxGone = 1000

// member is one worker, under one id.
type member struct {
	schema.Worker
	node, lineage string
	launch        int       // the number of the launch that started it, if the job did
	deadline      time.Time // of its own batch job; zero for none
	queues        []*queue  // that it pulls from
	silence       time.Duration
	obeyed        uint64
	leaving       bool // of its own accord, once its tasks have ended
	retired       bool // it is told to leave likewise
	held          bool // for a gang
	inGang        bool // it has ever been held
	replaced      bool // another has joined in its place
}

func (m *member) present() bool { return m.State != schema.WorkerLeft && m.State != schema.WorkerLost }

// Roster is safe for concurrent use. It reads no clock for its timeouts: Tick
// tells it how much time has passed.
type Roster struct {
	config Config

	mu         sync.Mutex
	members    []*member          // in order of joining, less replaced ones and those gone long ago
	byID       map[string]*member // all that ever joined; nil for one that is no longer listed
	sizes      []schema.Resources // each capacity that a worker has had
	byLineage  map[string]*member // the latest of each
	nodes      map[string]*node
	hosts      map[string]*host
	complete   bool
	said       map[string]bool
	fault      string // why a worker last gave up
	badProgram bool   // see Count

	orders   schema.Orders // what is the same for all
	paused   bool
	deadline time.Time
	active   int
	queues   []*queue
}

// NewRoster returns a roster with no workers.
func NewRoster(config Config) *Roster {
	r := &Roster{
		config: config, byID: map[string]*member{}, byLineage: map[string]*member{},
		nodes: map[string]*node{}, hosts: map[string]*host{}, said: map[string]bool{},
	}
	for _, n := range config.Nodes {
		r.nodes[n.Name] = &node{Node: n}
	}
	return r
}

// Terms answers a worker that is about to join.
func (r *Roster) Terms(hello schema.Hello) (schema.Terms, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	terms := r.config.Terms
	if err := schema.SameVersion(terms.Version, hello.Version); err != nil {
		r.sayOnce(hello.Version, "refused the worker on %s: %v", hello.Host, err)
		return schema.Terms{}, err
	}
	n := r.nodes[hello.Node]
	if n != nil {
		n.greeted = true
		terms.Grant = schema.Resources{Cores: n.Cores, Memory: n.Memory, GPUs: n.GPUs}
	}
	if n == nil || !n.Local {
		terms.Reserve = 0 // those cores are for the coordinator
	}
	// Another worker job on the same host may have a TMPDIR of its own, so it runs the setup too.
	if r.byLineage[hello.Lineage] != nil || n != nil && n.member != nil {
		terms.Setup = ""
	}
	return terms, nil
}

// Heartbeat takes in what a worker tells, and returns its orders.
func (r *Roster) Heartbeat(beat schema.Heartbeat) (schema.Orders, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, note := range beat.Notes {
		r.sayOnce(note, "the worker on %s %s", beat.Worker.Host, note)
	}
	if beat.Fault != "" {
		r.fault, r.badProgram = beat.Fault, beat.BadProgram
		r.config.Say("the worker on %s has left: %s", beat.Worker.Host, beat.Fault)
		if n := r.nodes[beat.Node]; n != nil {
			n.gaveUp = true
		}
	}
	m, known := r.byID[beat.Worker.ID]
	changed := false
	switch {
	case known && (m == nil || !m.present()):
		return schema.Orders{Mode: schema.Expelled}, nil
	case m != nil:
	case beat.Leaving:
		r.refresh()
		return schema.Orders{Mode: schema.Stop}, nil
	default:
		if m, changed = r.join(beat), true; m == nil {
			return schema.Orders{Mode: schema.Stop}, nil
		}
	}
	if leaving := beat.Worker.State != schema.WorkerActive; leaving != m.leaving {
		m.leaving, changed = leaving, true
	}
	// A worker's deadline moves when it is suspended. A heartbeat that was slow makes it seem to move a little.
	if end := time.Now().Add(beat.TimeLeft - beatTravels); beat.TimeLeft != 0 && end.Sub(m.deadline).Abs() > beatTravels {
		m.deadline, changed = end, true
	}
	beat.Worker.State = m.State
	m.Worker, m.silence, m.obeyed = beat.Worker, 0, beat.Obeyed
	r.config.Ledger.Claim(m.ID, beat.Held, time.Now())
	r.config.Ledger.Heard(m.ID, beat.Gang, time.Now())
	if beat.Leaving {
		if n := r.nodes[m.node]; m.node != "" && (n == nil || !n.released) && beat.Fault == "" && r.orders.Mode < schema.Drain {
			r.config.Say("the worker on %s was stopped by a signal", m.Host)
		}
		r.retire(m, schema.WorkerLeft)
	}
	if changed || beat.Leaving {
		r.refresh()
	}
	return r.ordersFor(m), nil
}

// join returns nil if the worker's node has one already, which was started when
// this one seemed lost.
func (r *Roster) join(beat schema.Heartbeat) *member {
	if before := r.byLineage[beat.Lineage]; before != nil {
		if before.replaced = true; before.present() {
			crashed := before.PID != beat.Worker.PID
			if r.lose(before, crashed); crashed {
				r.config.Say("the worker on %s died, and was started again", before.Host)
			}
		}
	}
	m := &member{Worker: beat.Worker, node: beat.Node, lineage: beat.Lineage}
	if n := r.nodes[beat.Node]; n != nil {
		if n.member != nil && n.member.present() {
			return nil
		}
		if n.member != nil {
			n.member.replaced = true
		}
		if n.member != nil && n.member.lineage == m.lineage {
			n.launch = n.member.launch // the same keeper has started it, so that launch still runs
		}
		m.launch = n.launch
		if n.named {
			r.config.Say("node %s has joined after all", n.Name)
		}
		n.member, n.named, n.tries = m, false, 0
	}
	if r.hosts[m.Host] == nil {
		r.hosts[m.Host] = &host{group: slots.HostGroup(1 + len(r.hosts)%slots.HostGroups)}
	}
	if !slices.Contains(r.sizes, m.Capacity) {
		r.sizes = append(r.sizes, m.Capacity)
	}
	r.forgetGone()
	r.members, r.byID[m.ID], r.byLineage[m.lineage] = append(r.members, m), m, m
	return m
}

// beatTravels is allowed for a heartbeat's way here, so that a worker's deadline seems no later than it is.
const beatTravels = 250 * time.Millisecond

func (r *Roster) forgetGone() {
	surplus := -maxGone
	for _, m := range r.members {
		if !m.present() {
			surplus++
		}
	}
	r.members = slices.DeleteFunc(r.members, func(m *member) bool {
		if m.present() || surplus <= 0 && !m.replaced {
			return false
		}
		if surplus, r.byID[m.ID] = surplus-1, nil; r.byLineage[m.lineage] == m {
			delete(r.byLineage, m.lineage)
		}
		return true
	})
}

func (r *Roster) retire(m *member, state schema.WorkerState) {
	m.State, m.Busy, m.Lacking, m.Running, m.Longest = state, schema.Resources{}, "", 0, nil
	if n := r.nodes[m.node]; n != nil && n.member == m {
		n.vacate(state == schema.WorkerLeft)
	}
}

func (r *Roster) lose(m *member, crashed bool) {
	r.retire(m, schema.WorkerLost)
	r.config.Lost(m.ID, crashed)
	r.config.Nudge(m.ID) // should it still live, it must end its tasks
}

// Tick lets time pass.
func (r *Roster) Tick(passed time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	changed := false
	for _, m := range r.members {
		if !m.present() {
			continue
		}
		if m.silence += passed; m.silence > r.config.Timeout {
			r.config.Say("the worker on %s has been silent for %s: its tasks go to others", m.Host, units.RoughTime(r.config.Timeout))
			r.lose(m, false)
			changed = true
		}
	}
	r.tickNodes(passed)
	if r.tickBadHosts(passed) || changed || r.complete != r.isComplete() {
		r.refresh()
	}
	r.findIdlest()
}

// GiveUp takes every worker that has not left for lost.
func (r *Roster) GiveUp() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.members {
		if m.present() {
			r.lose(m, false)
		}
	}
	r.refresh()
}

// refresh works out each worker's state, and tells the ledger.
func (r *Roster) refresh() {
	fleet := selector.Fleet{Absent: slices.Concat(r.sizes, r.late()), Missing: r.late(), Deadline: r.deadline}
	r.active = 0
	for _, m := range r.members {
		h := r.hosts[m.Host]
		switch {
		case !m.present():
			if !m.replaced {
				fleet.Missing = append(fleet.Missing, m.Capacity)
			}
			continue
		case h.standing != trusted:
			m.State = schema.WorkerBenched
		case h.paused || m.leaving:
			m.State = schema.WorkerPaused
		default:
			m.State = schema.WorkerActive
			r.active++
		}
		fleet.Workers = append(fleet.Workers, selector.Worker{
			ID: m.ID, Active: m.State == schema.WorkerActive && !r.paused,
			Host: m.Host, Supply: slots.Supply{Capacity: m.Capacity, Deadline: units.Earlier(m.deadline, r.deadline), Group: h.group, OnlyGPUs: r.onlyGPUs(m)},
		})
	}
	r.complete = r.isComplete()
	fleet.Complete, fleet.Starting = r.complete, !r.complete && len(r.nodes) > 0
	r.config.Ledger.SetFleet(fleet)
	r.config.Changed()
}

// Workers describes the workers, by host.
func (r *Roster) Workers() []schema.Worker {
	r.mu.Lock()
	defer r.mu.Unlock()
	workers := []schema.Worker{}
	for _, m := range r.members {
		w := m.Worker
		if w.State == schema.WorkerBenched && r.hosts[m.Host].standing == suspected {
			w.State = schema.WorkerActive // there is no verdict yet
		}
		workers = append(workers, w)
	}
	slices.SortStableFunc(workers, func(a, b schema.Worker) int { return cmp.Compare(a.Host, b.Host) })
	return workers
}

// Count is the fleet in numbers.
type Count struct {
	Joined     int // ever
	Present    int
	Active     int    // of those, the ones that take tasks
	Expected   int    // nodes on which one is being started
	Running    int    // tasks
	Fault      string // why one last gave up
	BadProgram bool   // it was for a resident program
	Paused     bool
	Obeyed     bool // all have applied the last orders
}

// Count returns the fleet in numbers.
func (r *Roster) Count() Count {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := Count{Joined: len(r.byID), Active: r.active, Fault: r.fault, BadProgram: r.badProgram, Paused: r.paused, Obeyed: true}
	for _, m := range r.members {
		if m.present() {
			c.Present, c.Running, c.Obeyed = c.Present+1, c.Running+m.Running, c.Obeyed && m.obeyed == r.orders.Version
		}
	}
	for _, n := range r.nodes {
		if n.expected(r.config.Timeout) {
			c.Expected++
		}
	}
	return c
}

// sayOnce spares the user the same warning from a thousand nodes.
func (r *Roster) sayOnce(key, format string, args ...any) {
	if !r.said[key] {
		r.said[key] = true
		r.config.Say(format, args...)
	}
}
