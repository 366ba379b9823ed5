package tally

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"salvo/internal/printed"
	"salvo/schema"
)

// Message returns what best explains an attempt that did not succeed: for a
// failure the line of stderr that names the error, and otherwise the reason in its row.
// What a task last wrote says nothing about why it was ended from outside, or failed without ending by itself.
func Message(r *schema.Result) string {
	if r.Status != schema.Failure || r.Exit == schema.NoExit && r.Signal == "" && r.Reason != "" {
		return r.Reason
	}
	if r.ErrorLine != "" {
		return r.ErrorLine
	}
	// A row of format 1 has only the end of the output to go by.
	tail := r.Output[len(r.Output)-int(min(r.StderrBytes, int64(len(r.Output)))):]
	if r.StderrBytes > int64(len(tail)) {
		// It starts somewhere in a line, which is left out if others follow, and else its first word is.
		if cut := strings.IndexAny(strings.TrimSpace(tail), "\r\n"); cut >= 0 {
			tail = strings.TrimSpace(tail)[cut+1:]
		} else if _, rest, found := strings.Cut(tail, " "); found {
			tail = rest
		}
	}
	return cmp.Or(printed.ErrorLine(tail), r.Reason)
}

// separator marks the bytes that end a word.
var separator = func() (table [256]bool) {
	for _, b := range []byte(" \t\"'`()[]{}<>,;:=") {
		table[b] = true
	}
	return table
}()

// appendPattern appends a message with PATH for each path and N for each number,
// so that one fault reads the same in every task.
func appendPattern(buf []byte, text string) []byte {
	for text != "" {
		end := 0
		for end < len(text) && !separator[text[end]] {
			end++
		}
		if end > 0 {
			buf = appendWord(buf, text[:end])
		} else {
			end = 1
			if padding := text[0] == ' ' && len(buf) > 0 && buf[len(buf)-1] == ' '; !padding {
				buf = append(buf, text[0])
			}
		}
		text = text[end:]
	}
	return buf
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
