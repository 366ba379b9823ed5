package schema

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// specialInCall holds the bytes that are not simply part of a value, outside quotes.
var specialInCall = func() (special [256]bool) {
	for _, c := range []byte(" \t\r\n'\"\\$`|&;<>(){}*") {
		special[c] = true
	}
	return special
}()

// AppendValues appends what a resident program is told of the task: each word of the command,
// without its quotes and after a tab, or else its Values. It refuses what only a shell could carry
// out, and values that would change the number of lines or fields.
func (t *Task) AppendValues(buf []byte) (_ []byte, err error) {
	start, values, text := len(buf), 0, t.Command
	if t.Values != "" {
		buf, text = append(append(buf, '\t'), t.Values...), ""
	}
	for ; ; values++ {
		if text = strings.TrimLeft(text, " \t"); text == "" || text[0] == '#' {
			break
		}
		if buf, text, err = appendWord(append(buf, '\t'), text); err != nil {
			return buf, err
		}
	}
	switch line := buf[start:]; {
	case bytes.IndexByte(line, '\n') >= 0 || bytes.IndexByte(line, '\r') >= 0:
		return buf, errors.New("a value holds a line end, and a resident program reads one line a task")
	case values > 1 && bytes.Count(line, []byte{'\t'}) > values:
		return buf, errors.New("a value holds a tab, which a resident program would take for the start of the next value")
	}
	return buf, nil
}

// appendWord appends the first word of text, and returns what follows it.
func appendWord(buf []byte, text string) (_ []byte, rest string, err error) {
	for {
		n := 0
		for n < len(text) && !specialInCall[text[n]] {
			n++
		}
		buf, text = append(buf, text[:n]...), text[n:]
		switch {
		case text == "" || text[0] == ' ' || text[0] == '\t':
			return buf, text, nil
		case text[0] == '\\' && len(text) > 1:
			buf, text = append(buf, text[1]), text[2:]
		case text[0] == '\'' || text[0] == '"' || strings.HasPrefix(text, "$'"):
			if buf, text, err = appendQuoted(buf, text); err != nil {
				return buf, text, err
			}
		default:
			return buf, text, needsShell(text)
		}
	}
}

// appendQuoted appends what stands in the quotes that text starts with.
func appendQuoted(buf []byte, text string) (_ []byte, rest string, err error) {
	kind, end := text[0], text[0]
	if kind == '$' {
		text, end = text[1:], '\''
	}
	for text = text[1:]; text != ""; {
		c, next := text[0], text[1:]
		switch {
		case c == end:
			return buf, next, nil
		case kind == '$' && c == '\\':
			var char rune
			if char, _, next, err = strconv.UnquoteChar(text, '\''); err != nil || char > 0xFF {
				return buf, text, fmt.Errorf("unknown escape %.4q", text)
			}
			c = byte(char)
		case kind == '"' && c == '\\' && next != "" && strings.IndexByte("\"\\$`", next[0]) >= 0:
			c, next = next[0], next[1:]
		case kind == '"' && (c == '$' || c == '`'):
			return buf, text, needsShell(text)
		}
		buf, text = append(buf, c), next
	}
	return buf, text, errors.New("a quote is not closed")
}

func needsShell(text string) error {
	return fmt.Errorf("no shell reads the values of a resident program: put %.20q in single quotes to mean that text, or give a shell command resident-program=none", text)
}
