package tally

import (
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/schema"
)

// Scope says which rows no longer settle their task. It is kept in the job's
// settings, not in the log.
type Scope struct {
	Removed *roaring.Bitmap   // tasks that left the source; may be nil
	Replays []*roaring.Bitmap // at n-1, the tasks that replay n reopened
}

// Settles reports whether a row is final, and no later replay has asked for its task.
func (s Scope) Settles(r *schema.Result) bool {
	reopens := func(ids *roaring.Bitmap) bool { return ids.Contains(uint32(r.ID)) }
	return r.Final && !slices.ContainsFunc(s.Replays[min(r.Replay, len(s.Replays)):], reopens)
}

// Counts counts the tasks that have ended, less removed and reopened ones.
type Counts struct {
	Done     uint64
	Failed   uint64 // done, and not a success
	ByStatus map[schema.Status]uint64
}

// Tally sums up the rows of a log. It is not safe for concurrent use.
type Tally struct {
	state    state
	causes   causeIndex
	hosts    map[string]int // places in state.Usage.Hosts
	lastHost int            // the place of the last row's, which the next mostly shares
	highest  uint32         // of the ids that have a row; most that are asked about lie above it

	// These follow from the rows and the scope together.
	scope     Scope
	reopened  *roaring.Bitmap // tasks that a replay asked for and that have no row from it
	succeeded uint64
}

// state is what depends on the rows alone. It is the content of a snapshot,
// so a change to its meaning needs a new snapshotVersion.
type state struct {
	Rows uint64

	// Tasks by their last row.
	Final  *roaring.Bitmap
	Failed *roaring.Bitmap // part of Final
	Open   *roaring.Bitmap // not final

	Attempts perTask // the last attempt, less one
	Retries  perTask // the retries used before the next attempt, for Open tasks
	Replays  perTask // of the last row
	Memory   perTask // the last NextMemory since its last final row
	Causes   perTask // a place in Groups, for Failed tasks

	Groups []*group
	Usage  Usage
}

// New returns the tally of an empty log.
func New(scope Scope) *Tally {
	return restore(state{Final: roaring.New(), Failed: roaring.New(), Open: roaring.New()}, scope)
}

func restore(s state, scope Scope) *Tally {
	t := &Tally{state: s, hosts: map[string]int{}}
	for i, host := range s.Usage.Hosts {
		t.hosts[host.Name] = i
	}
	for _, ids := range []*roaring.Bitmap{s.Final, s.Open} {
		if !ids.IsEmpty() {
			t.highest = max(t.highest, ids.Maximum())
		}
	}
	t.indexCauses()
	t.SetScope(scope)
	return t
}

// SetScope replaces the scope. The tally keeps copies of its sets.
func (t *Tally) SetScope(scope Scope) {
	t.scope = Scope{Removed: cloneIDs(scope.Removed)}
	t.reopened = roaring.New()
	for i, ids := range scope.Replays {
		ids = cloneIDs(ids)
		t.scope.Replays = append(t.scope.Replays, ids)
		t.state.Replays.partition(ids, func(replay int, ids *roaring.Bitmap) {
			if replay <= i {
				t.reopened.Or(ids)
			}
		})
	}

	s := &t.state
	hidden := roaring.Or(t.scope.Removed, t.reopened)
	hiddenFailures := roaring.And(s.Failed, hidden)
	t.succeeded = s.Final.GetCardinality() - s.Failed.GetCardinality() -
		(s.Final.AndCardinality(hidden) - hiddenFailures.GetCardinality())
	for _, g := range s.Groups {
		g.counted = g.Tasks
	}
	s.Causes.partition(hiddenFailures, func(place int, ids *roaring.Bitmap) {
		s.Groups[place].counted -= ids.GetCardinality()
	})
}

func cloneIDs(ids *roaring.Bitmap) *roaring.Bitmap {
	if ids == nil {
		return roaring.New()
	}
	return ids.Clone()
}

// Add takes in the next row of the log.
func (t *Tally) Add(r *schema.Result) {
	s, id := &t.state, uint32(r.ID)
	s.Rows++
	t.measure(r)

	var attempts, retries, replay int
	if id > t.highest {
		t.highest = id
	} else if wasFinal := s.Final.Contains(id); wasFinal || s.Open.CheckedRemove(id) {
		attempts, retries, replay = s.Attempts.get(id), s.Retries.get(id), s.Replays.get(id)
		if wasFinal {
			t.forgetFinal(id)
		} else if grown := s.Memory.get(id); r.Final || r.Replay != replay {
			s.Memory.change(id, grown, 0)
		}
	}
	if r.NextMemory > 0 && !r.Final {
		s.Memory.change(id, s.Memory.get(id), int(r.NextMemory))
	}
	s.Attempts.change(id, attempts, max(attempts, r.Attempt-1))
	s.Retries.change(id, retries, nextRetry(r))
	s.Replays.change(id, replay, r.Replay)
	if len(t.scope.Replays) > 0 {
		if r.Replay >= t.wantedReplay(id) {
			t.reopened.Remove(id)
		} else {
			t.reopened.Add(id)
		}
	}

	switch {
	case !r.Final:
		s.Open.Add(id)
	case r.Status == schema.Success:
		s.Final.Add(id)
		t.succeeded += t.inScope(id)
	default:
		s.Final.Add(id)
		s.Failed.Add(id)
		t.joinGroup(r)
	}
}

// forgetFinal undoes the counting of a task's final row, since a later row replaces it.
func (t *Tally) forgetFinal(id uint32) {
	t.state.Final.Remove(id)
	if t.state.Failed.CheckedRemove(id) {
		t.leaveGroup(id)
	} else {
		t.succeeded -= t.inScope(id)
	}
}

func nextRetry(r *schema.Result) int {
	switch {
	case r.Final:
		return 0
	case r.Status == schema.Interrupted || r.Status == schema.Lost || r.NextMemory > 0:
		return r.Retry
	default:
		return r.Retry + 1
	}
}

// inScope returns 1 for a task whose final row counts, and 0 for one that was
// removed or that a replay has reopened.
func (t *Tally) inScope(id uint32) uint64 {
	if t.scope.Removed.Contains(id) || t.reopened.Contains(id) {
		return 0
	}
	return 1
}

// wantedReplay returns the last replay that asked for a task, or 0.
func (t *Tally) wantedReplay(id uint32) int {
	for i, ids := range slices.Backward(t.scope.Replays) {
		if ids.Contains(id) {
			return i + 1
		}
	}
	return 0
}

// Done reports whether a task has a final row that no replay has reopened.
func (t *Tally) Done(id uint64) bool {
	return id <= math.MaxUint32 && t.state.Final.Contains(uint32(id)) && !t.reopened.Contains(uint32(id))
}

// DoneIDs returns a new set of the tasks that are Done, removed or not.
func (t *Tally) DoneIDs() *roaring.Bitmap { return roaring.AndNot(t.state.Final, t.reopened) }

// FailedIDs returns a new set of the tasks that Counts takes as failed.
func (t *Tally) FailedIDs() *roaring.Bitmap {
	ids := roaring.AndNot(t.state.Failed, t.reopened)
	ids.AndNot(t.scope.Removed)
	return ids
}

// RetryingIDs returns a new set of the tasks that have used a retry and have not ended, less removed ones.
func (t *Tally) RetryingIDs() *roaring.Bitmap {
	return roaring.AndNot(roaring.FastOr(t.state.Retries...), t.scope.Removed)
}

// Status returns that of the row which makes a task Done, or "".
func (t *Tally) Status(id uint32) schema.Status {
	switch {
	case !t.Done(uint64(id)):
		return ""
	case t.state.Failed.Contains(id):
		return t.state.Groups[t.state.Causes.get(id)].Status
	}
	return schema.Success
}

// EndedAs returns a new set of the tasks that are Done with a status other than Success, removed or not.
func (t *Tally) EndedAs(status schema.Status) *roaring.Bitmap {
	return t.members(roaring.AndNot(t.state.Failed, t.reopened), func(g *group) bool { return g.Status == status })
}

// ReopenedSuccesses returns a new set of the tasks whose last row is a success that a replay has set aside.
func (t *Tally) ReopenedSuccesses() *roaring.Bitmap {
	return roaring.AndNot(roaring.And(t.state.Final, t.reopened), t.state.Failed)
}

// Next returns the numbers that a task's next attempt carries.
func (t *Tally) Next(id uint64) (attempt, retry, replay int) {
	s, task := &t.state, uint32(id)
	if task > t.highest || !s.Final.Contains(task) && !s.Open.Contains(task) {
		return 1, 0, t.wantedReplay(task)
	}
	attempt = s.Attempts.get(task) + 2
	if t.reopened.Contains(task) {
		return attempt, 0, t.wantedReplay(task)
	}
	return attempt, s.Retries.get(task), s.Replays.get(task)
}

// GrownMemory returns the memory that deaths by memory have earned a task's next attempt, or 0.
func (t *Tally) GrownMemory(id uint64) int64 {
	if t.reopened.Contains(uint32(id)) {
		return 0
	}
	return int64(t.state.Memory.get(uint32(id)))
}

// Counts counts the tasks that have ended. Its cost does not grow with the job.
func (t *Tally) Counts() Counts {
	c := Counts{ByStatus: map[schema.Status]uint64{}}
	if t.succeeded > 0 {
		c.ByStatus[schema.Success] = t.succeeded
	}
	for _, g := range t.state.Groups {
		if g.counted > 0 {
			c.ByStatus[g.Status] += g.counted
			c.Failed += g.counted
		}
	}
	c.Done = t.succeeded + c.Failed
	return c
}

// MaxID returns the highest id that has a row, or 0.
func (t *Tally) MaxID() uint64 { return uint64(t.highest) }

// Rows returns how many rows have been added.
func (t *Tally) Rows() uint64 { return t.state.Rows }
