package ledger

import (
	"cmp"
	"slices"
	"sort"
	"strconv"
	"time"

	"salvo/internal/node/slots"
	"salvo/schema"
)

// An MPI task that no one worker can run gets a gang of whole workers. Its assignment never
// enters the stream. The ledger gathers workers for it (gather.go), and then sends it in their
// orders. The first worker holds the assignment, and reports on it as on any other.

// gangs is the ledger's account of them.
type gangs struct {
	gathering *gang   // there is one at a time, so no two can each hold what the other lacks
	running   []*gang // oldest first
	held      map[*worker]bool
	lastHold  uint64
	nudge     []string // the workers whose orders have changed
}

// gang is one attempt at such a task.
type gang struct {
	*assignment
	task    schema.Task
	members []member

	review   time.Time     // when the choice of members is next judged anew
	patience time.Duration // from the last review to that one

	started time.Time
	parts   []schema.Part
	gone    []string // members that have gone, but for the first
	crashed bool     // some member's process died
	// headless means that the first worker has gone. The attempt is lost once the others have
	// ended their ranks, so that the next never runs beside them.
	headless bool
}

type member struct {
	*worker
	ranks int // that it has room for; once the gang has started, that it runs
}

// gangWorker is what the ledger knows of one worker for the sake of gangs.
type gangWorker struct {
	id    string
	state schema.GangState
	heard time.Time // when state came

	chosen  time.Time // since when it is a member of the gang that is gathering; zero if it is none
	hold    uint64    // see schema.GangOrders
	heldAt  time.Time
	running *gang

	turn     turn
	failures int // see slots.Candidate
}

func (w *gangWorker) ready() bool { return w.hold != 0 && w.state.Ready == w.hold }

// gangRoom is the room of a queue whose tasks need gangs. Such queues go by priority, and then in turn.
func (l *Ledger) gangRoom(q *queue) int {
	if l.gangs.gathering != nil || l.open.tasks >= 2*l.limit() {
		return 0
	}
	for _, other := range l.queues {
		if other.wantsGang() && cmp.Or(cmp.Compare(q.of.Priority, other.of.Priority), cmp.Compare(other.gathered, q.gathered)) < 0 {
			return 0
		}
	}
	return 1
}

// wantsGang reports whether the first task of a queue lacks nothing but a gang.
func (q *queue) wantsGang() bool {
	return q.of.Gang && q.of.Waiting > 0 && (q.of.Shared == "" || q.ticket == 0 && q.open == 0)
}

// beginGang takes the place of the stream for an assignment of one task.
func (l *Ledger) beginGang(a *assignment, now time.Time) {
	a.streamed, a.gang = false, &gang{assignment: a, task: a.tasks()[0]}
	a.queue.open, a.queue.gathered = a.queue.open+1, a.ID
	l.gangs.gathering = a.gang
	l.steerGangs(now)
}

// Heard takes in what a worker's heartbeat says for the sake of gangs.
func (l *Ledger) Heard(workerID string, state schema.GangState, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.worker(workerID)
	wasReady := w.ready()
	if w.state, w.heard = state, now; w.ready() && !wasReady && (w.running != nil || l.gangs.gathering.isReady()) {
		l.steerGangs(now)
	}
}

// steerGangs does whatever is due for any gang, and nudges the workers that it concerns.
func (l *Ledger) steerGangs(now time.Time) {
	all := &l.gangs
	if all.gathering == nil && len(all.running)+len(all.held) == 0 {
		return
	}
	all.running = slices.DeleteFunc(all.running, func(g *gang) bool {
		if g.headless && !slices.ContainsFunc(g.members, func(m member) bool { return !m.gone && !m.ready() }) {
			l.lose(g.assignment, g.crashed, now)
		}
		if g.left == 0 {
			l.release(g, now)
		}
		return g.left == 0
	})
	l.gather(now)
	for w := range all.held {
		if w.running == nil && w.chosen.IsZero() {
			l.setHold(w, false, now)
		}
	}
	if len(all.nudge) > 0 {
		slices.Sort(all.nudge)
		l.config.Nudge(slices.Compact(all.nudge)...)
		all.nudge = nil
	}
}

// setHold keeps a worker from starting other tasks, or lets it.
func (l *Ledger) setHold(w *worker, held bool, now time.Time) {
	switch {
	case held && w.hold == 0:
		w.heldAt = now
		l.renewHold(w)
	case !held && w.hold != 0:
		w.hold, w.turn.began = 0, time.Time{}
		delete(l.gangs.held, w)
		l.gangs.nudge = append(l.gangs.nudge, w.id)
	}
}

// renewHold makes a worker say anew when it runs nothing.
func (l *Ledger) renewHold(w *worker) {
	l.gangs.lastHold++
	w.hold, l.gangs.held[w] = l.gangs.lastHold, true
	l.gangs.nudge = append(l.gangs.nudge, w.id)
}

func (g *gang) isReady() bool {
	return g != nil && len(g.members) > 0 && !slices.ContainsFunc(g.members, func(m member) bool { return m.running != nil || !m.ready() })
}

// start deals the ranks out, filling the largest workers first. A host's ranks are all started by one
// of its workers, since MPI runs one daemon on each host.
func (l *Ledger) start(g *gang, now time.Time) {
	slices.SortStableFunc(g.members, func(a, b member) int { return cmp.Compare(b.ranks, a.ranks) })
	left, starters := g.task.Ranks, map[string]*member{}
	for i := range g.members {
		m := &g.members[i]
		m.ranks = min(m.ranks, left)
		if left -= m.ranks; starters[m.host] == nil {
			starters[m.host] = m
		} else {
			starters[m.host].ranks, m.ranks = starters[m.host].ranks+m.ranks, 0
		}
		m.running, m.chosen = g, time.Time{}
		m.turn.begin(m.heldAt, now)
		l.renewHold(m.worker)
	}
	for _, m := range g.members {
		if m.ranks > 0 {
			g.parts = append(g.parts, schema.Part{Worker: m.id, Host: m.host, Ranks: m.ranks})
		}
	}
	first := g.members[0]
	g.started, g.holder, g.holderID, g.claimed = now, first.worker, first.id, now
	l.gangs.gathering, l.gangs.running = nil, append(l.gangs.running, g)
	l.config.Selector.Wake()
}

// release frees the workers of a gang whose attempt is over.
func (l *Ledger) release(g *gang, now time.Time) {
	othersWait := l.othersWait(g)
	for _, m := range g.members {
		m.running, m.state.Oldest, m.state.Empties, m.heard = nil, 0, 0, now
		l.renewHold(m.worker)
		if m.turn.end(othersWait, now) {
			l.setHold(m.worker, false, now)
		}
	}
}

// gangOrders returns a worker's part in gangs.
func (w *worker) gangOrders() schema.GangOrders {
	orders, g := schema.GangOrders{Hold: w.hold}, w.running
	if g == nil || g.headless {
		return orders
	}
	if orders.ID = g.ID; w == g.holder {
		orders.Gone = slices.Clip(g.gone)
	}
	if w.state.Joined != g.ID {
		task := g.task
		if w == g.holder {
			orders.Parts = g.parts
		} else {
			task.Command = task.Command[:min(len(task.Command), 200)] // it runs only what the first worker asks for
		}
		orders.Task, orders.Mark = &task, g.holderID+strconv.FormatUint(g.ID, 10)
		orders.Ranks = g.members[slices.IndexFunc(g.members, func(m member) bool { return m.worker == w })].ranks
	}
	return orders
}

// leaveGang notes that a worker has gone. The first worker of its gang then ends the attempt
// and reports it as lost, unless it is that one.
func (l *Ledger) leaveGang(w *worker, crashed bool) {
	g := w.running
	if g == nil || g.left == 0 {
		return
	}
	if g.crashed = g.crashed || crashed; w != g.holder {
		g.gone, l.gangs.nudge = append(g.gone, w.id), append(l.gangs.nudge, g.holderID)
		return
	}
	g.headless = true
	for _, m := range g.members {
		l.renewHold(m.worker)
	}
}

// judgeGang notes how a gang's attempt ended, and reports whether it may have brought down one of
// its workers.
func (l *Ledger) judgeGang(g *gang, result *schema.Result) (suspect bool) {
	for _, m := range g.members {
		if result.Status == schema.Success {
			m.failures = 0
		} else if result.Status.Failed() {
			m.failures++
		}
	}
	return result.Status == schema.Lost && (g.crashed || result.Elapsed < l.config.WorkerTimeout+soon)
}

// mostMemoryForRanks returns the most memory for each rank with which an MPI task still fits the
// workers, up to twice what it has.
func (l *Ledger) mostMemoryForRanks(demand slots.Demand) int64 {
	const step = 1 << 20
	rank := demand.Rank()
	had := rank.Memory
	return had + step*int64(sort.Search(int((had+step-1)/step), func(steps int) bool {
		rank.Memory = had + step*int64(steps+1)
		return l.fleet.MostRanks(demand.WithRank(rank)) < demand.Ranks
	}))
}

// demand returns what the gang's task needs.
func (g *gang) demand() slots.Demand { return slots.DemandOf(&g.task) }
