package submit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"salvo/internal/units"
)

// option is a request that fits, and where it lands.
type option struct {
	QueueRequest
	placement Placement
}

// advise names the request with the fewest cores that the site takes and that
// has at least the cores, memory and time of r; failing that, what comes closest.
func (p *Profile) advise(via *Queue, r QueueRequest) string {
	if options := p.options(via, r); len(options) > 0 {
		best := slices.MinFunc(options, func(a, b option) int { return cmp.Compare(a.Nodes*a.Cores, b.Nodes*b.Cores) })
		return fmt.Sprintf("the smallest request that fits is %s, in queue %s", best.flags(r), best.placement)
	}
	timeless := r
	timeless.Time = 0
	if options := p.options(via, timeless); len(options) > 0 {
		best := options[0]
		best.Time = best.placement.maxTime()
		return fmt.Sprintf("no queue runs it that long, so take it in rounds: %s --resubmit %d", best.flags(r), (r.Time-1)/best.Time)
	}
	single := r
	single.Jobs = 1
	if len(p.options(via, single)) > 0 {
		return "no queue takes that many jobs: ask for fewer --workers"
	}
	return "no queue of " + p.Path + " is large enough"
}

// options lists requests no smaller than r that fit, those closest to it first.
func (p *Profile) options(via *Queue, r QueueRequest) []option {
	var options []option
	for _, entry := range append([]*Queue{via}, p.openQueues()...) {
		for _, to := range p.destinations(entry) {
			cores := max(r.Nodes*r.Cores, int(entry.MinCores), int(to.MinCores))
			for _, nodes := range nodeCounts(r, cores, entry, to) {
				try := r
				try.Queue, try.Nodes, try.Cores = entry.Name, nodes, (cores+nodes-1)/nodes
				if placement, objection := p.place(entry, try); objection == "" {
					options = append(options, option{try, placement})
				}
			}
		}
	}
	return options
}

// nodeCounts returns the numbers of nodes worth trying for that many cores: the
// request's own, then from the fewest that the queues allow.
func nodeCounts(r QueueRequest, cores int, queues ...*Queue) []int {
	fewest := 1
	for _, q := range queues {
		fewest = max(fewest, int(q.MinNodes))
		if most := int(q.MaxCoresPerNode); most > 0 {
			fewest = max(fewest, (cores+most-1)/most)
		}
	}
	if r.Cores == 0 { // whole nodes: fewer would be less
		return []int{max(r.Nodes, fewest)}
	}
	return []int{r.Nodes, fewest, fewest + 1}
}

// flags returns what to type to turn the request was into o.
func (o option) flags(was QueueRequest) string {
	var flags []string
	if o.Queue != was.Queue {
		flags = append(flags, "--queue "+o.Queue)
	}
	if o.Nodes != was.Nodes {
		flags = append(flags, fmt.Sprint("--nodes ", o.Nodes))
	}
	if o.Cores != was.Cores {
		flags = append(flags, fmt.Sprint("--cores-per-node ", o.Cores))
	}
	if o.Nodes != was.Nodes && o.Memory > 0 {
		flags = append(flags, "--memory-per-node "+units.ExactSize(o.Memory/int64(o.Nodes)>>20<<20))
	}
	if o.Time != was.Time {
		flags = append(flags, "--time "+units.ExactTime(o.Time))
	}
	return strings.Join(flags, " ")
}
