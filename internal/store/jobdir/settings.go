package jobdir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/vmihailenco/msgpack/v5"

	"salvo/internal/store/tally"
	"salvo/schema"
)

// Settings is what a job keeps between starts, apart from tasks and results.
// It is stored as a msgpack map, which keeps paths and arguments byte for byte;
// the field names are part of the format.
type Settings struct {
	UID     string              // tells this job from all others; empty until the first start
	Folder  string              // where tasks run, and relative paths start
	Dir     string              // where the job directory was at the last start
	Inode   uint64              // of that directory
	Input   msgpack.RawMessage  `msgpack:",omitempty"` // as package sweep encodes it; empty if every task was added
	Flags   map[string][]string // the flags of run that resume and replay repeat; the values of env are in the Environment
	Start   string              // the name of the last start, as its streams have it
	Store   string              // JetStream's folder at the last start
	Unread  bool                // the input has tasks that the journal lacks
	Removed *roaring.Bitmap     // tasks that an edit took out of the input
	// Order is that of the input, if an edit has made it differ from the journal's, and some task depends on another.
	Order schema.Order
	// Accounted, unless 0, is the last id from before the input was read anew. That reading may have made
	// results stale which no replay has reopened yet.
	Accounted uint64
	// TakenOut is the size of task.log.removed when the results that rest on its rows were last reopened.
	TakenOut int64   `msgpack:",omitempty"`
	Stages   []Stage `msgpack:",omitempty"` // what format 1 had for Order; nil once it is read
	Replays  []Replay
	Anchors  []Anchor

	// Cancelled has tasks that are to end as cancelled, and may have some that have ended.
	Cancelled *roaring.Bitmap
	// These are for tasks that the input had not yet given: their ids, or else filters.
	CancelledUnread *roaring.Bitmap
	Cancels         []Cancel
}

// Stage is the tasks between two barriers.
type Stage struct {
	Barrier schema.Barrier // before them
	IDs     *roaring.Bitmap
}

// Anchor has tasks that were added before a folder became the job's. Their absolute
// dir= within that folder means the same place in the job's present one.
type Anchor struct {
	Folder string
	IDs    *roaring.Bitmap
}

// Replay is one request to run tasks again.
type Replay struct {
	Filter schema.Filter
	Force  bool            // it selected successes too
	IDs    *roaring.Bitmap // what the filter selected, and Below
	// Below has the tasks that are here for the sake of a task that they depend on. It may be nil.
	Below  *roaring.Bitmap
	Limits Limits // for the others
}

// Limits replaces what the tasks of a replay asked for. Zero changes nothing.
type Limits struct {
	Cores    int
	Memory   int64
	MaxTime  time.Duration
	Priority *schema.Priority
}

// Cancel is one request to end tasks, kept so that it reaches those that the
// job had not yet read.
type Cancel struct {
	Filter schema.Filter
	// Tasks with higher ids, and those of later replays, came after it.
	LastInput, LastAdded uint64
	Replays              int
}

// Clone returns a copy that can be edited, and that has no nil sets. It shares Removed and the sets of
// its replays, which are only ever replaced.
func (s Settings) Clone() *Settings {
	s.Flags, s.Replays, s.Cancels = maps.Clone(s.Flags), slices.Clone(s.Replays), slices.Clone(s.Cancels)
	s.Removed = cmp.Or(s.Removed, roaring.New())
	s.Cancelled, s.CancelledUnread = cmp.Or(s.Cancelled, roaring.New()).Clone(), cmp.Or(s.CancelledUnread, roaring.New()).Clone()
	return &s
}

// Close takes out the flags that keep a job waiting for more tasks.
func (s *Settings) Close() {
	for _, name := range []string{"open", "linger", "follow"} {
		delete(s.Flags, name)
	}
}

// Scope returns what a tally must know of the settings.
func (s Settings) Scope() tally.Scope {
	scope := tally.Scope{Removed: s.Removed}
	for _, replay := range s.Replays {
		scope.Replays = append(scope.Replays, replay.IDs)
	}
	return scope
}

// Settings reads the job's settings. They are zero until its first start.
func (d *Dir) Settings() (Settings, error) {
	var s Settings
	data, _, err := d.readSettings()
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return s, err
	}
	if err := msgpack.Unmarshal(data, &s); err != nil {
		return s, fmt.Errorf("%s is damaged (%w): restore it, or start over with --fresh", d.file(settingsFile), err)
	}
	if s.Stages != nil {
		s.Order, s.Stages = format1Order(s.Stages), nil
	}
	return s, nil
}

// Started reports whether the job has ever had a coordinator.
func (d *Dir) Started() bool {
	if _, err := os.Stat(d.file(settingsFile)); err == nil {
		return true
	}
	_, _, err := d.readSettings()
	return err == nil
}

// SaveSettings replaces the job's settings, so that a power cut cannot undo it. The caller holds the lock.
func (d *Dir) SaveSettings(s Settings) error {
	data, err := msgpack.Marshal(s)
	if err != nil {
		return err
	}
	return d.replaceForGood(settingsFile, data)
}
