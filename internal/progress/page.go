package progress

import (
	"io"
	"math"
	"strings"
)

// proseWidth keeps sentences readable in a wide terminal.
const proseWidth = 100

// page collects the lines of a view.
type page struct {
	style Style
	buf   []byte
}

// line adds a line, cut at the edge of a terminal.
func (p *page) line(spans ...span) {
	p.buf = append(p.style.appendSpans(p.buf, p.style.room(), spans...), '\n')
}

func (p *page) blank() { p.buf = append(p.buf, '\n') }

func (p *page) heading(text string) {
	p.blank()
	p.line(bold.of(text))
}

// command adds a line that is never cut or broken, so that it can be copied.
func (p *page) command(lead, command string) {
	p.buf = append(p.style.appendSpans(p.buf, math.MaxInt32, normal.of(lead), cyan.of(command)), '\n')
}

// flow adds items with a gap between them, going on under the first where a
// terminal is too narrow.
func (p *page) flow(lead span, gap string, items ...[]span) {
	line, indent := []span{lead}, span{text: strings.Repeat(" ", columns(lead.text))}
	for i, item := range items {
		switch {
		case i == 0:
		case p.style.Terminal() && spanColumns(line)+len(gap)+spanColumns(item) > min(p.style.Width, proseWidth):
			p.line(line...)
			line = []span{indent}
		default:
			line = append(line, span{text: gap})
		}
		line = append(line, item...)
	}
	p.line(line...)
}

// prose adds sentences, broken between words.
func (p *page) prose(lead span, t tone, text string) { p.flow(lead, " ", words(t, text)...) }

func words(t tone, text string) (items [][]span) {
	for word := range strings.SplitSeq(text, " ") {
		items = append(items, []span{t.of(word)})
	}
	return items
}

// table adds rows in columns. align has an 'r' or an 'l' for each column.
func (p *page) table(align string, rows [][]span) {
	widths := make([]int, len(align))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], columns(cell.text))
		}
	}
	for _, row := range rows {
		var line []span
		gap := 2
		for i, cell := range row {
			padding := widths[i] - columns(cell.text)
			if widths[i] == 0 {
				continue
			}
			if align[i] == 'r' {
				gap, padding = gap+padding, 0
			}
			if cell.text != "" {
				line, gap = append(line, span{text: strings.Repeat(" ", gap)}, cell), 0
			}
			gap += padding + 2
		}
		p.line(line...)
	}
}

// limit returns how many of n items a list shows: all of them, except on a terminal.
func (p *page) limit(n, onTerminal int) int {
	if p.style.Terminal() {
		return min(n, onTerminal)
	}
	return n
}

func (p *page) writeTo(w io.Writer) error {
	_, err := w.Write(p.buf)
	return err
}
