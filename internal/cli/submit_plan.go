package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"salvo/internal/cluster/submit"
)

// maxRequest bounds each count in a request, far above any cluster.
const maxRequest = 1_000_000

// newPlanner checks the flags that size a batch job, and hands them to a planner.
func (a *App) newPlanner(ctx context.Context, f *submitFlags) (*submit.Planner, error) {
	for _, count := range []struct {
		name         string
		value, least int
	}{{"nodes", f.nodes, 1}, {"cores-per-node", f.cores, 1}, {"gpus-per-node", f.gpus, 0}, {"workers", f.workers.n, 0}, {"max-workers", f.maxWorkers, 1}, {"add-workers", f.added, 1}, {"resubmit", f.resubmit, 0}} {
		if f.set.Changed(count.name) && (count.value < count.least || count.value > maxRequest) {
			return nil, fmt.Errorf("--%s must be from %d to %d", count.name, count.least, maxRequest)
		}
	}
	if f.set.Changed("hosts") {
		return nil, errors.New("--hosts is for salvo run: a batch job gets its nodes from the scheduler")
	}
	pool, err := f.poolTerms()
	if err != nil {
		return nil, err
	}
	options := submit.Options{
		Shape:     submit.Shape{Cores: f.cores, Memory: int64(f.memory), GPUs: f.gpus, Time: time.Duration(f.time), Queue: f.queue},
		GPUsGiven: f.set.Changed("gpus-per-node"), SlotsGiven: f.run.slots.N > 0, MostNodes: f.mostNodes, ReserveCores: f.run.reserveCores,
		Scheduler: f.run.scheduler, Site: f.site, Extra: f.extra, Account: f.account, QOS: f.qos, ParallelEnvironment: f.environment,
		Workers: f.workers.n, Pool: pool, Resubmit: f.resubmit, Grace: time.Duration(f.run.grace),
		AllowInvalid: f.allowInvalid, StartAnyway: f.run.startAnyway, Env: a.Env, Say: a.sayf,
	}
	if f.set.Changed("nodes") {
		options.Shape.Nodes = f.nodes
	}
	return submit.NewPlanner(ctx, options)
}
