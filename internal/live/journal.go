package live

import (
	"context"
	"errors"
	"io/fs"
	"math"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/jobdir"
	"salvo/internal/store/tally"
	"salvo/producer/intake"
	"salvo/schema"
)

// pageSize is how many tasks are read from the journal at once.
const pageSize = 2048

// journal reads the tasks that a job has accepted. It is empty until the job has a journal.
type journal struct {
	file *jobdir.Journal
	last uint64 // the highest id
}

// catchUp takes in what the job has accepted since the last call.
func (j *journal) catchUp(dir *jobdir.Dir) (err error) {
	if j.file == nil {
		if j.file, err = dir.IndexedJournal(); errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
	}
	err = j.file.CatchUp()
	j.last, _ = j.file.Count()
	return err
}

func (j *journal) close() {
	if j.file != nil {
		j.file.Close()
	}
	*j = journal{}
}

// idsAfter returns the tasks after an id that lie in the ranges of a filter.
func (j *journal) idsAfter(id uint64, f schema.Filter) *roaring.Bitmap {
	ids := roaring.New()
	if ids.AddRange(id+1, j.last+1); len(f.IDs) > 0 {
		ids.And(tally.RangeIDs(f.IDs))
	}
	return ids
}

// loader makes tasks as the job would for their next attempts.
func (j *journal) loader(settings *jobdir.Settings, t *tally.Tally, defaults schema.Task) *intake.Loader {
	return &intake.Loader{
		Journal: j.file.Fetcher(), Tally: func(use func(*tally.Tally)) { use(t) }, Settings: func() *jobdir.Settings { return settings },
		Defaults: defaults, MaxWeight: math.MaxInt,
	}
}

// pages reads the tasks of a set in id order.
type pages struct {
	loader *intake.Loader
	ids    roaring.ManyIntIterable
	room   []uint32
	unread []uint32 // of those that were taken from ids
}

func newPages(loader *intake.Loader, ids *roaring.Bitmap) *pages {
	return &pages{loader: loader, ids: ids.ManyIterator(), room: make([]uint32, min(pageSize, ids.GetCardinality()))}
}

// next returns no tasks at the end. They are valid until the next call.
func (p *pages) next(ctx context.Context) ([]schema.Task, error) {
	if len(p.unread) == 0 && len(p.room) > 0 {
		p.unread = p.room[:p.ids.NextMany(p.room)]
	}
	if err := ctx.Err(); err != nil || len(p.unread) == 0 {
		return nil, err
	}
	tasks, _, err := p.loader.Load(p.unread)
	p.unread = p.unread[len(tasks):]
	return tasks, err
}
