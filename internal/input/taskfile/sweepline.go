package taskfile

import (
	"errors"
	"strings"

	"salvo/schema"
)

// sweepPrefix starts the key of each option that gives a line a source of values. Package
// sweep knows which there are, and turns such a line into tasks.
const sweepPrefix = "sweep-"

var errSweepLine = errors.New("only a line of a task file can be a sweep, which is many tasks; pipe it to salvo add")

func isSweepKey(key string) bool {
	return len(key) > len(sweepPrefix) && strings.EqualFold(key[:len(sweepPrefix)], sweepPrefix)
}

// MayHoldSweep is a quick test that text passes if it has a line that is a sweep.
func MayHoldSweep(text string) bool {
	return strings.Contains(text, sweepPrefix[1:]) || strings.Contains(text, "WEEP-")
}

// IsSweep reports whether a line stands for the tasks of a sweep.
func IsSweep(line schema.Line) bool {
	sources, _ := CutSweep(line.Text)
	return sources != nil && line.Fault == ""
}

// CutSweep takes the options that make a line a sweep out of it, and returns the rest as
// it was typed. There are none if the line is one task.
func CutSweep(text string) (sources []Option, template string) {
	if isBare(text) || !MayHoldSweep(text) {
		return nil, text
	}
	words, _, _ := leadingWords(text)
	var rest strings.Builder
	done := 0
	for _, w := range words {
		if isSweepKey(w.key) {
			sources = append(sources, Option{Key: strings.ToLower(w.key), raw: w.raw})
			rest.WriteString(text[done:w.start])
			done = skipBlanks(text, w.end)
		}
	}
	return sources, rest.String() + text[done:]
}

// Items returns the option's value without its quotes, cut at each comma that is not in quotes.
// Quotes around the whole list hold no comma.
func (o Option) Items() (items []string, err error) {
	q, start := quoting{last: '='}, 0
	for i := 0; i <= len(o.raw); i++ {
		if i == len(o.raw) || o.raw[i] == ',' && len(q.open) == 0 && !q.escaped {
			item, err := unquote(o.raw[start:i], false)
			if err != nil {
				return nil, err
			}
			items, start = append(items, item), i+1
		}
		if i < len(o.raw) {
			q.step(o.raw[i])
		}
	}
	if len(items) == 1 && strings.IndexAny(o.raw, `'"`) == 0 && strings.Contains(items[0], ",") {
		items = strings.Split(items[0], ",")
		for i := range items {
			items[i] = strings.Trim(items[i], blanks)
		}
	}
	return items, nil
}

// Typed returns the option's value with its quotes.
func (o Option) Typed() string { return o.raw }
