package taskfile

import (
	"path/filepath"

	"salvo/schema"
)

// InDir rewrites a line so that its task runs as if dir were the job's folder: it
// gains dir=, or its own relative dir= starts from there. An invalid line is
// returned as it is, so that it keeps its reason.
func InDir(text, dir string) string {
	task, err := Parse(text, schema.Task{})
	if err != nil || filepath.IsAbs(task.Dir) {
		return text
	}
	words := []string{"dir=" + Quote(filepath.Join(dir, task.Dir))}
	if !isBare(text) {
		options, _, _ := Split(text) // Parse has accepted it
		for _, option := range options {
			if option.Key != "dir" {
				words = append(words, option.Key+"="+option.raw)
			}
		}
	}
	return Join(words, task.Command)
}
