package fleet

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/units"
	"salvo/schema"
)

const (
	// maxTries bounds the launches for a node whose worker has gone.
	maxTries = 3
	// maxFirstTries bounds those for another node than this one whose worker has never joined, as when
	// the scheduler is too busy to start a step. The wait between them doubles from relaunchAfter, and
	// the job counts on the node only for the first maxTries.
	maxFirstTries = 8
	// relaunchAfter lets a signal to the whole job arrive, when a worker that left may
	// just have got it first.
	relaunchAfter = time.Second
)

// node is one on which the job starts a worker.
type node struct {
	scheduler.Node
	member *member // its latest

	launch   int           // which launch is to bring its worker; 0 for none
	waited   time.Duration // for that launch, or since the node fell vacant
	delay    time.Duration // before the next launch
	tries    int           // since a worker last joined
	greeted  bool          // a worker has asked for the terms, and may be in its setup
	gaveUp   bool          // its worker gave up
	released bool          // it is given back to the scheduler, or is about to be
	named    bool          // the user has been told that it is missing
}

func (n *node) hasWorker() bool { return n.member != nil && n.member.present() }

func (n *node) vacate(wait bool) {
	n.launch, n.waited, n.delay, n.greeted = 0, 0, 0, false
	if wait && n.member == nil {
		n.delay = relaunchAfter << max(n.tries-1, 0)
	} else if wait {
		n.delay = relaunchAfter
	}
}

// mayLaunch reports whether the node has a launch to come.
func (n *node) mayLaunch() bool {
	limit := maxTries
	if n.member == nil && n.Local {
		limit = 1
	} else if n.member == nil {
		limit = maxFirstTries
	}
	return !n.hasWorker() && !n.gaveUp && !n.released && n.launch == 0 && n.tries < limit
}

// expected reports whether the job should count on a worker from the node.
func (n *node) expected(timeout time.Duration) bool {
	if n.launch == 0 {
		return n.mayLaunch() && n.tries < maxTries
	}
	return !n.hasWorker() && !n.gaveUp && (n.greeted || n.waited < timeout && n.tries <= maxTries)
}

// isComplete reports whether every node's worker has joined, or been given up. A fleet with no nodes
// of its own is never complete: its workers come from elsewhere.
func (r *Roster) isComplete() bool {
	for _, n := range r.nodes {
		if n.member == nil && n.expected(r.config.Timeout) {
			return false
		}
	}
	return len(r.nodes) > 0 && len(r.byID) > 0
}

// late returns the most that each node may have whose first worker may still come.
func (r *Roster) late() (sizes []schema.Resources) {
	for _, n := range r.nodes {
		if n.member == nil && (n.launch != 0 && !n.gaveUp || n.tries > 0 && n.expected(r.config.Timeout)) {
			size := schema.Resources{Cores: cmp.Or(n.Cores, math.MaxInt), Memory: cmp.Or(n.Memory, math.MaxInt64), GPUs: max(cmp.Or(n.GPUs, math.MaxInt), 0)}
			size.Needs = r.config.Terms.NodeResources
			if r.config.Terms.Slots != "" {
				size.Cores = math.MaxInt
			}
			sizes = append(sizes, size)
		}
	}
	return sizes
}

func (r *Roster) tickNodes(passed time.Duration) {
	var late []*node
	for _, n := range r.nodes {
		if n.waited += passed; n.member == nil && n.launch != 0 && !n.expected(r.config.Timeout) {
			late = append(late, n)
		}
	}
	r.nameMissing(late, "in "+units.RoughTime(r.config.Timeout)+"; the job goes on")
}

func (r *Roster) nameMissing(nodes []*node, why string) {
	var names []string
	for _, n := range nodes {
		if !n.named && !n.gaveUp {
			n.named, names = true, append(names, n.Name)
		}
	}
	if slices.Sort(names); len(names) > 0 {
		r.config.Say("no worker joined from %s %s", strings.Join(names, ", "), why)
	}
}

// vacant returns the nodes that are due a launch now.
func (r *Roster) vacant() (nodes []scheduler.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, listed := range r.config.Nodes {
		if n := r.nodes[listed.Name]; n.mayLaunch() && n.waited >= n.delay && r.orders.Mode < schema.Drain {
			n.launch, n.waited, n.tries = unnumbered, 0, n.tries+1
			nodes = append(nodes, listed)
		}
	}
	return nodes
}

// unnumbered is the launch of a node on which the scheduler itself starts the worker.
const unnumbered = -1

func (r *Roster) launched(launch int, names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range names {
		r.nodes[name].launch = launch
	}
}

// launchEnded notes the end of a launch, with the last line that it printed. Only on this node
// does that prove the end of its worker.
func (r *Roster) launchEnded(launch int, names []string, lastLine string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var missing []*node
	for _, name := range names {
		switch n := r.nodes[name]; {
		case n.launch != launch:
		case !n.hasWorker():
			if n.vacate(true); n.member == nil && r.orders.Mode < schema.Drain {
				missing = append(missing, n)
			}
		case n.Local:
			if r.lose(n.member, true); r.orders.Mode < schema.Drain {
				r.config.Say("the worker on %s died (%s): starting another", n.member.Host, lastLine)
			}
		}
	}
	again := ""
	if slices.ContainsFunc(missing, (*node).mayLaunch) {
		again = ": trying again"
	}
	r.nameMissing(missing, "("+lastLine+")"+again)
	r.refresh()
}

// Missing returns the nodes whose worker has not joined in time. At the end of
// the job that is all that have not joined, and the user is told.
func (r *Roster) Missing(atEnd bool) (names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var missing []*node
	for _, listed := range r.config.Nodes {
		if n := r.nodes[listed.Name]; n.member == nil && (n.named || n.gaveUp || atEnd && n.tries > 0 && !n.Local) {
			missing, names = append(missing, n), append(names, n.Name)
		}
	}
	r.nameMissing(missing, "before the job ended")
	return names
}
