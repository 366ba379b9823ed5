package jobdir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"salvo/internal/store/fence"
	"salvo/schema"
)

// Run reads what the job's last coordinator told of itself. A job that was
// killed, or never started, reads as stopped.
func (d *Dir) Run() (schema.Run, error) {
	live := d.Live() // first: a coordinator that ends writes the file before it lets go
	run, err := d.savedRun()
	if err != nil {
		return run, err
	}
	if !live && run.State.Live() {
		run.End(schema.Stopped, "killed", schema.Killed)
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

// NotStarted returns the record of a job that has never had a coordinator.
func NotStarted() schema.Run {
	return schema.Run{State: schema.Stopped, Reason: "not started", Counting: true, Workers: []schema.Worker{}}
}

// savedRun reads the record as it was saved, in the terms of the present format.
func (d *Dir) savedRun() (run schema.Run, err error) {
	version := d.version
	if version != formatVersion {
		version, _ = d.format() // first: a migration changes it last
	}
	data, err := os.ReadFile(d.file(runFile))
	if errors.Is(err, fs.ErrNotExist) {
		return NotStarted(), nil
	} else if err != nil {
		return run, err
	}
	if err := json.Unmarshal(data, &run); err != nil {
		return run, fmt.Errorf("read %s: %w", d.file(runFile), err)
	}
	if version == 1 {
		run.Cause = format1Cause(run.Reason)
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

// SaveRecords is SaveRun, and then replaces the job log.
func (d *Dir) SaveRecords(run schema.Run, jobLog []byte) error {
	log := d.fence.Begin(fence.File{Path: d.file(jobLogFile), Data: jobLog})
	defer log.Discard()
	if err := d.SaveRun(run); err != nil {
		return err
	}
	return log.Commit()
}
