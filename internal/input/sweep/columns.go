package sweep

import (
	"strings"
	"unicode"
)

// nameFolds are the ways to compare the names of columns, strictest first. The
// last finds a header that is written as a comment, such as #CHROM.
var nameFolds = []func(string) string{strings.TrimSpace, foldName, func(name string) string { return foldName(strings.TrimLeft(name, "#")) }}

// findColumn returns the columns that the inside of a placeholder can mean, and
// what it does to their values. A column whose own name ends like an edit comes first.
func findColumn(columns []string, inside string) ([]int, edit) {
	for e, suffix := range editSuffixes {
		name, found := strings.CutSuffix(inside, suffix)
		if !found || name == "" {
			continue
		}
		for _, fold := range nameFolds {
			var matches []int
			wanted := fold(name)
			for i, column := range columns {
				if column != "" && fold(column) == wanted {
					matches = append(matches, i)
				}
			}
			if len(matches) > 0 {
				return matches, edit(e)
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

// nearColumn returns the column that name is probably a mistyping of, or "". The
// two must agree in three quarters of their letters and digits, counted from both ends.
func nearColumn(columns []string, name string) string {
	typed := lettersAndDigits(name)
	for _, column := range columns {
		known := lettersAndDigits(column)
		shorter, start, end := min(len(typed), len(known)), 0, 0
		for start < shorter && typed[start] == known[start] {
			start++
		}
		for start+end < shorter && typed[len(typed)-1-end] == known[len(known)-1-end] {
			end++
		}
		if shorter > 2 && 4*(start+end) >= 3*max(len(typed), len(known)) {
			return column
		}
	}
	return ""
}

func lettersAndDigits(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}
