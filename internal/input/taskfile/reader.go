package taskfile

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"salvo/schema"
)

const (
	chunkSize   = 32 << 10
	maxWarnings = 10
	// headLines is how many lines are searched for every kind of set-up command,
	// which mostly stand at the top. The rest are searched for the commonest.
	headLines = 200
)

// Reader is the Source for a task file. Its memory is bounded by MaxLine.
type Reader struct {
	src io.Reader
	buf []byte
	err error // what src ended with, or the Notice that refuses the rest

	chunk    string // read and not yet cut into lines
	search   searches
	ended    int64 // physical lines that have ended
	barrier  schema.Barrier
	warnings []Notice
	sweeps   bool            // some text so far may hold a sweep
	hinted   map[string]bool // the keys that warnings are about

	// A line that is continued, or that spans chunks, is gathered here.
	start    int64 // its number; 0 when there is none
	gathered []byte
	quoting  quoting
	overlong bool // it was reported as too long, and the rest is dropped
}

// searches says what the lines of a chunk must be searched for. One look at the
// whole chunk spares most lines the cost.
type searches struct {
	bytes bool // a NUL or a CR
	words bool // another runner's words, or a here-document
	keys  bool // key=value words
}

// NewReader returns a Reader that reads r only when it has no line to give.
func NewReader(r io.Reader) *Reader {
	return &Reader{src: Decode(r), buf: make([]byte, chunkSize), hinted: map[string]bool{}}
}

// Read implements Source. After a read error it drops an unfinished line,
// which may be a command cut short. At a line that would change the meaning of
// those after it, such as an unknown directive, it fails with a Notice.
func (r *Reader) Read(batch []schema.Line) (int, error) {
	n := 0
	for n < len(batch) {
		line := &batch[n]
		var found bool
		switch end := strings.IndexByte(r.chunk, '\n'); {
		case end >= 0:
			text := trimReturns(r.chunk[:end])
			r.chunk = r.chunk[end+1:]
			if found = r.isPlain(text); found {
				r.ended++
				line.Number, line.Text, line.Fault = r.ended, text, ""
			} else {
				found = r.endLine(text, line)
			}
		case n > 0:
			return n, nil
		case trimReturns(r.chunk) != "":
			// The last CRs stay in the chunk, to be judged by the byte after them.
			text := trimReturns(r.chunk)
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

// FirstSweep returns the index of the first line that is a sweep, among some that r has given, or -1.
func (r *Reader) FirstSweep(lines []schema.Line) int {
	if !r.sweeps {
		return -1
	}
	return slices.IndexFunc(lines, IsSweep)
}

// LastBarrier returns a barrier that no task has followed.
func (r *Reader) LastBarrier() schema.Barrier { return r.barrier }

// Warnings returns the first few lines so far that run but cannot do what their
// author meant. A later call returns the same ones, and perhaps more.
func (r *Reader) Warnings() []Notice { return r.warnings }

// trimReturns drops the CRs before a line's LF. A file has one more each time
// that it is converted for Windows.
func trimReturns(text string) string {
	for n := 0; n < 3 && text != "" && text[len(text)-1] == '\r'; n++ {
		text = text[:len(text)-1]
	}
	return text
}

func (r *Reader) fill() {
	kept := copy(r.buf, r.chunk)
	n, err := r.src.Read(r.buf[kept:])
	r.chunk, r.err = string(r.buf[:kept+n]), err
	r.search = searches{bytes: byteFault(r.chunk) != "", words: mayHoldForeignWord(r.chunk) || strings.Contains(r.chunk, "<<")}
	r.search.keys = strings.IndexByte(r.chunk, '=') >= 0
	r.sweeps = r.sweeps || r.search.keys && MayHoldSweep(r.chunk)
}

// isPlain is a quick test that a physical line is a task just as it stands.
func (r *Reader) isPlain(text string) bool {
	if text == "" || r.start != 0 || r.ended < headLines || r.search.bytes || r.search.words || r.search.keys && r.mayNeedHint(text) {
		return false
	}
	first, last := text[0], text[len(text)-1]
	return (isLetter(first) || first == '.' || first == '/') && last > ' ' && last != '\\' && !startsLikeSetUp(text) && !endsLikeOpenBlock(text)
}

func (r *Reader) mayNeedHint(text string) bool {
	return len(r.warnings) < maxWarnings && !isBare(text) && mayNeedHint(text, r.hinted)
}

// endLine takes the text up to a line end, and reports whether it filled line.
func (r *Reader) endLine(text string, line *schema.Line) bool {
	if r.start == 0 && !strings.HasSuffix(text, `\`) {
		r.ended++
		return r.classify(r.ended, text, r.search, line)
	}
	filled := r.gather(text, line)
	r.ended++
	continued, keep := r.quoting.endLine()
	switch {
	case !continued:
		return r.finish(line) || filled
	case r.overlong:
	case keep:
		r.gathered = append(r.gathered, '\n')
	default:
		r.gathered = r.gathered[:len(r.gathered)-1]
	}
	return filled
}

// gather adds text to the unfinished line. It fills line as soon as that is
// known to be too long, without waiting for its end.
func (r *Reader) gather(text string, line *schema.Line) bool {
	if r.start == 0 {
		r.start = r.ended + 1
	}
	r.quoting.scan(text)
	if r.overlong {
		return false
	}
	r.gathered = append(r.gathered, text...)
	return len(r.gathered) > MaxLine+len(`\`) && r.cutOverlong(line)
}

// cutOverlong fills line with the start of one that is too long, unless that is a comment.
func (r *Reader) cutOverlong(line *schema.Line) bool {
	r.overlong = true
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

// finish ends the gathered line, and reports whether it filled line.
func (r *Reader) finish(line *schema.Line) (found bool) {
	switch {
	case r.overlong:
	case len(r.gathered) > MaxLine:
		found = r.cutOverlong(line)
	default:
		text := string(r.gathered)
		r.sweeps = r.sweeps || MayHoldSweep(text)
		found = r.classify(r.start, text, searches{bytes: true, words: true, keys: true}, line)
	}
	r.start, r.gathered, r.quoting, r.overlong = 0, r.gathered[:0], quoting{}, false
	return found
}

// classify fills line if a whole logical line is a task, valid or not.
func (r *Reader) classify(number int64, text string, search searches, line *schema.Line) bool {
	if text == "" {
		return false
	}
	if first := text[0]; first <= ' ' || first == ByteOrderMark[0] || text[len(text)-1] <= ' ' {
		if text = trimEnd(trimStart(text)); text == "" {
			return false
		}
	}
	var fault string
	if search.bytes {
		fault = byteFault(text)
	}
	if fault == "" && !r.examine(number, text, search) {
		return false
	}
	line.Number, line.Text, line.Fault = number, text, fault
	return true
}

// examine takes in a line that may be more than a plain command, and reports
// whether it is a task.
func (r *Reader) examine(number int64, text string, search searches) bool {
	var refusal string
	switch first := text[0]; {
	case first == '#':
		var barrier schema.Barrier
		if barrier, refusal = directive(text); refusal == "" {
			r.barrier = max(r.barrier, barrier)
			return false
		}
	case isDigit(first), first == '[', first == '_':
		refusal = findForeign(foreignPrefixes, text)
	}
	if refusal == "" && (search.words || endsLikeOpenBlock(text)) {
		refusal = cmp.Or(ForeignWord(text), openBlock(text))
	}
	if refusal != "" {
		r.chunk, r.err = "", Notice{number, refusal}
		return false
	}
	if len(r.warnings) < maxWarnings && (number <= headLines || startsLikeSetUp(text)) {
		if warning := cmp.Or(loneSetUp(text), commandHint(text)); warning != "" {
			r.warnings = append(r.warnings, Notice{number, warning})
			return true
		}
	}
	if search.keys && (number <= headLines && len(r.warnings) < maxWarnings || r.mayNeedHint(text)) {
		if key, hint := Hint(text, r.hinted); hint != "" {
			r.warnings, r.hinted[strings.Clone(key)] = append(r.warnings, Notice{number, hint}), true
		}
	}
	return true
}

// ByteOrderMark starts a line in the middle of Windows files that were joined with cat.
const ByteOrderMark = "\ufeff"

func trimStart(text string) string {
	return strings.TrimLeft(strings.TrimPrefix(text, ByteOrderMark), blanks)
}

// trimEnd drops the blanks at the end, but for one that is escaped.
func trimEnd(text string) string {
	short := strings.TrimRight(text, blanks)
	if backslashes := len(short) - len(strings.TrimRight(short, `\`)); backslashes%2 == 1 && short != text {
		return text[:len(short)+1]
	}
	return short
}
