package jobdir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"salvo/internal/store/tally"
	"salvo/internal/store/tasklog"
)

// CheckFiles fails if the job has lost a file without which it would run tasks
// again, or forget some. The error names the file and the ways on. Call it with
// the lock held and before anything is written, but after MoveAside.
func (d *Dir) CheckFiles() error {
	if d.lacks(settingsFile) {
		content, err := tasklog.Inspect(d.file(taskLogFile))
		if content == tasklog.Rows {
			return d.lost(settingsFile)
		}
		return cmp.Or(err, d.checkSettings())
	}
	if d.lacks(journalFile) { // it is made before the settings are
		return d.lost(journalFile)
	}
	return cmp.Or(d.Files().CheckLog(), d.Files().CheckPack())
}

// checkSettings fails if the settings are gone from a job that has had them.
func (d *Dir) checkSettings() error {
	if !d.lacks(settingsFile) {
		return nil
	}
	_, due, err := d.readSettings()
	if errors.Is(err, fs.ErrNotExist) && (due || tally.Compressed(d.file(settingsFile)) != "") {
		return d.lost(settingsFile)
	}
	return nil
}

// replacedWithin is how long a file may seem missing while it is replaced. NFS and FUSE
// first rename a file that is open out of the way, so there a rename is two steps.
const replacedWithin = time.Second

// readSettings also reports whether the job has come so far that it must have settings.
func (d *Dir) readSettings() (data []byte, due bool, err error) {
	if data, err = os.ReadFile(d.file(settingsFile)); !errors.Is(err, fs.ErrNotExist) {
		return data, true, err
	}
	// A start writes the job log after the settings.
	due = !d.lacks(jobLogFile) || !d.lacks(summaryFile)
	for since := time.Now(); due && errors.Is(err, fs.ErrNotExist) && time.Since(since) < replacedWithin; {
		time.Sleep(retryEvery)
		data, err = os.ReadFile(d.file(settingsFile))
	}
	return data, due, err
}

// checkFormatLost fails if a directory without a format file holds a job.
func (d *Dir) checkFormatLost() error {
	journal := d.file(journalFile)
	holdsJob := !d.lacks(journalFile) || tally.Compressed(journal) != ""
	// Looked at second: a run that starts meanwhile writes it before the journal.
	if holdsJob && d.lacks(formatFile) {
		return fmt.Errorf("%w. Or, to start over, move away the folder and the %s in it", tally.Lost(d.file(formatFile)), journalFile)
	}
	return nil
}

func (d *Dir) lacks(name string) bool {
	_, err := os.Stat(d.file(name))
	return errors.Is(err, fs.ErrNotExist)
}

func (d *Dir) lost(name string) error {
	return fmt.Errorf("%w. Or start over with --fresh", tally.Lost(d.file(name)))
}
