package sweep

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// titleRows is how many rows that are not empty may stand above a header.
const titleRows = 20

// separatorLine is how Excel lets a file name its separator.
var separatorLine = regexp.MustCompile(`^"?(?i:sep)=([^"\w\r\n\x00 [:^ascii:]])"?[,;\t]*\r?\n`)

// header is a row of a table, read with one separator, that may be its header.
type header struct {
	separator rune
	line      int64
	cells     []string
	matches   int // names that the template wants and the row has
}

// findHeader picks the row and the separator that give the most of the wanted
// names; among equals the first row, and then the most columns.
func findHeader(head []byte, wanted []string) (header, error) {
	first, _, _ := bytes.Cut(head, []byte{'\n'})
	switch {
	case bytes.IndexByte(first, 0) >= 0, bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return header{}, errors.New("it is not a text table; save it as CSV UTF-8")
	case len(first) >= len(head)-1 && bytes.ContainsRune(bytes.TrimSpace(first), '\r'):
		return header{}, errors.New("its lines end with a carriage return alone; save it as CSV UTF-8")
	}
	separators, skip := []rune{',', '\t', ';', '|'}, int64(0)
	if m := separatorLine.FindSubmatch(head); m != nil {
		separators, skip = []rune{rune(m[1][0])}, 1
	}
	var rows []header
	var trouble error
	for _, separator := range separators {
		found, err := readCandidates(head, separator, skip, wanted)
		rows, trouble = append(rows, found...), cmp.Or(trouble, err)
	}
	// A row such as ;;; is empty, though it is one cell to another separator.
	rows = slices.DeleteFunc(rows, func(h header) bool { return strings.Trim(strings.Join(h.cells, ""), ",;|\t ") == "" })
	if len(rows) == 0 {
		return header{}, cmp.Or(trouble, errors.New("the table is empty; it needs a header row"))
	}
	slices.SortStableFunc(rows, func(a, b header) int {
		return cmp.Or(b.matches-a.matches, cmp.Compare(a.line, b.line), len(b.cells)-len(a.cells))
	})
	best := rows[0]
	if len(wanted) == 0 && slices.ContainsFunc(separators, func(separator rune) bool { return isTitle(best, rows, separator) }) {
		return header{}, fmt.Errorf("line %d has fewer cells than the rows below it: delete what stands above the header, or name the columns in the template", best.line)
	}
	return best, nil
}

// isTitle reports whether most rows below h are wider than it, when read with
// separator. Only a row of one cell leaves its separator in doubt.
func isTitle(h header, rows []header, separator rune) bool {
	if len(h.cells) > 1 && separator != h.separator {
		return false
	}
	below, wider := 0, 0
	for _, row := range rows {
		if row.separator == separator && row.line > h.line {
			below++
			if len(row.cells) > len(h.cells) {
				wider++
			}
		}
	}
	return 2*wider > below
}

// readCandidates returns the first rows after line skip.
func readCandidates(head []byte, separator rune, skip int64, wanted []string) ([]header, error) {
	var rows []header
	for reader := newRowReader(bytes.NewReader(head), separator); len(rows) <= titleRows; {
		cells, line, err := reader.read()
		switch {
		case errors.Is(err, io.EOF):
			return rows, nil
		case err != nil:
			return rows, fmt.Errorf("line %d: %w", line, err)
		case line <= skip:
			continue
		}
		row := header{separator: separator, line: line, cells: slices.Clone(dropEmptyEnd(cells))}
		for _, name := range wanted {
			if found, _ := findColumn(row.cells, name); len(found) > 0 {
				row.matches++
			}
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// findColumn returns the columns that the inside of a placeholder can mean, and
// what it does to their values. An exact name comes before a folded one.
func findColumn(columns []string, inside string) ([]int, edit) {
	name, suffix := cutEdit(inside)
	for _, try := range []struct {
		name string
		edit edit
	}{{inside, whole}, {name, suffix}} {
		for _, fold := range []func(string) string{strings.TrimSpace, foldName} {
			var found []int
			for i, column := range columns {
				if column != "" && fold(column) == fold(try.name) {
					found = append(found, i)
				}
			}
			if len(found) > 0 {
				return found, try.edit
			}
		}
	}
	return nil, whole
}

// foldName makes "Sample ID", "sample_id" and "SAMPLE-ID" one name.
func foldName(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return strings.ContainsRune(" \t\n\u00a0_-", r)
	}), " ")
}
