package terminal

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// maxRemembered bounds the waiting tasks whose place in the pack is kept in
// memory. The others take a bit each, and are looked up in the log in their turn.
const maxRemembered = 1 << 16

// sorter prints output in id order.
type sorter struct {
	rows    *logTail
	printer *printer
	index   *tasklog.Index
	skip    func(id uint64) bool

	next    uint64          // all lower ids have ended or are skipped
	waiting *roaring.Bitmap // tasks that have ended and are not printed yet
	places  map[uint32]outputPlace
	lookUp  *roaring.Bitmap // those of waiting that may have output, but have no entry in places
}

// newSorter returns a sorter that starts with the earlier tasks waiting.
func newSorter(cfg FollowConfig, rows *logTail, p *printer, earlier *roaring.Bitmap) *sorter {
	s := &sorter{
		rows: rows, printer: p, index: tasklog.NewIndex(cfg.Log, 0), skip: cfg.Skip,
		next: 1, waiting: earlier, places: map[uint32]outputPlace{}, lookUp: earlier.Clone(),
	}
	if s.skip == nil {
		s.skip = func(uint64) bool { return false }
	}
	return s
}

// catchUp prints all whose turn has come, and at the end all the rest too.
func (s *sorter) catchUp(atEnd bool) error {
	if err := s.rows.read(s.hold); err != nil {
		return err
	}
	if atEnd {
		return s.release(roaring.MaxRange)
	}
	for !s.waiting.IsEmpty() {
		highest := uint64(s.waiting.Maximum())
		for s.next <= highest && (s.waiting.Contains(uint32(s.next)) || s.skip(s.next)) {
			s.next++
		}
		if uint64(s.waiting.Minimum()) >= s.next {
			break
		}
		// A task may have been skipped because it ended after the last read.
		if err := s.rows.read(s.hold); err != nil {
			return err
		}
		if err := s.release(s.next); err != nil {
			return err
		}
		if err := s.printer.stdout.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func (s *sorter) hold(r *schema.Result) error {
	id := uint32(r.ID)
	if !s.waiting.CheckedAdd(id) { // replayed while it waited: the last attempt stands
		delete(s.places, id)
		s.lookUp.Remove(id)
	}
	switch {
	case r.StdoutBytes+r.StderrBytes == 0:
	case len(s.places) < maxRemembered:
		s.places[id] = placeOf(r)
	default:
		s.lookUp.Add(id)
	}
	return nil
}

// release prints the waiting tasks below end.
func (s *sorter) release(end uint64) error {
	due := s.waiting.Iterator()
	printBelow := func(end uint64) error {
		for due.HasNext() && uint64(due.PeekNext()) < end {
			id := due.Next()
			if out, ok := s.places[id]; ok {
				delete(s.places, id)
				if err := s.printer.print(out); err != nil {
					return err
				}
			}
		}
		return nil
	}
	if err := s.lookUpBelow(end, func(id uint64, out outputPlace) error {
		if err := printBelow(id); err != nil {
			return err
		}
		return s.printer.print(out)
	}); err != nil {
		return err
	}
	if err := printBelow(end); err != nil {
		return err
	}
	s.waiting.RemoveRange(0, end)
	s.lookUp.RemoveRange(0, end)
	return nil
}

// lookUpBelow finds the last final row of each task of lookUp below end.
func (s *sorter) lookUpBelow(end uint64, fn func(id uint64, out outputPlace) error) error {
	if s.lookUp.IsEmpty() || uint64(s.lookUp.Minimum()) >= end {
		return nil
	}
	ids := s.lookUp.Clone()
	ids.RemoveRange(end, roaring.MaxRange)
	return lastPlaces(s.printer.ctx, s.index, ids, fn)
}

// lastPlaces calls fn with the output of each task's last final row, in id order.
func lastPlaces(ctx context.Context, index *tasklog.Index, ids *roaring.Bitmap, fn func(id uint64, out outputPlace) error) error {
	var id uint64
	var out outputPlace
	err := index.Walk(ctx, ids, tasklog.AllRows, func(r *schema.Result) (err error) {
		if !r.Final {
			return nil
		}
		if id != r.ID && id != 0 {
			err = fn(id, out)
		}
		id, out = r.ID, placeOf(r)
		return err
	})
	if err != nil || id == 0 {
		return err
	}
	return fn(id, out)
}
