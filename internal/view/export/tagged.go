package export

import (
	"bytes"
	"io"
)

// Tagged puts a task's tag and a tab before each line of its output, as GNU parallel's --tag does.
type Tagged struct {
	W       io.Writer
	prefix  []byte
	midLine bool
}

// Begin sets the tag for what is written next.
func (t *Tagged) Begin(tag string) { t.prefix = append(append(t.prefix[:0], tag...), '\t') }

func (t *Tagged) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		if !t.midLine {
			line = append(t.prefix, line...) // one write, so that no message comes between them
			t.prefix = line[:len(t.prefix)]
		}
		if _, err := t.W.Write(line); err != nil {
			return 0, err
		}
		t.midLine = line[len(line)-1] != '\n'
	}
	return len(p), nil
}

// End finishes a last line that has no end, so that the next tag starts a line.
func (t *Tagged) End() (err error) {
	if t.midLine {
		_, err = t.Write([]byte{'\n'})
	}
	return err
}
