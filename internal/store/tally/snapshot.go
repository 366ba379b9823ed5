package tally

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/vmihailenco/msgpack/v5"

	"salvo/internal/store/fence"
	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// snapshotVersion seeds the checksum, so a snapshot of another version reads as
// damaged, and the log is read afresh.
const snapshotVersion = 1

// Files names the files of one job.
type Files struct {
	Log, Pack  string
	Summary    string       // the snapshot
	Settings   string       // exists once the job has started
	AcceptLoss string       // made by a user, to let one start go on without the log or the pack
	Blank      bool         // the holder knows that none of the files exists
	Fence      *fence.Fence // of the holder of the job's lock; nil for a reader
}

// snapshot is a tally with the part of the log that it covers. In its file a
// checksum follows it. It is only a cache: the log has the last word.
type snapshot struct {
	Mark  tasklog.Mark
	State state `msgpack:"Folded"` // its name in the snapshots of format 1
}

// Load returns the tally of a log, live or not, and changes no file. It reads
// only the rows after the snapshot, unless that is missing or stale.
func Load(files Files, scope Scope) (*Tally, error) {
	s := readSnapshot(files.Summary)
	t := s.tally(scope)
	add := func(r *schema.Result) error {
		t.Add(r)
		return nil
	}
	_, err := tasklog.ScanAfter(files.Log, s.Mark, add)
	if errors.Is(err, tasklog.ErrRewritten) {
		t = New(scope)
		_, err = tasklog.Scan(files.Log, 0, add)
	}
	if err == nil && t.Rows() == 0 {
		err = files.CheckLog()
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

// Recover repairs a log, and returns its tally and a writer at its end. Only
// the holder of the job's lock may call it, after CheckLog and CheckPack. It
// trusts the snapshot only after checking every byte that it covers.
func Recover(files Files, scope Scope) (*Tally, *tasklog.Writer, tasklog.Damage, error) {
	if files.Blank {
		w, err := tasklog.Create(files.Fence, files.Log, files.Pack)
		return New(scope), w, tasklog.Damage{}, err
	}
	s := readSnapshot(files.Summary)
	rowsBefore := s.Mark.Rows
	if !s.Mark.Intact(files.Log, files.Pack) {
		s = snapshot{}
	}
	if s.Mark.Offset == 0 {
		_ = files.Fence.Remove(files.Summary) // Load's quick check might still accept it
	}
	t := s.tally(scope)
	w, damage, err := tasklog.Recover(files.Fence, files.Log, files.Pack, s.Mark, t.Add)
	if err != nil {
		return nil, nil, damage, err
	}
	if !damage.Found() && rowsBefore > damage.Kept {
		damage.Vanished = rowsBefore - damage.Kept
	}
	_ = files.Fence.Remove(files.AcceptLoss) // it is for this loss, not for a later one
	return t, w, damage, nil
}

// readSnapshot returns the zero snapshot, that of no log, for a file that is
// missing or damaged.
func readSnapshot(path string) (s snapshot) {
	data, err := os.ReadFile(path)
	end := len(data) - crc32.Size
	if err != nil || end < 0 || binary.BigEndian.Uint32(data[end:]) != checksum(data[:end]) ||
		msgpack.Unmarshal(data[:end], &s) != nil {
		return snapshot{}
	}
	return s
}

func (s *snapshot) tally(scope Scope) *Tally {
	if s.Mark.Offset == 0 {
		return New(scope)
	}
	return restore(s.State, scope)
}

// Snapshot is an encoded tally. It shares no memory with the tally, so it can be
// saved after the lock that guards the tally has been released.
type Snapshot []byte

// Snapshot encodes the tally, which must hold exactly the rows up to mark. It
// does no I/O.
func (t *Tally) Snapshot(mark tasklog.Mark) (Snapshot, error) {
	f := &t.state
	if mark.Rows != f.Rows {
		return nil, fmt.Errorf("summing up the task log: the tally has %d rows and the log %d", f.Rows, mark.Rows)
	}
	for _, ids := range slices.Concat([]*roaring.Bitmap{f.Final, f.Failed, f.Open}, f.Attempts, f.Retries, f.Replays, f.Memory, f.Causes) {
		ids.RunOptimize()
	}
	data, err := msgpack.Marshal(&snapshot{Mark: mark, State: *f})
	if err != nil {
		return nil, fmt.Errorf("summing up the task log: %w", err)
	}
	return binary.BigEndian.AppendUint32(data, checksum(data)), nil
}

// Save replaces the file at path. Calls for one path must not overlap. The file
// is not synced: losing it costs only time.
func (s Snapshot) Save(f *fence.Fence, path string) error {
	return f.Replace(fence.File{Path: path, Data: s, Unsynced: true})
}

func checksum(data []byte) uint32 { return crc32.Update(snapshotVersion, crc32.IEEETable, data) }
