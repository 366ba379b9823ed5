package tally

import (
	"strings"
	"unicode/utf8"

	"salvo/schema"
)

// Message returns what best explains an attempt that did not succeed: for a
// failure its last line of stderr, and otherwise the reason in its row. What a
// task last wrote says nothing about why it was ended from outside.
func Message(r *schema.Result) string {
	if r.Status != schema.Failure {
		return r.Reason
	}
	tail := r.Output[len(r.Output)-int(min(r.StderrBytes, int64(len(r.Output)))):]
	text := strings.TrimRight(tail, " \t\r\n")
	start := max(strings.LastIndexByte(text, '\n'), strings.LastIndexByte(text, '\r')) + 1
	line := text[start:]
	if start == 0 && r.StderrBytes > int64(len(tail)) {
		// The row has only the end of this line, from somewhere in a word.
		if _, rest, found := strings.Cut(line, " "); found {
			line = rest
		}
	}
	if line = strings.TrimSpace(line); line == "" {
		return r.Reason
	}
	return line
}

// separator marks the bytes that end a word.
var separator = func() (table [256]bool) {
	for _, b := range []byte(" \t\"'`()[]{}<>,;:=") {
		table[b] = true
	}
	return table
}()

// appendPattern appends a message with PATH for each path and N for each number,
// so that one fault reads the same in every task. Colours are left out.
func appendPattern(buf []byte, text string) []byte {
	for text != "" {
		end := 0
		for end < len(text) && !separator[text[end]] && text[end] != escape {
			end++
		}
		switch {
		case end > 0:
			buf = appendWord(buf, text[:end])
		case text[0] == escape:
			end = colourLength(text)
		default:
			end = 1
			if padding := text[0] == ' ' && len(buf) > 0 && buf[len(buf)-1] == ' '; !padding {
				buf = append(buf, text[0])
			}
		}
		text = text[end:]
	}
	return buf
}

const escape = '\x1b'

// colourLength returns the length of the escape sequence that starts text.
func colourLength(text string) int {
	rest, ok := strings.CutPrefix(text[1:], "[")
	if !ok {
		return 1
	}
	return min(len(text), len(text)-len(strings.TrimLeft(rest, "0123456789;"))+1)
}

func appendWord(buf []byte, word string) []byte {
	var digits, letters, slashes int // letters: those that no number has
	dot := -1
	stem := strings.TrimRight(word, ".!?")
	for i := range len(stem) {
		switch b := stem[i]; {
		case isDigit(b):
			digits++
		case b == '/':
			slashes++
		case b == '.':
			dot = i
		case b|0x20 >= 'a' && b|0x20 <= 'f', b == 'x', b == '-', b == '+':
		default:
			letters++
		}
	}
	isNumber := digits > 0 && letters == 0 && slashes == 0
	hasExtension := dot > 0 && isExtension(stem[dot+1:])
	// One slash between plain words is prose, as in "Input/output error".
	hasFolder := slashes > 1 || slashes == 1 && (stem[0] == '/' || dot >= 0 || digits > 0)
	switch {
	case hasExtension, hasFolder:
		return append(append(buf, "PATH"...), word[len(stem):]...)
	case isNumber:
		return append(append(buf, 'N'), word[len(stem):]...)
	case digits == 0:
		return append(buf, word...)
	}
	for i := 0; i < len(word); i++ {
		if !isDigit(word[i]) {
			buf = append(buf, word[i])
			continue
		}
		for i+1 < len(word) && (isDigit(word[i+1]) || word[i+1] == '.' && i+2 < len(word) && isDigit(word[i+2])) {
			i++
		}
		buf = append(buf, 'N')
	}
	return buf
}

func isDigit(b byte) bool { return b-'0' <= 9 }

func isExtension(text string) bool {
	const longest = len("parquet")
	if text == "" || len(text) > longest || isDigit(text[0]) {
		return false
	}
	return !strings.ContainsFunc(text, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
}

// clip returns a copy of text, cut to a size that bounds the tally.
func clip(text string) string {
	const limit = 300
	if len(text) <= limit {
		return strings.Clone(text)
	}
	end := limit
	for end > limit-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "..."
}
