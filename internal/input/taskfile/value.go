package taskfile

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// quotedComma stands for a comma that quotes keep from separating a list. No
// valid line holds this byte.
const quotedComma = "\x00"

var errOpenQuote = errors.New("a quote is not closed")

// Values returns the option's value without its quotes: one for each variable
// of env and each parent, and just one for any other option.
func (o Option) Values() ([]string, error) {
	value, err := unquote(o.raw, isList(o.Key))
	switch {
	case err != nil:
		return nil, err
	case o.Key == "env":
		return ParseEnv(value)
	case isList(o.Key):
		return splitParents(value)
	}
	return []string{value}, nil
}

// unquote removes quotes as bash does, and refuses what bash would expand. In a
// list, quotes that open inside an item hold its commas: A="1,B=2" is one item,
// and "A=1,B=2" is two.
func unquote(raw string, list bool) (string, error) {
	if !strings.ContainsAny(raw, "'\"\\$`") {
		return raw, nil
	}
	var value []byte
	var quote byte // ' or ", or $ inside $'
	var hold bool
	for i := 0; i < len(raw); i++ {
		c, next, held := raw[i], byte(0), hold
		if i+1 < len(raw) {
			next = raw[i+1]
		}
		switch {
		case quote != 0 && c == closer(quote):
			quote, hold = 0, false
			continue
		case quote == '\'':
		case quote == '$' && c == '\\':
			char, _, tail, err := strconv.UnquoteChar(raw[i:], '\'')
			if err != nil || char == 0 || char > 0xFF {
				return "", fmt.Errorf("unknown escape %.4q", raw[i:])
			}
			c, i = byte(char), len(raw)-len(tail)-1
		case quote == '$':
		case c == '\\' && next != 0 && (quote == 0 || strings.IndexByte("\"\\$`", next) >= 0):
			c, held = next, list
			i++
		case quote == 0 && (c == '\'' || c == '"' || c == '$' && next == '\''):
			quote, hold = c, list && len(value) > 0 && value[len(value)-1] != ','
			if c == '$' {
				i++
			}
			continue
		case c == '`', c == '$' && (isLetter(next) || next == '_' || next == '{' || next == '('):
			return "", fmt.Errorf("%.40q is not expanded in an option; use it in the command, or put it in single quotes to mean that text", raw[i:])
		}
		if c == ',' && held {
			c = quotedComma[0]
		}
		value = append(value, c)
	}
	if quote != 0 {
		return "", errOpenQuote
	}
	return string(value), nil
}

// Quote writes text as one word that bash and Parse both read back, on one line
// and free of control bytes.
func Quote(text string) string {
	if IsPlain(text) {
		return text
	}
	return string(append(AppendQuoted([]byte{'\''}, text), '\''))
}

// AppendQuoted appends text for a place between single quotes.
func AppendQuoted(buf []byte, text string) []byte {
	for i := range len(text) {
		switch c := text[i]; {
		case c == '\'':
			buf = append(buf, `'\''`...)
		case c == '\n':
			buf = append(buf, `'$'\n''`...)
		case c < ' ' && c != '\t', c == 0x7F:
			buf = fmt.Appendf(buf, `'$'\x%02x''`, c)
		default:
			buf = append(buf, c)
		}
	}
	return buf
}

var plainBytes = func() (plain [256]bool) {
	for c := range plain {
		plain[c] = isNameByte(byte(c)) || c >= 0x80 || strings.IndexByte("./:@%+-", byte(c)) >= 0
	}
	return plain
}()

// IsPlain reports whether text needs no quotes as an argument of a command.
func IsPlain(text string) bool {
	for i := range len(text) {
		if !plainBytes[text[i]] {
			return false
		}
	}
	return text != ""
}
