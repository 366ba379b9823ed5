package taskfile

import "strings"

// maxNesting bounds the memory that a line of endless brackets can take.
const maxNesting = 256

// quoting follows bash's quotes through a line given piece by piece. That is
// enough to tell what a backslash at its end means, and where a word ends.
type quoting struct {
	open    []byte // innermost last: one of ' " ` ( {, or $ for $'
	escaped bool   // the last byte is a backslash that escapes the next
	comment bool
	last    byte // 0 at the start, and a letter after an escaped byte
}

func (q *quoting) inside() byte {
	if len(q.open) == 0 {
		return 0
	}
	return q.open[len(q.open)-1]
}

func (q *quoting) scan(text string) {
	for i := 0; i < len(text) && !q.comment; i++ {
		q.step(text[i])
	}
}

func (q *quoting) step(c byte) {
	inside, last := q.inside(), q.last
	switch {
	case q.escaped:
		q.escaped, q.last = false, 'x'
		return
	case c == '\\' && inside != '\'':
		q.escaped = true
		return
	}
	q.last = c
	switch {
	case inside != 0 && c == closer(inside):
		q.open = q.open[:len(q.open)-1]
		q.last = 'x'
	case inside == '\'', inside == '$', inside == '`', len(q.open) == maxNesting:
	case c == '`', last == '$' && (c == '(' || c == '{'):
		q.open = append(q.open, c)
	case inside == '"':
	case c == '\'' && last == '$':
		q.open = append(q.open, '$')
	case c == '\'', c == '"', c == '(':
		q.open = append(q.open, c)
	case c == '#' && inside != '{':
		q.comment = strings.IndexByte("\x00 \t;&|(", last) >= 0
	}
}

func closer(opener byte) byte {
	switch opener {
	case '(':
		return ')'
	case '{':
		return '}'
	case '$':
		return '\''
	}
	return opener
}

// endLine reports whether the line goes on after a line end here, and if so
// whether the backslash and the newline are kept as text.
func (q *quoting) endLine() (continued, keep bool) {
	inside := q.inside()
	keep = inside == '\'' || inside == '$'
	continued = q.escaped || inside == '\'' && q.last == '\\'
	if q.escaped = false; keep {
		q.last = '\n'
	}
	return continued, keep
}
