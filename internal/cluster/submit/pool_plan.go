package submit

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"salvo/internal/cluster/pool"
	"salvo/internal/cluster/scheduler"
	"salvo/internal/input/check"
)

// PoolPlan is all that the main batch job needs to submit worker jobs by itself.
type PoolPlan struct {
	pool.Terms
	// Worker is the plan of each, but for its size and its paths. Its WorkerArgs lack the job directory.
	Worker Plan `json:"worker"`
	// The site's queues or the user's directives settle these, so a worker job does not ask for them.
	MemoryIsSettled bool `json:"memory_is_settled,omitzero"`
	GPUsAreSettled  bool `json:"gpus_are_settled,omitzero"`
}

// fitPool completes the pool's terms, once the main batch job has its shape.
func (p *Planner) fitPool(ctx context.Context) error {
	plan, asked := p.plan, p.options
	if plan.Shape.Time == 0 {
		return errors.New("--workers auto needs a --time, which is the limit of each worker job too")
	}
	terms := *asked.Pool
	terms.Usual = pool.Size{Cores: plan.Shape.Cores, Memory: plan.Shape.Memory, GPUs: plan.Shape.GPUs}
	terms.Time, terms.Margin, terms.MemoryPerCore = plan.Shape.Time, plan.Grace+20*time.Second, 2<<30
	if plan.Scheduler == scheduler.Slurm {
		// A worker job names its cores, so that its cost is known before it starts.
		whole := Planner{options: asked, plan: &Plan{Shape: Shape{Queue: plan.Shape.Queue}, Extra: plan.Extra}}
		if sizes, _ := whole.nodeSizes(ctx, check.Report{}); len(sizes) > 0 {
			node := sizes[(len(sizes)-1)/2]
			if terms.Usual.Cores = cmp.Or(terms.Usual.Cores, node.Cores); node.Memory < math.MaxInt64 {
				if terms.MemoryPerCore = node.Memory / 10 * 9 / int64(node.Cores); plan.AllMemory {
					terms.Usual.Memory = terms.MemoryPerCore * int64(node.Cores)
				}
			}
		}
	}
	if terms.Usual.Cores == 0 {
		return errors.New("--workers auto needs --cores-per-node here, since sinfo does not tell the size of the nodes")
	}
	worker := *plan
	worker.AllMemory, worker.Resubmit, worker.ParallelEnvironment = false, 0, ""
	if plan.Shape.Nodes == 1 {
		worker.ParallelEnvironment = plan.ParallelEnvironment
	}
	plan.Pool = &PoolPlan{
		Terms: terms, Worker: worker, MemoryIsSettled: p.profile.MemoryFromQueue || plan.namesMemory(asked.Env),
		GPUsAreSettled: plan.Scheduler == scheduler.GridEngine && len(plan.Extra) > 0,
	}
	return nil
}

// of returns the plan of one worker job.
func (p PoolPlan) of(order pool.Order) *Plan {
	plan := p.Worker
	plan.Shape = Shape{Nodes: 1, Cores: order.Cores, Time: order.Time, Queue: plan.Shape.Queue}
	if !p.MemoryIsSettled {
		plan.Shape.Memory = order.Memory
	}
	if !p.GPUsAreSettled {
		plan.Shape.GPUs = order.GPUs
	}
	plan.WorkerArgs = append(slices.Clone(plan.WorkerArgs), plan.Dir)
	return &plan
}
