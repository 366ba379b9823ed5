package terminal

import (
	"io"

	"salvo/schema"
)

// Headers passes on the output of tasks, each under a line that names the task.
type Headers struct {
	// Again, if set, reports whether a row's task runs again, or is to.
	Again func(*schema.Result) bool

	w       io.Writer
	style   Style
	midLine bool
}

// NewHeaders returns a writer to w.
func NewHeaders(w io.Writer, style Style) *Headers { return &Headers{w: w, style: style} }

// Section writes the header of r, calls output, which writes to h, and ends the
// last line if that left it open.
func (h *Headers) Section(r *schema.Result, output func(*schema.Result) error) error {
	p := page{style: h.style}
	p.line(bold.of("==> "+taskTitle(r.ID, r.Name)), normal.of(when(r.Host != "", " on %s", r.Host)+", "),
		statusTone(r.Status).of(AttemptTitle(r.Status, r.Exit, r.Signal)), normal.of(when(r.Reason != "", " (%s)", r.Reason)),
		yellow.of(when(h.Again != nil && h.Again(r), ", in attempt %d, and runs again", r.Attempt)), faint.of(": "+r.Command))
	if err := p.writeTo(h); err != nil {
		return err
	}
	if err := output(r); err != nil || !h.midLine {
		return err
	}
	_, err := io.WriteString(h, "\n")
	return err
}

func (h *Headers) Write(p []byte) (int, error) {
	if len(p) > 0 {
		h.midLine = p[len(p)-1] != '\n'
	}
	return h.w.Write(p)
}
