package terminal

import (
	"cmp"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"salvo/schema"
)

// Style says what a destination can show. The zero Style is plain text with
// lines of any length, as for a file.
type Style struct {
	Width, Height int // of a terminal
	Color         bool
}

// StyleOf returns the style that suits w, given the environment.
func StyleOf(w io.Writer, env []string) Style {
	file, ok := w.(*os.File)
	if !ok || lookup(env, "TERM") == "dumb" {
		return Style{}
	}
	conn, err := file.SyscallConn() // Fd would make the file blocking
	if err != nil {
		return Style{}
	}
	var style Style
	_ = conn.Control(func(fd uintptr) {
		if width, height, err := term.GetSize(int(fd)); err == nil {
			style = Style{Width: cmp.Or(width, 80), Height: cmp.Or(height, 24), Color: lookup(env, "NO_COLOR") == ""}
		}
	})
	return style
}

// Terminal reports whether the destination is one.
func (s Style) Terminal() bool { return s.Width > 0 }

// room returns the columns that a line may take.
func (s Style) room() int { return cmp.Or(s.Width, math.MaxInt32) }

func lookup(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// tone is the parameter of a terminal's colour sequence.
type tone string

const (
	normal tone = ""
	bold   tone = "1"
	faint  tone = "2"
	red    tone = "31"
	green  tone = "32"
	yellow tone = "33"
	cyan   tone = "36"
)

func statusTone(status schema.Status) tone {
	switch status {
	case schema.Success:
		return green
	case schema.TaskRunning:
		return cyan
	case schema.TaskWaiting:
		return faint
	case schema.Cancelled, schema.Skipped, schema.Interrupted, schema.Lost:
		return yellow
	default:
		return red
	}
}

// span is printable text in one tone.
type span struct {
	text string
	tone tone
}

// of is the only way from users' text to a span.
func (t tone) of(text string) span { return span{Printable(text), t} }

func spanColumns(spans []span) (n int) {
	for _, s := range spans {
		n += columns(s.text)
	}
	return n
}

// appendSpans appends spans, cut to a number of columns.
func (s Style) appendSpans(buf []byte, room int, spans ...span) []byte {
	for _, part := range spans {
		text := part.text
		if s.Terminal() {
			text = cut(text, room)
			room -= columns(part.text)
		}
		if s.Color && part.tone != normal && text != "" {
			buf = append(append(append(buf, "\x1b["...), part.tone...), 'm')
			buf = append(append(buf, text...), "\x1b[0m"...)
		} else {
			buf = append(buf, text...)
		}
		if room <= 0 {
			break
		}
	}
	return buf
}

// bar draws a share of width columns in green, then a share in red. The rest is
// a thinner line, so it reads without colour too.
func bar(width int, good, bad float64) []span {
	filled := int(min(1, good+bad) * float64(width))
	failed := min(filled, int(math.Ceil(bad*float64(width))))
	return []span{
		{strings.Repeat("━", filled-failed), green},
		{strings.Repeat("━", failed), red},
		{strings.Repeat("─", width-filled), faint},
	}
}

// sparkline draws values in at most width columns, averaging neighbours.
func sparkline(values []float64, width int) string {
	levels := []rune("▁▂▃▄▅▆▇") // a full block would touch the line above
	means := make([]float64, min(len(values), width))
	for i := range means {
		part := values[i*len(values)/len(means) : (i+1)*len(values)/len(means)]
		for _, value := range part {
			means[i] += value / float64(len(part))
		}
	}
	var line strings.Builder
	for _, mean := range means {
		if mean <= 0 {
			line.WriteByte(' ')
			continue
		}
		line.WriteRune(levels[int(math.Round(mean/slices.Max(means)*float64(len(levels)-1)))])
	}
	return line.String()
}
