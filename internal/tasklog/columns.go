// Package tasklog reads, writes and repairs a job's task log, which has one
// tab-separated row an attempt, and the pack file that holds the tasks' output.
package tasklog

import (
	"errors"
	"io"
	"slices"
	"strings"
)

// The columns, in the order that they are written.
const (
	colID = iota
	colLine
	colAttempt
	colName
	colStatus
	colExit
	colSignal
	colHost
	colStart
	colSeconds
	colUserCPU
	colSystemCPU
	colMaxRSS
	colCores
	colLabels
	colReason
	colCommand
	colOutput
	colFinal
	colRetry
	colReplay
	colMemory
	colOutputAt
	colStdoutBytes
	colStderrBytes
	colDroppedBytes
	columnCount
)

// Header is the first line of a task log.
const Header = "id\tline\tattempt\tname\tstatus\texit\tsignal\thost\tstart\tseconds\tuser_cpu\tsystem_cpu\t" +
	"max_rss\tcores\tlabels\treason\tcommand\toutput\t" +
	"final\tretry\treplay\tmemory\toutput_at\tstdout_bytes\tstderr_bytes\tdropped_bytes\n"

// Columns returns the names of the columns, from left to right.
func Columns() []string { return strings.Fields(Header) }

// layout says where one log keeps each column.
type layout struct {
	position [columnCount]int
	width    int   // cells in a row, unknown columns included
	start    int64 // offset of the first row; 0 if the header is damaged or missing
}

func standardLayout() layout {
	l := layout{width: columnCount}
	for column := range l.position {
		l.position[column] = column
	}
	return l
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
	for column, name := range Columns() {
		if l.position[column] = slices.Index(names, name); l.position[column] < 0 {
			return standardLayout(), nil
		}
	}
	return l, nil
}

func notColumnName(name string) bool {
	return name == "" || name[0] < 'a' || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' })
}
