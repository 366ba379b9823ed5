package slots

import (
	"time"
	"unique"

	"salvo/schema"
)

// Demand is all that decides where a task may run.
type Demand struct {
	schema.Resources
	MaxTime time.Duration // 0 for no limit
	Avoid   HostGroup     // where its last attempt failed; 0 for none

	// These decide only when it runs.
	Priority schema.Priority
	Shared   schema.Amounts

	// Ranks is set for an MPI task of more than one. Each needs Rank, and all together Resources.
	Ranks int
	rank  unique.Handle[schema.Resources] // a demand is copied and compared often, so it is kept small
}

// DemandOf returns the demand of a task that avoids no host.
func DemandOf(task *schema.Task) Demand {
	d := Demand{Resources: task.Resources, MaxTime: task.MaxTime, Priority: task.Priority, Shared: task.Shared}
	if task.Ranks > 1 {
		d.Resources, d.Ranks, d.rank = task.Total(), task.Ranks, unique.Make(task.Resources)
	}
	return d
}

// AskAlike reports whether two tasks have the same demand. It costs less than making either.
func AskAlike(a, b *schema.Task) bool {
	return a.Resources == b.Resources && a.MaxTime == b.MaxTime && a.Priority == b.Priority && a.Shared == b.Shared && a.Ranks == b.Ranks
}

// HostGroup numbers a set of hosts, from 1 to HostGroups. A retry avoids the group of
// the host on which it failed. Each group to avoid costs a queue, so there are few.
type HostGroup uint8

// HostGroups is the number of groups. In a fleet no larger, each host is one.
const HostGroups = 16

// Supply is all that decides which tasks a worker may run.
type Supply struct {
	Capacity schema.Resources
	Deadline time.Time // by which its tasks must have ended; zero for none
	Group    HostGroup
	OnlyGPUs bool // it takes no task that would leave its GPUs idle
}

// Eligible reports whether a task may start on a worker now, once the worker has room.
// It is the only such rule: a new kind of resource or constraint belongs here. A worker
// that is eligible for a demand must be so for every lesser one of the same Kind.
func Eligible(task Demand, worker Supply, now time.Time) bool {
	return task.FitsWorker(worker.Capacity) && (!worker.OnlyGPUs || task.Devices() > 0) &&
		(task.MaxTime == 0 || worker.Deadline.IsZero() || task.MaxTime <= worker.Deadline.Sub(now)) &&
		(task.Avoid == 0 || task.Avoid != worker.Group)
}

// Anywhere returns d without a host to avoid.
func (d Demand) Anywhere() Demand {
	d.Avoid = 0
	return d
}

// FitsWorker reports whether a worker of a capacity is large enough, and measures its named resources as d does.
func (d Demand) FitsWorker(capacity schema.Resources) bool {
	return d.Fits(capacity) && (d.Needs == "" || !mistakesUnit(d.Needs, capacity.Needs))
}

// Least returns the greatest demand that is no more than d or other in any respect.
// It avoids what d does.
func (d Demand) Least(other Demand) Demand {
	d.Resources, d.MaxTime, d.Shared = Least(d.Resources, other.Resources), min(d.MaxTime, other.MaxTime), d.Shared.Merge(other.Shared, lesser)
	if d.Ranks = min(d.Ranks, other.Ranks); d.Ranks > 1 {
		d = d.WithRank(Least(d.Rank(), other.Rank()))
	}
	return d
}

func lesser(x, y int64) int64 { return min(x, y) }

// Least returns the smaller of each resource.
func Least(a, b schema.Resources) schema.Resources {
	if b.FitsGPUs(a) {
		a.GPUs, a.GPUShare = b.GPUs, b.GPUShare
	}
	a.Cores, a.Memory, a.Needs = min(a.Cores, b.Cores), min(a.Memory, b.Memory), a.Needs.Merge(b.Needs, lesser)
	return a
}

// Most returns the least demand that covers both d and other. It avoids what d does.
func (d Demand) Most(other Demand) Demand {
	d.Resources, d.MaxTime = Most(d.Resources, other.Resources), max(d.MaxTime, other.MaxTime)
	if d.Ranks = max(d.Ranks, other.Ranks); d.Ranks > 1 {
		d = d.WithRank(Most(d.Rank(), other.Rank()))
	}
	return d
}

// Most returns the larger of each resource.
func Most(a, b schema.Resources) schema.Resources {
	if a.FitsGPUs(b) {
		a.GPUs, a.GPUShare = b.GPUs, b.GPUShare
	}
	a.Cores, a.Memory = max(a.Cores, b.Cores), max(a.Memory, b.Memory)
	a.Needs = a.Needs.Merge(b.Needs, func(x, y int64) int64 { return max(x, y) })
	return a
}
