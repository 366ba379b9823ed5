package names

import (
	"bufio"
	"encoding/binary"
	"errors"
	"os"
	"sort"
	"strings"
)

const (
	minBlockBytes = 1 << 10
	// markBytes bounds the memory of one run's marks. A larger run has larger blocks.
	markBytes = 2 << 20
	// markOverhead is what a mark takes beside the bytes of its key.
	markOverhead = 32
	// An entry on disk is the length of its key, its value, and the key.
	headerBytes = 4 + 8
)

// run is a file of entries, sorted by key, that never changes.
type run struct {
	file         *os.File
	count, bytes int    // of its keys
	tier         int    // how many merges its entries have been through
	marks        []mark // one for each block, and a last one with the last key and the file's size
	filter       filter // nil in a table that is only scanned

	// The block that was read last is kept, since tasks mostly name their parents in order.
	cached int
	block  []entry
	buf    []byte
}

// mark gives the first key of a block, and where the block starts.
type mark struct {
	key    string
	offset int64
}

// runWriter makes a run from entries that come in order.
type runWriter struct {
	run
	out             *bufio.Writer
	blockBytes      int64
	offset, nextCut int64
	last            string
}

// newRunWriter starts a run of count keys, which take the given bytes together.
func newRunWriter(count, bytes int, filtered bool) (*runWriter, error) {
	file, err := os.CreateTemp("", "salvo-names-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	w := &runWriter{run: run{file: file, count: count, bytes: bytes, cached: -1}, out: bufio.NewWriterSize(file, 64<<10)}
	blocks := markBytes/(markOverhead+bytes/count) + 1
	w.blockBytes = int64(max(minBlockBytes, (bytes+count*headerBytes)/blocks))
	if filtered {
		w.filter = newFilter(count)
	}
	return w, nil
}

func (w *runWriter) add(e entry) {
	if w.offset >= w.nextCut {
		w.marks, w.nextCut = append(w.marks, mark{strings.Clone(e.key), w.offset}), w.offset+w.blockBytes
	}
	if w.filter != nil {
		w.filter.add(hashOf(e.key))
	}
	record := binary.LittleEndian.AppendUint32(w.out.AvailableBuffer(), uint32(len(e.key)))
	record = append(binary.LittleEndian.AppendUint64(record, e.value), e.key...)
	_, _ = w.out.Write(record) // finish reports it
	w.offset, w.last = w.offset+int64(len(record)), e.key
}

func (w *runWriter) finish() (*run, error) {
	if err := w.out.Flush(); err != nil {
		return nil, errors.Join(err, w.file.Close())
	}
	done := w.run
	done.marks = append(done.marks, mark{strings.Clone(w.last), w.offset})
	return &done, nil
}

func (r *run) blocks() int { return len(r.marks) - 1 }

// read returns the entries of a block. The slice is valid until the next call.
func (r *run) read(block int) ([]entry, error) {
	if block == r.cached {
		return r.block, nil
	}
	size := int(r.marks[block+1].offset - r.marks[block].offset)
	if cap(r.buf) < size {
		r.buf = make([]byte, 2*size)
	}
	data := r.buf[:size]
	if _, err := r.file.ReadAt(data, r.marks[block].offset); err != nil {
		return nil, err
	}
	r.cached, r.block = block, r.block[:0]
	for text, at := string(data), 0; at < size; {
		end := at + headerBytes + int(binary.LittleEndian.Uint32(data[at:]))
		r.block, at = append(r.block, entry{text[at+headerBytes : end], binary.LittleEndian.Uint64(data[at+4:])}), end
	}
	return r.block, nil
}

// blockOf returns the first block that may hold key or a greater one.
func (r *run) blockOf(key string) int {
	if c := r.cached; c >= 0 && r.marks[c].key < key && key <= r.marks[c+1].key {
		return c
	}
	return sort.Search(r.blocks()-1, func(i int) bool { return r.marks[i+1].key >= key })
}

// overlaps reports whether the run's keys reach into the range from one key to another.
func (r *run) overlaps(from, to string) bool {
	return r.marks[0].key <= to && from <= r.marks[r.blocks()].key
}

// scan is like that of recent, but goes back only within a block.
func (r *run) scan(from string, back int, visit func(entry) bool) error {
	first := r.blockOf(from)
	for block := first; block < r.blocks(); block++ {
		entries, err := r.read(block)
		if err != nil {
			return err
		}
		if block == first {
			at := sort.Search(len(entries), func(i int) bool { return entries[i].key >= from })
			entries = entries[max(at-back, 0):]
		}
		for _, e := range entries {
			if !visit(e) {
				return nil
			}
		}
	}
	return nil
}

// estimate returns about how many keys lie between from and to.
func (r *run) estimate(from, to string) int {
	return (r.blockOf(to) - r.blockOf(from)) * (r.count/r.blocks() + 1)
}

// mergeInto gives w the entries of some runs, in order.
func mergeInto(w *runWriter, runs []*run) (err error) {
	type cursor struct {
		*run
		next int // the block after that of rest
		rest []entry
	}
	cursors := make([]cursor, len(runs))
	for i, r := range runs {
		cursors[i].run = r
	}
	for {
		var least *cursor
		for i := range cursors {
			c := &cursors[i]
			if len(c.rest) == 0 && c.next < c.blocks() {
				if c.rest, err = c.read(c.next); err != nil {
					return err
				}
				c.next++
			}
			if len(c.rest) > 0 && (least == nil || c.rest[0].key < least.rest[0].key) {
				least = c
			}
		}
		if least == nil {
			return nil
		}
		w.add(least.rest[0])
		least.rest = least.rest[1:]
	}
}
