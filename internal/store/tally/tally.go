// Package tally folds the rows of a task log into the state of each task and
// into all that the views of a job show. It takes a few bits a task at worst,
// and a snapshot of it spares readers the log.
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

// Tally is the fold of a log's rows. It is not safe for concurrent use.
type Tally struct {
	folded folded
	causes causeIndex
	hosts  map[string]int // places in folded.Usage.Hosts

	// These follow from the rows and the scope together.
	scope     Scope
	reopened  *roaring.Bitmap // tasks that a replay asked for and that have no row from it
	succeeded uint64
}

// folded is what depends on the rows alone. It is the content of a snapshot,
// so a change to its meaning needs a new snapshotVersion.
type folded struct {
	Rows uint64

	// Tasks by their last row.
	Final  *roaring.Bitmap
	Failed *roaring.Bitmap // part of Final
	Open   *roaring.Bitmap // not final

	Attempts numbers // the last attempt, less one
	Retries  numbers // the retries used before the next attempt, for Open tasks
	Replays  numbers // of the last row
	Causes   numbers // a place in Groups, for Failed tasks

	Groups []*group
	Usage  Usage
}

// New returns the tally of an empty log.
func New(scope Scope) *Tally {
	return restore(folded{Final: roaring.New(), Failed: roaring.New(), Open: roaring.New()}, scope)
}

func restore(f folded, scope Scope) *Tally {
	t := &Tally{folded: f, hosts: map[string]int{}}
	for i, host := range f.Usage.Hosts {
		t.hosts[host.Name] = i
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
		t.folded.Replays.partition(ids, func(replay int, ids *roaring.Bitmap) {
			if replay <= i {
				t.reopened.Or(ids)
			}
		})
	}

	f := &t.folded
	hidden := roaring.Or(t.scope.Removed, t.reopened)
	hiddenFailures := roaring.And(f.Failed, hidden)
	t.succeeded = f.Final.GetCardinality() - f.Failed.GetCardinality() -
		(f.Final.AndCardinality(hidden) - hiddenFailures.GetCardinality())
	for _, g := range f.Groups {
		g.counted = g.Tasks
	}
	f.Causes.partition(hiddenFailures, func(place int, ids *roaring.Bitmap) {
		f.Groups[place].counted -= ids.GetCardinality()
	})
}

func cloneIDs(ids *roaring.Bitmap) *roaring.Bitmap {
	if ids == nil {
		return roaring.New()
	}
	return ids.Clone()
}

// Add folds in the next row of the log.
func (t *Tally) Add(r *schema.Result) {
	f, id := &t.folded, uint32(r.ID)
	f.Rows++
	t.measure(r)

	var attempts, retries, replay int
	if wasFinal := f.Final.Contains(id); wasFinal || f.Open.CheckedRemove(id) {
		attempts, retries, replay = f.Attempts.get(id), f.Retries.get(id), f.Replays.get(id)
		if wasFinal {
			t.unsettle(id)
		}
	}
	f.Attempts.change(id, attempts, max(attempts, r.Attempt-1))
	f.Retries.change(id, retries, nextRetry(r))
	f.Replays.change(id, replay, r.Replay)
	if len(t.scope.Replays) > 0 {
		if r.Replay >= t.wantedReplay(id) {
			t.reopened.Remove(id)
		} else {
			t.reopened.Add(id)
		}
	}

	switch {
	case !r.Final:
		f.Open.Add(id)
	case r.Status == schema.Success:
		f.Final.Add(id)
		t.succeeded += t.weight(id)
	default:
		f.Final.Add(id)
		f.Failed.Add(id)
		t.joinGroup(r)
	}
}

// unsettle takes back a task's final row, which another row follows.
func (t *Tally) unsettle(id uint32) {
	t.folded.Final.Remove(id)
	if t.folded.Failed.CheckedRemove(id) {
		t.leaveGroup(id)
	} else {
		t.succeeded -= t.weight(id)
	}
}

func nextRetry(r *schema.Result) int {
	switch {
	case r.Final:
		return 0
	case r.Status == schema.Interrupted || r.Status == schema.Lost:
		return r.Retry
	default:
		return r.Retry + 1
	}
}

// weight is 1 for a task whose final row counts, and 0 for one out of scope.
func (t *Tally) weight(id uint32) uint64 {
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
	return id <= math.MaxUint32 && t.folded.Final.Contains(uint32(id)) && !t.reopened.Contains(uint32(id))
}

// DoneIDs returns a new set of the tasks that are Done, removed or not.
func (t *Tally) DoneIDs() *roaring.Bitmap { return roaring.AndNot(t.folded.Final, t.reopened) }

// FailedIDs returns a new set of the tasks that Counts takes as failed.
func (t *Tally) FailedIDs() *roaring.Bitmap {
	ids := roaring.AndNot(t.folded.Failed, t.reopened)
	ids.AndNot(t.scope.Removed)
	return ids
}

// Next returns the numbers that a task's next attempt carries.
func (t *Tally) Next(id uint64) (attempt, retry, replay int) {
	f, task := &t.folded, uint32(id)
	if !f.Final.Contains(task) && !f.Open.Contains(task) {
		return 1, 0, t.wantedReplay(task)
	}
	attempt = f.Attempts.get(task) + 2
	if t.reopened.Contains(task) {
		return attempt, 0, t.wantedReplay(task)
	}
	return attempt, f.Retries.get(task), f.Replays.get(task)
}

// Counts counts the tasks that have ended. Its cost does not grow with the job.
func (t *Tally) Counts() Counts {
	c := Counts{ByStatus: map[schema.Status]uint64{}}
	if t.succeeded > 0 {
		c.ByStatus[schema.Success] = t.succeeded
	}
	for _, g := range t.folded.Groups {
		if g.counted > 0 {
			c.ByStatus[g.Status] += g.counted
			c.Failed += g.counted
		}
	}
	c.Done = t.succeeded + c.Failed
	return c
}

// MaxID returns the highest id that has a row, or 0.
func (t *Tally) MaxID() uint64 {
	var highest uint32
	for _, ids := range []*roaring.Bitmap{t.folded.Final, t.folded.Open} {
		if !ids.IsEmpty() {
			highest = max(highest, ids.Maximum())
		}
	}
	return uint64(highest)
}

// Rows returns how many rows have been added.
func (t *Tally) Rows() uint64 { return t.folded.Rows }
