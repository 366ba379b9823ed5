package schema

import (
	"iter"
	"strings"
)

// Parameters holds the values from which a sweep made a task. It is their names, with a newline
// between each two, and then each value after a NUL. The values of a batch go through the names
// several times. The journal stores this form.
type Parameters string

// All yields each value with its name.
func (p Parameters) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		header, values, found := strings.Cut(string(p), "\x00")
		if !found {
			return
		}
		names := ""
		for value := range strings.SplitSeq(values, "\x00") {
			if names == "" {
				names = header
			}
			var name string
			if name, names, _ = strings.Cut(names, "\n"); !yield(name, value) {
				return
			}
		}
	}
}

// Tag returns what --tag puts before each line of a task's output: its values with blanks between
// them, or else its line. It has no line end.
func (l *Line) Tag() string {
	tag := l.Text
	if _, values, found := strings.Cut(string(l.Parameters), "\x00"); found {
		tag = strings.ReplaceAll(values, "\x00", " ")
	}
	return strings.ReplaceAll(tag, "\n", `\n`)
}

// Size returns about how many bytes the line takes in a message.
func (l *Line) Size() int { return len(l.Text) + len(l.Parameters) }
