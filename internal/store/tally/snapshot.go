package tally

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/vmihailenco/msgpack/v5"

	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// snapshotVersion seeds the checksum, so a snapshot of another version reads as
// damaged, and the log is folded afresh.
const snapshotVersion = 1

// Files names the files of one job.
type Files struct {
	Log, Pack string
	Summary   string // the snapshot
}

// snapshot is a tally with the part of the log that it covers. In its file a
// checksum follows it. It is only a cache: the log has the last word.
type snapshot struct {
	Mark   tasklog.Mark
	Folded folded
}

// Load returns the tally of a log, live or not, and changes no file. It reads
// only the rows after the snapshot, unless that is missing or stale.
func Load(files Files, scope Scope) (*Tally, error) {
	t, mark := fromSnapshot(files.Summary, scope, func(m tasklog.Mark) bool { return m.Plausible(files.Log) })
	_, err := tasklog.Scan(files.Log, mark.Offset, func(r *schema.Result) error {
		t.Add(r)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading the task log: %w", err)
	}
	return t, nil
}

// Recover repairs a log, and returns its tally and a writer at its end. Only
// the holder of the job's lock may call it. It trusts the snapshot only after
// checking every byte that it covers.
func Recover(files Files, scope Scope) (*Tally, *tasklog.Writer, tasklog.Damage, error) {
	t, mark := fromSnapshot(files.Summary, scope, func(m tasklog.Mark) bool { return m.Intact(files.Log, files.Pack) })
	if mark.Offset == 0 {
		os.Remove(files.Summary) // Load's quick check might still accept it
	}
	w, damage, err := tasklog.Recover(files.Log, files.Pack, mark, t.Add)
	if err != nil {
		return nil, nil, damage, err
	}
	return t, w, damage, nil
}

// fromSnapshot returns the saved tally if its mark is trusted, else an empty one.
func fromSnapshot(path string, scope Scope, trusted func(tasklog.Mark) bool) (*Tally, tasklog.Mark) {
	data, err := os.ReadFile(path)
	end := len(data) - crc32.Size
	var s snapshot
	if err != nil || end < 0 || binary.BigEndian.Uint32(data[end:]) != checksum(data[:end]) ||
		msgpack.Unmarshal(data[:end], &s) != nil || !trusted(s.Mark) {
		return New(scope), tasklog.Mark{}
	}
	return restore(s.Folded, scope), s.Mark
}

// Snapshot is an encoded tally. It shares no memory with the tally, so it can be
// saved after the lock that guards the tally has been released.
type Snapshot []byte

// Snapshot encodes the tally, which must hold exactly the rows up to mark. It
// does no I/O.
func (t *Tally) Snapshot(mark tasklog.Mark) (Snapshot, error) {
	f := &t.folded
	if mark.Rows != f.Rows {
		return nil, fmt.Errorf("summing up the task log: the tally has %d rows and the log %d", f.Rows, mark.Rows)
	}
	for _, ids := range slices.Concat([]*roaring.Bitmap{f.Final, f.Failed, f.Open}, f.Attempts, f.Retries, f.Replays, f.Causes) {
		ids.RunOptimize()
	}
	data, err := msgpack.Marshal(&snapshot{Mark: mark, Folded: *f})
	if err != nil {
		return nil, fmt.Errorf("summing up the task log: %w", err)
	}
	return binary.BigEndian.AppendUint32(data, checksum(data)), nil
}

// Save replaces the file at path. Calls for one path must not overlap. The file
// is not synced: losing it costs only time.
func (s Snapshot) Save(path string) error {
	draft := path + ".new"
	if err := os.WriteFile(draft, s, 0o666); err != nil {
		os.Remove(draft)
		return err
	}
	return os.Rename(draft, path)
}

func checksum(data []byte) uint32 { return crc32.Update(snapshotVersion, crc32.IEEETable, data) }
