package sweep

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// maxParameters is the most bytes of a task's values that are recorded. It is more than a batch
// that fills a command line has.
const maxParameters = 256 << 10

// parameters says which of a task's values are recorded with it, and under which names.
type parameters struct {
	fields []int
	header string // as in schema.Parameters
}

// newParameters leaves out the columns that the template does not use. A task is known by its text,
// so an edit of such a column would leave its record out of date.
func newParameters(t *template, count int, columns []string) (p parameters) {
	var names []string
	for field := range count {
		name := ""
		if column := field - (count - len(columns)); column >= 0 && !t.uses(field) {
			continue
		} else if column >= 0 {
			name = strings.Join(strings.Fields(strings.ReplaceAll(columns[column], "\x00", "")), " ")
		}
		if slices.Contains(names, name) {
			name = ""
		}
		p.fields, names = append(p.fields, field), append(names, cmp.Or(name, "value"+strconv.Itoa(field+1)))
	}
	p.header = strings.Join(names, "\n")
	return p
}

// append appends the schema.Parameters of a task, whose values are rows of a width.
func (p *parameters) append(buf []byte, values []string, width int) []byte {
	start := len(buf)
	buf = append(buf, p.header...)
	for ; len(values) >= width; values = values[width:] {
		for _, field := range p.fields {
			if len(buf)-start+len(values[field]) > maxParameters {
				return buf[:start]
			}
			buf = append(append(buf, 0), values[field]...)
		}
	}
	return buf
}
