package query

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"salvo/schema"
)

// ParseFilter reads the filters id, status, label, name, host and cause. given
// has all the values that each got, and each of those may be a list. An error
// begins with the name of its filter.
func ParseFilter(given map[string][]string) (f schema.Filter, err error) {
	f.Labels, f.Hosts, f.Causes = List(given["label"]), List(given["host"]), List(given["cause"])
	if f.IDs, err = ParseIDs(strings.Join(given["id"], ",")); err != nil {
		return schema.Filter{}, fmt.Errorf("id: %w", err)
	}
	if f.Statuses, err = ParseStatuses(strings.Join(given["status"], ",")); err != nil {
		return schema.Filter{}, fmt.Errorf("status: %w", err)
	}
	if f.Names, err = parseGlobs(given["name"]); err != nil {
		return schema.Filter{}, fmt.Errorf("name: %w", err)
	}
	// An unset variable in `cancel --id "$ids"` must not select every task.
	for _, filter := range []struct {
		name string
		size int
	}{
		{"id", len(f.IDs)}, {"status", len(f.Statuses)}, {"label", len(f.Labels)},
		{"name", len(f.Names)}, {"host", len(f.Hosts)}, {"cause", len(f.Causes)},
	} {
		if filter.size == 0 && len(given[filter.name]) > 0 {
			return schema.Filter{}, fmt.Errorf("%s is empty; leave it out to select every task", filter.name)
		}
	}
	return f, nil
}

// List returns the items of values that may each hold a list with commas.
func List(values []string) (items []string) {
	for item := range strings.SplitSeq(strings.Join(values, ","), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// listedGlob matches one item of a list of globs. A comma after a backslash or
// between brackets belongs to its item.
var listedGlob = regexp.MustCompile(`(?s)(?:\\.|\[(?:\\.|[^]])*]|[^,])+`)

// parseGlobs reads lists of globs. A name may hold commas and blanks itself, so
// each whole value is a glob too.
func parseGlobs(values []string) (globs schema.Globs, err error) {
	for _, value := range values {
		items := listedGlob.FindAllString(value, -1)
		for i := range items {
			items[i] = strings.TrimSpace(items[i])
		}
		if items = slices.DeleteFunc(items, func(item string) bool { return item == "" }); len(items) > 0 && items[0] != value {
			items = append(items, value)
		}
		for _, glob := range items {
			if _, err := path.Match(glob, ""); err != nil {
				return nil, fmt.Errorf(`%q is not a pattern such as "fit.*" (write \[ for a bracket itself)`, glob)
			}
			globs = append(globs, glob)
		}
	}
	return globs, nil
}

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
	"pending": "; salvo tasks also takes running and waiting",
	"running": "; only salvo tasks takes it",
	"waiting": "; only salvo tasks takes it",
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

func items(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }
