package submit

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"salvo/internal/store/jobdir"
	"salvo/internal/store/tasklog"
	"salvo/schema"
)

const (
	recordFile       = "batch.jobs"
	schedulerLogFile = "scheduler.log"
)

// terms is what the rounds after the first must know of the plan.
type terms struct {
	Scheduler string `json:"scheduler"`
	Workers   int    `json:"workers"`
	Resubmit  int    `json:"resubmit"`
	// Follows is when the job had last been started at the submission, by that run's own clock.
	Follows time.Time `json:"follows,omitzero"`
	// Place keeps a copy of the job directory from removing the batch jobs of the original.
	Place jobdir.Place `json:"place,omitzero"`
	// Request is empty if only worker jobs were submitted.
	Request Request   `json:"request,omitzero"`
	Pool    *PoolPlan `json:"pool,omitempty"`
	Array   *Plan     `json:"array,omitempty"` // from which a later round makes its worker jobs
}

// entry is one line of the record; one of its fields is set. Lines are only
// appended, because a login node and a batch job may both write.
type entry struct {
	Terms     *terms    `json:"terms,omitempty"`
	Job       *BatchJob `json:"job,omitempty"`
	Request   *Request  `json:"request,omitempty"` // the one to repeat, since that of the terms was refused
	Cancelled bool      `json:"cancelled,omitempty"`
	Over      bool      `json:"over,omitempty"` // the last round has ended
}

// record is what has become of the last submission of a job.
type record struct {
	terms
	jobs            []BatchJob // oldest first; a requeued batch job appears once for each round
	cancelled, over bool
}

// readRecord returns an empty record for a job that was never submitted.
func readRecord(dir string) (record, error) {
	var r record
	text, err := os.ReadFile(filepath.Join(dir, recordFile))
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	for line := range bytes.Lines(text) {
		var e entry
		switch {
		case json.Unmarshal(line, &e) != nil: // still being written
		case e.Terms != nil:
			r.terms = *e.Terms
		case e.Job != nil:
			r.jobs = append(r.jobs, *e.Job)
		case e.Request != nil:
			r.Request = *e.Request
		case e.Cancelled:
			r.cancelled = true
		case e.Over:
			r.over = true
		}
	}
	if r.Place.CopiedTo(dir) {
		return record{}, err
	}
	return r, err
}

// appendRecord appends to the record. An entry with terms starts it anew, with the jobs that are kept.
func appendRecord(dir string, e entry, kept ...BatchJob) error {
	var text bytes.Buffer
	lines := json.NewEncoder(&text)
	err := lines.Encode(e)
	for _, job := range kept {
		err = errors.Join(err, lines.Encode(entry{Job: &job}))
	}
	if err != nil {
		return err
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if e.Terms != nil {
		flags |= os.O_TRUNC
	}
	file, err := os.OpenFile(filepath.Join(dir, recordFile), flags, 0o666)
	if err != nil {
		return err
	}
	_, err = text.WriteTo(file)
	return errors.Join(err, file.Sync(), file.Close(), tasklog.SyncDir(file.Name()))
}

// SubmittedSince reports whether the job in dir was submitted again after run, so that
// run's end is not the job's.
func SubmittedSince(dir string, run schema.Run) bool {
	r, _ := readRecord(dir) // an unreadable record counts as no submission
	return len(r.mains()) > 0 && !r.cancelled && !r.over && r.Follows.Equal(run.Started)
}

// LastChange returns when a batch job of the job in dir was last submitted or cancelled, or zero.
func LastChange(dir string) time.Time {
	info, err := os.Stat(filepath.Join(dir, recordFile))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
