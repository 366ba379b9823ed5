package submit

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/input/check"
	"salvo/internal/node/slots"
	"salvo/internal/units"
	"salvo/schema"
)

// fitRanks asks for enough nodes for each MPI task where the user left their number open, and
// says why if some task could not run. It returns the most memory that the ranks on one node need.
func (p *Planner) fitRanks(ctx context.Context, tasks check.Report) (memory int64, misfit error) {
	shape, asked := &p.plan.Shape, p.options
	if len(tasks.MPI) == 0 || asked.SlotsGiven {
		return 0, nil
	}
	sizes, all := p.nodeSizes(ctx, tasks)
	if sizes == nil {
		return 0, nil
	}
	misfitOn := func(nodes []schema.Resources, where string) error {
		nodes = slices.Clone(nodes)
		nodes[0].Cores = max(nodes[0].Cores-asked.ReserveCores, 1)
		return tasks.RanksMisfit(nodes, where)
	}
	if asked.Shape.Nodes == 0 {
		if err := misfitOn(sizes, all); err != nil {
			return 0, err
		}
		// The scheduler may grant any of the nodes, so the smallest must do.
		if needed := 1 + sort.Search(len(sizes), func(n int) bool { return misfitOn(sizes[:n+1], "") == nil }); needed > shape.Nodes+asked.Workers {
			shape.Nodes = needed - asked.Workers
			asked.Say("asking for %s, to have room for the ranks of each MPI task; --nodes changes that", units.Counted(uint64(shape.Nodes), "node"))
		}
	}
	largest := sizes[max(len(sizes)-shape.Nodes-asked.Workers, 0):]
	for _, task := range tasks.MPI {
		memory = max(memory, task.Times(min(slots.Times(task.Resources, largest[len(largest)-1]), task.Ranks)).Memory)
	}
	return memory, misfitOn(largest, "the "+units.Counted(uint64(len(largest)), "node")+" that --nodes and --workers ask for")
}

// nodeSizes returns what the job would have of each node that it might get, smallest first, and what
// to call them all. It returns nil if the scheduler does not tell.
func (p *Planner) nodeSizes(ctx context.Context, tasks check.Report) (sizes []schema.Resources, all string) {
	shape := p.plan.Shape
	size := schema.Resources{Cores: shape.Cores, Memory: cmp.Or(shape.Memory, math.MaxInt64), GPUs: shape.GPUs}
	if size.GPUs == 0 && !p.options.GPUsGiven {
		size.GPUs = math.MaxInt32 // a raw directive may ask for them
	}
	if size.Cores > 0 {
		most := slices.MaxFunc(tasks.MPI, func(a, b check.Shape) int { return a.Ranks - b.Ranks }).Ranks
		return slices.Repeat([]schema.Resources{size}, max(most+1, shape.Nodes+p.options.Workers)), "nodes of this size"
	}
	// These are Slurm's whole nodes. The name of its default partition ends in a star.
	answer, _ := scheduler.Environ(p.options.Env).Run(ctx, scheduler.Command{Argv: []string{"sinfo", "-h", "-N", "-o", "%N %P %c %m"}})
	seen := map[string]bool{}
	for line := range strings.Lines(answer) {
		var name, partition string
		var mebibytes int64
		if _, err := fmt.Sscan(line, &name, &partition, &size.Cores, &mebibytes); err != nil || seen[name] {
			continue
		}
		partition, usual := strings.CutSuffix(partition, "*")
		queue := cmp.Or(shape.Queue, scheduler.Environ(p.options.Env).Get("SBATCH_PARTITION"))
		if queue == "" && usual || slices.Contains(strings.Split(queue, ","), partition) {
			if size.Memory = cmp.Or(shape.Memory, mebibytes*mebibyte); size.Memory <= mebibyte {
				size.Memory = math.MaxInt64 // the site does not schedule memory
			}
			sizes, seen[name] = append(sizes, size), true
		}
	}
	if slices.ContainsFunc(p.plan.Extra, func(arg string) bool { return strings.HasPrefix(arg, "-p") || strings.HasPrefix(arg, "--partition") }) {
		return nil, ""
	}
	slices.SortFunc(sizes, func(a, b schema.Resources) int { return cmp.Or(a.Cores-b.Cores, cmp.Compare(a.Memory, b.Memory)) })
	return sizes, "all " + units.Counted(uint64(len(sizes)), "node") + " of the partition"
}
