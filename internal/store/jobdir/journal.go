package jobdir

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// placeEvery is the distance, in bytes, between the frames that a reader can start at.
const placeEvery = 16 << 10

// MaxTasks is the most tasks that one job can hold.
const MaxTasks = math.MaxUint32

// ErrFull means that a job has used all its ids.
var ErrFull = fmt.Errorf("a job holds at most %d tasks", uint64(MaxTasks))

// Journal is the append-only record of every task that the job has accepted,
// in id order. It is why a replay needs no task file, and why a lost store
// loses no task. One goroutine at a time may call CatchUp, CutTail and the methods that
// append. All others may be called beside those, and never wait for their writes.
type Journal struct {
	file    *os.File
	end     atomic.Int64 // of the whole frames
	parents atomic.Bool  // see HasParents

	// Only the appending goroutine uses these.
	barrier  schema.Barrier // for the next added task
	buf      []byte
	children children

	// The appending goroutine may read these without the lock.
	mu       sync.Mutex
	last     uint64
	added    roaring.Bitmap
	barriers Barriers
	tokens   map[Token]uint32 // the first id of each added batch
	places   []place
	synced   int64
	syncedID uint64
	syncing  chan struct{} // closed when the sync that is under way ends; nil if there is none
}

// Barriers holds the ids of the tasks that have a barrier before them.
type Barriers struct {
	All, Checks roaring.Bitmap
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

// IndexedJournal is Journal for a reader that needs more than its frames in order. It reads the whole file.
func (d *Dir) IndexedJournal() (*Journal, error) {
	j, err := d.Journal()
	if err != nil {
		return nil, err
	}
	j.end.Store(0)
	if err := j.CatchUp(); err != nil {
		return nil, errors.Join(err, j.Close())
	}
	return j, nil
}

// WriteJournal opens the journal for appending. The caller holds the lock, and
// calls CatchUp and CutTail before it appends.
func (d *Dir) WriteJournal() (*Journal, error) {
	j, err := d.NewJournal()
	if err != nil {
		return nil, err
	}
	if info, err := j.file.Stat(); err != nil || info.Size() == 0 { // whoever made it may have died before this
		if err := tasklog.SyncDir(j.file.Name()); err != nil {
			return nil, errors.Join(err, j.Close())
		}
	}
	return j, nil
}

// NewJournal is WriteJournal for a caller that will put the file's name on disk, with SaveStart,
// before it appends.
func (d *Dir) NewJournal() (*Journal, error) {
	file, err := d.fence.Open(d.file(journalFile), os.O_RDWR, 0o666)
	if err != nil {
		return nil, err
	}
	return &Journal{file: file}, nil
}

// CatchUp reads what others have appended, as far as its frames are whole.
func (j *Journal) CatchUp() error {
	info, err := j.file.Stat()
	if err != nil {
		return err
	}
	r := j.readerAt(j.end.Swap(info.Size()))
	at := r.at
	frame, err := r.Next()
	for ; err == nil; frame, err = r.Next() {
		j.note(at, &frame)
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

// note adds a frame to the indexes.
func (j *Journal) note(at int64, frame *Frame) {
	if !j.parents.Load() && mentionsParents(frame.body) {
		j.parents.Store(true)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	first := j.last + 1
	if len(j.places) == 0 || at-j.places[len(j.places)-1].at > placeEvery {
		j.places = append(j.places, place{first, at})
	}
	var r record
	for id, rest := first, frame.body; id < first+uint64(frame.Count); id++ {
		if rest = r.read(rest); r.barrier != schema.NoBarrier {
			if j.barriers.All.Add(uint32(id)); r.barrier == schema.BarrierCheck {
				j.barriers.Checks.Add(uint32(id))
			}
		}
	}
	if j.last += uint64(frame.Count); !frame.Added() {
		return
	}
	if j.tokens == nil {
		j.tokens = map[Token]uint32{}
	}
	j.added.AddRange(first, j.last+1)
	j.tokens[frame.Token] = uint32(first)
	j.children.note(at, frame.Token)
	if j.barrier = schema.NoBarrier; frame.Count == 0 && len(frame.body) > 0 {
		j.barrier = schema.Barrier(frame.body[0])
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
	at := j.end.Add(int64(len(j.buf))) - int64(len(j.buf))
	j.note(at, &Frame{First: first, Count: len(lines), Token: token, body: j.buf[headerSize:]})
	return first, nil
}

// Sync puts all that was appended on disk. Calls that come during one sync share the next.
func (j *Journal) Sync() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	wanted := j.end.Load()
	for j.synced < wanted && j.syncing != nil {
		ended := j.syncing
		j.mu.Unlock()
		<-ended
		j.mu.Lock()
	}
	if j.synced >= wanted {
		return nil
	}
	last, end := j.last, j.end.Load()
	j.syncing = make(chan struct{})
	j.mu.Unlock()
	err := j.file.Sync()
	j.mu.Lock()
	close(j.syncing)
	if j.syncing = nil; err == nil {
		j.synced, j.syncedID = end, last
	}
	return err
}

// SyncThrough is Sync, unless the task with this id is on disk already.
func (j *Journal) SyncThrough(id uint64) error {
	j.mu.Lock()
	safe := id <= j.syncedID
	j.mu.Unlock()
	if safe {
		return nil
	}
	return j.Sync()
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

// Barriers returns copies of the sets of tasks that were accepted with a barrier before them.
func (j *Journal) Barriers() *Barriers {
	j.mu.Lock()
	defer j.mu.Unlock()
	return &Barriers{All: *j.barriers.All.Clone(), Checks: *j.barriers.Checks.Clone()}
}

// HasParents reports whether some task may have depends-on= or depends-on-end=.
func (j *Journal) HasParents() bool { return j.parents.Load() }

// Linked reports whether some task may depend on another, by an option or a barrier.
func (j *Journal) Linked() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.HasParents() || !j.barriers.All.IsEmpty()
}

// PendingBarrier returns the barrier that the next added task will have before it. Only the appending
// goroutine may call it.
func (j *Journal) PendingBarrier() schema.Barrier { return j.barrier }

// Find returns the first id of the batch with that token, or 0.
func (j *Journal) Find(token Token) uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return uint64(j.tokens[token])
}

// Check fails if the file has lost what was appended.
func (j *Journal) Check() error { return tasklog.Holds(j.file, j.end.Load()) }

// Close closes the file.
func (j *Journal) Close() error { return j.file.Close() }
