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

const (
	// headRows is how many rows, comments aside, are searched for a header.
	headRows = 1000
	// nearTop is how many rows may stand above a header that nothing sets off from them.
	nearTop = 20
)

var (
	// separatorLine is how Excel lets a file name its separator.
	separatorLine = regexp.MustCompile(`^"?(?i:sep)=([^"\w\r\n\x00 [:^ascii:]])"?[,;\t]*\r*\n`)
	// An Illumina sample sheet is cut into sections. The samples are in [Data], or in
	// version 2 in [BCLConvert_Data], and each application may have a table of its own.
	sectionName = regexp.MustCompile(`^\[[A-Za-z][\w ]*\]$`)
	dataSection = regexp.MustCompile(`(?i)^\[(?:\w+_)?Data\]$`)
	mainSection = regexp.MustCompile(`(?i)^\[(?:BCLConvert_)?Data\]$`)
)

// layout says where in its file a table is, and how to read it.
type layout struct {
	separator rune
	columns   []string // all empty if there is no header
	start     int64    // the last line that is not data
	sectioned bool     // the table ends where the next section starts
}

// reading is the first rows of a file as one separator splits them.
type reading struct {
	separator rune
	rows      []row
}

// below returns the first rows of data after row i, leaving out its repeats.
func (r *reading) below(i int) []row {
	var rows []row
	for _, next := range r.rows[i+1:] {
		if len(rows) == sampleRows || isSection(next) {
			break
		} else if !next.comment && !sameNames(next.cells, r.rows[i].cells) {
			rows = append(rows, next)
		}
	}
	return rows
}

func isSection(r row) bool {
	return strings.HasPrefix(r.cells[0], "[") && r.width() == 1 && sectionName.MatchString(r.cells[0])
}

// candidate is a row that may be the header.
type candidate struct {
	row
	in      *reading
	index   int    // in in.rows
	section string // that it is the first row of, in a sample sheet
	matches int    // names that the template wants and the row has
}

func (c candidate) below() []row { return c.in.below(c.index) }

func (c candidate) layout() layout {
	return layout{separator: c.in.separator, columns: dropEmptyEnd(c.cells), start: c.line, sectioned: c.section != ""}
}

// readHead splits the start of a table with each separator that it may have.
func readHead(head []byte) ([]*reading, error) {
	if first, _, _ := bytes.Cut(head, []byte{'\n'}); bytes.IndexByte(first, 0) >= 0 || bytes.HasPrefix(head, []byte("PK\x03\x04")) {
		return nil, errors.New("it is not a text table; save it as CSV UTF-8")
	}
	separators, skip := []rune{',', '\t', ';', '|'}, int64(0)
	if m := separatorLine.FindSubmatch(head); m != nil {
		separators, skip = []rune{rune(m[1][0])}, 1
	}
	var readings []*reading
	var trouble error
	for _, separator := range separators {
		r := &reading{separator: separator}
		for reader, left := newRowReader(bytes.NewReader(head), separator), headRows; left > 0; {
			next, err := reader.read()
			if err != nil {
				if !errors.Is(err, io.EOF) {
					trouble = cmp.Or(trouble, fmt.Errorf("line %d: %w", next.line, err))
				}
				break
			}
			// A row such as ;;; is empty, though it is one cell to another separator.
			if next.line > skip && strings.Trim(strings.Join(next.cells, ""), ",;|\t ") != "" {
				if r.rows = append(r.rows, next); !next.comment {
					left--
				}
			}
		}
		if len(r.rows) > 0 {
			readings = append(readings, r)
		}
	}
	if len(readings) == 0 {
		return nil, cmp.Or(trouble, errors.New("the table is empty; it needs a header row"))
	}
	return readings, nil
}

// withoutHeader lays out a table that starts with its data. It takes the separator
// that gives most rows the width of the first. Among equals the comma comes last,
// since it is the likeliest to stand inside a cell.
func withoutHeader(readings []*reading) layout {
	best, most := layout{separator: readings[0].separator, columns: []string{""}}, 0
	for _, r := range readings {
		first := slices.IndexFunc(r.rows, func(r row) bool { return !r.comment })
		if first < 0 {
			continue
		}
		width, agree := len(r.rows[first].cells), 1
		for _, other := range r.below(first) {
			if len(other.cells) == width {
				agree++
			}
		}
		if width > 1 && (agree > most || agree == most && best.separator == ',') {
			best, most = layout{separator: r.separator, columns: make([]string, width)}, agree
		}
	}
	if !slices.ContainsFunc(readings, func(r *reading) bool { return r.rows[0].line == 1 }) {
		best.start = 1 // it is empty, or names the separator
	}
	return best
}

// findHeader picks the row and the separator that give the most of the wanted
// names. Among equals it prefers a row that is no comment, then the first, and
// then the most columns.
func findHeader(readings []*reading, wanted []string) (candidate, error) {
	all := findCandidates(readings, wanted)
	if len(all) == 0 {
		return candidate{}, errors.New("its section of data is empty; it needs a header row")
	}
	slices.SortStableFunc(all, func(a, b candidate) int {
		return cmp.Or(b.matches-a.matches, a.rank()-b.rank(), cmp.Compare(a.line, b.line), b.width()-a.width())
	})
	switch best := all[0]; {
	case best.section != "":
		return best, nil
	case best.matches > 0:
		return best, checkNamedHeader(best, all[1:])
	}
	best := commentedHeader(all)
	if len(wanted) == 0 && slices.ContainsFunc(readings, func(r *reading) bool { return isTitle(best, r) }) {
		return best, fmt.Errorf("line %d has fewer cells than the rows below it: delete what stands above the header, or name the columns in the template", best.line)
	}
	return best, nil
}

// rank orders candidates that have as many of the wanted names, lowest first.
func (c candidate) rank() int {
	if c.comment || c.section != "" && !mainSection.MatchString(c.section) {
		return 1
	}
	return 0
}

// findCandidates returns the first row of each section of data in a sample sheet,
// and every row of any other file.
func findCandidates(readings []*reading, wanted []string) []candidate {
	var all []candidate
	sheet := false
	for _, r := range readings {
		section := ""
		for i, next := range r.rows {
			switch {
			case isSection(next) && dataSection.MatchString(next.cells[0]):
				section, sheet = next.cells[0], true
			case isSection(next):
				section = ""
				all = append(all, candidate{row: next, in: r, index: i})
			case next.comment:
				all = append(all, candidate{row: next, in: r, index: i})
			default:
				all, section = append(all, candidate{row: next, in: r, index: i, section: section}), ""
			}
		}
	}
	if sheet {
		all = slices.DeleteFunc(all, func(c candidate) bool { return c.section == "" })
	}
	for i, c := range all {
		text := lettersAndDigits(c.raw) // a quick test, since most rows have none of the names
		for _, name := range wanted {
			if strings.Contains(text, lettersAndDigits(name)) {
				if found, _ := findColumn(c.cells, name); len(found) > 0 {
					all[i].matches++
				}
			}
		}
	}
	return all
}

// checkNamedHeader refuses a header that was found by its names, if those may be
// a title's or data that happens to look like them.
func checkNamedHeader(best candidate, others []candidate) error {
	for _, other := range others {
		if other.matches < best.matches {
			break
		}
		wider := other.width() > best.width() && isTitle(best, other.in)
		if !other.comment && other.line > best.line && (wider || other.afterGap && other.in == best.in) && !sameNames(other.cells, best.cells) {
			return fmt.Errorf("lines %d and %d could each be the header: delete the rows that are no part of the table", best.line, other.line)
		}
	}
	if below := best.below(); strings.HasPrefix(best.cells[0], "# ") && len(below) > 0 && dataCell(below[0], below[1:]) == "" && namesColumns(below[0], below[1:]) {
		if unit, _ := findUnit(below[0], below[1:]); unit == "" {
			return fmt.Errorf("the template's names are in the comment in line %d, but line %d looks like the header: use its names, or delete it", best.line, below[0].line)
		}
	}
	if best.index > nearTop && !best.afterGap && !best.comment {
		if above := best.in.rows[best.index-1]; !above.comment && above.width() >= best.width() {
			return fmt.Errorf("line %d has the template's names, but the rows above it look like data: put the header first, or an empty row above it", best.line)
		}
	}
	return nil
}

// commentedHeader picks the header of a table whose template names no column.
// That is the first row that is no comment, unless the comment above it is written
// as a header: #chrom,start with no blank, or with one and above data.
func commentedHeader(sorted []candidate) candidate {
	first := sorted[0]
	if first.comment || first.index == 0 {
		return first
	}
	above := candidate{row: first.in.rows[first.index-1], in: first.in, index: first.index - 1}
	tight := !strings.HasPrefix(above.cells[0], "# ") && !strings.HasPrefix(above.cells[0], "##") && above.width() > 1
	if above.width() == first.width() && (dataCell(first.row, first.below()) != "" || tight && !namesColumns(first.row, first.below())) {
		return above
	}
	return first
}

// isTitle reports whether most rows below c are wider than it in a reading. Only
// a row of one cell leaves its separator in doubt.
func isTitle(c candidate, r *reading) bool {
	if c.width() > 1 && r != c.in {
		return false
	}
	below, wider := 0, 0
	for _, other := range r.rows {
		if other.line > c.line && !other.comment {
			if below++; other.width() > c.width() {
				wider++
			}
		}
	}
	return 2*wider > below
}

// sameNames reports whether two rows name the same columns in the same order.
func sameNames(a, b []string) bool {
	return slices.EqualFunc(dropEmptyEnd(a), dropEmptyEnd(b), func(a, b string) bool { return a == b || foldName(a) == foldName(b) })
}
