package terminal

import (
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
	"mvdan.cc/sh/v3/syntax"

	"salvo/internal/store/tasklog"
	"salvo/internal/units"
)

// Printable returns text as one line that is safe to send to a terminal.
// Control characters and bytes that are not UTF-8 appear as in the task log.
func Printable(text string) string {
	var buf []byte
	from := 0
	for i := 0; i < len(text); {
		if text[i]-' ' <= '~'-' ' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if tasklog.Unsafe(r, size) {
			buf = tasklog.AppendUnsafe(append(buf, text[from:i]...), text[i:i+size])
			from = i + size
		}
		i += size
	}
	if from == 0 {
		return text
	}
	return string(buf) + text[from:]
}

// Command returns a salvo command on a job, quoted for pasting into a shell.
func Command(name, dir string, args ...string) string {
	if strings.HasPrefix(dir, "-") {
		dir = "./" + dir
	}
	words := []string{"salvo", name}
	for _, word := range append([]string{dir}, args...) {
		quoted, _ := syntax.Quote(word, syntax.LangBash) // fails only on NUL, which no path holds
		words = append(words, quoted)
	}
	return strings.Join(words, " ")
}

// percent never rounds to 0% or 100% what is not quite that.
func percent(part, whole float64) string {
	switch share := 100 * part / whole; {
	case part <= 0 || whole <= 0:
		return "0%"
	case share < 1:
		return "<1%"
	case share < 100:
		return fmt.Sprintf("%.0f%%", min(share, 99))
	default:
		return fmt.Sprintf("%.0f%%", share)
	}
}

// duration converts seconds, stopping at a century.
func duration(seconds float64) time.Duration {
	return time.Duration(min(seconds, 100*365*24*3600) * float64(time.Second))
}

func rateText(rate float64) string {
	switch {
	case rate >= 9.95:
		return units.Grouped(uint64(math.Round(rate))) + "/s"
	case rate >= 1:
		return fmt.Sprintf("%.1f/s", rate)
	case rate*60 >= 1:
		return fmt.Sprintf("%.0f/min", rate*60)
	default:
		return fmt.Sprintf("%.1f/h", rate*3600)
	}
}

// columns returns how many columns of a terminal printable text takes.
func columns(text string) (n int) {
	for _, r := range text {
		n += runeColumns(r)
	}
	return n
}

func runeColumns(r rune) int {
	if r < utf8.RuneSelf {
		return 1
	}
	switch kind := width.LookupRune(r).Kind(); {
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
		return 2
	default:
		return 1
	}
}

// cut shortens printable text to a number of columns, marking that it did.
func cut(text string, room int) string {
	if columns(text) <= room {
		return text
	}
	for i, r := range text {
		if room -= runeColumns(r); room < 0 {
			return text[:i]
		} else if room == 0 {
			return text[:i] + "…"
		}
	}
	return text
}
