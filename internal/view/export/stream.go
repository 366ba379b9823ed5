package export

import (
	"io"
	"math"
	"strings"

	"salvo/internal/printed"
)

// Stream writes output whose end is not known yet, byte for byte or for a terminal.
type Stream struct {
	Terminal bool
	text     textWriter
}

// NewStream returns a Stream to w.
func NewStream(w io.Writer, terminal bool) *Stream {
	return &Stream{terminal, textWriter{w: w, encode: appendRedrawnText, left: math.MaxInt64}}
}

func (s *Stream) Write(p []byte) (int, error) {
	if !s.Terminal {
		return s.text.w.Write(p)
	}
	return s.text.Write(p)
}

// End writes the start of a character that was held back. More may be written afterwards.
func (s *Stream) End() error {
	held := s.text.held
	s.text.held = ""
	_, err := s.text.w.Write(appendTerminalText(nil, held))
	return err
}

// appendRedrawnText also lets carriage returns pass, so that a progress bar moves. They reach only the task's own line.
func appendRedrawnText(buf []byte, text string) []byte {
	for {
		before, after, found := strings.Cut(text, "\r")
		if buf = appendTerminalText(buf, printed.Screen(before)); !found {
			return buf
		}
		buf, text = append(buf, '\r'), after
	}
}
