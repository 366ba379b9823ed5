package sweep

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"salvo/internal/input/taskfile"
	"salvo/schema"
)

var anyPlaceholder = regexp.MustCompile(`(^|[^$])\{[^{}\s$]*\}`)

// Variables is taskfile.Variables for the template.
func (s Spec) Variables(defaults schema.Task, wanted func(name string) bool) []string {
	// The braces give way to a word, so that options which hold them are valid.
	line := anyPlaceholder.ReplaceAllString(strings.Join(s.template(), " "), "${1}1")
	return taskfile.Variables(line, defaults, wanted)
}

// OnlyCounts reports whether --array is the sweep's only source.
func (s Spec) OnlyCounts() bool {
	return s.Array != "" && s.Table == "" && len(s.Args) == len(s.template())
}

// reads reports whether the value with this index may name a file that a task
// reads: the template uses it, and not only as a file that it overwrites.
func (t *template) reads(field int) bool {
	uses := 0
	for _, p := range t.placeholders {
		if p.field == field || p.field == allValues {
			uses++
		}
	}
	for _, out := range t.outputs {
		if len(out.by) > 0 && strings.Trim(out.typed, `"'`) == out.by[0].typed && (out.by[0].field == field || out.by[0].field == allValues) {
			uses--
		}
	}
	return uses > 0
}

// Inputs implements Opened.
func (s *Sweep) Inputs() (values []string) {
	for i, value := range s.values {
		if value != "" && s.template.reads(i%s.width) {
			values = append(values, value)
		}
	}
	return values
}

// InputFinder serves a sweep whose only source cannot be read again. The function
// that it returns is Sweep.Inputs for a line that the sweep once gave, and finds a value
// that stands there as a word, or after an =. It is nil for any other sweep.
func (s Spec) InputFinder() func(schema.Line) []string {
	t, err := compile(s.template(), fields{count: 1, batch: s.batchSize()})
	if err != nil || s.soleFile() == "" || s.Table != "" || !t.reads(0) {
		return nil
	}
	parser := syntax.NewParser()
	return func(line schema.Line) (values []string) {
		for _, value := range line.Parameters.All() {
			values = append(values, value)
		}
		if values != nil || s.Batch != "" {
			return values
		}
		// A job of format 1 has no parameters.
		file, err := parser.Parse(strings.NewReader(line.Text), "")
		if err != nil {
			return nil
		}
		for node := range syntax.Preorder(file) {
			word, ok := node.(*syntax.Word)
			if !ok {
				continue
			}
			for value, more := literal(word), true; more; _, value, more = strings.Cut(value, "=") {
				if text, _ := t.expand(nil, []string{value}, uint64(line.Number)); string(text) == line.Text {
					return []string{value}
				}
			}
		}
		return nil
	}
}
