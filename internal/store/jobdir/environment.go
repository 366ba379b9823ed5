package jobdir

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"

	"salvo/internal/store/fence"

	"github.com/vmihailenco/msgpack/v5"
)

// Environment is what a job's tasks were given besides their text. It may hold
// secrets, so only its owner can read its file. It is stored as Settings is.
type Environment struct {
	Given     []string          // the values of --env, which resume and replay repeat
	Options   map[string]Digest // of the flags that change what a task computes, by their names in messages
	Variables map[string]Digest // of those that salvo run had, and that are not empty
}

// Digest stands for a value. It is zero for none.
type Digest struct {
	Exact    uint64
	Portable uint64 // of the value less what it takes from its batch job
}

// Matches reports whether two digests stand for the same value.
func (d Digest) Matches(other Digest) bool {
	return d.Exact == other.Exact || d.Portable == other.Portable
}

// Environment reads the job's environment. It returns nil if the job has recorded
// none, as in format 1, or if that is another user's.
func (d *Dir) Environment() (*Environment, error) {
	data, err := os.ReadFile(d.file(environmentFile))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var e Environment
	if err := msgpack.Unmarshal(data, &e); err != nil {
		return nil, fmt.Errorf("%s is damaged (%w): remove it, or start over with --fresh", d.file(environmentFile), err)
	}
	return &e, nil
}

// SaveEnvironment replaces the job's environment. The caller holds the lock.
func (d *Dir) SaveEnvironment(e Environment) error {
	data, err := msgpack.Marshal(e)
	if err != nil {
		return err
	}
	return d.fence.Replace(fence.File{Path: d.file(environmentFile), Data: data, Private: true})
}

// JobLogInfo describes the job log. A coordinator writes that last, so its time is
// that of the last start's end, by the file server's clock.
func (d *Dir) JobLogInfo() (fs.FileInfo, error) { return os.Stat(d.file(jobLogFile)) }

// FullFlags returns the stored flags with the values of --env, which the settings only
// mark. Those stay empty if they are lost, or are another user's.
func (d *Dir) FullFlags(s Settings) (map[string][]string, error) {
	if values, given := s.Flags["env"]; !given || len(values) > 0 {
		return s.Flags, nil
	}
	e, err := d.Environment()
	if e == nil {
		return s.Flags, err
	}
	flags := maps.Clone(s.Flags)
	flags["env"] = e.Given
	return flags, nil
}
