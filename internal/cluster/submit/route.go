package submit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"salvo/internal/units"
)

// QueueRequest is a batch job as a site judges it. A zero Cores, Memory or Time is
// not known, and passes every limit.
type QueueRequest struct {
	Queue  string // "" for the first that users may submit to
	Nodes  int
	Cores  int   // on each node
	Memory int64 // bytes on all nodes together
	Time   time.Duration
	Jobs   int // that the user will have at once
}

// Placement is where a request ends up.
type Placement struct {
	Via   *Queue // the queue submitted to
	Queue *Queue // the one that runs the job; Via, unless that routes
}

// String names the queue and what a job gets there.
func (l Placement) String() string {
	var about []string
	if l.Via != l.Queue {
		about = append(about, "through "+l.Via.Name)
	}
	if memory := tighter(l.Via.MaxMemory.Bytes, l.Queue.MaxMemory.Bytes); memory > 0 {
		about = append(about, "up to "+units.FormatSize(memory)+" of memory")
	}
	if limit := l.maxTime(); limit > 0 {
		about = append(about, "up to "+units.ExactTime(limit))
	}
	if len(about) == 0 {
		return l.Queue.Name
	}
	return l.Queue.Name + " (" + strings.Join(about, ", ") + ")"
}

func (l Placement) maxTime() time.Duration {
	return tighter(l.Via.MaxTime.Duration, l.Queue.MaxTime.Duration)
}

// tighter returns the lesser of two limits, of which 0 is none.
func tighter[T ~int64](a, b T) T { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// Route returns where a request lands, or why the site would refuse or kill
// it and the smallest request that fits. It is nil if the profile has no queues.
func (p *Profile) Route(r QueueRequest) (*Placement, error) {
	if len(p.Queues) == 0 {
		return nil, nil
	}
	open := p.openQueues()
	if r.Queue == "" && len(open) > 0 {
		r.Queue = open[0].Name
	}
	via := p.queue(r.Queue)
	if !slices.Contains(open, via) {
		return nil, fmt.Errorf("%s: use %s", closedBecause(via, r.Queue, p.Path), queueNames(open))
	}
	placement, objection := p.place(via, r)
	if objection != "" {
		return nil, fmt.Errorf("%s; %s", objection, p.advise(via, r))
	}
	return &placement, nil
}

func (p *Profile) openQueues() []*Queue {
	var open []*Queue
	for i, q := range p.Queues {
		if !q.RouteOnly && !q.Interactive {
			open = append(open, &p.Queues[i])
		}
	}
	return open
}

func closedBecause(q *Queue, name, path string) string {
	switch {
	case q == nil:
		return fmt.Sprintf("%s has no queue %q", path, name)
	case q.Interactive:
		return "queue " + name + " takes only interactive jobs"
	}
	return "queue " + name + " is reached only through another"
}

func queueNames(queues []*Queue) string {
	names := make([]string, len(queues))
	for i, q := range queues {
		names[i] = q.Name
	}
	return cmp.Or(strings.Join(names, ", "), "another profile")
}

// destinations returns the queues that may run a job submitted to via.
func (p *Profile) destinations(via *Queue) []*Queue {
	if len(via.Routes) == 0 {
		return []*Queue{via}
	}
	queues := make([]*Queue, len(via.Routes))
	for i, name := range via.Routes {
		queues[i] = p.queue(name)
	}
	return queues
}

// place follows a request through via. The objection is "" if it arrives.
func (p *Profile) place(via *Queue, r QueueRequest) (_ Placement, objection string) {
	if why := cmp.Or(via.wrongShape(r), via.tooMuch(r)); why != "" {
		return Placement{}, "queue " + via.Name + " " + why
	}
	for _, to := range p.destinations(via) {
		if to.wrongShape(r) != "" {
			continue
		}
		why := to.tooMuch(r)
		if why == "" {
			return Placement{via, to}, ""
		}
		// The objection of the last queue is kept, since sites list their largest last.
		objection = fmt.Sprintf("%s would land in queue %s, which %s", r.shape(), to.Name, why)
	}
	return Placement{}, cmp.Or(objection, fmt.Sprintf("queue %s has no route for %s", via.Name, r.shape()))
}

func (r QueueRequest) shape() string {
	if r.Cores == 0 {
		return counted(r.Nodes, "node")
	}
	return counted(r.Nodes, "node") + " of " + counted(r.Cores, "core")
}

func counted[T int | uint32](n T, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// wrongShape says why the queue does not take that many nodes or cores, or is "".
func (q *Queue) wrongShape(r QueueRequest) string {
	for _, limit := range []struct {
		asked       int
		least, most uint32
		noun, per   string
	}{
		{r.Nodes, q.MinNodes, q.MaxNodes, "node", ""},
		{r.Cores, 0, q.MaxCoresPerNode, "core", " a node"},
		{r.Nodes * r.Cores, q.MinCores, q.MaxCores, "core", ""},
	} {
		switch {
		case limit.asked == 0:
		case limit.asked < int(limit.least):
			return fmt.Sprintf("takes at least %s, not %d", counted(limit.least, limit.noun), limit.asked)
		case limit.most > 0 && limit.asked > int(limit.most):
			return fmt.Sprintf("takes at most %s%s, not %d", counted(limit.most, limit.noun), limit.per, limit.asked)
		}
	}
	return ""
}

// tooMuch says which of the queue's other limits the request is past, or is "".
func (q *Queue) tooMuch(r QueueRequest) string {
	switch {
	case q.MaxMemory.Bytes > 0 && r.Memory > q.MaxMemory.Bytes:
		return fmt.Sprintf("allows %s of memory, not %s", units.FormatSize(q.MaxMemory.Bytes), units.FormatSize(r.Memory))
	case q.MaxTime.Duration > 0 && r.Time > q.MaxTime.Duration:
		return fmt.Sprintf("allows %s, not %s", units.ExactTime(q.MaxTime.Duration), units.ExactTime(r.Time))
	case q.MaxJobs > 0 && r.Jobs > int(q.MaxJobs):
		return fmt.Sprintf("allows a user %s, not %d", counted(q.MaxJobs, "job"), r.Jobs)
	}
	return ""
}
