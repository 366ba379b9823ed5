package submit

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"salvo/internal/store/jobdir"
)

func TestBatchJobsFollowAMoveButNotACopy(t *testing.T) {
	top := t.TempDir()
	original, copied, moved := filepath.Join(top, "original"), filepath.Join(top, "copied"), filepath.Join(top, "moved")
	if err := errors.Join(
		os.Mkdir(original, 0o700),
		appendRecord(original, entry{Terms: &terms{Place: jobdir.PlaceOf(original)}}),
		appendRecord(original, entry{Job: &BatchJob{ID: "7"}}),
		os.CopyFS(copied, os.DirFS(original)),
		os.Rename(original, moved),
	); err != nil {
		t.Fatal(err)
	}
	for dir, want := range map[string]int{copied: 0, moved: 1} {
		if r, err := readRecord(dir); err != nil || len(r.jobs) != want {
			t.Errorf("%s has the batch jobs %v (%v), want %d", dir, r.jobs, err, want)
		}
	}
}
