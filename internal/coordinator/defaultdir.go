package coordinator

import (
	"strings"

	"salvo/internal/input/sweep"
	"salvo/internal/store/jobdir"
)

// DefaultDir returns the job directory of an input when the user names none. A
// stream cannot be told from another, so its directory has the job's id.
func DefaultDir(input sweep.Input, jobID string) string {
	id := strings.Map(func(r rune) rune {
		if r <= ' ' || strings.ContainsRune(`/\[]`, r) {
			return '_'
		}
		return r
	}, jobID)
	switch stream := !input.Repeatable(""); {
	case input.Sweep != nil && stream:
		return input.Sweep.Name() + "-" + id + jobdir.Suffix
	case input.Sweep != nil:
		return input.Sweep.Name() + jobdir.Suffix
	case stream:
		return "job-" + id + jobdir.Suffix
	}
	return input.File + jobdir.Suffix
}
