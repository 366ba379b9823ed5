package taskfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const blanks = " \t"

// maxOptions bounds the work that one line can cause.
const maxOptions = 2048

// Option is one key=value word before a command.
type Option struct {
	Key string // in lower case
	raw string // the value as typed, with its quotes
}

// word is a key=value word at the start of a line, option or not.
type word struct {
	key, raw   string
	start, end int
}

// Split separates a line's options from its command. With an error it still
// returns the options that it could tell.
func Split(text string) (options []Option, command string, err error) {
	words, rest, explicit := leadingWords(text)
	// Assignments that an operator follows, as in "n=3; run", are a shell statement.
	statement := !explicit && rest < len(text) && isOperator(text[rest])
	for i, w := range words {
		key := strings.ToLower(w.key)
		known := isOption(key)
		switch last := i == len(words)-1; {
		case i == maxOptions:
			return options, "", fmt.Errorf("more than %d options", maxOptions)
		case explicit && !known:
			if err == nil {
				err = unknownOption(w)
			}
			continue
		case explicit:
		case statement && (isCapitals(w.key) || !known || reads(text[w.end:], w.key)):
			return options, text[w.start:], nil
		case isCapitals(w.key):
			return options, text[w.start:], lateOption(text, words, i)
		case statement && last:
			return options, "", fmt.Errorf("%s= is followed by %q: remove or quote that, or start the command with cmd= if %[1]s is a shell variable",
				key, text[rest:rest+1])
		case !known && isNoCommand(w):
			return options, "", unknownOption(w)
		case !known && nearMiss(w) != "" && !reads(text[w.end:], w.key):
			return options, "", fmt.Errorf("%w; if it is a shell variable, put cmd= before it", unknownOption(w))
		case !known:
			return options, text[w.start:], lateOption(text, words, i)
		}
		options = append(options, Option{Key: key, raw: w.raw})
	}
	command = text[rest:]
	if err == nil && !explicit {
		err = spacedOption(command)
	}
	return options, command, err
}

// lateOption catches "seed=1 cores=2 ./x", where the command starts at
// words[first] and so would take cores for a variable.
func lateOption(text string, words []word, first int) error {
	var options, assignments []string
	var late string
	for _, w := range words[first:min(len(words), maxOptions)] {
		key := strings.ToLower(w.key)
		if !isOption(key) {
			key = nearMiss(w)
		}
		if key == "" || key == "cmd" || isCapitals(w.key) || reads(text[w.end:], w.key) {
			assignments = append(assignments, text[w.start:w.end])
			continue
		}
		options, late = append(options, key+"="+w.raw), cmp.Or(late, w.key)
	}
	if late == "" {
		return nil
	}
	start, end := words[first].start, words[len(words)-1].end
	return fmt.Errorf("%s= follows the shell assignment %.40s=, so it is no option; write %.200q for an option, or %.200q for a shell variable",
		late, words[first].key, text[:start]+strings.Join(append(options, assignments...), " ")+text[end:], text[:start]+"cmd="+text[start:])
}

// leadingWords returns the key=value words at the start of text, and where the
// rest starts. That is after cmd= if explicit is set.
func leadingWords(text string) (words []word, rest int, explicit bool) {
	for {
		rest = skipBlanks(text, rest)
		equals := rest + keyLength(text[rest:])
		if equals == rest || equals == len(text) || text[equals] != '=' {
			return words, rest, false
		}
		end := equals + 1 + valueLength(text[equals+1:])
		w := word{key: text[rest:equals], raw: text[equals+1 : end], start: rest, end: end}
		if strings.EqualFold(w.key, "cmd") {
			// Only "cmd=ls; $cmd" and its like use cmd as a variable.
			if next := skipBlanks(text, end); next == len(text) || !isOperator(text[next]) || !reads(text[next:], w.key) {
				return words, skipBlanks(text, equals+1), true
			}
		}
		if words == nil {
			words = make([]word, 0, 4)
		}
		words, rest = append(words, w), end
	}
}

func skipBlanks(text string, at int) int {
	for at < len(text) && isBlank(text[at]) {
		at++
	}
	return at
}

// keyLength returns the length of the key that text may start with. A key may
// hold hyphens, and dots after needs.
func keyLength(text string) int {
	n := 0
	for n < len(text) && (isNameByte(text[n]) || text[n] == '-' || text[n] == '.' && startsNeed(text)) {
		n++
	}
	return n
}

func startsNeed(text string) bool {
	return len(text) >= len(needsPrefix) && strings.EqualFold(text[:len(needsPrefix)], needsPrefix)
}

// valueLength finds the end of a shell word.
func valueLength(text string) int {
	q := quoting{last: '='}
	for i := range len(text) {
		if c := text[i]; (isBlank(c) || isOperator(c)) && len(q.open) == 0 && !q.escaped {
			return i
		}
		q.step(text[i])
	}
	return len(text)
}

// reads reports whether shell code expands the variable name.
func reads(code, name string) bool {
	for {
		_, after, found := strings.Cut(code, "$")
		if !found {
			return false
		}
		code = strings.TrimLeft(after, "{( ")
		if tail, ok := strings.CutPrefix(code, name); ok && (tail == "" || !isNameByte(tail[0])) {
			return true
		}
	}
}

// spacedOption catches "cores = 4", which would run a program named cores.
func spacedOption(command string) error {
	n := keyLength(command)
	if !strings.HasPrefix(command[n:], " =") {
		return nil
	}
	if key := strings.ToLower(command[:n]); slices.Contains(optionKeys, key) {
		return errors.New("write " + key + "=VALUE with no blanks around the =")
	}
	return nil
}

func isBlank(c byte) bool    { return c == ' ' || c == '\t' }
func isOperator(c byte) bool { return c == ';' || c == '&' || c == '|' || c == '\n' }
func isDigit(c byte) bool    { return c-'0' < 10 }
func isLetter(c byte) bool   { return (c|0x20)-'a' < 26 }
func isNameByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' }

func isCapitals(key string) bool { return !strings.ContainsFunc(key, unicode.IsLower) }
