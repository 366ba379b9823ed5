package jobdir

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// placeEvery is the distance, in bytes, between the frames that a reader can start at.
const placeEvery = 1 << 20

// MaxTasks is the most tasks that one job can hold.
const MaxTasks = math.MaxUint32

// MaxBacklog is how many added tasks may wait before a pipe that adds more is
// held back.
const MaxBacklog = 1 << 20

// ErrFull means that a job has used all its ids.
var ErrFull = fmt.Errorf("a job holds at most %d tasks", uint64(MaxTasks))

// Journal is the append-only record of every task that the job has accepted,
// in id order. It is why a replay needs no task file, and why a lost store
// loses no task. It is safe for concurrent use.
type Journal struct {
	file *os.File
	end  atomic.Int64 // of the whole frames

	mu      sync.Mutex
	last    uint64
	added   roaring.Bitmap
	places  []place
	barrier schema.Barrier // for the next added task
	synced  int64
	buf     []byte
}

// place is where a frame starts.
type place struct {
	first uint64
	at    int64
}

// Journal opens the journal for reading, as far as it is written now.
func (d *Dir) Journal() (*Journal, error) {
	file, err := os.Open(d.file(journalFile))
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	j := &Journal{file: file}
	j.end.Store(info.Size())
	return j, nil
}

// WriteJournal opens the journal for appending. The caller holds the lock, and
// calls CatchUp and CutTail before it appends.
func (d *Dir) WriteJournal() (*Journal, error) {
	file, err := os.OpenFile(d.file(journalFile), os.O_RDWR|os.O_CREATE, 0o666)
	return &Journal{file: file}, err
}

// CatchUp reads what others have appended, as far as its frames are whole.
func (j *Journal) CatchUp() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	info, err := j.file.Stat()
	if err != nil {
		return err
	}
	r := j.readerAt(j.end.Swap(info.Size()))
	at := r.at
	frame, err := r.Next()
	for ; err == nil; frame, err = r.Next() {
		j.note(at, frame.Count, frame.Token, frame.body)
		at = r.at
	}
	if j.end.Store(at); errors.Is(err, io.EOF) || errors.Is(err, errFrame) {
		return nil
	}
	return err
}

// CutTail cuts off a torn last frame, after CatchUp. The journal must reach to
// the id atLeast: it is synced before any row is written, so a shorter one was
// damaged later, and its ids can no longer be trusted.
func (j *Journal) CutTail(atLeast uint64) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	info, err := j.file.Stat()
	switch end := j.end.Load(); {
	case err != nil:
		return err
	case j.last < atLeast || j.readerAt(end).wholeFrameFollows(info.Size()):
		return fmt.Errorf("%s is damaged after task %d: restore it, or start over with --fresh", j.file.Name(), j.last)
	case end < info.Size():
		return j.file.Truncate(end)
	}
	return nil
}

func (j *Journal) note(at int64, count int, token Token, body []byte) {
	first := j.last + 1
	if len(j.places) == 0 || at-j.places[len(j.places)-1].at > placeEvery {
		j.places = append(j.places, place{first, at})
	}
	if j.last += uint64(count); token != (Token{}) {
		j.added.AddRange(first, j.last+1)
		if j.barrier = schema.NoBarrier; count == 0 && len(body) > 0 {
			j.barrier = schema.Barrier(body[0])
		}
	}
}

// Append gives the tasks the next ids and returns the first. They survive a
// power cut only after Sync.
func (j *Journal) Append(lines []schema.Line, token Token) (uint64, error) {
	return j.append(lines, token, schema.NoBarrier)
}

// AppendBatch is Append for added tasks. A batch with none puts its barrier before
// the next that is added.
func (j *Journal) AppendBatch(b *schema.Batch) (uint64, error) {
	return j.append(b.Lines, b.Token, b.Barrier)
}

func (j *Journal) append(lines []schema.Line, token Token, barrier schema.Barrier) (uint64, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if token != (Token{}) {
		barrier = max(barrier, j.barrier)
	}
	first := j.last + 1
	if j.last+uint64(len(lines)) > MaxTasks {
		return 0, ErrFull
	}
	j.buf = appendFrame(j.buf[:0], first, token, lines, barrier)
	if len(j.buf) > maxBody {
		return 0, fmt.Errorf("a batch of tasks holds at most %d bytes", maxBody)
	}
	if _, err := j.file.WriteAt(j.buf, j.end.Load()); err != nil {
		return 0, errors.Join(err, j.file.Truncate(j.end.Load()))
	}
	j.note(j.end.Load(), len(lines), token, j.buf[headerSize:])
	j.end.Add(int64(len(j.buf)))
	return first, nil
}

// Sync puts all that was appended on disk.
func (j *Journal) Sync() error {
	j.mu.Lock()
	end, synced := j.end.Load(), j.synced
	j.mu.Unlock()
	if end == synced {
		return nil
	}
	if err := j.file.Sync(); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.synced = max(j.synced, end)
	return nil
}

// Count returns the last id given, and how many of the tasks were added.
func (j *Journal) Count() (last, added uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.last, j.added.GetCardinality()
}

// IDs returns new sets of the tasks that came from the job's input, and of
// those that were added.
func (j *Journal) IDs() (input, added *roaring.Bitmap) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return roaring.Flip(&j.added, 1, j.last+1), j.added.Clone()
}

// Find returns the first id of the batch with that token, or 0.
func (j *Journal) Find(token Token) (uint64, error) {
	for r := j.Reader(); ; {
		switch frame, err := r.Next(); {
		case errors.Is(err, io.EOF):
			return 0, nil
		case err != nil || frame.Token == token:
			return frame.First, err
		}
	}
}

// Check fails if the file has lost what was appended.
func (j *Journal) Check() error { return tasklog.Holds(j.file, j.end.Load()) }

// Close closes the file.
func (j *Journal) Close() error { return j.file.Close() }

// Reader reads a journal's frames in id order.
type Reader struct {
	journal *Journal
	in      *bufio.Reader
	at      int64 // of the next frame
	buf     []byte
}

// Reader starts at the first frame.
func (j *Journal) Reader() *Reader { return j.readerAt(0) }

// ReaderNear starts at the frame that holds id, or at one shortly before.
func (j *Journal) ReaderNear(id uint64) *Reader {
	j.mu.Lock()
	defer j.mu.Unlock()
	var at int64
	if after := sort.Search(len(j.places), func(i int) bool { return j.places[i].first > id }); after > 0 {
		at = j.places[after-1].at
	}
	return j.readerAt(at)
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
