package tally

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// Lost explains that a file of a job is missing or empty, and how to get it back.
func Lost(path string) error {
	if compressed := Compressed(path); compressed != "" {
		return fmt.Errorf("%s seems to have been compressed to %s: uncompress it", path, filepath.Base(compressed))
	}
	if exists(path) {
		return fmt.Errorf("%s has been emptied or overwritten: restore it", path)
	}
	return fmt.Errorf("%s is missing: restore it", path)
}

// Compressed returns the path of a compressed copy beside a file, or "".
func Compressed(path string) string {
	entries, _ := os.ReadDir(filepath.Dir(path)) // one listing costs a file server less than a look for each name
	for _, entry := range entries {
		suffix, found := strings.CutPrefix(entry.Name(), filepath.Base(path))
		if found && slices.Contains([]string{".gz", ".bz2", ".xz", ".zst", ".lz4", ".lz", ".lzma", ".Z", ".zip"}, suffix) {
			return path + suffix
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// CheckLog fails if a job that has started has lost its whole log, so that all
// its tasks would seem never to have run. The first start puts the header on
// disk before it saves the settings, so no crash can look like this.
func (f Files) CheckLog() error {
	if !exists(f.Settings) {
		return nil
	}
	content, err := tasklog.Inspect(f.Log)
	if err != nil {
		return err
	}
	if content == tasklog.Nothing || content == tasklog.OnlyHeader && readSnapshot(f.Summary).Mark.Rows > 0 {
		return f.lost(f.Log, "all its tasks")
	}
	return nil
}

// CheckPack fails if the pack is missing or empty, and some row has output in it.
func (f Files) CheckPack() error {
	if info, err := os.Stat(f.Pack); err == nil && info.Size() > 0 {
		return nil
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if exists(f.AcceptLoss) {
		return nil
	}
	// Most often no task has written anything, and the snapshot tells so.
	mark := readSnapshot(f.Summary).Mark
	if mark.OutputEnd > 0 || !mark.Plausible(f.Log) {
		mark = tasklog.Mark{}
	}
	_, err := tasklog.Scan(f.Log, mark.Offset, func(r *schema.Result) error {
		if tasklog.OutputEnd(r) > 0 {
			return f.lost(f.Pack, "the tasks that had output")
		}
		return nil
	})
	return err
}

// lost names the ways on, unless the user has accepted the loss.
func (f Files) lost(path, rerun string) error {
	if exists(f.AcceptLoss) {
		return nil
	}
	return fmt.Errorf("%w. Or start over with --fresh. Or, to keep the job and have its next start run %s again, make the file %s",
		Lost(path), rerun, f.AcceptLoss)
}
