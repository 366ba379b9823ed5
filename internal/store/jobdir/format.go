package jobdir

import (
	"fmt"
	"os"
	"strings"

	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// formatVersion is raised, with a step in migrate, when a release changes a file
// in a way that the one before could not read. A new column of the task log
// needs neither, since logs are read by their header and widened at a start.
const (
	formatVersion = 2
	formatLine    = "salvo job format %d\n"
)

func (d *Dir) writeFormat() error {
	return d.replaceForGood(formatFile, fmt.Appendf(nil, formatLine, formatVersion))
}

// format returns the version of the directory, if this release can read it.
func (d *Dir) format() (version int, err error) {
	text, err := os.ReadFile(d.file(formatFile))
	if err != nil {
		return 0, err
	}
	if _, err := fmt.Sscanf(string(text), formatLine, &version); err != nil || version < 1 {
		return 0, fmt.Errorf("%s is no job directory: its file %q names no format", d.Path, formatFile)
	}
	if version > formatVersion {
		return 0, fmt.Errorf("%s has format %d, and this salvo reads up to %d: use a newer salvo", d.Path, version, formatVersion)
	}
	return version, nil
}

// migrate brings the directory to the present format. The caller holds the lock.
// Each step replaces one file with one that both formats can read, and is on disk
// before the next, so after a crash the migration is simply done again. The
// version comes last, and from then on older releases refuse the directory.
func (d *Dir) migrate() error {
	version, err := d.format()
	if err != nil || version == formatVersion {
		return err
	}
	// An unreadable record is left as it is: the next start writes it anew.
	if run, err := d.savedRun(); err == nil && run.Cause != "" {
		if err := d.SaveRun(run); err != nil {
			return err
		}
		if err := tasklog.SyncDir(d.file(runFile)); err != nil {
			return err
		}
	}
	return d.writeFormat()
}

// format1Order returns the order that format 1 recorded as stages, within each of which tasks went by id.
func format1Order(stages []Stage) (order schema.Order) {
	for _, stage := range stages {
		for first, end := range stage.IDs.Ranges() {
			order = order.Append(schema.Stretch{First: first, Last: uint32(end - 1), Barrier: stage.Barrier})
			stage.Barrier = schema.NoBarrier
		}
	}
	return order
}

// format1Cause derives what format 1 did not record from the reasons that it
// gave. Their wording is part of that format, and can no longer change.
func format1Cause(reason string) schema.StopCause {
	switch {
	case strings.HasPrefix(reason, "barrier check"):
		return schema.AtBarrier
	case strings.Contains(reason, "walltime"):
		return schema.OutOfTime
	case reason == "killed": // as add saved it, after it had read it so
		return schema.Killed
	}
	return ""
}
