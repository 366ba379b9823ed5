package intake

import (
	"cmp"
	"path/filepath"
	"slices"

	"salvo/internal/input/taskfile"
	"salvo/internal/node/slots"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/internal/units"
	"salvo/schema"
)

// Loader makes the next attempt of a task from the job's files: its text from the journal, its
// numbers from the task log, and its limits from the flags and the replays. It is not safe for
// concurrent use.
type Loader struct {
	Journal   *jobdir.Fetcher
	Tally     func(func(*tally.Tally))
	Settings  func() *jobdir.Settings
	Defaults  schema.Task
	Declared  slots.Declared
	MaxWeight int // of a task that one message can carry

	lines  []schema.Line
	tasks  []schema.Task
	faults []string
}

func (in *Intake) loader() *Loader {
	c := &in.config
	return &Loader{Journal: c.Journal.Fetcher(), Tally: c.Tally, Settings: in.settings.Load, Defaults: c.Defaults, Declared: c.Declared, MaxWeight: c.MaxWeight}
}

// Load returns the tasks with these ids, or the first few if their text is long. For each it also
// returns why it is invalid, or "". Both lists are valid until the next call.
func (l *Loader) Load(ids []uint32) (tasks []schema.Task, faults []string, err error) {
	if l.lines, err = l.Journal.Fetch(l.lines[:0], ids); err != nil {
		return nil, nil, err
	}
	count := len(l.lines)
	l.tasks, l.faults = slices.Grow(l.tasks[:0], count)[:count], slices.Grow(l.faults[:0], count)[:count]
	for i := range l.lines {
		line, task := &l.lines[i], &l.tasks[i]
		*task = l.Defaults
		invalid := taskfile.ParseOver(task, line.Text)
		if invalid == nil && task.MaxMemory > 0 {
			invalid = taskfile.CheckMemory(task, &l.Defaults)
		}
		l.Declared.Split(task)
		task.ID, task.Line, l.faults[i] = uint64(ids[i]), line.Number, line.Fault
		switch {
		case line.Fault != "":
		case invalid != nil:
			l.faults[i] = invalid.Error()
		case task.Weight() > l.MaxWeight:
			l.faults[i] = "the task is larger than the " + units.FormatSize(int64(l.MaxWeight)) + " that the NATS server can carry"
		}
	}
	replays := l.Settings().Replays
	l.Tally(func(t *tally.Tally) {
		for i := range l.tasks {
			task := &l.tasks[i]
			if task.Attempt, task.Retry, task.Replay = t.Next(task.ID); task.Replay > 0 {
				applyLimits(task, replays)
			}
			if task.MaxMemory > 0 {
				task.Memory = max(task.Memory, min(t.GrownMemory(task.ID), task.MaxMemory))
			}
		}
	})
	if settings := l.Settings(); len(settings.Anchors) > 0 {
		for i := range l.tasks {
			applyAnchors(&l.tasks[i], settings.Anchors)
		}
	}
	return l.tasks, l.faults, nil
}

// applyAnchors makes a task's folder relative, if it is to follow the job's.
func applyAnchors(task *schema.Task, anchors []jobdir.Anchor) {
	for _, anchor := range anchors {
		if filepath.IsAbs(task.Dir) && anchor.IDs.Contains(uint32(task.ID)) {
			if way, err := filepath.Rel(anchor.Folder, task.Dir); err == nil && filepath.IsLocal(way) {
				task.Dir = way
			}
		}
	}
}

// applyLimits gives a task the limits of its replays, the later over the earlier.
func applyLimits(task *schema.Task, replays []jobdir.Replay) {
	for _, replay := range replays[:min(task.Replay, len(replays))] {
		if id := uint32(task.ID); replay.IDs.Contains(id) && (replay.Below == nil || !replay.Below.Contains(id)) {
			task.Cores = cmp.Or(replay.Limits.Cores, task.Cores)
			task.Memory = cmp.Or(replay.Limits.Memory, task.Memory)
			task.MaxTime = cmp.Or(replay.Limits.MaxTime, task.MaxTime)
			if replay.Limits.Priority != nil {
				task.Priority = *replay.Limits.Priority
			}
		}
	}
}
