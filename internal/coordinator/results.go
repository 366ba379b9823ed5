package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"golang.org/x/sync/errgroup"

	"salvo/internal/coordinator/collector"
	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/producer/intake"
	"salvo/schema"
)

// openResults opens the journal and the log, and sees that their results still hold.
func (j *job) openResults(ctx context.Context) error {
	if j.lock.Blank() {
		j.recordChanges(jobdir.Environment{}, j.config.environment())
		return j.openLog(j.dir.NewJournal)
	}
	if err := j.openLog(j.dir.WriteJournal); err != nil {
		return err
	}
	if j.config.Script != nil {
		return nil
	}
	return j.checkChanges(ctx)
}

func (j *job) openLog(openJournal func() (*jobdir.Journal, error)) error {
	// Both files may be long, or on a slow file server.
	var journal errgroup.Group
	journal.Go(func() (err error) {
		if j.journal, err = openJournal(); err != nil {
			return err
		}
		return j.journal.CatchUp()
	})
	files := j.dir.Files()
	files.Blank = j.lock.Blank()
	rows, log, damage, err := tally.Recover(files, j.settings.Scope())
	if err != nil {
		err = fmt.Errorf("open the task log: %w", err)
	} else {
		j.files = append(j.files, log)
	}
	if err = cmp.Or(journal.Wait(), err); j.journal != nil {
		j.files = append(j.files, j.journal)
	}
	if j.repaired = damage.Found(); j.repaired {
		j.sayf("%s", damage)
	}
	if err != nil {
		return err
	}
	j.collector = collector.New(collector.Config{Files: files, Lock: j.lock, Journal: j.journal, Log: log, Tally: rows})
	return j.journal.CutTail(rows.MaxID())
}

// taskFinder returns a function that finds a task of the journal by its id, or else nil.
func (j *job) taskFinder() func(id uint64) (*schema.Task, error) {
	last, _ := j.journal.Count()
	loader := intake.Loader{
		Journal: j.journal.Fetcher(), Tally: j.collector.Tally, Settings: func() *jobdir.Settings { return &j.settings },
		Defaults: j.config.Defaults, MaxWeight: math.MaxInt,
	}
	return func(id uint64) (*schema.Task, error) {
		if id == 0 || id > last {
			return nil, nil
		}
		tasks, _, err := loader.Load([]uint32{uint32(id)})
		if err != nil {
			return nil, err
		}
		return &tasks[0], nil
	}
}
