package terminal

import (
	"io"
	"strings"

	"salvo/internal/units"
	"salvo/schema"
)

const groupsInSummary, nodesInSummary = 3, 10

// WriteSummary writes what a user should know when a job ends or stops: one
// line if all went well. again is the quoted command that carries on with a
// stopped job; if it is empty, or the job was submitted, that of Status.CarryOn is named.
func WriteSummary(w io.Writer, s Status, style Style, again string) error {
	p := page{style: style}
	p.closingLine(&s)
	if len(s.Missing) > 0 {
		names := strings.Join(s.Missing[:min(len(s.Missing), nodesInSummary)], ", ") + when(len(s.Missing) > nodesInSummary, " and others")
		p.prose(yellow.of("Warning: "), normal, units.Counted(uint64(len(s.Missing)), "node")+" never joined, and ran nothing: "+names+".")
	}
	if s.Attempts.OutputCut > 0 {
		p.prose(yellow.of("Warning: "), normal, cutWarning(&s)+".")
	}
	if s.Attempts.Remarks > 0 {
		p.prose(yellow.of("Warning: "), normal, remarkWarning(&s)+".")
	}
	switch {
	case s.Failed == 0:
	case s.Failed <= uint64(len(s.FirstFailures)) && s.Failure+s.Invalid == s.Failed:
		p.heading("Failures")
		p.failures(&s)
	default:
		p.heading("Failures")
		p.groups(&s, min(len(s.Groups), groupsInSummary))
	}
	if len(s.Advice) > 0 {
		p.heading("Advice")
		p.advice(&s)
	}
	p.nextSteps(&s, again)
	return p.writeTo(w)
}

func (p *page) closingLine(s *Status) {
	took := units.RoughTime(duration(s.Seconds))
	opening, closing := "Finished in "+took+":", ""
	if s.State != schema.Finished {
		opening = "Stopped after " + took + when(s.Reason != "", " (%s)", s.Reason) + ":"
		closing = when(s.Counting, "at least ") + units.Grouped(s.Total-s.Done) + " left"
		if s.Counting && s.Total == s.Done {
			closing = "the rest not read yet"
		}
	}
	outcome := units.Grouped(s.Success) + " of " + s.gauge().total() + " tasks succeeded"
	switch {
	case s.State == schema.Finished && s.Total == 0:
		outcome = "no tasks"
	case s.State == schema.Finished && s.Failed == 0:
		outcome = units.Counted(s.Success, "task") + " succeeded"
	}
	failed := s.Failed - s.Cancelled - s.Skipped
	items := phrases(outcome, when(failed > 0, "%s failed", units.Grouped(failed)), when(s.Skipped > 0, "%s skipped", units.Grouped(s.Skipped)),
		when(s.Cancelled > 0, "%s cancelled", units.Grouped(s.Cancelled)), closing)
	p.flow(span{}, " ", append(words(stateTone(s), opening), items...)...)
}

// failures adds every failed task, of a job that has only a few.
func (p *page) failures(s *Status) {
	for _, e := range s.FirstFailures {
		p.wrapped(span{text: "  "}, normal.of(taskTitle(e.ID, e.Name)+when(e.Line > 0 && uint64(e.Line) != e.ID, ", line %d", e.Line)+": "),
			statusTone(e.Status).of(e.Title), normal.of(when(e.Message != "", ": %s", e.Message)))
		if e.Command != "" {
			p.line(faint.of("    " + e.Command))
		}
	}
}

func (p *page) nextSteps(s *Status, again string) {
	if s.Failed > 0 {
		p.blank()
		p.command("To list them:      ", Command("tasks", s.Dir, "--failed"))
	}
	if s.Failure > 0 {
		p.command("To see why:        ", Command("output", s.Dir, "--failed", "--stderr", "--headers"))
	}
	// Replay comes first: failures hold a job at a barrier check until they are mended.
	if s.Failed > s.Invalid+s.Skipped {
		p.command("To run them again: ", Command("replay", s.Dir))
	}
	if again == "" || s.submitted {
		again = s.CarryOn()
	}
	if s.NeedsReplay() {
		p.command("Or, after an edit: ", again)
	} else if s.State != schema.Finished {
		p.command("To carry on: "+when(s.Failed > 0, "      "), again)
	}
	p.whereNote(s)
}

func (p *page) whereNote(s *Status) {
	if note := s.WhereNote(); note != "" {
		p.prose(span{}, faint, note)
	}
}
