package sweep

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A mark stands for a placeholder while a template is compiled: the number of
// its placeholder between two private-use characters, which the shell's grammar takes
// for plain text that is no part of a name.
const markerOpen, markerClose = "\uE000", "\uE001"

var (
	marker   = regexp.MustCompile(markerOpen + `(\d+)` + markerClose)
	braces   = regexp.MustCompile(`\{[^{}]*\}`)
	position = regexp.MustCompile(`^-?[1-9]\d{0,8}$`)
	nameLike = regexp.MustCompile(`^\pL[\pL\pN_]*(?:[ .-][\pL\pN_]+)*$`)

	// awkWords can start a block of awk that looks like the name of a column.
	awkWords = []string{"print", "printf", "next", "nextfile", "exit", "getline", "delete", "break", "continue", "return"}
)

// The fields of a placeholder that are not one value.
const (
	allValues = -1
	sequence  = -2
)

// fields describes the values that each task of a sweep has.
type fields struct {
	count   int
	table   string   // its name, if there is one
	columns []string // the names of the last values
}

// edit takes a part of a path, as in GNU parallel.
type edit uint8

const (
	whole edit = iota
	baseStem
	folder
	base
	stem
)

var editSuffixes = [...]string{baseStem: "/.", folder: "//", base: "/", stem: "."}

func cutEdit(inside string) (string, edit) {
	for e := baseStem; e <= stem; e++ {
		if name, ok := strings.CutSuffix(inside, editSuffixes[e]); ok {
			return name, e
		}
	}
	return inside, whole
}

func (e edit) apply(path string) string {
	if e == folder {
		return dirname(path)
	}
	if e == base || e == baseStem {
		path = path[strings.LastIndexByte(path, '/')+1:]
	}
	if e == stem || e == baseStem {
		if dot := strings.LastIndexByte(path, '.'); dot > strings.LastIndexByte(path, '/') {
			path = path[:dot]
		}
	}
	return path
}

// dirname is the program of that name; unlike path.Dir, it cleans nothing up.
func dirname(path string) string {
	trimmed := strings.TrimRight(path, "/")
	parent := strings.TrimRight(trimmed[:strings.LastIndexByte(trimmed, '/')+1], "/")
	switch {
	case parent != "":
		return parent
	case strings.HasPrefix(path, "/"):
		return "/"
	}
	return "."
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
			if name, _ := cutEdit(inside); name != "" && name != "#" && !position.MatchString(name) && !isAwk(name) {
				names = append(names, inside)
			}
			return typed
		})
	}
	return names
}

func isAwk(inside string) bool {
	words := strings.Fields(inside)
	return len(words) > 0 && slices.Contains(awkWords, words[0])
}

// placeholder reads a text in braces. It returns nil if that is no placeholder.
func (f fields) placeholder(typed string) (*placeholder, error) {
	inside := typed[1 : len(typed)-1]
	name, e := cutEdit(inside)
	p := &placeholder{typed: typed, edit: e}
	columns, columnEdit := findColumn(f.columns, inside)
	n, _ := strconv.Atoi(name)
	const literal = `if the braces are meant as text, put a \ before them in a quoted command`
	switch numbered := position.MatchString(name); {
	case name == "" && f.count > 1:
		p.field = allValues
	case name == "":
	case inside == "#":
		p.field = sequence
	case numbered && n > 0 && n <= f.count:
		p.field = n - 1
	case numbered && n < 0 && -n <= f.count:
		p.field = f.count + n
	case len(columns) == 1:
		p.field, p.edit = f.count-len(f.columns)+columns[0], columnEdit
	case len(columns) > 1:
		return nil, fmt.Errorf("%s has %d columns that %q could mean; rename one", f.table, len(columns), typed)
	case numbered:
		return nil, fmt.Errorf("the template has %s, but the last value of a task is {%d}; %s", typed, f.count, literal)
	case inside == "%":
		return nil, errors.New("{%} is not known before a task starts; use $SALVO_SLOT in single quotes")
	case len(inside) > 1 && inside[0] == '=' && inside[len(inside)-1] == '=':
		return nil, fmt.Errorf("%.40q is Perl, which Salvo does not run; use the shell, or a --table", typed)
	case f.table != "" && nameLike.MatchString(name) && !isAwk(name):
		return nil, fmt.Errorf("%s has no column %.40q; its header is %.40q; %s", f.table, name, f.columns[:min(len(f.columns), 30)], literal)
	default:
		return nil, nil
	}
	return p, nil
}
