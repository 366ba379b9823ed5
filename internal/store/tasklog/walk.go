package tasklog

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/errgroup"

	"salvo/schema"
)

const (
	// windowRows is for all the windows of a walk together, as is windowText.
	windowRows = 1 << 17
	// windowText bounds the lines held in memory. Others are read a second time.
	windowText = 32 << 20
	// longestHeld bounds one held line. A second read costs little beside a longer one.
	longestHeld = 4 << 10
)

// Which says which of a task's rows a Walk visits.
type Which int

// The choices of rows.
const (
	LastRow Which = iota
	AllRows       // in the order of the log
)

// Walk calls fn with the rows of the tasks in ids (nil for all), in id order. It
// sees the log as it was when the call began, and reuses the Result as Scan does.
func (x *Index) Walk(ctx context.Context, ids *roaring.Bitmap, rows Which, fn func(*schema.Result) error) error {
	return x.Search(ctx, ids, rows, Sieve{}, fn)
}

// Search is Walk, but may leave out rows that the sieve does not describe. With
// LastRow, an earlier row never takes the place of one that is left out.
func (x *Index) Search(ctx context.Context, ids *roaring.Bitmap, rows Which, sieve Sieve, fn func(*schema.Result) error) error {
	return withLog(x.path, func(log *logFile) error {
		m, bands, end, err := x.update(log)
		if err != nil {
			return err
		}
		windows := make([]window, readers())
		for i := range windows {
			windows[i] = window{log: log.fork(), ids: ids, sifter: newSifter(sieve, &log.layout), room: windowText / len(windows)}
		}
		// Windows start small and few, for callers that want only one page.
		for first, maxRows, count := 0, 1<<bandBits, 1; first < bands; count = len(windows) {
			if err := ctx.Err(); err != nil {
				return err
			}
			var loading errgroup.Group
			used := 0
			for used < count && first < bands {
				from := first
				next, extents := x.plan(m, from, maxRows, ids)
				if first = next; len(extents) > 0 {
					w := &windows[used]
					loading.Go(func() error { return w.load(from, next, extents, end) })
					used, maxRows = used+1, min(2*maxRows, windowRows/len(windows))
				}
			}
			err := loading.Wait()
			for i := 0; i < used && err == nil; i++ {
				err = windows[i].visit(rows, fn)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// window holds the lines of some adjacent bands. The lines of one task form a
// linked list, from its last line back to its first.
type window struct {
	log    *logFile
	ids    *roaring.Bitmap // nil for all
	sifter *sifter         // nil to keep every line
	room   int             // for text

	newest  []int32 // for each id, 1 + the place of its last line in entries
	entries []entry
	text    []byte

	chain []int32
	spare []byte
	row   schema.Result
}

type entry struct {
	at       int64 // in text if held, and else in the log
	size     int32
	previous int32 // 1 + the place of the same task's line before; 0 for none
	held     bool
}

func (w *window) load(firstBand, endBand int, extents []extent, end int64) error {
	base, count := uint32(firstBand)<<bandBits, (endBand-firstBand)<<bandBits
	w.newest = append(w.newest[:0], make([]int32, count)...)
	w.entries, w.text = w.entries[:0], w.text[:0]
	add := func(line []byte, at int64) error {
		id, ok := w.log.id(line)
		if !ok || id < base || int(id-base) >= count || w.ids != nil && !w.ids.Contains(id) {
			return nil
		}
		// Once a task has a line that passes, its later ones say whether that is its last row.
		if w.sifter != nil && w.newest[id-base] == 0 && !w.sifter.passes(line) {
			return nil
		}
		e := entry{at: at, size: int32(len(line)), previous: w.newest[id-base]}
		if len(line) <= longestHeld && len(w.text)+len(line) <= w.room {
			e.at, e.held = int64(len(w.text)), true
			w.text = append(w.text, line...)
		}
		w.entries = append(w.entries, e)
		w.newest[id-base] = int32(len(w.entries))
		return nil
	}
	for _, e := range extents {
		if _, err := w.log.lines(e.from, min(e.to, end), add); err != nil {
			return err
		}
	}
	return nil
}

func (w *window) visit(rows Which, fn func(*schema.Result) error) error {
	for _, link := range w.newest {
		w.chain = w.chain[:0]
		for ; link != 0; link = w.entries[link-1].previous {
			w.chain = append(w.chain, link-1)
		}
		if rows == AllRows {
			slices.Reverse(w.chain)
		}
		for _, place := range w.chain {
			line, err := w.line(w.entries[place])
			if err != nil {
				return err
			}
			if !w.log.decode(line, &w.row) {
				continue
			}
			if err := fn(&w.row); err != nil {
				return err
			}
			if rows == LastRow {
				break
			}
		}
	}
	return nil
}

func (w *window) line(e entry) ([]byte, error) {
	if e.held {
		return w.text[e.at:][:e.size], nil
	}
	w.spare = slices.Grow(w.spare[:0], int(e.size))[:e.size]
	_, err := w.log.ReadAt(w.spare, e.at)
	return w.spare, err
}
