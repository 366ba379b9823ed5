package taskfile

import (
	"errors"
	"io"
	"strings"

	"salvo/schema"
)

const chunkSize = 32 << 10

// Reader is the Source for a task file. Its memory is bounded by MaxLine.
type Reader struct {
	src io.Reader
	buf []byte
	err error // what src ended with

	chunk   string // read and not yet cut into lines
	suspect bool   // chunk may hold a NUL or a CR
	ended   int64  // physical lines that have ended
	barrier schema.Barrier

	// A line that is continued, or that spans chunks, is gathered here.
	start    int64 // its number; 0 when there is none
	gathered []byte
	quoting  quoting
	refused  bool // it was reported as too long, and the rest is dropped
}

// NewReader returns a Reader that reads r only when it has no line to give.
func NewReader(r io.Reader) *Reader {
	return &Reader{src: Decode(r), buf: make([]byte, chunkSize)}
}

// Read implements Source. After a read error it drops an unfinished line,
// which may be a command cut short.
func (r *Reader) Read(batch []schema.Line) (int, error) {
	n := 0
	for n < len(batch) {
		line := &batch[n]
		var found bool
		switch end := strings.IndexByte(r.chunk, '\n'); {
		case end >= 0:
			text := strings.TrimSuffix(r.chunk[:end], "\r")
			r.chunk = r.chunk[end+1:]
			found = r.endLine(text, line)
		case n > 0:
			return n, nil
		case r.chunk != "" && r.chunk != "\r":
			// A last CR stays, to be judged by the byte after it.
			text := strings.TrimSuffix(r.chunk, "\r")
			r.chunk = r.chunk[len(text):]
			found = r.gather(text, line)
		case r.err == nil:
			r.fill()
		case r.start != 0 && errors.Is(r.err, io.EOF):
			if found = r.endLine("", line); r.start != 0 {
				found = r.finish(line)
			}
		default:
			return 0, r.err
		}
		if found {
			line.Barrier, r.barrier = r.barrier, schema.NoBarrier
			n++
		}
	}
	return n, nil
}

// LastBarrier returns a barrier that no task has followed.
func (r *Reader) LastBarrier() schema.Barrier { return r.barrier }

func (r *Reader) fill() {
	kept := copy(r.buf, r.chunk)
	n, err := r.src.Read(r.buf[kept:])
	r.chunk, r.err = string(r.buf[:kept+n]), err
	r.suspect = byteFault(r.chunk) != ""
}

// endLine takes the text up to a line end, and reports whether it filled line.
func (r *Reader) endLine(text string, line *schema.Line) bool {
	if r.start == 0 && !strings.HasSuffix(text, `\`) {
		r.ended++
		return r.classify(r.ended, text, r.suspect, line)
	}
	refused := r.gather(text, line)
	r.ended++
	continued, keep := r.quoting.endLine()
	switch {
	case !continued:
		return r.finish(line) || refused
	case r.refused:
	case keep:
		r.gathered = append(r.gathered, '\n')
	default:
		r.gathered = r.gathered[:len(r.gathered)-1]
	}
	return refused
}

// gather adds text to the unfinished line. It fills line as soon as that is
// known to be too long, without waiting for its end.
func (r *Reader) gather(text string, line *schema.Line) bool {
	if r.start == 0 {
		r.start = r.ended + 1
	}
	r.quoting.scan(text)
	if r.refused {
		return false
	}
	r.gathered = append(r.gathered, text...)
	return len(r.gathered) > MaxLine+len(`\`) && r.refuse(line)
}

func (r *Reader) refuse(line *schema.Line) bool {
	r.refused = true
	head := trimStart(string(r.gathered[:MaxLine]))
	if strings.HasPrefix(head, "#") && byteFault(head) == "" {
		return false
	}
	*line = Overlong(r.start, r.gathered)
	if fault := byteFault(head); fault != "" {
		line.Fault = fault
	}
	return true
}

func (r *Reader) finish(line *schema.Line) (found bool) {
	switch {
	case r.refused:
	case len(r.gathered) > MaxLine:
		found = r.refuse(line)
	default:
		found = r.classify(r.start, string(r.gathered), true, line)
	}
	r.start, r.gathered, r.quoting, r.refused = 0, r.gathered[:0], quoting{}, false
	return found
}

// classify fills line if a whole logical line is a task, valid or not.
func (r *Reader) classify(number int64, text string, suspect bool, line *schema.Line) bool {
	if text == "" {
		return false
	}
	if first := text[0]; first <= ' ' || first == mark[0] || text[len(text)-1] <= ' ' {
		if text = trimEnd(trimStart(text)); text == "" {
			return false
		}
	}
	var fault string
	if suspect {
		fault = byteFault(text)
	}
	if text[0] == '#' && fault == "" {
		var barrier schema.Barrier
		if barrier, fault = directive(text); fault == "" {
			r.barrier = max(r.barrier, barrier)
			return false
		}
	}
	line.Number, line.Text, line.Fault = number, text, fault
	return true
}

// mark starts a line in the middle of Windows files that were joined with cat.
const mark = "\ufeff"

func trimStart(text string) string {
	return strings.TrimLeft(strings.TrimPrefix(text, mark), blanks)
}

// trimEnd drops the blanks at the end, but for one that is escaped.
func trimEnd(text string) string {
	short := strings.TrimRight(text, blanks)
	if backslashes := len(short) - len(strings.TrimRight(short, `\`)); backslashes%2 == 1 && short != text {
		return text[:len(short)+1]
	}
	return short
}
