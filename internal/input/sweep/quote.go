package sweep

import (
	"strings"

	"salvo/internal/input/taskfile"
)

// quote is a way to write a value so that a shell reads it as text.
type quote uint8

const (
	asIs         quote = iota // where a guard lets only harmless values through
	unlessPlain               // in an argument
	unlessDigits              // among braces or brackets, which a..z would change
	always                    // where a plain word could be a keyword or join its neighbour
	inSingle
	inDouble
	afterName // in double quotes, right after $name
	inComment
	inGlob // in the value of depends-on=, inside its quotes
)

// append writes value. The outermost quote also keeps control bytes out of the
// task line, by bash's $'...', which an inner sh may not know.
func (q quote) append(buf []byte, value string, outermost bool) []byte {
	switch {
	case q == asIs,
		(q == unlessPlain || q == inComment) && taskfile.IsPlain(value),
		q == unlessDigits && isDigits(value),
		q == inDouble && !strings.ContainsFunc(value, isSpecialInDouble):
		return append(buf, value...)
	case q == inGlob:
		return taskfile.AppendLiteral(buf, value)
	case q == inComment:
		return append(buf, "..."...)
	}
	open, end := "'", "'"
	switch q {
	case inSingle:
		open, end = "", ""
	case inDouble, afterName:
		open, end = `"'`, `'"`
	}
	buf = append(buf, open...)
	if outermost {
		buf = taskfile.AppendQuoted(buf, value)
	} else {
		buf = append(buf, strings.ReplaceAll(value, `'`, `'\''`)...)
	}
	return append(buf, end...)
}

// appendSlot writes the variable that holds a task's slot, for the outermost shell to expand.
func (q quote) appendSlot(buf []byte) []byte {
	if q == inSingle {
		return append(buf, `'${SALVO_SLOT}'`...)
	}
	return append(buf, "${SALVO_SLOT}"...)
}

func isSpecialInDouble(r rune) bool {
	return r < ' ' || r == 0x7F || r == '$' || r == '`' || r == '"' || r == '\\'
}

func isDigits(text string) bool {
	return text != "" && strings.Trim(text, "0123456789") == ""
}

// guard limits the values of a place where no quoting makes every value safe.
type guard struct {
	level level
	where string // completes "{} is ..."
}

// level says which values a guard lets through. Each is stricter than the one before.
type level uint8

const (
	anyValue level = iota
	notEmpty
	plainWords
	integers
)

func (p *placeholder) restrict(to level, where string) {
	if to > p.guard.level {
		p.guard = guard{to, where}
	}
}
