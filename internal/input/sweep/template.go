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

// template is a task line with placeholders. There is one more text than placeholders.
type template struct {
	texts        []string
	placeholders []*placeholder
	outputs      []output
	scratch      [2][]byte

	pieces []piece  // the same line, cut up for a batch
	batch  []string // the values from which its placeholders pick

	name     *template // its name= option alone, if it has one
	appended bool      // it was typed with no placeholder
	fallible bool      // a value may be one that its option does not take
	hint     string    // the option that a shell assignment in it seems to mean
}

// placeholder is a placeholder, and how a value is written in its place.
type placeholder struct {
	typed string
	field int // an index of a value, allValues, sequence, slot or noValue
	pick  int // unless 0, which value of a batch it takes: from 1, or from -1 at the end
	edit  edit
	named bool // it names a column of the table

	surroundings
	refusal         error // with noValue, the error unless the braces prove to be text
	textBesideValue bool  // with noValue, they are text if the template has a real placeholder

	// quotes has one entry for each shell that reads the value, innermost first.
	quotes []quote
	words  bool // several values are several words, not one with blanks
	guard  guard
}

// placeholders holds those of one template, by the numbers in their markers.
type placeholders []*placeholder

// in returns the placeholders whose markers text has.
func (all placeholders) in(text string) []*placeholder {
	var found []*placeholder
	for _, m := range marker.FindAllStringSubmatch(text, -1) {
		if n, err := strconv.Atoi(m[1]); err == nil && n < len(all) {
			found = append(found, all[n])
		}
	}
	return found
}

// mark replaces the placeholders of word with markers. With unknownToo it also
// replaces the braces that name no value but may be meant to.
func (all *placeholders) mark(word string, f fields, unknownToo bool) (marked string, err error) {
	if strings.Contains(word, markerOpen) || strings.ContainsAny(word, "\x00"+wordEdge) {
		return "", errors.New("a template cannot hold NUL, U+E000 or U+E002")
	}
	marked = replaceBraces(word, func(typed string) string {
		p, bad := f.placeholder(typed)
		if err = cmp.Or(err, bad); p == nil || p.field == noValue && !unknownToo {
			return typed
		}
		*all = append(*all, p)
		return markerOpen + strconv.Itoa(len(*all)-1) + markerClose
	})
	return marked, err
}

// compile builds a template twice. The first time shows where its doubtful braces
// stand. Those that pass are text, and the second time they are left in place.
func compile(words []string, f fields) (*template, error) {
	if err := f.checkVariables(strings.Join(words, " ")); err != nil {
		return nil, err
	}
	var trial, all placeholders
	_, trialErr := trial.build(words, f, true)
	t, err := all.build(words, f, false)
	if err != nil {
		return nil, err
	}
	if trialErr != nil {
		// Unknown braces stand where no value can, as in a here-document. Only a
		// number there is surely a mistake.
		trial = slices.DeleteFunc(trial, func(p *placeholder) bool { return p.field == noValue && !position.MatchString(cutName(p.typed)) })
	}
	return t, trial.judge(f)
}

// build compiles a template, and gathers its placeholders in all.
func (all *placeholders) build(words []string, f fields, unknownToo bool) (*template, error) {
	words = slices.Clone(words)
	for i, word := range words {
		var err error
		if words[i], err = all.mark(word, f, unknownToo); err != nil {
			return nil, err
		}
	}
	line, err := all.shellLine(words)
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
	t := &template{appended: len(*all) == 0}
	_, t.hint = taskfile.Hint(line, nil)
	for _, option := range options {
		if strings.HasPrefix(option, "name=") {
			t.name = &template{texts: marker.Split(option, -1), placeholders: all.in(option)}
		} else if !strings.HasPrefix(option, "depends-on") && strings.Contains(option, markerOpen) {
			t.fallible = true
		}
	}
	if t.appended {
		appended, _ := all.mark(" {}", f, false) // always a placeholder
		command += appended
	}
	t.outputs = all.findOutputs(options, command)
	if strings.ContainsAny(command, "\r\n") {
		command = "eval " + taskfile.Quote(command)
	}
	if err := all.place(command, 0); err != nil {
		return nil, all.explain(err)
	}
	if f.batch > 0 {
		if command, err = all.markRepeatedWords(options, command); err != nil {
			return nil, all.explain(err)
		}
	}
	if line = taskfile.Join(options, command); line != command {
		// The blank keeps a value such as $cmd from changing how the line splits.
		line = strings.Join(append(options, "cmd=", command), " ")
	}
	if f.batch > 0 {
		t.pieces = all.cutPieces(line)
	}
	t.texts, t.placeholders = marker.Split(line, -1), all.in(line)
	return t, nil
}

// uses reports whether a task's command or options hold the value with this index.
func (t *template) uses(field int) bool {
	return slices.ContainsFunc(t.placeholders, func(p *placeholder) bool { return p.field == field || p.field == allValues })
}

// explain words an error about the template as the user typed that.
func (all placeholders) explain(err error) error {
	text := strings.NewReplacer(`\ue000`, markerOpen, `\ue001`, markerClose).Replace(err.Error()) // as %q writes them
	return errors.New("template: " + all.unmark(text))
}

// placeOptions rewrites the options with their values in single quotes, and
// checks those that no value can change.
func (all placeholders) placeOptions(options []taskfile.Option) ([]string, error) {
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
			for _, p := range inside {
				if p.field == slot {
					return nil, fmt.Errorf("%s: {%%} is not known before a task starts, so it can stand only in the command", option.Key)
				}
				if p.quotes = []quote{inSingle}; strings.HasPrefix(option.Key, "depends-on") {
					p.quotes = []quote{inGlob, inSingle}
					if value == marker.FindString(value) {
						p.restrict(notEmpty, "is all of "+option.Key+"=, which must name a task")
					}
				}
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
	if strings.Contains(value, markerOpen) {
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
	for i, p := range t.placeholders {
		buf = append(buf, t.texts[i]...)
		var chosen []string
		switch p.field {
		case allValues:
			chosen = values
		case sequence:
			chosen = []string{strconv.FormatUint(number, 10)}
		case slot:
			buf = p.quotes[len(p.quotes)-1].appendSlot(buf)
			continue
		default:
			if chosen = values[p.field : p.field+1]; p.pick != 0 {
				if chosen, fault = t.picked(p); fault != "" {
					return buf, fault
				}
			}
		}
		if p.guard.level != anyValue {
			if fault = p.refuse(chosen); fault != "" {
				return buf, fault
			}
		}
		if len(chosen) == 1 && len(p.quotes) == 1 {
			buf = p.quotes[0].append(buf, p.edit.apply(chosen[0]), true)
		} else {
			buf = t.appendNested(buf, p, chosen)
		}
		if len(buf)-start > taskfile.MaxLine {
			break
		}
	}
	return append(buf, t.texts[len(t.placeholders)]...), ""
}

// appendNested writes a placeholder that has several values or several quotes.
func (t *template) appendNested(buf []byte, p *placeholder, values []string) []byte {
	text, next, quotes := t.scratch[0][:0], t.scratch[1], p.quotes
	for i, value := range values {
		if i > 0 {
			text = append(text, ' ')
		}
		if value = p.edit.apply(value); p.words {
			text = quotes[0].append(text, value, len(quotes) == 1)
		} else {
			text = append(text, value...)
		}
	}
	if p.words {
		quotes = quotes[1:]
	}
	for i, q := range quotes {
		text, next = q.append(next[:0], string(text), i == len(quotes)-1), text
	}
	t.scratch = [2][]byte{text, next}
	return append(buf, text...)
}

// refuse says why the guard stops one of the values, or returns "".
func (p *placeholder) refuse(values []string) string {
	for _, value := range values {
		switch value = p.edit.apply(value); {
		case p.guard.level == notEmpty && value == "":
			return fmt.Sprintf("%s is empty and %s", p.name(), p.guard.where)
		case p.guard.level == notEmpty:
		case p.guard.level == integers && !isDigits(strings.TrimPrefix(value, "-")):
			return fmt.Sprintf("%s is %s, where only a whole number is safe, and %.40q is not one", p.name(), p.guard.where, value)
		case !taskfile.IsPlain(value):
			return fmt.Sprintf("%s is %s, where %.40q could run as code; pass it as an argument or a variable", p.name(), p.guard.where, value)
		}
	}
	return ""
}

// name is the placeholder as typed, fit for a message.
func (p *placeholder) name() string {
	if strings.ContainsFunc(p.typed, unicode.IsControl) {
		return strconv.Quote(p.typed)
	}
	return p.typed
}
