package schema

import (
	"fmt"
	"time"
)

// lastRowsWithin is the time after KILL in which the last rows are written.
const lastRowsWithin = 5 * time.Second

// StopMargin returns how long before the end of a walltime to send tasks TERM, and
// the grace that they then get. The default grace is cut so that the margin is at
// most half the walltime. One that the user gave is never cut: if it leaves no
// time to run, the error says so, and the results are those for a default.
func (t Terms) StopMargin(walltime time.Duration) (margin, grace time.Duration, err error) {
	walltime = max(walltime, 0)
	tail := min(lastRowsWithin, walltime/6)
	if t.GraceGiven && t.Grace < walltime-tail {
		return t.Grace + tail, t.Grace, nil
	}
	if t.GraceGiven && t.Grace > 0 {
		err = fmt.Errorf("--grace %v does not fit in a walltime of %v: give a shorter grace, or more time", t.Grace, walltime.Round(time.Second))
	}
	grace = min(t.Grace, walltime/2-tail)
	return grace + tail, grace, err
}
