package sweep

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// This file tells by their looks the rows of a table that name or describe its
// columns from those that hold data.

// sampleRows is how many rows below one are compared with it.
const sampleRows = 20

const unitSymbol = `(?:[pnuµμmcdkMGT]?(?:g|[lL]|m|s|mol|M|Hz|Pa|V|A|W|J|K|N|eV|bp|i?B|Da|bar)|[kMG]b|%|[°º] ?[CF]?|deg ?[CF]?|C|Å|h|hrs?|d|min|sec|` +
	`(?:second|minute|hour|day|week|year|unit)s?|yr|pp[mb]|rpm|atm|psi|k?cal|IU)(?:\^?-?[1-3]|[²³])?`

var (
	numberCell = regexp.MustCompile(`^[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?$`)
	unitCell   = regexp.MustCompile(`^[(\[]?(?:1/)?` + unitSymbol + `(?:[/*· ]` + unitSymbol + `)*[)\]]?$`)
	bracketed  = regexp.MustCompile(`^(?:\([^()]*\)|\[[^\[\]]*\])$`)
	// errorCell is what a spreadsheet saves for a formula that failed.
	errorCell = regexp.MustCompile(`^#(?:DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!)`)
	// groupedNumber matches 1,300.25 and 1.300,25, and digits grouped by no-break spaces.
	groupedNumber = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(?:(?:,\d{3})+\.\d+|(?:\.\d{3})+,\d+|(?:[\x{A0}\x{202F}]\d{3})+(?:[.,]\d+)?)$`)
	digitRun      = regexp.MustCompile(`\d+`)
	extension     = regexp.MustCompile(`^\.[A-Za-z][A-Za-z0-9]{0,5}$`)
)

// cellShape returns a text that is the same for two numbers, for two files of one
// kind, and for names such as s1 and s22. It is "" for plain words.
func cellShape(cell string) string {
	switch {
	case numberCell.MatchString(cell):
		return "0"
	case extension.MatchString(path.Ext(cell)):
		return path.Ext(cell)
	case digitRun.MatchString(cell):
		return digitRun.ReplaceAllString(cell, "0")
	case strings.Contains(cell, "/"):
		return "/"
	}
	return ""
}

// columnCells returns what some rows have in a column, but for missing values.
func columnCells(rows []row, column int) []string {
	var cells []string
	for _, r := range rows {
		if column < len(r.cells) && !slices.Contains([]string{"", "NA", "N/A", "NaN", "-"}, r.cells[column]) {
			cells = append(cells, r.cells[column])
		}
	}
	return cells
}

// allAre reports whether there are cells, and each passes the test.
func allAre(cells []string, test func(string) bool) bool {
	return len(cells) > 0 && !slices.ContainsFunc(cells, func(cell string) bool { return !test(cell) })
}

// dataCell returns a cell of first that looks like the data below it, or "".
func dataCell(first row, below []row) string {
	for i, cell := range first.cells {
		shape, cells := cellShape(cell), columnCells(below, i)
		alike := func(other string) bool { return shape != "" && cellShape(other) == shape }
		if shape == "0" || slices.Contains(cells, cell) || allAre(cells, alike) {
			return cell
		}
	}
	return ""
}

// namesColumns reports whether first has a plain word above a column of numbers,
// files or the like, as a header does.
func namesColumns(first row, below []row) bool {
	for i, cell := range first.cells {
		if cell != "" && cellShape(cell) != "0" && allAre(columnCells(below, i), func(other string) bool {
			return cellShape(other) != "" && cellShape(other) != cellShape(cell)
		}) {
			return true
		}
	}
	return false
}

// findUnit looks at the row below a header. It returns a cell that looks like the
// unit of its column, and whether the row holds nothing but such cells.
func findUnit(first row, below []row) (unit string, onlyUnits bool) {
	onlyUnits = true
	below = slices.DeleteFunc(slices.Clone(below), func(r row) bool { return slices.Equal(r.cells, first.cells) })
	unnamed := first.cells[0] == "" && len(below) > 0 && below[0].cells[0] != ""
	for i, cell := range first.cells {
		known, enclosed := unitCell.MatchString(cell), bracketed.MatchString(cell)
		overNumbers := allAre(columnCells(below, i), numberCell.MatchString)
		switch {
		case numberCell.MatchString(cell):
			return "", false
		case known && enclosed, overNumbers && (known || enclosed || cell == "-" && unnamed):
			unit = cell
		case known, enclosed, cell == "", cell == "-":
		case overNumbers && unnamed && len(columnCells([]row{first}, i)) > 0:
			unit, onlyUnits = cell, false
		default:
			onlyUnits = false
		}
	}
	return unit, onlyUnits && unit != ""
}
