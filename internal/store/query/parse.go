package query

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"salvo/schema"
)

// ParseIDs reads a list of ids and ranges, such as "3,10-20". Blanks and line
// ends separate items too, so that a list made by another command can be used.
func ParseIDs(text string) ([]schema.Range, error) {
	var ranges []schema.Range
	for _, item := range items(text) {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(to, 10, 32)
		switch {
		case firstErr != nil || lastErr != nil || first == 0:
			return nil, fmt.Errorf("%q is not a task id or a range such as 10-20 (ids run from 1 to 4294967295)", item)
		case last < first:
			return nil, fmt.Errorf("the range %s runs backwards (did you mean %d-%d?)", item, last, first)
		}
		ranges = append(ranges, schema.Range{First: first, Last: last})
	}
	return ranges, nil
}

var statusHints = map[schema.Status]string{
	"failed":  "; --failed selects every final status but success",
	"pending": "; a task has a status once an attempt ends, and salvo status counts the others",
	"running": "; a task has a status once an attempt ends, and salvo status shows those that run longest",
}

// ParseStatuses reads a list of statuses, such as "failure,timeout".
func ParseStatuses(text string) ([]schema.Status, error) {
	var statuses []schema.Status
	for _, item := range items(text) {
		status := schema.Status(strings.ToLower(item))
		if !slices.Contains(schema.Statuses(), status) {
			return nil, fmt.Errorf("unknown status %q (there are %s)%s", item, strings.Join(StatusNames(), ", "), statusHints[status])
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

// StatusNames lists what ParseStatuses takes.
func StatusNames() (names []string) {
	for _, status := range schema.Statuses() {
		names = append(names, string(status))
	}
	return names
}

// CheckGlob refuses a pattern for names that could never match.
func CheckGlob(pattern string) error {
	if _, err := path.Match(pattern, ""); err != nil {
		return fmt.Errorf(`%q is not a pattern such as "fit.*" (write \[ for a bracket itself)`, pattern)
	}
	return nil
}

func items(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }
