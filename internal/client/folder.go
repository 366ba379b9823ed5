package client

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"salvo/internal/input/taskfile"
	"salvo/internal/store/jobdir"
	"salvo/schema"
)

// TaskFolder returns the absolute path of a folder for added tasks to run in.
// The path "" means the current folder.
func TaskFolder(path string) (string, error) {
	folder, err := filepath.Abs(path)
	if err != nil {
		return "", fmt.Errorf("find the current folder: %w", err)
	}
	if info, err := os.Stat(folder); err != nil {
		return "", fmt.Errorf("the tasks' folder: %w", err)
	} else if !info.IsDir() {
		return "", fmt.Errorf("tasks cannot run in %s, which is not a folder", folder)
	}
	return folder, nil
}

// dirOption returns the dir= with which a task of the job runs in folder. Within
// the job's folder it is relative, so that it follows a move or a copy of that.
// Otherwise it is absolute, as also when the job's folder is not settled: before
// the first start, and between a move and the next start.
func dirOption(dir *jobdir.Dir, settings jobdir.Settings, folder string) string {
	if folder == "" {
		return "."
	}
	if settings.Folder == "" || realPath(settings.Dir) != realPath(dir.Path) {
		return folder
	}
	if way, err := filepath.Rel(settings.Folder, folder); err == nil && filepath.IsLocal(way) {
		return way
	}
	if way, err := filepath.Rel(realPath(settings.Folder), realPath(folder)); err == nil && filepath.IsLocal(way) {
		return way
	}
	return folder
}

// realPath follows symbolic links, as far as the path exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// inDir returns the batch with each task's folder taken from dir.
func inDir(batch schema.Batch, dir string) schema.Batch {
	if dir == "." {
		return batch
	}
	batch.Lines = slices.Clone(batch.Lines)
	for i, line := range batch.Lines {
		if line.Fault == "" {
			batch.Lines[i].Text = taskfile.InDir(line.Text, dir)
		}
	}
	return batch
}
