package tasklog

import (
	"bytes"
	"io/fs"
	"os"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/errgroup"
)

const (
	// The index splits ids into bands of 1<<bandBits, and the log into blocks of
	// whole lines. It records which blocks have rows of each band. A log is nearly
	// sorted by id, so a walk reads only a few blocks for each band.
	bandBits     = 14
	minBlockSize = 16 << 10
	maxBlocks    = 1 << 16 // blocks grow with the log, to keep near this many
	minPartSize  = 1 << 20 // of what one goroutine indexes
)

// Index reads a log in id order, in bounded memory. It is built by the first
// Walk and extended by each later one, and is safe for concurrent use.
type Index struct {
	path string
	from int64

	mu      sync.Mutex // guards current and its content
	current *blockMap
}

// blockMap is the index of one file. A repair replaces the file, and so the map.
type blockMap struct {
	file   fs.FileInfo
	starts []int64 // of the blocks
	end    int64
	last   Mark // checks the bytes before end, to notice a file that was changed in place
	bands  []band
}

type band struct {
	rows   int
	blocks *roaring.Bitmap // nil if there are no rows
}

// extent is a stretch of whole lines.
type extent struct{ from, to int64 }

// NewIndex returns an index of the rows from a row boundary on (0 for all).
func NewIndex(path string, from int64) *Index { return &Index{path: path, from: from} }

// update indexes the lines that log has gained, and returns the map with the
// part of it that log covers.
func (x *Index) update(log *logFile) (m *blockMap, bands int, end int64, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.current == nil || !os.SameFile(x.current.file, log.info) || !x.current.last.endsIn(log) {
		x.current = &blockMap{file: log.info, end: max(x.from, log.start)}
	}
	m = x.current
	// The first part extends m itself, and so its last block.
	parts, starts := []*blockMap{m}, log.split(m.end)
	for _, start := range starts {
		parts = append(parts, &blockMap{end: start})
	}
	var reading errgroup.Group
	for i, to := range append(starts, log.info.Size()) {
		reading.Go(func() error { return parts[i].extend(log.fork(), to) })
	}
	if err = reading.Wait(); err == nil {
		for _, part := range parts[1:] {
			m.join(part)
		}
		m.last, err = tailMark(log, m.end)
	}
	if err != nil {
		x.current = nil
	}
	return m, len(m.bands), m.end, err
}

// split returns the starts of lines that divide the rest of the log among the readers.
// It returns fewer where it cannot read.
func (f *logFile) split(from int64) (starts []int64) {
	rest := f.info.Size() - from
	count := min(int64(readers()), rest/minPartSize)
	for part := int64(1); part < count; part++ {
		at := from + rest*part/count
		block := make([]byte, minBlockSize)
		n, _ := f.ReadAt(block, at)
		if i := bytes.IndexByte(block[:n], '\n'); i >= 0 {
			starts = append(starts, at+int64(i)+1)
		}
	}
	return starts
}

// extend indexes the lines from the map's end that end before to.
func (m *blockMap) extend(log *logFile, to int64) (err error) {
	blockSize := max(minBlockSize, log.info.Size()/maxBlocks)
	noted := -1 // the band that the current block was last added to
	m.end, err = log.lines(m.end, to, func(line []byte, at int64) error {
		if len(m.starts) == 0 || at-m.starts[len(m.starts)-1] >= blockSize {
			m.starts, noted = append(m.starts, at), -1
		}
		id, ok := log.id(line)
		if !ok {
			return nil
		}
		b := int(id >> bandBits)
		if b != noted {
			m.band(b).blocks.AddInt(len(m.starts) - 1)
			noted = b
		}
		m.bands[b].rows++
		return nil
	})
	return err
}

// join appends the map of the lines that follow.
func (m *blockMap) join(next *blockMap) {
	for b, from := range next.bands {
		if from.rows > 0 {
			to := m.band(b)
			to.blocks.Or(roaring.AddOffset(from.blocks, uint32(len(m.starts))))
			to.rows += from.rows
		}
	}
	m.starts, m.end = append(m.starts, next.starts...), next.end
}

// band returns a band that is about to gain rows.
func (m *blockMap) band(b int) *band {
	if b >= len(m.bands) {
		m.bands = append(m.bands, make([]band, b+1-len(m.bands))...)
	}
	if m.bands[b].blocks == nil {
		m.bands[b].blocks = roaring.New()
	}
	return &m.bands[b]
}

// plan takes bands from first on, until they have about maxRows rows. It returns
// the band after them and the extents that hold those with one of ids (nil for all).
func (x *Index) plan(m *blockMap, first, maxRows int, ids *roaring.Bitmap) (next int, extents []extent) {
	x.mu.Lock()
	defer x.mu.Unlock()
	blocks, rows := roaring.New(), 0
	for next = first; next < len(m.bands) && (next-first)<<bandBits < maxRows; next++ {
		b, low := m.bands[next], uint64(next)<<bandBits
		if b.rows == 0 || ids != nil && !ids.IntersectsWithInterval(low, low+1<<bandBits) {
			continue
		}
		if rows > 0 && rows+b.rows > maxRows {
			break
		}
		rows += b.rows
		blocks.Or(b.blocks)
	}
	for block := range roaring.Values(blocks) {
		e := extent{m.starts[block], m.end}
		if int(block)+1 < len(m.starts) {
			e.to = m.starts[block+1]
		}
		if n := len(extents); n > 0 && extents[n-1].to == e.from {
			extents[n-1].to = e.to
		} else {
			extents = append(extents, e)
		}
	}
	return next, extents
}
