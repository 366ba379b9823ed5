package sweep

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A marker stands for a placeholder while a template is compiled. It is the
// placeholder's number between two private-use characters, which the shell's
// grammar takes for plain text that is no part of a name.
const markerOpen, markerClose = "\uE000", "\uE001"

var (
	marker   = regexp.MustCompile(markerOpen + `(\d+)` + markerClose)
	braces   = regexp.MustCompile(`\{[^{}]*\}`)
	position = regexp.MustCompile(`^-?[1-9]\d{0,8}$`)
)

// The fields of a placeholder that are not one value.
const (
	allValues = -1
	sequence  = -2
	noValue   = -3 // the braces name none, and are either text or a mistake
	slot      = -4
)

// fields describes the values that each task of a sweep has.
type fields struct {
	count   int
	table   string   // its name, if there is one
	columns []string // the names of the last values
	batch   int      // see Spec.batchSize
}

// replaceBraces gives replace each {...} of word, but for ${...} and \{...}.
func replaceBraces(word string, replace func(typed string) string) string {
	var out strings.Builder
	done := 0
	for _, at := range braces.FindAllStringIndex(word, -1) {
		if before := word[:at[0]]; !strings.HasSuffix(before, "$") && !endsEscaped(before) {
			out.WriteString(word[done:at[0]] + replace(word[at[0]:at[1]]))
			done = at[1]
		}
	}
	return out.String() + word[done:]
}

func endsEscaped(text string) bool {
	return (len(text)-len(strings.TrimRight(text, `\`)))%2 == 1
}

// columnNames returns what the template has in braces that may name a column.
func columnNames(words []string) []string {
	var names []string
	for _, word := range words {
		replaceBraces(word, func(typed string) string {
			inside := typed[1 : len(typed)-1]
			if name, _ := cutEdit(inside); name != "" && name != "#" && inside != "%" && !position.MatchString(name) && !isAwk(name) {
				names = append(names, inside)
			}
			return typed
		})
	}
	return names
}

// placeholder reads a text in braces. It returns nil if that is surely no placeholder.
func (f fields) placeholder(typed string) (*placeholder, error) {
	inside := typed[1 : len(typed)-1]
	name, e := cutEdit(inside)
	p := &placeholder{typed: typed, edit: e}
	columns, columnEdit := findColumn(f.columns, inside)
	n, _ := strconv.Atoi(name)
	switch numbered := position.MatchString(name); {
	case name == "" && f.count > 1:
		p.field = allValues
	case name == "":
	case inside == "#":
		p.field = sequence
	case inside == "%" && len(columns) == 0:
		p.field = slot
	case numbered && f.count == 1 && max(n, -n) <= f.batch:
		p.pick = n
	case numbered && n > 0 && n <= f.count:
		p.field = n - 1
	case numbered && n < 0 && -n <= f.count:
		p.field = f.count + n
	case len(columns) == 1:
		p.field, p.edit, p.named = f.count-len(f.columns)+columns[0], columnEdit, true
	case len(columns) > 1:
		return nil, fmt.Errorf("%s has %d columns that %q could mean; rename one", f.table, len(columns), typed)
	default:
		return f.unknown(typed)
	}
	return p, nil
}
