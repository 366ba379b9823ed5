package slots

import (
	"cmp"
	"slices"
	"time"
	"unique"

	"salvo/schema"
)

// Rank returns what each rank of an MPI task needs, and nothing for any other task.
func (d Demand) Rank() schema.Resources {
	if d.rank == (unique.Handle[schema.Resources]{}) {
		return schema.Resources{}
	}
	return d.rank.Value()
}

// WithRank returns d with another Rank.
func (d Demand) WithRank(rank schema.Resources) Demand {
	d.rank = unique.Make(rank)
	return d
}

// RanksOn returns how many ranks of an MPI task a whole worker could run now.
func RanksOn(task Demand, worker Supply, now time.Time) int {
	if task.Resources = task.Rank(); !Eligible(task, worker, now) {
		return 0
	}
	return min(Times(task.Rank(), worker.Capacity), task.Ranks)
}

// InGang returns the kind in which all tasks wait that need a gang, and differ from k only in their class.
func (k Kind) InGang() Kind {
	k.class, k.needs = Classes, ""
	return k
}

// Seize grants a gang its part of a worker that runs nothing, whatever is reserved there. End frees it.
func (b *Board[T]) Seize(need schema.Resources) Grant {
	need = Least(need, b.capacity)
	b.running++
	b.room.Resources, b.room.parts = b.pool.free.Resources, b.room.parts[:0]
	grant := b.pool.take(need, &b.room)
	grant.kind = b.kindOf(Demand{Resources: need}).id
	return grant
}

// Candidate is a worker that a gang could take.
type Candidate struct {
	Ranks    int           // that it has room for; at least 1
	FreeIn   time.Duration // by estimate
	Failures int           // of the last gangs that it ran in, in a row
}

// Gather chooses workers with room for so many ranks, and returns their indices, or nil if
// there are too few. It takes those that let the gang start soonest. Of these it prefers the
// ones that are free last, since they stand idle least, and then as few as it can.
func Gather(ranks int, from []Candidate) (chosen []int) {
	order := make([]int, len(from))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(from[a].FreeIn, from[b].FreeIn) })
	inTime := 0
	for room := 0; room < ranks || inTime < len(order) && from[order[inTime]].FreeIn == from[order[inTime-1]].FreeIn; inTime++ {
		if inTime == len(order) {
			return nil
		}
		room += from[order[inTime]].Ranks
	}
	order = order[:inTime]
	better := func(a, b int) int {
		return cmp.Or(cmp.Compare(from[b].FreeIn, from[a].FreeIn), from[a].Failures-from[b].Failures)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Or(better(a, b), from[b].Ranks-from[a].Ranks) })
	for i := 0; ranks > 0; i++ {
		// The last is the smallest that will do, of those that are as good.
		pick := order[i]
		for _, other := range order[i+1:] {
			if from[other].Ranks < ranks || better(pick, other) != 0 {
				break
			} else if from[other].Ranks < from[pick].Ranks {
				pick = other
			}
		}
		chosen, ranks = append(chosen, pick), ranks-from[pick].Ranks
	}
	// A large worker that came late in the order may have made small ones needless.
	return slices.DeleteFunc(chosen, func(i int) bool {
		needless := from[i].Ranks <= -ranks
		if needless {
			ranks += from[i].Ranks
		}
		return needless
	})
}

// Remaining estimates how much longer a task runs: as long as is typical, or once it has
// outlasted that, as long again as it has run.
func Remaining(typical, age time.Duration) time.Duration {
	if age < typical {
		return typical - age
	}
	return age
}
