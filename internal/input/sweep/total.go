package sweep

import (
	"math"
	"slices"
	"strconv"
)

// totalNames are what a row of sums starts with.
var totalNames = []string{"Total", "TOTAL", "Totals", "Grand Total", "Grand total"}

// roundedBy is the share by which a sum may differ from that of the cells, since a spreadsheet saves both rounded.
const roundedBy = 1e-3

// sums adds up each column of a table, so as to know a spreadsheet's row of totals.
type sums []float64

// isTotal reports whether a row is named like one of totals, and has an empty cell or a column's sum. It
// adds any other row to the sums.
func (s sums) isTotal(r row) bool {
	named := slices.Contains(totalNames, r.cells[0]) && !r.isQuoted(r.cells[0])
	for column, cell := range r.cells[:len(s)] {
		if named && (cell == "" || s[column] != 0 && math.Abs(numberIn(cell)/s[column]-1) < roundedBy) {
			return true
		}
	}
	for column, cell := range r.cells[:len(s)] {
		s[column] += numberIn(cell)
	}
	return false
}

// numberIn returns 0 for text, as a spreadsheet's sum takes it.
func numberIn(cell string) float64 {
	if cell == "" || cell[0] > '9' { // words are not worth an error's allocation
		return 0
	}
	n, _ := strconv.ParseFloat(cell, 64)
	return n
}
