package live

import (
	"maps"
	"slices"
	"strings"

	"salvo/internal/store/query"
	"salvo/schema"
)

// States lists what ParseFilter takes as a status, beyond those of rows.
func States() []schema.Status { return []schema.Status{schema.TaskRunning, schema.TaskWaiting} }

func isState(status schema.Status) bool { return slices.Contains(States(), status) }

// ParseFilter is query.ParseFilter, but also takes the States.
func ParseFilter(given map[string][]string) (schema.Filter, error) {
	var states []schema.Status
	others := slices.DeleteFunc(strings.Fields(strings.Join(query.List(given["status"]), " ")), func(word string) bool {
		status := schema.Status(strings.ToLower(word))
		if isState(status) {
			states = append(states, status)
		}
		return isState(status)
	})
	if len(states) > 0 {
		given = maps.Clone(given)
		given["status"] = others
	}
	filter, err := query.ParseFilter(given)
	filter.Statuses = append(filter.Statuses, states...)
	return filter, err
}

// NamesState reports whether a filter asks for running or waiting tasks by their status.
func NamesState(f schema.Filter) bool { return slices.ContainsFunc(f.Statuses, isState) }

// admits reports whether a filter may select a task in one of the States.
func admits(f schema.Filter, state schema.Status) bool {
	return !f.Failed && len(f.Causes) == 0 && (len(f.Statuses) == 0 || slices.Contains(f.Statuses, state)) &&
		(len(f.Hosts) == 0 || state == schema.TaskRunning)
}

// admitsRows reports whether a filter may select a task by its row.
func admitsRows(f schema.Filter) bool {
	return len(f.Statuses) == 0 || slices.ContainsFunc(f.Statuses, func(s schema.Status) bool { return !isState(s) })
}

// ByLine returns the part of a filter that a task's id and line decide, whatever becomes of the task.
func ByLine(f schema.Filter) schema.Filter {
	return schema.Filter{IDs: f.IDs, Names: f.Names, Labels: f.Labels}
}
