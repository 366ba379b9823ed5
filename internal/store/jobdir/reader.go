package jobdir

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"sort"
)

// Reader reads a journal's frames in id order.
type Reader struct {
	journal *Journal
	in      *bufio.Reader
	at      int64 // of the next frame
	buf     []byte
}

// Reader starts at the first frame.
func (j *Journal) Reader() *Reader { return j.readerAt(0) }

// placeOf returns where the frame that holds id starts, or one shortly before it.
func (j *Journal) placeOf(id uint64) int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	if after := sort.Search(len(j.places), func(i int) bool { return j.places[i].first > id }); after > 0 {
		return j.places[after-1].at
	}
	return 0
}

func (j *Journal) readerAt(at int64) *Reader {
	return &Reader{journal: j, at: at, in: bufio.NewReaderSize(&tail{j, at}, 16<<10)}
}

// Next returns the next frame, or io.EOF. More may follow an Append.
func (r *Reader) Next() (Frame, error) {
	left := r.journal.end.Load() - r.at
	if left < headerSize {
		return Frame{}, io.EOF
	}
	header, err := r.in.Peek(headerSize)
	if err != nil {
		return Frame{}, err
	}
	size := headerSize + bodySize(header)
	if size > maxBody {
		return Frame{}, r.damaged()
	} else if int64(size) > left {
		return Frame{}, io.EOF
	}
	r.buf = slices.Grow(r.buf[:0], size)[:size]
	if _, err := io.ReadFull(r.in, r.buf); err != nil {
		return Frame{}, err
	}
	frame, err := parseFrame(r.buf)
	if err != nil {
		return Frame{}, r.damaged()
	}
	r.at += int64(size)
	return frame, nil
}

func (r *Reader) damaged() error {
	return fmt.Errorf("%s is damaged at byte %d: %w", r.journal.file.Name(), r.at, errFrame)
}

// wholeFrameFollows tells damage in the middle, past which accepted tasks
// remain, from a tail that a crash tore.
func (r *Reader) wholeFrameFollows(size int64) bool {
	rest := make([]byte, min(size-r.at, maxBody))
	n, _ := r.journal.file.ReadAt(rest, r.at) // a short read only shortens the search
	for rest = rest[:n]; len(rest) > headerSize; rest = rest[1:] {
		if end := headerSize + bodySize(rest); end > headerSize && end <= len(rest) {
			if frame, err := parseFrame(rest[:end]); err == nil && frame.Added() {
				return true
			}
		}
	}
	return false
}

// tail reads a journal's bytes up to its current end.
type tail struct {
	journal *Journal
	at      int64
}

func (t *tail) Read(p []byte) (int, error) {
	p = p[:max(0, min(int64(len(p)), t.journal.end.Load()-t.at))]
	if len(p) == 0 {
		return 0, io.EOF
	}
	n, err := t.journal.file.ReadAt(p, t.at)
	t.at += int64(n)
	return n, err
}

func (r *Reader) moveTo(at int64) {
	r.at = at
	r.in.Reset(&tail{r.journal, at})
}
