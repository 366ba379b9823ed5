package sweep

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"strings"

	"salvo/internal/input/taskfile"
)

var (
	errLongRow   = errors.New("the row is over 1 MiB, or a quote in it is never closed")
	errOpenQuote = errors.New(`a cell starts with " and does not end with one; write a " inside quotes as ""`)
)

// row is a row of a table that is not empty.
type row struct {
	cells    []string
	raw      string // as in the file, with LF line ends
	line     int64  // where it starts
	comment  bool   // it starts with an unquoted #
	marked   bool   // it starts with a byte-order mark, as a file joined on by cat does
	afterGap bool   // an empty row stands above it
}

// isQuoted reports whether a cell of the row stood in quotes, which encoding/csv
// does not tell.
func (r row) isQuoted(cell string) bool {
	return strings.Contains(cell, "\n") || strings.Contains(r.raw, `"`+strings.ReplaceAll(cell, `"`, `""`)+`"`)
}

// width counts the cells up to the last one that is not empty.
func (r row) width() int { return len(dropEmptyEnd(r.cells)) }

func dropEmptyEnd(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// rowReader reads CSV in bounded memory. It hands encoding/csv one line at a
// time, so that it sees the start of each row first and can keep the row's text.
type rowReader struct {
	text *bufio.Scanner
	csv  *csv.Reader
	line int64  // lines read
	raw  []byte // the lines of the current row
	fed  int    // bytes of raw that the CSV parser has had
}

func newRowReader(text io.Reader, separator rune) *rowReader {
	r := &rowReader{text: bufio.NewScanner(text)}
	r.text.Buffer(make([]byte, 32<<10), taskfile.MaxLine)
	r.csv = newCSV(r, separator)
	return r
}

func newCSV(text io.Reader, separator rune) *csv.Reader {
	c := csv.NewReader(text)
	c.Comma, c.FieldsPerRecord, c.TrimLeadingSpace = separator, -1, separator != '\t'
	return c
}

// nextLine appends a line to raw. It drops a CR at the end of the line or of a
// quoted cell, where the CSV parser would take it for text after the quote.
func (r *rowReader) nextLine() error {
	if len(r.raw) > taskfile.MaxLine {
		return errLongRow
	}
	more := r.text.Scan()
	switch err := r.text.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return errLongRow
	case err != nil:
		return err // the scanner would give the line that the error cut short
	case !more:
		return io.EOF
	}
	line := bytes.TrimRight(r.text.Bytes(), "\r")
	if bytes.IndexByte(line, '\r') >= 0 {
		line = bytes.ReplaceAll(line, []byte("\"\r"+string(r.csv.Comma)), []byte(`"`+string(r.csv.Comma)))
	}
	r.raw = append(append(r.raw, line...), '\n')
	r.line++
	return nil
}

// Read feeds the CSV parser.
func (r *rowReader) Read(p []byte) (int, error) {
	if r.fed == len(r.raw) {
		if err := r.nextLine(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.raw[r.fed:])
	r.fed += n
	return n, nil
}

// read returns the next row that is not empty. With an error it gives only the line.
func (r *rowReader) read() (row, error) {
	for afterGap := false; ; afterGap = true {
		r.raw, r.fed = r.raw[:0], 0
		next := row{line: r.line + 1, afterGap: afterGap}
		if err := r.nextLine(); err != nil {
			return next, err
		}
		if r.raw, next.marked = bytes.CutPrefix(r.raw, []byte(taskfile.ByteOrderMark)); len(r.raw) == 1 {
			continue
		}
		next.comment = bytes.TrimLeft(r.raw, " ")[0] == '#' && !errorCell.Match(r.raw)
		if err := r.split(&next); err != nil || next.width() > 0 {
			return next, err
		}
	}
}

// split gives a row its cells, without the blanks around them unless those are
// inside quotes. A line end at the edge of a cell was pasted in, and always goes.
func (r *rowReader) split(next *row) (err error) {
	if !next.comment { // a quote in a comment must not reach into the next line
		next.cells, err = r.csv.Read()
	}
	if next.raw = string(r.raw); next.comment || errors.Is(err, csv.ErrBareQuote) { // as in 5" disk
		lenient := newCSV(strings.NewReader(next.raw), r.csv.Comma)
		lenient.LazyQuotes = true
		next.cells, err = lenient.Read()
	}
	if errors.Is(err, csv.ErrQuote) {
		return errOpenQuote
	}
	for i, cell := range next.cells {
		if short := strings.Trim(cell, " \t\u00a0\r\n"); len(short) != len(cell) {
			if next.isQuoted(cell) {
				short = strings.Trim(cell, "\r\n")
			}
			next.cells[i] = short
		}
	}
	return err
}
