package sweep

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// warningSample is how many records of each file are looked at for a warning.
const warningSample = 1000

// localNumber matches 280,5 and 1,300.25 and 1.300,25, and digits grouped by
// no-break spaces. A program would read these only up to the separator.
var localNumber = regexp.MustCompile(`^[-+]?(?:\d+,\d+(?:[eE][-+]?\d+)?|\d{1,3}(?:[,\x{A0}\x{202F}]\d{3})+(?:[.,]\d+)?|\d{1,3}(?:\.\d{3})+,\d+)$`)

func doubtCell(value string) string {
	if localNumber.MatchString(value) {
		return "reaches the command as it stands; if it is one number, save the table with decimal points and no thousands separators"
	}
	return ""
}

func doubtLine(value string) string {
	if strings.TrimRight(value, " \t") != value {
		return "ends with a blank, which is part of the value"
	}
	return ""
}

// Warnings implements Opened. It gives at most one for each file, about a value
// that the template uses.
func (s *Sweep) Warnings() []string {
	var warnings []string
	first := 0
	for _, source := range s.sources {
		if warning := source.warning(func(column int) bool { return s.template.uses(first + column) }); warning != "" {
			warnings = append(warnings, warning)
		}
		first += source.width
	}
	return warnings
}

func (t *template) uses(field int) bool {
	return slices.ContainsFunc(t.placeholders, func(p *placeholder) bool { return p.field == field || p.field == allValues })
}

func (s *source) warning(used func(column int) bool) string {
	if s.doubt == nil {
		return ""
	}
	records := s.start()
	for range warningSample {
		r, err := records.next()
		if err != nil {
			break // Read reports it
		}
		for column, value := range r.values {
			if doubt := s.doubt(value); doubt != "" && r.fault == "" && used(column) {
				return fmt.Sprintf("%s:%d: %.40q %s", s.name, r.line, value, doubt)
			}
		}
	}
	return ""
}
