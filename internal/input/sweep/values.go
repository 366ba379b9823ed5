package sweep

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"salvo/internal/input/taskfile"
)

const joinedFault = "a byte-order mark stands inside the line: a file was joined to one whose last line had no end"

// valueCursor reads a value a line, or exact values that end with NUL.
type valueCursor struct {
	name     string
	text     *bufio.Reader
	end      byte
	line     int64
	overlong bool // the rest of a refused value is still to be dropped
	value    [1]string
}

func newValueCursor(name string, r io.Reader, null bool) *valueCursor {
	c := &valueCursor{name: name}
	if !null {
		r, c.end = taskfile.Decode(r), '\n'
	}
	c.text = bufio.NewReaderSize(r, taskfile.MaxLine)
	return c
}

func (c *valueCursor) next() (record, error) {
	for {
		raw, err := c.text.ReadSlice(c.end)
		full, dropped := errors.Is(err, bufio.ErrBufferFull), c.overlong
		c.overlong = full
		switch {
		case errors.Is(err, io.EOF) && len(raw) == 0:
			return record{}, io.EOF
		case err != nil && !full && !errors.Is(err, io.EOF):
			return record{}, fmt.Errorf("read %s: %w", c.name, err)
		case dropped:
			continue
		case err == nil:
			raw = raw[:len(raw)-1]
		}
		c.line++
		r := record{values: c.value[:], line: c.line}
		if c.end == '\n' {
			if raw = trimLine(raw); isBlankLine(raw) {
				continue
			}
			r.fault = lineFault(raw)
		}
		if full {
			raw = raw[:min(len(raw), 100)]
			if r.fault == "" {
				r.fault = "the value is over 1 MiB"
			}
		}
		c.value[0] = string(raw)
		return r, nil
	}
}

// ready reports whether next would return without waiting for input.
func (c *valueCursor) ready() bool {
	held, _ := c.text.Peek(c.text.Buffered()) // cannot fail
	for !c.overlong {
		end := bytes.IndexByte(held, c.end)
		if end < 0 {
			break
		}
		if c.end != '\n' || !isBlankLine(trimLine(held[:end])) {
			return true
		}
		held = held[end+1:]
	}
	return false
}

// trimLine drops the CRs of a line's end, and the byte-order mark of a file that
// was joined on by cat.
func trimLine(line []byte) []byte {
	return bytes.TrimRight(bytes.TrimPrefix(line, []byte(taskfile.ByteOrderMark)), "\r")
}

func isBlankLine(line []byte) bool {
	return len(line) == 0 || line[0] <= ' ' && len(bytes.Trim(line, " \t\r")) == 0
}

func lineFault(line []byte) string {
	switch {
	case bytes.IndexByte(line, 0) >= 0:
		return "the value holds a NUL byte; give -0 if NUL ends each value"
	case bytes.IndexByte(line, '\r') >= 0:
		return `the value holds a carriage return; remove it, or if lines end with one alone, pass them through tr '\r' '\n'`
	case bytes.Contains(line, []byte(taskfile.ByteOrderMark)):
		return joinedFault
	}
	return ""
}
