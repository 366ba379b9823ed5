package ledger

import (
	"time"

	"salvo/internal/node/slots"
)

const (
	// The members of a gang are chosen anew after firstPatience, and then after twice as long
	// each time. So a long task on one of them holds the gang up only if no other worker will
	// do, yet in the end the choice stands for long enough for any task to end.
	firstPatience = 500 * time.Millisecond

	// While a member is busy for long with work from before it was chosen, the others go on
	// with tasks that typically take less than a quarter of that. Only such old work counts, so
	// this can put the gang off by no more than one task.
	leastBackfill = 2 * time.Second
	backfillShare = 4

	// A worker's rest from gangs lasts as long as their turn did, within these bounds.
	leastRest = 250 * time.Millisecond
	mostRest  = time.Minute
)

// turn shares a worker's time between gangs and other tasks, when both wait.
type turn struct {
	began time.Time // when the first of its gangs in a row started; zero if it has been open since
	// ends is as long after began as the worker was held before. Until then it may go from gang
	// to gang, so that short ones do not each wait for long tasks to end.
	ends time.Time

	restBegan, restEnds time.Time
}

func (t *turn) begin(heldAt, now time.Time) {
	if t.began.IsZero() {
		t.began, t.ends = now, now.Add(now.Sub(heldAt))
	}
}

// end notes that a gang has ended, and reports whether other tasks now have their turn.
func (t *turn) end(othersWait bool, now time.Time) (rests bool) {
	if !othersWait || now.Before(t.ends) {
		return false
	}
	t.restBegan, t.restEnds = now, now.Add(min(max(now.Sub(t.began), leastRest), mostRest))
	return true
}

// othersWait reports whether the stream holds any task that is as urgent as a gang's.
func (l *Ledger) othersWait(g *gang) bool {
	for _, q := range l.queues {
		if q.messages > 0 && q.of.Priority >= g.task.Priority {
			return true
		}
	}
	return false
}

// outranked returns the workers for which tasks wait that are more urgent than a gang's, and whether
// one waits for a gang.
func (l *Ledger) outranked(g *gang) (workers map[string]bool, byGang bool) {
	workers = map[string]bool{}
	for _, q := range l.queues {
		if q.of.Priority <= g.task.Priority {
			continue
		}
		byGang = byGang || q.wantsGang()
		for i := 0; i < len(q.of.Workers) && q.messages > 0; i++ {
			workers[q.of.Workers[i]] = true
		}
	}
	return workers, byGang
}

// rest returns for how much longer a worker is left to other tasks. That ends early when
// none waits, or when the worker finds none that it can run.
func (w *worker) rest(othersWait bool, now time.Time) time.Duration {
	if unused := w.state.Empties == 0 && w.heard.Sub(w.turn.restBegan) > leastRest; unused || !othersWait && now.Sub(w.turn.restBegan) > leastRest {
		w.turn.restEnds = time.Time{}
	}
	return max(w.turn.restEnds.Sub(now), 0)
}

// freeIn estimates when a gang could have a worker.
func (w *worker) freeIn(othersWait bool, now time.Time) time.Duration {
	switch g := w.running; {
	case g != nil:
		return max(slots.Remaining(g.queue.mean, now.Sub(g.started)), 1)
	case w.ready():
		return 0
	}
	return w.rest(othersWait, now) + w.state.Empties
}

// oldWork returns how long a member has been, or will be, busy with what it had when it was chosen.
func (w *worker) oldWork(othersWait bool, now time.Time) time.Duration {
	if w.running != nil {
		return w.freeIn(othersWait, now)
	}
	rest := w.rest(othersWait, now)
	if began := w.heard.Add(-w.state.Oldest); w.state.Oldest > 0 && began.Before(w.chosen) {
		return max(rest, now.Sub(began))
	}
	return rest
}

// gather moves the gang that is gathering on: it chooses members, holds them, and starts the gang
// once they all run nothing.
func (l *Ledger) gather(now time.Time) {
	g := l.gangs.gathering
	if g == nil {
		return
	}
	othersWait := l.othersWait(g)
	if g.states[0].cancelled || !l.choose(g, othersWait, now) {
		// The selector keeps the task until the workers can run it, or gives it its verdict. It may
		// hear of a change a little later, and must not send the task back and forth meanwhile.
		if g.setMembers(nil, now); now.Sub(g.published) < leastRest && !g.states[0].cancelled {
			return
		}
		l.gangs.gathering = nil
		l.giveBack(g.assignment, 0, now)
		return
	}
	if g.isReady() {
		l.start(g, now)
		return
	}
	var wait time.Duration
	for _, m := range g.members {
		wait = max(wait, m.oldWork(othersWait, now))
	}
	for _, m := range g.members {
		backfills := wait > leastBackfill && m.state.Typical > 0 && m.state.Typical < wait/backfillShare
		if m.running == nil {
			l.setHold(m.worker, !backfills && m.rest(othersWait, now) == 0, now)
		}
	}
}

// choose brings a gang's members up to date, and reports whether the workers suffice.
func (l *Ledger) choose(g *gang, othersWait bool, now time.Time) bool {
	var offers []member
	var candidates []slots.Candidate
	demand, kept, free := g.demand(), 0, 0
	taken, passed := l.outranked(g)
	for _, known := range l.fleet.Workers {
		w, ranks := l.worker(known.ID), slots.RanksOn(demand, known.Supply, now)
		if ranks == 0 || !known.Active || w.gone || passed || taken[w.id] {
			continue
		}
		c := slots.Candidate{Ranks: ranks, FreeIn: w.freeIn(othersWait, now), Failures: w.failures}
		if c.FreeIn == 0 {
			free += ranks
		}
		if !w.chosen.IsZero() {
			kept, c.FreeIn = kept+1, (c.FreeIn+1)/2 // another must be much better to take its place
		}
		offers, candidates = append(offers, member{w, ranks}), append(candidates, c)
	}
	switch {
	case kept == 0 || kept < len(g.members):
	case g.isReady():
		return true
	case now.After(g.review):
	case free < demand.Ranks || g.isFree(othersWait, now):
		return true
	}
	if !now.Before(g.review) {
		g.patience = max(2*g.patience, firstPatience)
		g.review = now.Add(g.patience)
	}
	var members []member
	for _, i := range slots.Gather(demand.Ranks, candidates) {
		members = append(members, offers[i])
	}
	g.setMembers(members, now)
	return members != nil
}

// isFree reports whether no member is known to run anything.
func (g *gang) isFree(othersWait bool, now time.Time) bool {
	for _, m := range g.members {
		if m.freeIn(othersWait, now) > 0 {
			return false
		}
	}
	return true
}

func (g *gang) setMembers(members []member, now time.Time) {
	stays := make(map[*worker]bool, len(members))
	for _, m := range members {
		if stays[m.worker] = true; m.chosen.IsZero() {
			m.chosen = now
		}
	}
	for _, m := range g.members {
		if !stays[m.worker] {
			m.chosen = time.Time{}
		}
	}
	g.members = members
}
