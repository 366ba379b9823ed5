package intake

import (
	"cmp"
	"hash/maphash"
	"math/bits"
	"slices"
	"sort"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/input/taskfile"
	"salvo/internal/store/jobdir"
	"salvo/schema"
)

// known is the part of the input that earlier starts put in the journal.
type known struct {
	journal *jobdir.Journal
	ids     *roaring.Bitmap
	seed    maphash.Seed
	// table is built only if the input no longer follows the journal line by line.
	table func() ([]entry, error)
}

// entry stands for one known task, in 12 bytes.
type entry struct{ high, low, id uint32 }

func (e entry) hash() uint64 { return uint64(e.high)<<32 | uint64(e.low) }

func newKnown(journal *jobdir.Journal, ids *roaring.Bitmap) *known {
	k := &known{journal: journal, ids: ids, seed: maphash.MakeSeed()}
	k.table = sync.OnceValues(func() ([]entry, error) {
		table := make([]entry, 0, ids.GetCardinality())
		for c := k.cursor(); len(table) < cap(table); c.skip() {
			line, err := c.peek()
			if err != nil {
				return nil, err
			}
			hash := k.hash(line)
			table = append(table, entry{uint32(hash >> 32), uint32(hash), c.id()})
		}
		slices.SortFunc(table, func(a, b entry) int {
			if a.hash() != b.hash() {
				return cmp.Compare(a.hash(), b.hash())
			}
			return cmp.Compare(a.id, b.id)
		})
		return table, nil
	})
	return k
}

func (k *known) hash(line *schema.Line) uint64 {
	if line.Fault != "" {
		return ^maphash.String(k.seed, line.Text)
	}
	return maphash.String(k.seed, line.Text)
}

// matcher finds, for each line of today's input, the known task with the same
// text and occurrence.
type matcher struct {
	known  *known
	cursor *cursor // nil once the input has left the journal's order
	left   uint64  // known tasks that no line has matched
	seen   *roaring.Bitmap

	lines    uint64
	fresh    uint64 // lines that are no known task
	reshaped bool   // the order or the barriers are not the journal's
	inserted bool   // a new line stands before a known task, so the edit did more than append
}

func (k *known) matcher() *matcher {
	return &matcher{known: k, cursor: k.cursor(), left: k.ids.GetCardinality(), seen: roaring.New()}
}

// EachKnown reads a source line by line, and gives visit each line that is a task of the journal.
// An input that cannot be read is left for the job's own reader to report.
func EachKnown(journal *jobdir.Journal, source taskfile.Source, visit func(id uint32, line schema.Line) error) (err error) {
	ids, _ := journal.IDs()
	line, id := make([]schema.Line, 1), []uint32(nil)
	for m := newKnown(journal, ids).matcher(); m.left > 0 && err == nil; {
		if n, _ := source.Read(line); n == 0 {
			break
		}
		if id, err = m.match(id[:0], line); err == nil && id[0] > 0 {
			err = visit(id[0], line[0])
		}
	}
	return err
}

// match appends the id of each line to ids, or 0 for a new task.
func (m *matcher) match(ids []uint32, lines []schema.Line) ([]uint32, error) {
	m.lines += uint64(len(lines))
	start := len(ids)
	for ; len(lines) > 0 && m.left > 0 && m.cursor != nil; m.left-- {
		old, err := m.cursor.peek()
		if err != nil {
			return nil, err
		}
		if old.Text != lines[0].Text || (old.Fault == "") != (lines[0].Fault == "") {
			m.cursor, m.reshaped = nil, true
			break
		}
		m.reshaped = m.reshaped || old.Barrier != lines[0].Barrier
		ids, lines = append(ids, m.cursor.id()), lines[1:]
		m.cursor.skip()
	}
	addAscending(m.seen, ids[start:])
	for i := range lines {
		id, err := m.lookUp(&lines[i])
		if err != nil {
			return nil, err
		}
		if ids = append(ids, id); id == 0 {
			m.fresh++
		}
	}
	return ids, nil
}

func (m *matcher) lookUp(line *schema.Line) (uint32, error) {
	if m.left == 0 {
		return 0, nil
	}
	table, err := m.known.table()
	if err != nil {
		return 0, err
	}
	// Of the entries with one text, those that are taken come first.
	hash := m.known.hash(line)
	guess := evenPlace(hash, len(table))
	guess += guess - evenPlace(table[guess].hash(), len(table)) // correct the guess by how far off the entry found there is
	i := searchNear(len(table), guess, func(i int) bool {
		return table[i].hash() > hash || table[i].hash() == hash && !m.seen.Contains(table[i].id)
	})
	if i == len(table) || table[i].hash() != hash {
		return 0, nil
	}
	m.seen.Add(table[i].id)
	m.left, m.inserted = m.left-1, m.inserted || m.fresh > 0
	return table[i].id, nil
}

// evenPlace returns where a hash would stand among n that are spread evenly.
func evenPlace(hash uint64, n int) int {
	place, _ := bits.Mul64(hash, uint64(n))
	return int(place)
}

// searchNear is sort.Search for an answer that is likely to lie near a guess.
func searchNear(n, guess int, reached func(int) bool) int {
	low := min(max(guess, 0), n)
	high := low
	for step := 16; low > 0 && reached(low-1); step *= 2 {
		low, high = max(low-step, 0), low-1
	}
	for step := 16; high < n && !reached(high); step *= 2 {
		low, high = high+1, min(high+step, n)
	}
	return low + sort.Search(high-low, func(i int) bool { return reached(low + i) })
}

// addAscending adds distinct ids in rising order, as one range if they are one.
func addAscending(set *roaring.Bitmap, ids []uint32) {
	if n := len(ids); n > 0 && int(ids[n-1]-ids[0]) == n-1 {
		set.AddRange(uint64(ids[0]), uint64(ids[n-1])+1)
		return
	}
	set.AddMany(ids)
}
