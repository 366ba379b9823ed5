package tasklog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// column is one column of the log.
type column struct {
	name string
	// absent is the cell of each row in a log that lacks the column.
	absent string
	// required is set where any such cell could pass a wrong result off as right:
	// whether a task is done, or which bytes are its output.
	required bool
}

// columns lists the columns as they are written. New ones go at the end.
var columns = []column{
	{name: "id", required: true},
	{name: "line", absent: "0"},
	{name: "attempt", required: true},
	{name: "name"},
	{name: "status", required: true},
	{name: "exit"},
	{name: "signal"},
	{name: "host"},
	{name: "start"},
	{name: "seconds", absent: "0.000"},
	{name: "user_cpu", absent: "0.000"},
	{name: "system_cpu", absent: "0.000"},
	{name: "max_rss", absent: "0"},
	{name: "cores", absent: "1"},
	{name: "labels"},
	{name: "reason"},
	{name: "command"},
	{name: "output"},
	{name: "final", required: true},
	{name: "retry", absent: "0"},
	{name: "replay", required: true},
	{name: "memory", absent: "0"},
	{name: "output_at", required: true},
	{name: "stdout_bytes", required: true},
	{name: "stderr_bytes", required: true},
	{name: "dropped_bytes", absent: "0"},

	{name: "stdout_crc32"},
	{name: "stderr_crc32"},
	{name: "gpus"},
	{name: "next_memory"},
	{name: "mpi_ranks"},
	{name: "error_line"},
}

// format1Columns is how many of columns format 1 had. A row may end after any
// later one, so an empty cell must mean in those that nothing was recorded.
const format1Columns = 26

// Header is the first line of a new task log.
var Header = strings.Join(Columns(), "\t") + "\n"

// Columns returns the names of the columns, from left to right.
func Columns() []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.name
	}
	return names
}

// layout says where one log keeps each column.
type layout struct {
	start    int64    // offset of the first row; 0 if the header is damaged or missing
	names    []string // in the header
	position []int    // in names, of each of columns; -1 if the log lacks it
	unknown  []int    // the positions of the other names: a user's, or a later version's

	// standard means that names is the start of columns, so that rows can be
	// decoded as they stand.
	standard bool
}

func newLayout(names []string, start int64) layout {
	l := layout{start: start, names: names}
	for _, c := range columns {
		l.position = append(l.position, slices.Index(names, c.name))
	}
	for i := range names {
		if !slices.Contains(l.position, i) {
			l.unknown = append(l.unknown, i)
		}
	}
	l.standard = len(names) >= format1Columns && len(names) <= len(columns) && slices.Equal(names, Columns()[:len(names)])
	return l
}

// appendable reports whether the log has a header with all our columns first.
func (l *layout) appendable() bool {
	return l.start > 0 && len(l.names) >= len(columns) && slices.Equal(l.names[:len(columns)], Columns())
}

// appendableHeader returns a header with all our columns, then the unknown ones.
func (l *layout) appendableHeader() []byte {
	names := Columns()
	for _, i := range l.unknown {
		names = append(names, l.names[i])
	}
	return []byte(strings.Join(names, "\t") + "\n")
}

// appendArranged appends the cells of a line in the order of appendableHeader.
// It appends nothing if the line does not fit this layout.
func (l *layout) appendArranged(buf, line []byte) []byte {
	if l.standard {
		buf = append(buf, line...)
		for cells := bytes.Count(line, []byte{'\t'}) + 1; cells < len(columns); cells++ {
			buf = append(buf, '\t')
		}
		return buf
	}
	cells := bytes.SplitN(line, []byte{'\t'}, len(l.names)+1)
	if len(cells) != len(l.names) {
		return buf
	}
	for i, at := range l.position {
		if at < 0 {
			buf = append(buf, columns[i].absent...)
		} else {
			buf = append(buf, cells[at]...)
		}
		buf = append(buf, '\t')
	}
	for _, at := range l.unknown {
		buf = append(append(buf, cells[at]...), '\t')
	}
	return buf[:len(buf)-1]
}

// readLayout reads a log's header. A log without one is taken to have the
// standard columns, so that its rows can be saved. A header by which no row
// could be understood is an error.
func readLayout(log *os.File) (layout, error) {
	buf := make([]byte, 8<<10)
	n, err := log.ReadAt(buf, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return layout{}, err
	}
	header, rows, whole := strings.Cut(string(buf[:n]), "\n")
	names := strings.Split(strings.TrimPrefix(strings.TrimSuffix(header, "\r"), "\ufeff"), "\t")
	if !whole || !isHeader(names) {
		return newLayout(Columns(), 0), nil
	}
	l := newLayout(names, int64(len(header)+1))
	if err := l.check(rows); err != nil {
		return l, fmt.Errorf("%s %w: restore it, or start over with --fresh", log.Name(), err)
	}
	return l, nil
}

// isHeader tells a header from a row, which starts with a number, and from damage.
func isHeader(names []string) bool {
	damaged := func(name string) bool {
		return !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl)
	}
	known := func(c column) bool { return slices.Contains(names, c.name) }
	return strings.IndexAny(names[0], "0123456789") != 0 && !slices.ContainsFunc(names, damaged) && slices.ContainsFunc(columns, known)
}

// check fails if a required column is missing, or if the header fits none of
// the log's first rows.
func (l *layout) check(firstRows string) error {
	var missing []string
	for i, c := range columns {
		if c.required && l.position[i] < 0 {
			missing = append(missing, c.name)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("has no column named %s, without which its rows mean nothing", strings.Join(missing, " or "))
	}
	cells := 0
	for line := range strings.Lines(firstRows) {
		if !strings.HasSuffix(line, "\n") {
			break
		}
		if cells = strings.Count(line, "\t") + 1; cells == len(l.names) {
			return nil
		}
	}
	if l.standard || cells == 0 {
		return nil
	}
	return fmt.Errorf("has %d names in its header, but %d cells in its rows", len(l.names), cells)
}
