package coordinator

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"io"
	"os"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/input/sweep"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/producer/intake"
	"salvo/schema"
)

// HasFinished reports whether a start with config would find nothing to do: the job has finished, and
// its input is as it was. It writes nothing. An error is one with which that start would be refused.
func HasFinished(ctx context.Context, config Config) (bool, error) {
	dir, err := jobdir.Open(config.Dir)
	if err != nil || config.Fresh || config.Open {
		return false, nil
	}
	j := &job{config: config, dir: dir, input: config.Input, console: newConsole(config.Stderr, config.Env)}
	defer j.console.close()
	if j.before, err = dir.Run(); err != nil || j.before.State != schema.Finished || dir.CheckFiles() != nil {
		return false, nil
	}
	if j.settings, err = dir.Settings(); err != nil {
		return false, err
	}
	if config.Input == nil {
		if j.input, err = sweep.DecodeInput(j.settings.Input); err != nil {
			return false, err
		}
	}
	if j.journal, err = dir.IndexedJournal(); err != nil {
		return false, err
	}
	defer j.journal.Close()
	rows, err := tally.Load(dir.Files(), j.settings.Scope())
	if err != nil {
		return false, err
	}
	ids, added := j.journal.IDs()
	removed, done := cmp.Or(j.settings.Removed, roaring.New()), rows.DoneIDs()
	ids, done = roaring.AndNot(ids, removed), roaring.AndNot(done, removed)
	if !roaring.AndNot(roaring.Or(ids, added), done).IsEmpty() {
		return false, nil
	}
	same, err := j.inputIs(ids)
	if !same || err != nil || config.KeepResults {
		return same, err
	}
	// A copy makes every file new, and a batch job has variables of its own, so in these cases the start must judge.
	if here, err := os.Getwd(); err != nil || config.Input != nil && here != j.settings.Folder {
		return false, err
	}
	past, err := config.pastEnvironment(dir, j.settings)
	if err != nil {
		return false, err
	}
	if variables, err := j.changedVariables(past, config.environment(), done, done); err != nil || len(variables) > 0 {
		return false, err
	}
	return true, j.checkValues(ctx, done)
}

// inputIs reports whether the input has just these tasks of the journal, and in their order if that matters.
func (j *job) inputIs(ids *roaring.Bitmap) (bool, error) {
	folder := ""
	if j.config.Input == nil { // a resume reads the job's own input again, if it can
		if folder = j.settings.Folder; j.input == nil || !j.input.Repeatable(folder) {
			return true, nil
		}
	}
	known := linesHash{seed: maphash.MakeSeed(), ordered: j.journal.Linked()}
	given := known
	if err := j.eachInOrder(ids, known.add); err != nil {
		return false, err
	}
	source, err := j.input.Open(folder, j.config.Stdin)
	if err != nil {
		return false, err
	}
	defer source.Close()
	for lines := make([]schema.Line, 1024); given.count <= known.count; {
		n, err := source.Read(lines)
		for _, line := range lines[:n] {
			given.add(line)
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return false, err
		}
	}
	return given == known, nil
}

// eachInOrder gives visit the tasks of the input as it was last read, each with the barrier that it had then.
func (j *job) eachInOrder(ids *roaring.Bitmap, visit func(schema.Line)) error {
	if j.settings.Order == nil {
		return j.eachLine(ids, func(_ uint32, line schema.Line) error { visit(line); return nil })
	}
	for stretch := range j.settings.Order.Stretches() {
		members := roaring.New()
		members.AddRange(uint64(stretch.First), uint64(stretch.Last)+1)
		err := j.eachLine(members, func(_ uint32, line schema.Line) error {
			line.Barrier, stretch.Barrier = stretch.Barrier, schema.NoBarrier
			visit(line)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// linesHash stands for a list of tasks, or for a set if it is not ordered.
type linesHash struct {
	seed       maphash.Seed
	ordered    bool
	count, sum uint64
}

func (h *linesHash) add(line schema.Line) {
	place := uint64(0)
	if h.count++; h.ordered {
		place = h.count
	}
	h.sum += maphash.Comparable(h.seed, struct {
		place   uint64
		text    string
		barrier schema.Barrier
		faulty  bool
	}{place, line.Text, line.Barrier, line.Fault != ""})
}

// PreviewReplay tells how many tasks a replay of a job that is not live would take, and writes nothing.
// alone says that no other task can follow from them.
func PreviewReplay(ctx context.Context, dir *jobdir.Dir, request schema.Request) (answer schema.Answer, alone bool, err error) {
	settings, err := dir.Settings()
	if err != nil {
		return answer, false, err
	}
	replay, invalid, err := intake.SelectForReplay(ctx, dir, settings.Scope(), request)
	if err != nil {
		return answer, false, err
	}
	rows, err := tally.Load(dir.Files(), settings.Scope())
	if err != nil {
		return answer, false, err
	}
	if left := intake.LeftOfReplay(&settings, rows, request); left > 0 {
		answer.Tasks = left
	} else {
		answer.Tasks, answer.Invalid = replay.IDs.GetCardinality(), invalid
	}
	journal, err := dir.IndexedJournal()
	if err != nil {
		return answer, false, err
	}
	defer journal.Close()
	return answer, !journal.Linked(), nil
}
