package sweep

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"salvo/internal/input/taskfile"
)

var quotedText = regexp.MustCompile(`"[^"]*"`)

// table is a file of --table whose header has been found.
type table struct {
	content
	layout
	header   *candidate // nil with --no-header
	units    int64      // the line of a row of units, or 0
	used     []bool     // for each column, whether the template uses it
	warnings *warnings
}

// openTable finds the layout of a sweep's table. The names that the template
// wants help to find the header.
func openTable(f *files, spec Spec, warnings *warnings) (*table, error) {
	c, err := f.read(spec.Table, false)
	if err != nil {
		return nil, err
	}
	head, err := c.head()
	if err != nil {
		return nil, err
	}
	// A spreadsheet that ends its rows with CR still has LF inside cells.
	if rows := bytes.TrimRight(head, "\r\n"); bytes.IndexByte(rows, '\r') >= 0 && bytes.IndexByte(quotedText.ReplaceAll(rows, nil), '\n') < 0 {
		c.returnEndsLine, head = true, bytes.ReplaceAll(head, []byte{'\r'}, []byte{'\n'})
	}
	t := &table{content: c, warnings: warnings}
	if err := t.findLayout(head, spec); err != nil {
		return nil, fmt.Errorf("%s: %w", c.name, err)
	}
	return t, nil
}

func (t *table) findLayout(head []byte, spec Spec) error {
	readings, err := readHead(head)
	if err != nil {
		return err
	}
	if spec.NoHeader {
		t.layout = withoutHeader(readings)
		return nil
	}
	header, err := findHeader(readings, columnNames(spec.template()))
	if err != nil {
		return err
	}
	t.header, t.layout = &header, header.layout()
	below := header.below()
	if len(below) == 0 {
		if rest := header.in.rows[header.index+1:]; len(rest) > 0 && rest[0].comment && !t.sectioned {
			return errors.New("every row starts with #, which makes it a comment; put a first cell that starts with # in double quotes")
		}
		return nil
	}
	switch unit, onlyUnits := findUnit(below[0], below[1:]); {
	case onlyUnits:
		t.units = below[0].line
	case unit != "":
		return fmt.Errorf("line %d looks like a row of units, with %.40q above numbers: put # before it, or if it is data, move it down", below[0].line, unit)
	}
	return nil
}

// checkHeader makes sure that the row taken for the header is one. Only a
// template that names no column leaves that in doubt.
func (t *table) checkHeader() error {
	h := t.header
	if h == nil || h.comment || t.sectioned || t.units != 0 {
		return nil
	}
	if cell := dataCell(h.row, h.below()); cell != "" {
		return fmt.Errorf("%s: line %d would be the header, but %.40q looks like data: give --no-header to run that row too, or --header to leave it out",
			t.name, h.line, cell)
	}
	if !namesColumns(h.row, h.below()) {
		t.warnings.addf("%s:%d: this row is taken for the header, and makes no task; give --no-header if it is data, or --header if it is not", t.name, h.line)
	}
	return nil
}

// rows returns the table as a source. used says which columns the template uses.
func (t *table) rows(used func(column int) bool) (*source, error) {
	for column := range t.columns {
		t.used = append(t.used, used(column))
	}
	rows, err := t.source(len(t.columns), func() cursor {
		return &tableCursor{table: t, rows: newRowReader(t.text(), t.separator), sums: make(sums, len(t.columns))}
	})
	rows.suspect = suspectCell
	return rows, err
}

type tableCursor struct {
	*table
	rows       *rowReader
	unitCells  []string // which a second table, joined on by cat, has again
	sums       sums
	sawComment bool
	ended      bool
}

func (c *tableCursor) next() (record, error) {
	for !c.ended {
		r, err := c.rows.read()
		skip := false
		if errors.Is(err, io.EOF) {
			break
		} else if err == nil {
			skip, err = c.skips(r)
		}
		if err != nil {
			return record{}, fmt.Errorf("%s:%d: %w", c.name, r.line, err)
		} else if skip {
			continue
		}
		if fault := c.fault(r); fault != "" {
			return record{values: r.cells, line: r.line, fault: fault}, nil
		}
		return record{values: r.cells[:len(c.columns)], line: r.line}, nil
	}
	return record{}, io.EOF
}

// skips reports whether a row makes no task. It fails at a row that puts the
// meaning of others in doubt.
func (c *tableCursor) skips(r row) (bool, error) {
	switch {
	case r.line <= c.start:
	case c.sectioned && isSection(r):
		c.ended = true
	case r.marked && sameNames(r.cells, c.columns):
	case r.comment:
		if !c.sawComment && r.width() == len(c.columns) {
			c.sawComment = true
			c.warnings.addf("%s:%d: skipped as a comment, like any other row that starts with #; to run it, put its first cell in double quotes", c.name, r.line)
		}
	case r.line == c.units, c.unitCells != nil && slices.Equal(r.cells, c.unitCells):
		c.unitCells = r.cells
		c.warnings.addf("%s:%d: skipped as a row of units", c.name, c.units)
	case c.swallowsRows(r):
		return false, fmt.Errorf(`a cell runs from a " here to a " in line %d, and takes in what look like rows; remove the stray quotes, or write each as """"`,
			c.rows.line)
	case c.isOtherHeader(r):
		return false, errors.New("the row is the header of a second table, whose columns differ from the first's; give both the same columns in the same order")
	default:
		return false, nil
	}
	return true, nil
}

// swallowsRows reports whether a row spans several lines that could each be a row.
// A comma with a blank after it is taken for prose.
func (c *tableCursor) swallowsRows(r row) bool {
	if r.line == c.rows.line {
		return false
	}
	separator := string(c.separator)
	for _, cell := range r.cells {
		if c.separator == '\t' && strings.Contains(cell, "\n") && strings.Contains(cell, separator) {
			return true
		}
	}
	for line := range strings.Lines(r.raw) {
		if line != "\n" && strings.Count(line, separator)-strings.Count(line, separator+" ") != len(c.columns)-1 {
			return false
		}
	}
	return len(c.columns) > 1
}

// isOtherHeader reports whether a row has several of the header's names, but is
// not the header again. After a byte-order mark, one name is enough.
func (c *tableCursor) isOtherHeader(r row) bool {
	names := 0
	for _, column := range c.columns[:min(len(c.columns), 8)] { // a bound on the cost of each row
		if column != "" && slices.Contains(r.cells, column) {
			names++
		}
	}
	return (names > 1 && 2*names > min(len(c.columns), 8) || names > 0 && r.marked) && !sameNames(r.cells, c.columns)
}

// fault says why a row is an invalid task, or is "".
func (c *tableCursor) fault(r row) string {
	width, model := len(c.columns), "the header"
	if c.header == nil {
		model = "the first row"
	}
	switch {
	case len(r.cells) < width:
		return fmt.Sprintf("the row has only %d of %s's %d cells", len(r.cells), model, width)
	case r.width() > width:
		return fmt.Sprintf("the row has %d cells and %s %d; put a cell that holds %q in double quotes", r.width(), model, width, c.separator)
	case slices.Equal(r.cells[:width], c.columns):
		return "the row repeats the header"
	case c.sums.isTotal(r):
		return fmt.Sprintf("the row looks like a spreadsheet's total; delete it, or write %q in double quotes to run it", r.cells[0])
	case strings.IndexByte(r.raw, 0) >= 0:
		return "the row holds a NUL byte"
	case strings.Contains(r.raw, taskfile.ByteOrderMark):
		return joinedFault
	}
	for column, cell := range r.cells[:width] {
		if c.used[column] {
			if fault := c.cellFault(r, cell); fault != "" {
				return fmt.Sprintf("the cell %.40q %s", cell, fault)
			}
		}
	}
	return ""
}

// cellFault says why a cell must not reach a command, or is "".
func (c *tableCursor) cellFault(r row, cell string) string {
	switch {
	case strings.IndexByte(cell, '\r') >= 0:
		return "holds a carriage return; remove it"
	case cell == "" || cell[0] > '9': // a quick way out for words and most paths
	case cell[0] != '#' && !strings.ContainsAny(cell, ",\u00a0\u202f"):
	case errorCell.MatchString(cell) && !r.isQuoted(cell):
		return "is a spreadsheet's error; mend its formula, or put it in double quotes"
	// Quotes show that a cell is meant as it stands, unless its comma forced them.
	case r.isQuoted(cell) && c.separator != ',':
	// Spreadsheets separate with semicolons just where the comma is the decimal mark.
	case groupedNumber.MatchString(cell), c.separator == ';' && localNumber.MatchString(cell):
		return "is a number that most programs would read only in part; save the table with decimal points and no thousands separators. " +
			"To pass such a cell as it is, put it in double quotes in a table with tabs or semicolons"
	}
	return ""
}
