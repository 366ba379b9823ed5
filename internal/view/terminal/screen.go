package terminal

import (
	"bytes"
	"io"
	"slices"

	"salvo/internal/units"
)

const (
	enterScreen = "\x1b[?1049h"
	leaveScreen = "\x1b[?1049l"
	// A frame is drawn without wrapping, so that a long command takes one row.
	beginFrame = "\x1b[?7l\x1b[H"
	endFrame   = "\x1b[?7h"
)

// Screen redraws a status in place, on a terminal's alternate screen.
type Screen struct {
	w       io.Writer
	env     []string
	entered bool
}

// NewScreen returns a screen on the terminal w. It writes nothing before Show.
func NewScreen(w io.Writer, env []string) *Screen { return &Screen{w: w, env: env} }

// Show replaces what is shown with as much of s as the window holds.
func (c *Screen) Show(s Status) error {
	style := StyleOf(c.w, c.env)
	var lines [][]byte
	for _, brief := range []bool{false, true} {
		p := page{style: style, brief: brief}
		p.status(&s)
		if lines = slices.Collect(bytes.Lines(p.buf)); len(lines) <= style.Height {
			break
		}
	}
	if len(lines) > style.Height {
		shown := max(0, style.Height-1)
		more := faint.of("… " + units.Counted(uint64(len(lines)-shown), "more line") + "; Ctrl-C prints all")
		lines = append(lines[:shown], style.appendSpans(nil, style.room(), more))
	}
	frame := []byte(when(!c.entered, enterScreen) + beginFrame)
	c.entered = true
	for i, line := range lines {
		// Erasing comes first: after a full line it would take the last character.
		frame = append(frame, when(i > 0, "\r\n")+when(i < len(lines)-1, "\x1b[K")+when(i == len(lines)-1, "\x1b[J")...)
		frame = append(frame, bytes.TrimSuffix(line, []byte("\n"))...)
	}
	_, err := c.w.Write(append(frame, endFrame...))
	return err
}

// Close brings back what the terminal showed before. It may be called again.
func (c *Screen) Close() {
	if c.entered {
		_, _ = io.WriteString(c.w, leaveScreen)
		c.entered = false
	}
}
