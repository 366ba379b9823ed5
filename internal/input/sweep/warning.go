package sweep

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	// warningSample is how many records of each file are looked at for a warning.
	warningSample = 1000
	maxWarnings   = 20
)

// localNumber matches 280,5 and 1,300.25 and 1.300,25, and digits grouped by
// no-break spaces. A program would read these only up to the separator.
var localNumber = regexp.MustCompile(`^[-+]?(?:\d+,\d+(?:[eE][-+]?\d+)?|\d{1,3}(?:[,\x{A0}\x{202F}]\d{3})+(?:[.,]\d+)?|\d{1,3}(?:\.\d{3})+,\d+)$`)

// warnings is what a sweep has to tell its user. A source may be read many times,
// so each text is kept only once.
type warnings []string

func (w *warnings) addf(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); len(*w) < maxWarnings && !slices.Contains(*w, text) {
		*w = append(*w, text)
	}
}

// Warnings implements Opened.
func (s *Sweep) Warnings() []string { return s.warnings }

func suspectCell(value string) string {
	if localNumber.MatchString(value) {
		return "reaches the command as it stands; if it is one number, save the table with decimal points and no thousands separators"
	}
	return ""
}

func suspectLine(value string) string {
	if strings.TrimRight(value, " \t") != value {
		return "ends with a blank, which is part of the value"
	}
	return ""
}

// warnOfValues warns of the first value that the template uses and that looks
// like an accident of how its file was saved.
func (s *source) warnOfValues(w *warnings, used func(column int) bool) {
	if s.suspect == nil {
		return
	}
	records := s.start()
	for range warningSample {
		r, err := records.next()
		if err != nil {
			return // Read reports it
		}
		for column, value := range r.values {
			if reason := s.suspect(value); reason != "" && r.fault == "" && used(column) {
				w.addf("%s:%d: %.40q %s", s.name, r.line, value, reason)
				return
			}
		}
	}
}
