package intake

import (
	"os"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/internal/store/tasklog"
	"salvo/producer/graph"
)

// reopenAfterRepair adds a replay of the results that rest on rows which the log has lost, since the
// tasks of those rows will run again. The start that repaired the log may have died before it got here,
// so this goes by the size of what repairs have taken out.
func (in *Intake) reopenAfterRepair(s *jobdir.Settings) error {
	if !in.linked() {
		return nil
	}
	var takenOut int64
	if info, err := os.Stat(in.config.Dir.Files().Log + tasklog.RemovedSuffix); err == nil {
		takenOut = info.Size()
	}
	if takenOut == s.TakenOut && !in.config.Repaired {
		return nil
	}
	s.TakenOut = takenOut
	order := in.storedOrder(s)
	stale, err := graph.Unfounded(in.graphJob(), order)
	if err != nil {
		return err
	}
	below, err := graph.Below(in.graphJob(), order, stale)
	if err != nil {
		return err
	}
	replay, keep := jobdir.Replay{IDs: roaring.New()}, in.config.KeepResults
	in.tellStale(in.widen(&replay, roaring.Or(stale, below), keep), keep)
	in.appendReplay(s, replay)
	in.config.Tally(func(t *tally.Tally) { t.SetScope(s.Scope()) })
	return nil
}
