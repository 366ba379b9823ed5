package names

import "strings"

const (
	digits = "0123456789"
	// joiners stand between the words of a name.
	joiners = "_-:=, "
)

// Stage returns the part of a task's name that it shares with others of its kind.
//
// That is what stands before the first dot or slash: align for align.s01. A name
// without one is cut before a later word that holds a digit (align_s01, align-7,
// fit_0.5), or loses the number at the end of its only word (fit12). A name that is
// only a number has no stage, and gives "".
func Stage(name string) string {
	if name == "" {
		return ""
	}
	name = strings.TrimLeft(name, "./")
	if end := strings.IndexAny(name, "./"); end >= 0 && !isDecimalPoint(name, end) {
		return name[:end]
	}
	second := strings.IndexAny(name, joiners)
	if second < 0 {
		return strings.TrimRight(name, digits+".")
	}
	if digit := strings.IndexAny(name[second:], digits); digit >= 0 {
		return strings.TrimRight(name[:strings.LastIndexAny(name[:second+digit], joiners)], joiners)
	}
	return name
}

// isDecimalPoint reports whether the byte at an index is the dot of a word such as 0.5.
func isDecimalPoint(name string, at int) bool {
	before := strings.TrimRight(name[:at], digits)
	return name[at] == '.' && len(before) < at && strings.IndexAny(name[at+1:], digits) == 0 &&
		(before == "" || strings.IndexByte(joiners, before[len(before)-1]) >= 0)
}
