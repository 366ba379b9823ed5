package intake

import (
	"context"
	"errors"
	"reflect"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/jobdir"
	"salvo/internal/store/query"
	"salvo/internal/store/tally"
	"salvo/producer/selector"
	"salvo/schema"
)

// Replay runs again those tasks that the request selects and that have ended
// with no success.
func (in *Intake) Replay(ctx context.Context, request schema.Request) (answer schema.Answer, err error) {
	ids, invalid, err := in.selectForReplay(ctx, in.settings.Load().Scope(), request.Filter)
	if err != nil {
		return answer, err
	}
	err = in.write(func() error {
		in.config.Tally(func(t *tally.Tally) { ids.And(t.FailedIDs()) })
		if answer.Invalid = invalid; ids.IsEmpty() {
			return nil
		}
		if err := in.change(func(s *jobdir.Settings) { answer = addReplay(s, request, ids, invalid) }); err != nil {
			return err
		}
		in.Selector.Uncancel(ids)
		in.offerFromJournal(selector.Replayed, ids)
		return nil
	})
	if errors.Is(err, errSealed) {
		return schema.Answer{Ending: true}, nil
	}
	return answer, err
}

// ReplayAnswer tells what Config.Replay came to.
func (in *Intake) ReplayAnswer() schema.Answer { return in.replayAnswer }

// replayFirst is Replay for a job that is not yet running. It also takes tasks
// that were interrupted, and carries on with an equal replay that did not end.
func (in *Intake) replayFirst(ctx context.Context, s *jobdir.Settings, request schema.Request) error {
	if n := len(s.Replays); n > 0 {
		last := s.Replays[n-1]
		left := roaring.AndNot(last.IDs, s.Removed)
		in.config.Tally(func(t *tally.Tally) { left.AndNot(t.DoneIDs()) })
		if !left.IsEmpty() && last.Limits == limitsOf(request) && reflect.DeepEqual(last.Filter, request.Filter) {
			in.replayAnswer = schema.Answer{Tasks: left.GetCardinality(), Replay: n}
			return nil
		}
	}
	ids, invalid, err := in.selectForReplay(ctx, s.Scope(), request.Filter)
	if err == nil {
		in.replayAnswer = addReplay(s, request, ids, invalid)
	}
	return err
}

func (in *Intake) selectForReplay(ctx context.Context, scope tally.Scope, filter schema.Filter) (ids *roaring.Bitmap, invalid uint64, err error) {
	log := query.New(in.config.Dir.Files())
	var sets [3]*roaring.Bitmap
	for i, f := range []schema.Filter{filter, {Statuses: []schema.Status{schema.Success}}, {Statuses: []schema.Status{schema.Invalid}}} {
		if sets[i], err = log.IDs(ctx, scope, f); err != nil {
			return nil, 0, err
		}
	}
	return roaring.AndNot(sets[0], roaring.Or(sets[1], sets[2])), sets[0].AndCardinality(sets[2]), nil
}

func addReplay(s *jobdir.Settings, request schema.Request, ids *roaring.Bitmap, invalid uint64) schema.Answer {
	if ids.IsEmpty() {
		return schema.Answer{Invalid: invalid}
	}
	ids.RunOptimize()
	s.Cancelled.AndNot(ids)
	s.Replays = append(s.Replays, jobdir.Replay{Filter: request.Filter, IDs: ids, Limits: limitsOf(request)})
	return schema.Answer{Tasks: ids.GetCardinality(), Invalid: invalid, Replay: len(s.Replays)}
}

func limitsOf(request schema.Request) jobdir.Limits {
	return jobdir.Limits{Cores: request.Cores, Memory: request.Memory, MaxTime: request.MaxTime}
}
