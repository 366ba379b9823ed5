package tasklog

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const hexDigits = "0123456789abcdef"

// plain marks the bytes that stand for themselves wherever they are.
var plain = func() (table [256]bool) {
	for b := ' '; b <= '~'; b++ {
		table[b] = b != '\\'
	}
	return table
}()

// appendCell appends text as one cell. A first character that a spreadsheet
// would take for the start of a formula or of a quoted cell is escaped too.
func appendCell(buf []byte, text string) []byte {
	if text == "" {
		return buf // this much is inlined, and most cells are empty
	}
	return appendText(buf, text)
}

func appendText(buf []byte, text string) []byte {
	blanks := 0
	for blanks < len(text) && text[blanks] == ' ' {
		blanks++
	}
	if blanks < len(text) {
		switch text[blanks] {
		case '=', '+', '-', '@', '"':
			buf = appendHex(append(buf, text[:blanks]...), text[blanks])
			text = text[blanks+1:]
		}
	}
	return appendEscaped(buf, text)
}

func appendEscaped(buf []byte, text string) []byte {
	for {
		n := 0
		for n < len(text) && plain[text[n]] {
			n++
		}
		buf, text = append(buf, text[:n]...), text[n:]
		if text == "" {
			return buf
		}
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '\\':
			buf = append(buf, `\\`...)
		case Unsafe(r, size):
			buf = AppendUnsafe(buf, text[:size])
		default:
			buf = append(buf, text[:size]...)
		}
		text = text[size:]
	}
}

// Unsafe reports whether a character, as utf8.DecodeRuneInString returns it,
// could steer a terminal, break a line or reorder the text around it. A byte
// that is not UTF-8 counts as one.
func Unsafe(r rune, size int) bool {
	if r < '\u061c' {
		return unicode.IsControl(r)
	}
	return r == utf8.RuneError && size == 1 || r == '\u2028' || r == '\u2029' || unicode.Is(unicode.Bidi_Control, r)
}

// AppendUnsafe appends the escapes that the log uses for an Unsafe character.
func AppendUnsafe(buf []byte, char string) []byte {
	switch char {
	case "\t":
		return append(buf, `\t`...)
	case "\n":
		return append(buf, `\n`...)
	case "\r":
		return append(buf, `\r`...)
	}
	for i := range len(char) {
		buf = appendHex(buf, char[i])
	}
	return buf
}

func appendHex(buf []byte, b byte) []byte {
	return append(buf, '\\', 'x', hexDigits[b>>4], hexDigits[b&15])
}

// unescape undoes appendCell. It fails on an escape that no writer makes.
func unescape(cell string) (string, bool) {
	next := strings.IndexByte(cell, '\\')
	if next < 0 {
		return cell, true
	}
	var text strings.Builder
	text.Grow(len(cell))
	for ; next >= 0; next = strings.IndexByte(cell, '\\') {
		text.WriteString(cell[:next])
		cell = cell[next+1:]
		if cell == "" {
			return "", false
		}
		if i := strings.IndexByte(`tnr\`, cell[0]); i >= 0 {
			text.WriteByte("\t\n\r\\"[i])
			cell = cell[1:]
			continue
		}
		if cell[0] != 'x' || len(cell) < 3 {
			return "", false
		}
		b, err := strconv.ParseUint(cell[1:3], 16, 8)
		if err != nil {
			return "", false
		}
		text.WriteByte(byte(b))
		cell = cell[3:]
	}
	text.WriteString(cell)
	return text.String(), true
}
