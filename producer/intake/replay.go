package intake

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/jobdir"
	"salvo/internal/store/query"
	"salvo/internal/store/tally"
	"salvo/schema"
)

// Replay runs again those tasks that the request selects and that have ended, and what depends on them.
func (in *Intake) Replay(ctx context.Context, request schema.Request) (answer schema.Answer, err error) {
	replay, invalid, err := SelectForReplay(ctx, in.config.Dir, in.settings.Load().Scope(), request)
	if err != nil {
		return answer, err
	}
	if err := in.awaitTally(ctx); ctx.Err() != nil {
		return schema.Answer{Ending: true}, nil
	} else if err != nil {
		return answer, err
	}
	err = in.write(func() error {
		in.config.Tally(func(t *tally.Tally) {
			if replay.IDs.And(t.DoneIDs()); !request.Force {
				replay.IDs.And(t.FailedIDs())
			}
		})
		if answer = (schema.Answer{Tasks: replay.IDs.GetCardinality(), Invalid: invalid}); answer.Tasks == 0 {
			return nil
		}
		below, err := in.below(in.settings.Load(), replay.IDs)
		if err != nil {
			return err
		}
		return in.reopen(&replay, below, request.KeepResults,
			func(s *jobdir.Settings) { answer.Replay = len(s.Replays) }, func(stale uint64) { answer.Stale = stale })
	})
	if errors.Is(err, errSealed) {
		return schema.Answer{Ending: true}, nil
	}
	return answer, err
}

// awaitTally returns once the tally has all the rows that the log shows. A user may have seen
// a failure there whose row is still being synced.
func (in *Intake) awaitTally(ctx context.Context) error {
	shown, err := tally.Load(in.config.Dir.Files(), tally.Scope{})
	for ; err == nil; err = ctx.Err() {
		var rows uint64
		if in.config.Tally(func(t *tally.Tally) { rows = t.Rows() }); rows >= shown.Rows() {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return err
}

// ReplayAnswer tells what Config.Replay came to.
func (in *Intake) ReplayAnswer() schema.Answer { return in.replayAnswer }

// replayFirst is Replay for a job that is not yet running. It also takes tasks
// that were interrupted, and carries on with an equal replay that did not end.
func (in *Intake) replayFirst(ctx context.Context, s *jobdir.Settings, request schema.Request) error {
	var left uint64
	if in.config.Tally(func(t *tally.Tally) { left = LeftOfReplay(s, t, request) }); left > 0 {
		in.replayAnswer = schema.Answer{Tasks: left, Replay: len(s.Replays)}
		return nil
	}
	replay, invalid, err := SelectForReplay(ctx, in.config.Dir, s.Scope(), request)
	if err != nil {
		return err
	}
	if in.replayAnswer = (schema.Answer{Tasks: replay.IDs.GetCardinality(), Invalid: invalid}); replay.IDs.IsEmpty() {
		return nil
	}
	below, err := in.below(s, replay.IDs)
	if err != nil {
		return err
	}
	in.replayAnswer.Stale = in.widen(&replay, below, request.KeepResults)
	in.tellStale(in.replayAnswer.Stale, request.KeepResults)
	in.appendReplay(s, replay)
	s.Cancelled.AndNot(replay.IDs)
	in.replayAnswer.Replay = len(s.Replays)
	return nil
}

// LeftOfReplay counts the tasks that the job's last replay has yet to run, if a request asks for the same.
func LeftOfReplay(s *jobdir.Settings, t *tally.Tally, request schema.Request) uint64 {
	if len(s.Replays) == 0 {
		return 0
	}
	last := s.Replays[len(s.Replays)-1]
	same := last.Force == request.Force && reflect.DeepEqual(last.Limits, limitsOf(request)) && reflect.DeepEqual(last.Filter, request.Filter)
	if !same || last.IDs.Equals(cmp.Or(last.Below, roaring.New())) {
		return 0
	}
	return roaring.AndNot(roaring.AndNot(last.IDs, cmp.Or(s.Removed, roaring.New())), t.DoneIDs()).GetCardinality()
}

// SelectForReplay returns the replay of the tasks that a request selects, and how many more are invalid.
func SelectForReplay(ctx context.Context, dir *jobdir.Dir, scope tally.Scope, request schema.Request) (replay jobdir.Replay, invalid uint64, err error) {
	log := query.New(dir.Files())
	var sets [3]*roaring.Bitmap
	for i, f := range []schema.Filter{request.Filter, {Statuses: []schema.Status{schema.Success}}, {Statuses: []schema.Status{schema.Invalid}}} {
		if sets[i], err = log.IDs(ctx, scope, f); err != nil {
			return replay, 0, err
		}
	}
	replay = jobdir.Replay{Filter: request.Filter, Force: request.Force, IDs: roaring.AndNot(sets[0], sets[2]), Limits: limitsOf(request)}
	if !request.Force {
		replay.IDs.AndNot(sets[1])
	}
	return replay, sets[0].AndCardinality(sets[2]), nil
}

func limitsOf(request schema.Request) jobdir.Limits {
	return jobdir.Limits{Cores: request.Cores, Memory: request.Memory, MaxTime: request.MaxTime, Priority: request.Priority}
}
