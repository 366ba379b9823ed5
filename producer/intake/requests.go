package intake

import (
	"cmp"
	"context"
	"errors"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/coordinator/ledger"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/query"
	"salvo/internal/store/tally"
	"salvo/schema"
)

// maxSpooledBytes holds back a producer of long lines.
const maxSpooledBytes = 256 << 20

func (l *lane) hasRoom(tasks uint64) bool {
	return l.due.GetCardinality() < tasks && l.spooled < maxSpooledBytes
}

// Add accepts a batch of tasks, and answers once they are on disk.
func (in *Intake) Add(b schema.Batch) (schema.Receipt, error) {
	token := jobdir.Token(b.Token)
	if token == (jobdir.Token{}) {
		return schema.Receipt{}, errors.New("a batch needs a token")
	}
	var first uint64
	var err error
	if b.Again {
		first, err = in.config.Journal.Find(token)
	}
	if first == 0 && err == nil {
		first, err = in.appendAdded(b)
	}
	if first > 0 && err == nil {
		err = in.config.Journal.Sync()
	}
	return schema.Receipt{First: first}, err
}

func (in *Intake) appendAdded(b schema.Batch) (uint64, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	l := in.lanes[ledger.Added]
	if in.sealed || b.Yield && !l.hasRoom(jobdir.MaxBacklog) {
		return 0, nil
	}
	first, err := in.config.Journal.AppendBatch(&b)
	if err != nil {
		return 0, err
	}
	l.due.AddRange(first, first+uint64(len(b.Lines)))
	for i := range b.Lines {
		l.spooled += len(b.Lines[i].Text)
	}
	in.announce()
	return first, nil
}

// Replay runs again those tasks that the request selects and that have ended
// with no success.
func (in *Intake) Replay(ctx context.Context, request schema.Request) (schema.Answer, error) {
	in.mu.Lock()
	scope := in.settings.Scope()
	in.mu.Unlock()
	ids, invalid, err := in.selectForReplay(ctx, scope, request.Filter)
	if err != nil {
		return schema.Answer{}, err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.sealed {
		return schema.Answer{Ending: true}, nil
	}
	in.config.Tally(func(t *tally.Tally) { ids.And(t.FailedIDs()) })
	answer := in.addReplay(request, ids, invalid)
	if answer.Tasks == 0 {
		return answer, nil
	}
	if err := in.save(); err != nil {
		in.settings.Replays = in.settings.Replays[:answer.Replay-1]
		return schema.Answer{}, err
	}
	in.lanes[ledger.Replayed].due.Or(ids)
	in.announce()
	return answer, nil
}

// ReplayAnswer tells what Config.Replay came to.
func (in *Intake) ReplayAnswer() schema.Answer { return in.replayAnswer }

// replayFirst is Replay for a job that is not yet running. It also takes tasks
// that were interrupted, and carries on with an equal replay that did not end.
func (in *Intake) replayFirst(ctx context.Context, request schema.Request) error {
	if n := len(in.settings.Replays); n > 0 {
		last := in.settings.Replays[n-1]
		left := roaring.AndNot(last.IDs, in.settings.Removed)
		in.config.Tally(func(t *tally.Tally) { left.AndNot(t.DoneIDs()) })
		if !left.IsEmpty() && last.Limits == limitsOf(request) && reflect.DeepEqual(last.Filter, request.Filter) {
			in.replayAnswer = schema.Answer{Tasks: left.GetCardinality(), Replay: n}
			return nil
		}
	}
	ids, invalid, err := in.selectForReplay(ctx, in.settings.Scope(), request.Filter)
	if err == nil {
		in.replayAnswer = in.addReplay(request, ids, invalid)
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

func (in *Intake) addReplay(request schema.Request, ids *roaring.Bitmap, invalid uint64) schema.Answer {
	if ids.IsEmpty() {
		return schema.Answer{Invalid: invalid}
	}
	ids.RunOptimize()
	in.settings.Replays = append(in.settings.Replays, jobdir.Replay{Filter: request.Filter, IDs: ids, Limits: limitsOf(request)})
	return schema.Answer{Tasks: ids.GetCardinality(), Invalid: invalid, Replay: len(in.settings.Replays)}
}

func limitsOf(request schema.Request) jobdir.Limits {
	return jobdir.Limits{Cores: request.Cores, Memory: request.Memory, MaxTime: request.MaxTime}
}

// applyLimits gives a task the limits of its replays, the later over the earlier.
func (in *Intake) applyLimits(task *schema.Task) {
	for _, replay := range in.settings.Replays[:min(task.Replay, len(in.settings.Replays))] {
		if replay.IDs.Contains(uint32(task.ID)) {
			task.Cores = cmp.Or(replay.Limits.Cores, task.Cores)
			task.Memory = cmp.Or(replay.Limits.Memory, task.Memory)
			task.MaxTime = cmp.Or(replay.Limits.MaxTime, task.MaxTime)
		}
	}
}

// Cancel ends the tasks that match: those in the window now, and the others as
// they are read. refs lists what the workers are to end or skip.
func (in *Intake) Cancel(filter schema.Filter) (answer schema.Answer, refs []schema.Ref, err error) {
	if filter.Failed || len(filter.Statuses)+len(filter.Causes) > 0 {
		return answer, nil, errors.New("only tasks that have not ended can be cancelled: select them by --id, --name, --label or --host")
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.sealed {
		return schema.Answer{Ending: true}, nil, nil
	}
	if len(filter.Hosts) == 0 {
		last, _ := in.config.Journal.Count()
		cancel := jobdir.Cancel{Filter: filter, LastInput: last, LastAdded: last, Replays: len(in.settings.Replays)}
		if source := in.config.Source; in.settings.Unread && (source == nil || !source.Stream) {
			cancel.LastInput = math.MaxUint64 // until the input's end is found
		}
		answer.More = cancel.LastInput > last || slices.ContainsFunc(in.lanes[:], func(l *lane) bool { return !l.due.IsEmpty() })
		in.settings.Cancels = append(in.settings.Cancels, cancel)
		if err := in.save(); err != nil {
			in.settings.Cancels = in.settings.Cancels[:len(in.settings.Cancels)-1]
			return answer, nil, err
		}
	}
	answer.Tasks, refs = in.config.Window.Cancel(filter, time.Now())
	return answer, refs, nil
}

// boundCancels spares all tasks that the input gives from now on.
func (in *Intake) boundCancels() {
	last, _ := in.config.Journal.Count()
	for i := range in.settings.Cancels {
		c := &in.settings.Cancels[i]
		c.LastInput = min(c.LastInput, last)
	}
}

func (in *Intake) cancelled(l *lane, task *schema.Task) bool {
	return slices.ContainsFunc(in.settings.Cancels, func(c jobdir.Cancel) bool {
		last := c.LastAdded
		if l.id == ledger.Input {
			last = c.LastInput
		}
		row := task.Result(schema.Cancelled, "")
		return task.ID <= last && task.Replay <= c.Replays && c.Filter.Match(&row)
	})
}
