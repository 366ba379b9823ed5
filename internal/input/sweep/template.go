package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"salvo/internal/input/taskfile"
	"salvo/schema"
)

// template is a task line with holes. There is one more text than holes.
type template struct {
	texts   []string
	holes   []*hole
	scratch [2][]byte
}

// hole is a placeholder, and how a value is written in its place.
type hole struct {
	typed string
	field int // an index of a value, allValues or sequence
	edit  edit

	// quotes has one entry for each shell that reads the value, innermost first.
	quotes []quote
	words  bool // several values are several words, not one with blanks
	guard  guard
}

// holes holds a template's holes by the numbers in their marks.
type holes []*hole

// in returns the holes whose marks text has.
func (all holes) in(text string) []*hole {
	var found []*hole
	for _, m := range mark.FindAllStringSubmatch(text, -1) {
		if n, err := strconv.Atoi(m[1]); err == nil && n < len(all) {
			found = append(found, all[n])
		}
	}
	return found
}

// mark replaces the placeholders of word.
func (all *holes) mark(word string, f fields) (marked string, err error) {
	if strings.Contains(word, markOpen) || strings.Contains(word, "\x00") {
		return "", errors.New("a template cannot hold NUL or U+E000")
	}
	marked = replaceBraces(word, func(typed string) string {
		h, bad := f.hole(typed)
		if err = cmp.Or(err, bad); h == nil {
			return typed
		}
		*all = append(*all, h)
		return markOpen + strconv.Itoa(len(*all)-1) + markClose
	})
	return marked, err
}

func compile(words []string, f fields) (*template, error) {
	var all holes
	words = slices.Clone(words)
	for i, word := range words {
		var err error
		if words[i], err = all.mark(word, f); err != nil {
			return nil, err
		}
	}
	line, err := shellLine(words)
	if err != nil {
		return nil, err
	}
	split, command, err := taskfile.Split(line)
	if err == nil && (command == "" || command[0] == '#') {
		err = errors.New("no command")
	}
	if err != nil {
		return nil, all.explain(err)
	}
	options, err := all.placeOptions(split)
	if err != nil {
		return nil, all.explain(err)
	}
	if len(all) == 0 {
		appended, _ := all.mark(" {}", f) // always a placeholder
		command += appended
	}
	if strings.ContainsAny(command, "\r\n") {
		command = "eval " + taskfile.Quote(command)
	}
	if err := all.place(command, 0); err != nil {
		return nil, all.explain(err)
	}
	if line = taskfile.Join(options, command); line != command {
		// The blank keeps a value such as $cmd from changing how the line splits.
		line = strings.Join(append(options, "cmd=", command), " ")
	}
	return &template{texts: mark.Split(line, -1), holes: all.in(line)}, nil
}

// explain words an error about the template as the user typed that.
func (all holes) explain(err error) error {
	text := strings.NewReplacer(`\ue000`, markOpen, `\ue001`, markClose).Replace(err.Error()) // as %q writes them
	return errors.New("template: " + all.unmark(text))
}

// placeOptions rewrites the options with their values in single quotes, and
// checks those that no value can change.
func (all holes) placeOptions(options []taskfile.Option) ([]string, error) {
	var words, fixed []string
	for _, option := range options {
		values, err := option.Values()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", option.Key, err)
		}
		for _, value := range values {
			word := option.Key + "="
			if option.Key == "env" {
				name, rest, _ := strings.Cut(value, "=")
				word, value = word+name+"=", rest
			}
			word += "'" + string(taskfile.AppendQuoted(nil, value)) + "'"
			words = append(words, word)
			inside := all.in(value)
			for _, h := range inside {
				h.quotes = []quote{inSingle}
			}
			if option.Key == "shell" {
				if err := checkShellOption(value); err != nil {
					return nil, err
				}
			}
			if len(inside) == 0 {
				fixed = append(fixed, word)
			}
		}
	}
	_, err := taskfile.Parse(taskfile.Join(fixed, "true"), schema.Task{})
	return words, err
}

func checkShellOption(value string) error {
	if strings.Contains(value, markOpen) {
		return errors.New("shell: a value cannot choose the shell")
	}
	shell, err := taskfile.ParseShell(value)
	if err != nil {
		return fmt.Errorf("shell: %w", err)
	}
	return CheckShell(shell)
}

// CheckShell returns an error unless a task's Shell reads quotes as bash does.
func CheckShell(shell string) error {
	switch {
	case shell == "" || isShell(shell):
		return nil
	case shell == schema.ShellNone:
		return errors.New(`a template cannot use the shell "none", which would split values at blanks; a simple command starts without a shell anyway`)
	}
	return fmt.Errorf("a template cannot use the shell %q: values are quoted for sh, bash, dash, ksh and zsh", shell)
}

// expand appends the task line for some values, or returns why there is none.
func (t *template) expand(buf []byte, values []string, number uint64) (line []byte, fault string) {
	start := len(buf)
	for i, h := range t.holes {
		buf = append(buf, t.texts[i]...)
		var chosen []string
		switch h.field {
		case allValues:
			chosen = values
		case sequence:
			chosen = []string{strconv.FormatUint(number, 10)}
		default:
			chosen = values[h.field : h.field+1]
		}
		if h.guard.level != anyValue {
			if fault = h.refuse(chosen); fault != "" {
				return buf, fault
			}
		}
		if len(chosen) == 1 && len(h.quotes) == 1 {
			buf = h.quotes[0].append(buf, h.edit.apply(chosen[0]), true)
		} else {
			buf = t.appendNested(buf, h, chosen)
		}
		if len(buf)-start > taskfile.MaxLine {
			break
		}
	}
	return append(buf, t.texts[len(t.holes)]...), ""
}

// appendNested writes a hole that has several values or several quotes.
func (t *template) appendNested(buf []byte, h *hole, values []string) []byte {
	text, next, quotes := t.scratch[0][:0], t.scratch[1], h.quotes
	for i, value := range values {
		if i > 0 {
			text = append(text, ' ')
		}
		if value = h.edit.apply(value); h.words {
			text = quotes[0].append(text, value, len(quotes) == 1)
		} else {
			text = append(text, value...)
		}
	}
	if h.words {
		quotes = quotes[1:]
	}
	for i, q := range quotes {
		text, next = q.append(next[:0], string(text), i == len(quotes)-1), text
	}
	t.scratch = [2][]byte{text, next}
	return append(buf, text...)
}

func (h *hole) refuse(values []string) string {
	for _, value := range values {
		switch value = h.edit.apply(value); {
		case h.guard.level == integers && !isDigits(strings.TrimPrefix(value, "-")):
			return fmt.Sprintf("%s is %s, where only a whole number is safe, and %.40q is not one", h.name(), h.guard.where, value)
		case !taskfile.IsPlain(value):
			return fmt.Sprintf("%s is %s, where %.40q could run as code; pass it as an argument or a variable", h.name(), h.guard.where, value)
		}
	}
	return ""
}

// name is the placeholder as typed, fit for a message.
func (h *hole) name() string {
	if strings.ContainsFunc(h.typed, unicode.IsControl) {
		return strconv.Quote(h.typed)
	}
	return h.typed
}
