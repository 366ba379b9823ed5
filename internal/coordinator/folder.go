package coordinator

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"salvo/internal/store/jobdir"
)

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return a == b || err == nil && otherErr == nil && os.SameFile(first, second)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// carriedFolder returns where the job's folder is now, if it was moved or copied
// along with the job directory. It is "" if it cannot have been.
func carriedFolder(s jobdir.Settings, dir *jobdir.Dir) string {
	way, err := filepath.Rel(s.Dir, s.Folder)
	if err != nil || s.Dir == dir.Path {
		return ""
	}
	if folder := filepath.Join(dir.Path, way); exists(folder) && !sameFile(folder, s.Folder) {
		return folder
	}
	return ""
}

// folderLeft returns the job's folder if a run in the folder here is not in it, and else "".
func folderLeft(s jobdir.Settings, dir *jobdir.Dir, here string) string {
	if s.Folder == "" || sameFile(here, s.Folder) || sameFile(here, carriedFolder(s, dir)) {
		return ""
	}
	return s.Folder
}

// storedFolder returns the folder for a resume or a replay. Where the job directory
// is not where it was, its tasks never run in the old folder by a guess.
func (j *job) storedFolder(here string) (string, error) {
	s := j.settings
	carried := carriedFolder(s, j.dir)
	_, err := os.Stat(s.Folder)
	switch {
	case carried == "" && err != nil:
		return "", fmt.Errorf("the folder in which the job's tasks run is gone: %w", err)
	case carried == "":
		return s.Folder, nil
	case err != nil, sameFile(here, carried), j.hasTaskFile(carried):
		return carried, nil
	case sameFile(here, s.Folder) && (!exists(s.Dir) || filepath.Base(s.Dir) != filepath.Base(j.dir.Path)):
		return s.Folder, nil // the job directory alone was moved, or copied under another name
	}
	ways := "type this command in " + carried + " to run its tasks there"
	if !exists(s.Dir) {
		ways += ", or in " + s.Folder + " to run them where they ran before"
	}
	return "", fmt.Errorf("the job was moved or copied from %s: %s", s.Dir, ways)
}

// taskFileIn returns the job's task file as a path from its folder, or "" if it is not in there.
func (j *job) taskFileIn(folder string) string {
	if j.input == nil || j.input.Sweep != nil {
		return ""
	}
	if way, err := filepath.Rel(folder, within(folder, j.input.File)); err == nil && filepath.IsLocal(way) && way != "." {
		return way
	}
	return ""
}

func (j *job) hasTaskFile(folder string) bool {
	way := j.taskFileIn(j.settings.Folder)
	return way != "" && exists(filepath.Join(folder, way))
}

// enterFolder makes folder the job's.
func (j *job) enterFolder(folder string) {
	s := &j.settings
	if j.left = folderLeft(*s, j.dir, folder); s.Folder != "" && j.left == "" && !sameFile(folder, s.Folder) {
		j.sayf("the job was moved or copied from %s: its tasks now run in %s", s.Folder, folder)
		if j.movedFrom = s.Folder; j.config.Input == nil && j.hasTaskFile(folder) {
			j.input.File = j.taskFileIn(s.Folder)
		}
	}
	j.newFolder = folder != s.Folder
	s.Folder, s.Dir = folder, j.dir.Path
}

// anchorAdded notes the added tasks that could not be given a dir= relative to the
// job's folder, since that is settled only now.
func (j *job) anchorAdded() {
	if _, ids := j.journal.IDs(); j.newFolder && !ids.IsEmpty() {
		j.settings.Anchors = append(slices.Clip(j.settings.Anchors), jobdir.Anchor{Folder: j.settings.Folder, IDs: ids})
	}
}
