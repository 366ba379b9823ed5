// Package tasklog reads, writes and repairs a job's task log, which has one
// tab-separated row an attempt, and the pack file that holds the tasks' output.
package tasklog

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
)

// Header is the first line of a task log.
const Header = "id\tline\tattempt\tname\tstatus\texit\tsignal\thost\tstart\tseconds\tuser_cpu\tsystem_cpu\t" +
	"max_rss\tcores\tlabels\treason\tcommand\toutput\t" +
	"final\tretry\treplay\tmemory\toutput_at\tstdout_bytes\tstderr_bytes\tdropped_bytes\n"

var columns = strings.Fields(Header)

// Columns returns the names of the columns, from left to right.
func Columns() []string { return slices.Clone(columns) }

// layout says where one log keeps each column.
type layout struct {
	position []int // of each of columns
	width    int   // cells in a row, unknown columns included
	start    int64 // offset of the first row; 0 if the header is damaged or missing
}

func standardLayout() layout {
	l := layout{width: len(columns)}
	for column := range columns {
		l.position = append(l.position, column)
	}
	return l
}

// appendable reports whether our columns come first, in our order.
func (l layout) appendable() bool { return slices.Equal(l.position, standardLayout().position) }

// rearrange returns a line in the standard layout, or nil if it does not fit this one.
func (l layout) rearrange(line []byte) []byte {
	cells := bytes.SplitN(line, []byte{'\t'}, l.width+1)
	if len(cells) != l.width {
		return nil
	}
	standard := make([]byte, 0, len(line)+1)
	for _, i := range l.position {
		standard = append(append(standard, cells[i]...), '\t')
	}
	return standard[:len(standard)-1]
}

// readLayout reads a log's header. A log without a sound one is taken to have
// the standard columns, so that its rows can be saved.
func readLayout(log io.ReaderAt) (layout, error) {
	buf := make([]byte, 4096)
	n, err := log.ReadAt(buf, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return layout{}, err
	}
	header, _, whole := strings.Cut(string(buf[:n]), "\n")
	if !whole {
		return standardLayout(), nil
	}
	names := strings.Split(strings.TrimSuffix(header, "\r"), "\t")
	if slices.ContainsFunc(names, notColumnName) {
		return standardLayout(), nil
	}
	l := layout{width: len(names), start: int64(len(header) + 1)}
	for _, name := range columns {
		l.position = append(l.position, slices.Index(names, name))
	}
	if slices.Contains(l.position, -1) {
		return standardLayout(), nil
	}
	return l, nil
}

func notColumnName(name string) bool {
	return name == "" || name[0] < 'a' || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' })
}
