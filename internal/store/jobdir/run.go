package jobdir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"salvo/schema"
)

// Run reads what the job's last coordinator told of itself. A job that was
// killed, or never started, reads as stopped.
func (d *Dir) Run() (schema.Run, error) {
	live := d.Live() // first: a coordinator that ends writes the file before it lets go
	data, err := os.ReadFile(d.file(runFile))
	if errors.Is(err, fs.ErrNotExist) {
		data, err = []byte(`{"state": "stopped", "reason": "not started", "counting": true, "workers": []}`), nil
	}
	var run schema.Run
	if err != nil {
		return run, err
	}
	if err := json.Unmarshal(data, &run); err != nil {
		return run, fmt.Errorf("read %s: %w", d.file(runFile), err)
	}
	if !live && (run.State == schema.Running || run.State == schema.Paused) {
		run.State, run.Reason, run.Cause, run.Rate = schema.Stopped, "killed", schema.Killed, 0
		for i, w := range run.Workers {
			if w.State != schema.WorkerLeft {
				w.State = schema.WorkerLost
			}
			w.Busy, w.Running, w.Longest = schema.Resources{}, 0, nil
			run.Workers[i] = w
		}
	}
	return run, nil
}

// SaveRun replaces what Run reads. The caller holds the lock.
func (d *Dir) SaveRun(run schema.Run) error {
	data, err := json.Marshal(run)
	if err != nil {
		return err
	}
	return d.replace(runFile, append(data, '\n'))
}
