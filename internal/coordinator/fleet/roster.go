// Package fleet is the coordinator's knowledge of its workers: who has joined,
// who has fallen silent, what each is to do, and which nodes need one started.
package fleet

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/coordinator/ledger"
	"salvo/internal/units"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

// Config connects a Roster to the rest of a job.
type Config struct {
	Terms   schema.Terms     // Grant is filled in for each node
	Nodes   []scheduler.Node // those on which the job starts a worker
	Timeout time.Duration    // the worker timeout
	Window  *ledger.Window
	Stderr  io.Writer

	// None of these may block, or call the Roster.
	Lost    func(worker string, crashed bool) // it will report no more
	Nudge   func()                            // orders have changed
	Changed func()                            // a worker has joined or gone
}

// member is one worker, under one id.
type member struct {
	schema.Worker
	node, lineage string
	launch        int // that brought it, if the job did
	silence       time.Duration
	obeyed        uint64
	leaving       bool // of its own accord, once its tasks have ended
	replaced      bool // another of its lineage has joined since
}

func (m *member) present() bool { return m.State != schema.WorkerLeft && m.State != schema.WorkerLost }

// Roster is safe for concurrent use. It reads no clock for its timeouts: Tick
// tells it how much time has passed.
type Roster struct {
	config Config

	mu        sync.Mutex
	members   []*member // in order of joining
	byID      map[string]*member
	byLineage map[string]*member // the latest of each
	nodes     map[string]*node
	hosts     map[string]*host
	complete  bool
	said      map[string]bool
	fault     string // why a worker last gave up

	orders   schema.Orders // what is the same for all
	paused   bool
	deadline time.Time
	active   int
	idlest   [2]*member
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
	n := r.nodes[hello.Node]
	if n != nil {
		n.greeted = true
		terms.Grant = schema.Resources{Cores: n.Cores, Memory: n.Memory, GPUs: n.GPUs}
	}
	if n == nil || !n.Local {
		terms.Reserve = 0 // those cores are for the coordinator
	}
	if r.hosts[hello.Host] != nil {
		terms.Setup = "" // it has run there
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
		r.fault = beat.Fault
		r.sayf("the worker on %s has left: %s", beat.Worker.Host, beat.Fault)
		if n := r.nodes[beat.Node]; n != nil {
			n.gaveUp = true
		}
	}
	m, changed := r.byID[beat.Worker.ID], false
	switch {
	case m != nil && !m.present():
		return schema.Orders{Mode: schema.Expelled}, nil
	case m != nil:
	case beat.Leaving:
		r.publish()
		return schema.Orders{Mode: schema.Stop}, nil
	default:
		if m, changed = r.join(beat), true; m == nil {
			return schema.Orders{Mode: schema.Stop}, nil
		}
	}
	if leaving := beat.Worker.State != schema.WorkerActive; leaving != m.leaving {
		m.leaving, changed = leaving, true
	}
	beat.Worker.State = m.State
	m.Worker, m.silence, m.obeyed = beat.Worker, 0, beat.Obeyed
	r.config.Window.Claim(m.ID, beat.Held, time.Now())
	if beat.Leaving {
		if m.node != "" && beat.Fault == "" && r.orders.Mode < schema.Drain {
			r.sayf("the worker on %s was stopped by a signal", m.Host)
		}
		r.retire(m, schema.WorkerLeft)
	}
	if changed || beat.Leaving {
		r.publish()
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
				r.sayf("the worker on %s died, and was started again", before.Host)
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
			n.launch = n.member.launch // which lives on
		}
		m.launch = n.launch
		if n.named {
			r.sayf("node %s has joined after all", n.Name)
		}
		n.member, n.named, n.tries = m, false, 0
	}
	if r.hosts[m.Host] == nil {
		r.hosts[m.Host] = &host{}
	}
	r.members, r.byID[m.ID], r.byLineage[m.lineage] = append(r.members, m), m, m
	return m
}

func (r *Roster) retire(m *member, state schema.WorkerState) {
	m.State, m.Busy, m.Running, m.Longest = state, schema.Resources{}, 0, nil
	if n := r.nodes[m.node]; n != nil && n.member == m {
		n.vacate(state == schema.WorkerLeft)
	}
}

func (r *Roster) lose(m *member, crashed bool) {
	r.retire(m, schema.WorkerLost)
	r.config.Lost(m.ID, crashed)
	r.config.Nudge() // should it still live, it must end its tasks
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
			r.sayf("the worker on %s has been silent for %s: its tasks go to others", m.Host, units.RoughTime(r.config.Timeout))
			r.lose(m, false)
			changed = true
		}
	}
	r.tickNodes(passed)
	if r.tickBadHosts(passed) || changed || r.complete != r.isComplete() {
		r.publish()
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
	r.publish()
}

// publish works out each worker's state, and tells the window.
func (r *Roster) publish() {
	workers := make([]schema.Worker, len(r.members))
	r.active = 0
	for i, m := range r.members {
		switch h := r.hosts[m.Host]; {
		case !m.present():
		case h.standing != trusted:
			m.State = schema.WorkerBenched
		case h.paused || m.leaving:
			m.State = schema.WorkerPaused
		default:
			m.State = schema.WorkerActive
			r.active++
		}
		workers[i] = m.Worker
	}
	r.complete = r.isComplete()
	r.config.Window.SetFleet(ledger.Fleet{Workers: workers, Complete: r.complete, Late: r.late()}, time.Now())
	r.findIdlest()
	r.config.Changed()
}

// Workers describes the workers, by host, less those that were replaced.
func (r *Roster) Workers() []schema.Worker {
	r.mu.Lock()
	defer r.mu.Unlock()
	workers := []schema.Worker{}
	for _, m := range r.members {
		if m.replaced {
			continue
		}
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
	Joined   int // ever
	Present  int
	Active   int    // of those, the ones that take tasks
	Expected int    // nodes on which one is being started
	Running  int    // tasks
	Fault    string // why one last gave up
	Paused   bool
	Obeyed   bool // all have applied the last orders
}

// Count returns the fleet in numbers.
func (r *Roster) Count() Count {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := Count{Joined: len(r.members), Active: r.active, Fault: r.fault, Paused: r.paused, Obeyed: true}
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

func (r *Roster) sayf(format string, args ...any) {
	fmt.Fprintln(r.config.Stderr, "salvo: "+terminal.Printable(fmt.Sprintf(format, args...)))
}

// sayOnce spares the user the same warning from a thousand nodes.
func (r *Roster) sayOnce(key, format string, args ...any) {
	if !r.said[key] {
		r.said[key] = true
		r.sayf(format, args...)
	}
}
