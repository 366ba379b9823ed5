package taskfile

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"salvo/schema"
)

const (
	maxParents = 65536 // names and globs
)

// isList reports whether an option may be repeated, and holds items that commas separate.
func isList(key string) bool {
	return key == "env" || key == "depends-on" || key == "depends-on-end"
}

// addParents reads the value of depends-on= or depends-on-end=. A backslash makes the next
// character text, be it a comma or one that globs use.
func addParents(task *schema.Task, value string, anyEnd bool) error {
	for start, end := 0, 0; end <= len(value); end++ {
		if end+1 < len(value) && value[end] == '\\' {
			end++
			continue
		} else if end < len(value) && value[end] != ',' {
			continue
		}
		pattern := strings.ReplaceAll(strings.Trim(value[start:end], blanks), quotedComma, ",")
		switch _, err := path.Match(pattern, ""); {
		case pattern == "":
			return errors.New("a name is empty; write a list as a,b with no blanks")
		case len(pattern) > 2*maxName:
			return fmt.Errorf("a name is longer than %d bytes", maxName)
		case err != nil:
			return fmt.Errorf(`%.40q is no glob; write \[ for a [ in a name`, pattern)
		case len(task.Parents) == maxParents:
			return fmt.Errorf("more than %d names; use a glob", maxParents)
		}
		task.Parents, start = append(task.Parents, schema.Parent{Pattern: pattern, AnyEnd: anyEnd}), end+1
	}
	return nil
}

// splitParents cuts a list of parents into items that addParents reads one by one.
func splitParents(value string) (items []string, err error) {
	var task schema.Task
	err = addParents(&task, value, false)
	for _, parent := range task.Parents {
		items = append(items, formatParent(parent.Pattern))
	}
	return items, err
}

// AppendLiteral appends text for a place in the value of depends-on=, where it is to match
// only itself.
func AppendLiteral(buf []byte, text string) []byte {
	for i := range len(text) {
		switch c := text[i]; {
		case isBlank(c) && (i == 0 || i == len(text)-1): // the blanks around an item are dropped
			buf = append(buf, '[', c, ']')
		case strings.IndexByte(`\*?[,`, c) >= 0:
			buf = append(buf, '\\', c)
		default:
			buf = append(buf, c)
		}
	}
	return buf
}

// formatParent writes one item of a list that addParents reads back.
func formatParent(pattern string) string {
	var text strings.Builder
	for i := 0; i < len(pattern); i++ {
		if pattern[i] == ',' {
			text.WriteByte('\\')
		} else if pattern[i] == '\\' && i+1 < len(pattern) {
			text.WriteByte('\\')
			i++
		}
		text.WriteByte(pattern[i])
	}
	return text.String()
}
