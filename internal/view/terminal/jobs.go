package terminal

import (
	"io"

	"salvo/internal/units"
)

// WriteJobs writes a line for each of some jobs, under a header.
func WriteJobs(w io.Writer, jobs []Status, style Style) error {
	if len(jobs) == 0 {
		return nil
	}
	var header []span
	for _, title := range []string{"JOB", "STATE", "DONE", "FAILED", "RUNNING", "STARTED", "REASON"} {
		header = append(header, bold.of(title))
	}
	rows := [][]span{header}
	for i := range jobs {
		s := &jobs[i]
		started, done, failed := "-", "-", normal
		if !s.Started.IsZero() {
			started = s.Started.Local().Format("2006-01-02 15:04")
		}
		if s.hasCounts() {
			done = s.gauge().count()
		}
		if s.Failed > 0 {
			failed = red
		}
		rows = append(rows, []span{
			normal.of(s.Dir), stateTone(s).of(string(s.State)), normal.of(done), failed.of(units.Grouped(s.Failed)),
			normal.of(units.Grouped(s.Running)), normal.of(started), faint.of(s.Reason),
		})
	}
	p := page{style: style}
	p.table("llrrrll", rows, 4, 6)
	return p.writeTo(w)
}
