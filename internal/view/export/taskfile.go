package export

import (
	"errors"
	"fmt"
	"io"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/jobdir"
	"salvo/schema"
)

var barrierLines = map[schema.Barrier]string{
	schema.BarrierWait:  "#SALVO barrier\n",
	schema.BarrierCheck: "#SALVO barrier check\n",
}

// TaskFile writes tasks as the job was given them, options and all.
type TaskFile struct {
	W        io.Writer
	Terminal bool // escape control characters, as Output.Text does
}

// Write writes the tasks with these ids. A barrier that stood anywhere between
// two of them stands between them again.
func (f TaskFile) Write(journal *jobdir.Reader, ids *roaring.Bitmap) error {
	var lines []schema.Line
	var buf []byte
	barrier, begun := schema.NoBarrier, false
	for wanted := ids.Iterator(); wanted.HasNext(); {
		frame, err := journal.Next()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("the job's journal ends before task %d", wanted.PeekNext())
		} else if err != nil {
			return err
		}
		lines, buf = frame.Lines(lines[:0]), buf[:0]
		for i, line := range lines {
			barrier = max(barrier, line.Barrier)
			if !wanted.HasNext() || uint64(wanted.PeekNext()) != frame.First+uint64(i) {
				continue
			}
			if begun && barrier != schema.NoBarrier {
				buf = append(buf, barrierLines[barrier]...)
			}
			buf = append(f.appendLine(buf, wanted.Next(), line), '\n')
			barrier, begun = schema.NoBarrier, true
		}
		if _, err := f.W.Write(buf); err != nil {
			return err
		}
	}
	return nil
}

// WriteLine writes one valid task, after the barrier that stands before it.
func (f TaskFile) WriteLine(line schema.Line) error {
	if f.Terminal {
		line.Text = TerminalText(line.Text)
	}
	_, err := io.WriteString(f.W, barrierLines[line.Barrier]+line.Text+"\n")
	return err
}

func (f TaskFile) appendLine(buf []byte, id uint32, line schema.Line) []byte {
	switch {
	case line.Fault != "":
		// Its text alone might read as a valid command, and not the one meant.
		return fmt.Appendf(buf, "# task %d is invalid: %q: %q", id, line.Fault, line.Text)
	case f.Terminal:
		return appendTerminalText(buf, line.Text)
	default:
		return append(buf, line.Text...)
	}
}
