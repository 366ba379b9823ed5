package sweep

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"salvo/internal/input/taskfile"
)

var errLongRow = errors.New("the row is over 1 MiB, or a quote in it is never closed")

// totals are what a row of sums starts with.
var totals = []string{"Total", "TOTAL", "Totals", "Grand Total", "Grand total"}

// openTable returns the rows of a table and the names of its columns. The names
// that the template wants help to find the header.
func openTable(f *files, name string, wanted []string) (*source, []string, error) {
	c, err := f.read(name, false)
	if err != nil {
		return nil, nil, err
	}
	head, err := io.ReadAll(io.LimitReader(taskfile.Decode(c.reader()), taskfile.MaxLine))
	if err != nil {
		return nil, nil, fmt.Errorf("read %s: %w", c.name, err)
	}
	h, err := findHeader(head, wanted)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", c.name, err)
	}
	table, err := c.source(len(h.cells), func() cursor {
		return &tableCursor{name: c.name, header: h, rows: newRowReader(taskfile.Decode(c.reader()), h.separator)}
	})
	table.doubt = doubtCell
	return table, h.cells, err
}

type tableCursor struct {
	name   string
	header header
	rows   *rowReader
}

func (c *tableCursor) next() (record, error) {
	cells, line, err := c.rows.read()
	for err == nil && line <= c.header.line {
		cells, line, err = c.rows.read()
	}
	if errors.Is(err, io.EOF) {
		return record{}, err
	} else if err != nil {
		return record{}, fmt.Errorf("%s:%d: %w", c.name, line, err)
	}
	r, width := record{values: cells, line: line}, len(c.header.cells)
	switch {
	case len(cells) < width:
		r.fault = fmt.Sprintf("the row has only %d of the header's %d cells", len(cells), width)
	case len(dropEmptyEnd(cells)) > width:
		r.fault = fmt.Sprintf("the row has %d cells and the header %d; put a cell that holds %q in double quotes",
			len(dropEmptyEnd(cells)), width, c.header.separator)
	case slices.Equal(cells[:width], c.header.cells):
		r.fault = "the row repeats the header"
	case slices.Contains(totals, cells[0]) && slices.Contains(cells[:width], "") && !c.rows.isQuoted(cells[0]):
		r.fault = fmt.Sprintf("the row looks like a spreadsheet's total; delete it, or write %q in double quotes to run it", cells[0])
	case bytes.IndexByte(c.rows.raw, 0) >= 0:
		r.fault = "the row holds a NUL byte"
	default:
		r.values = cells[:width]
	}
	return r, nil
}

func dropEmptyEnd(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// rowReader reads CSV in bounded memory. It keeps the text of the current row,
// because encoding/csv does not tell which cells were quoted.
type rowReader struct {
	src    io.Reader
	csv    *csv.Reader
	raw    []byte // the current row
	unused []byte // read after it
	offset int64  // of unused
	line   int64  // the line that unused starts in
}

func newRowReader(src io.Reader, separator rune) *rowReader {
	r := &rowReader{src: src, line: 1}
	r.csv = newCSV(r, separator)
	return r
}

func newCSV(src io.Reader, separator rune) *csv.Reader {
	c := csv.NewReader(src)
	c.Comma, c.FieldsPerRecord, c.ReuseRecord, c.TrimLeadingSpace = separator, -1, true, separator != '\t'
	return c
}

// Read feeds the CSV parser.
func (r *rowReader) Read(p []byte) (int, error) {
	if len(r.unused) > taskfile.MaxLine {
		return 0, errLongRow
	}
	n, err := r.src.Read(p)
	r.unused = append(r.unused, p[:n]...)
	return n, err
}

// read returns the next row that is not empty, and the line where it starts.
// Blanks around a cell are dropped, unless they are inside its quotes.
func (r *rowReader) read() (cells []string, line int64, err error) {
	for len(dropEmptyEnd(cells)) == 0 {
		cells, err = r.csv.Read()
		size := r.csv.InputOffset() - r.offset
		taken := r.unused[:size]
		r.unused, r.offset, r.raw = r.unused[size:], r.offset+size, bytes.TrimLeft(taken, "\r\n")
		line = r.line + int64(bytes.Count(taken[:len(taken)-len(r.raw)], []byte{'\n'}))
		r.line = line + int64(bytes.Count(r.raw, []byte{'\n'}))
		if errors.Is(err, csv.ErrBareQuote) { // as in 5" disk
			lenient := newCSV(bytes.NewReader(r.raw), r.csv.Comma)
			lenient.LazyQuotes = true
			cells, err = lenient.Read()
		}
		if errors.Is(err, csv.ErrQuote) {
			err = errors.New(`a cell starts with " and does not end with one; write a " inside quotes as ""`)
		}
		if err != nil {
			return nil, line, err
		}
		for i, cell := range cells {
			if short := strings.Trim(cell, " \t\u00a0"); len(short) != len(cell) && !r.isQuoted(cell) {
				cells[i] = short
			}
		}
	}
	return cells, line, nil
}

func (r *rowReader) isQuoted(cell string) bool {
	return strings.Contains(cell, "\n") || bytes.Contains(r.raw, []byte(`"`+strings.ReplaceAll(cell, `"`, `""`)+`"`))
}
