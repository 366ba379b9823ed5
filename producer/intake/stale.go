package intake

import (
	"bytes"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/internal/units"
	"salvo/producer/graph"
	"salvo/producer/selector"
	"salvo/schema"
)

// A result is stale once a task that it depends on, by name or by a barrier, runs again or is
// replaced. Such tasks join a replay, which is saved in one step with its cause. So no crash
// leaves a stale result standing, and those who read the job need not know its graph.

// linked reports whether any task may depend on another. Only the writer may call it.
func (in *Intake) linked() bool { return in.input.barriers || in.config.Journal.Linked() }

// below returns the tasks that depend on those given.
func (in *Intake) below(s *jobdir.Settings, tasks *roaring.Bitmap) (*roaring.Bitmap, error) {
	if !in.linked() {
		return roaring.New(), nil
	}
	// What has not been read again in this start stands as it did in the last.
	order, read := in.storedOrder(s), in.orders[selector.Input]
	unread := roaring.AndNot(order.Input.IDs(), read.IDs())
	if in.input.ended && read != nil {
		unread.Clear()
	}
	order.Input = slices.Concat(read, arrange(unread, order.Input, &jobdir.Barriers{}))
	return graph.Below(in.graphJob(), order, tasks)
}

// widen adds to a replay what must run again of the tasks below it. With keep, that is only those
// which never ran for want of a parent. It returns how many others have a result that is stale.
func (in *Intake) widen(replay *jobdir.Replay, below *roaring.Bitmap, keep bool) (stale uint64) {
	// In this order, a task that ends meanwhile is in one set or the other.
	begun := in.Selector.Admitted()
	var done, skipped, unrun, cancelled *roaring.Bitmap
	in.config.Tally(func(t *tally.Tally) {
		done, skipped, unrun, cancelled = t.DoneIDs(), t.EndedAs(schema.Skipped), t.EndedAs(schema.Invalid), t.EndedAs(schema.Cancelled)
	})
	if gate := in.gate.Load(); gate != nil {
		skipped.Or(roaring.And(gate.Skipped(), begun))
	}
	unrun.Or(skipped)
	more := roaring.AndNot(below, roaring.Or(replay.IDs, cancelled))
	stale = roaring.AndNot(done, unrun).AndCardinality(more)
	if keep {
		more.And(unrun)
	} else {
		more.And(roaring.Or(begun, done))
	}
	replay.Below = roaring.Or(more, roaring.And(replay.IDs, skipped))
	replay.IDs = roaring.Or(replay.IDs, more)
	replay.IDs.RunOptimize()
	replay.Below.RunOptimize()
	return stale
}

// appendReplay adds a replay to the settings, unless it has no task, and returns the tasks that had ended.
func (in *Intake) appendReplay(s *jobdir.Settings, replay jobdir.Replay) (ended *roaring.Bitmap) {
	in.config.Tally(func(t *tally.Tally) { ended = t.DoneIDs() })
	if ended.And(replay.IDs); !replay.IDs.IsEmpty() {
		s.Replays = append(s.Replays, replay)
		s.Cancelled.AndNot(ended)
	}
	return ended
}

// reopen widens a replay, saves it along with an edit of the settings, and has the live job run its
// tasks. Those that are running already are interrupted. It tells say how many results are stale,
// before any task starts. Only the writer may call it.
func (in *Intake) reopen(replay *jobdir.Replay, below *roaring.Bitmap, keep bool, edit func(*jobdir.Settings), say func(stale uint64)) error {
	in.turn <- struct{}{}
	defer func() { <-in.turn }()
	stale := in.widen(replay, below, keep)
	var ended *roaring.Bitmap
	err := in.change(func(s *jobdir.Settings) {
		ended = in.appendReplay(s, *replay)
		edit(s)
	})
	if err != nil {
		return err
	}
	if say(stale); replay.IDs.IsEmpty() {
		return nil
	}
	in.update(func() {
		in.ended, in.aside = roaring.AndNot(in.ended, replay.IDs), roaring.AndNot(in.aside, replay.IDs)
	})
	if gate := in.gate.Load(); gate != nil {
		gate.Reset()
	}
	in.Selector.Uncancel(ended)
	if published := in.Selector.Reopen(roaring.AndNot(replay.IDs, in.settings.Load().Removed), below, in.orders); !published.IsEmpty() {
		in.config.Withdraw(published)
	}
	return nil
}

// StaleNotice tells a user that so many results are stale, and whether they are kept.
func StaleNotice(stale uint64, keep bool) string {
	if keep {
		return "keeping " + units.Counted(stale, "result") + " that this makes stale"
	}
	return "this makes " + units.Counted(stale, "result") + " stale, which will be made anew; --keep-results keeps old results"
}

func (in *Intake) tellStale(stale uint64, keep bool) {
	if stale > 0 {
		in.config.Say("%s", StaleNotice(stale, keep))
	}
}

// keepResults takes out of the replays the stale tasks that have not begun to run again. So a user who
// learns how many there are can stop the job, and keep them after all.
func (in *Intake) keepResults(s *jobdir.Settings) {
	var kept *roaring.Bitmap
	in.config.Tally(func(t *tally.Tally) { kept = t.ReopenedSuccesses() })
	for i, replay := range s.Replays {
		if replay.Below != nil && replay.Below.Intersects(kept) {
			spared := roaring.And(replay.Below, kept)
			s.Replays[i].IDs, s.Replays[i].Below = roaring.AndNot(replay.IDs, spared), roaring.AndNot(replay.Below, spared)
		}
	}
}

// mayOutdate reports whether the input may turn out to make a result stale. m has matched the part
// that was read. Only the writer may call it.
func (in *Intake) mayOutdate(m *matcher) (ofInput, ofAdded bool) {
	s := in.settings.Load()
	if s.Accounted == 0 || !in.linked() {
		return false, false
	}
	return m.reshaped || s.Order != nil || !s.Removed.IsEmpty(), in.input.addedHaveEnded
}

// settleInput saves an edit of the settings that says the input has been read to its end, and has the
// tasks run again that this reading has made stale. removed has the known tasks that it lacks.
func (in *Intake) settleInput(m *matcher, removed *roaring.Bitmap, edit func(*jobdir.Settings)) error {
	s, keep := in.settings.Load(), in.config.KeepResults
	if ofInput, ofAdded := in.mayOutdate(m); !ofInput && !ofAdded {
		return in.change(edit)
	}
	before, after := in.storedOrder(s), in.order()
	former := before.Input.IDs()
	former.RemoveRange(s.Accounted+1, jobdir.MaxTasks+1)
	if before.Input = arrange(former, before.Input, &jobdir.Barriers{}); bytes.Equal(before.Input, after.Input) {
		return in.change(edit)
	}
	stale, err := graph.Outdated(in.graphJob(), before, after)
	if err != nil {
		return err
	}
	// A task that is back may find its files overwritten by the one that had replaced it.
	stale.Or(s.Removed)
	stale.AndNot(removed)
	// The others have waited for their new parents.
	stale.And(in.ended)
	below, err := graph.Below(in.graphJob(), after, stale)
	if err != nil {
		return err
	}
	below.Or(stale)
	return in.reopen(&jobdir.Replay{IDs: roaring.New()}, below, keep, edit, func(stale uint64) { in.tellStale(stale, keep) })
}
