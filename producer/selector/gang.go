package selector

import (
	"fmt"

	"salvo/internal/node/slots"
)

// gangFate says whether a task needs several workers at once.
type gangFate uint8

const (
	noGang     gangFate = iota
	gangPaused          // it does, and some of those that it needs take no tasks now, or more are about to join
	gangReady
)

// kindOf puts the tasks that need a gang in one queue whatever their size, so that they start in their order.
func (f *fleet) kindOf(demand slots.Demand) slots.Kind {
	if demand.Ranks > 1 && f.audienceOf(demand).gang != noGang {
		return slots.KindOf(demand).InGang()
	}
	return slots.KindOf(demand)
}

// keeps reports whether a task that has a queue's audience is also of its kind.
func (f *fleet) keeps(q *queue, demand slots.Demand) bool {
	return demand.Ranks <= 1 || q.audience.fate == refused || f.kindOf(demand) == q.kind
}

// judgeGang finds what an MPI task that no one worker can run may expect of several. No
// worker pulls such a task: the ledger gathers them.
func (f *fleet) judgeGang(demand slots.Demand, a *audience) {
	active, eligible := 0, 0
	for i := range f.Workers {
		w := &f.Workers[i]
		ranks := slots.RanksOn(demand, w.Supply, f.now)
		if eligible += ranks; w.Active {
			active += ranks
		}
	}
	switch {
	case active >= demand.Ranks && !f.Starting:
		a.fate, a.gang = served, gangReady
	case eligible >= demand.Ranks:
		a.fate, a.gang = served, gangPaused
	case f.MostRanks(demand) >= demand.Ranks:
		a.fate = unserved
	}
}

// MostRanks returns for how many ranks there would be room if no worker were missing.
func (f *Fleet) MostRanks(demand slots.Demand) (ranks int) {
	for i := range f.Workers {
		ranks += min(slots.Times(demand.Rank(), f.Workers[i].Capacity), demand.Ranks)
	}
	for _, capacity := range f.Missing {
		ranks += min(slots.Times(demand.Rank(), capacity), demand.Ranks)
	}
	return ranks
}

// ranksMisfit says why the workers together cannot run an MPI task, or "" if none could run even one rank.
func (f *fleet) ranksMisfit(demand slots.Demand) string {
	if demand.Ranks <= 1 || f.MostRanks(demand) == 0 {
		return ""
	}
	return fmt.Sprintf("needs mpi-ranks=%d and all the workers together have room for %d ranks of %s",
		demand.Ranks, f.MostRanks(demand), slots.Describe(demand.Rank()))
}
