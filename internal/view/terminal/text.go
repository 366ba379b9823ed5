package terminal

import (
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rivo/uniseg"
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

// columns returns how many columns of a terminal printable text takes. Plain
// ASCII is counted here, since a table measures millions of cells and
// BenchmarkColumns shows uniseg to be many times slower on them.
func columns(text string) int {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return uniseg.StringWidth(text)
		}
	}
	return len(text)
}

// cut shortens printable text to a number of columns, marking that it did. It
// never divides what shows as one character.
func cut(text string, room int) string {
	if columns(text) <= room {
		return text
	}
	for characters := uniseg.NewGraphemes(text); characters.Next(); {
		if start, _ := characters.Positions(); room <= 0 {
			return text[:start]
		} else if room -= characters.Width(); room <= 0 {
			return text[:start] + "…"
		}
	}
	return text
}
