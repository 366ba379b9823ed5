package terminal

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
	brief bool // a line a failure group, and the shortest lists, for a low window
	buf   []byte
}

// line adds a line, cut at the edge of a terminal.
func (p *page) line(spans ...span) {
	p.buf = append(p.style.appendSpans(p.buf, p.style.room(), spans...), '\n')
}

func (p *page) blank() { p.buf = append(p.buf, '\n') }

func (p *page) heading(text string) {
	if !p.brief {
		p.blank()
	}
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
			p.line(joined(line)...)
			line = []span{indent}
		default:
			line = append(line, span{text: gap})
		}
		line = append(line, item...)
	}
	p.line(joined(line)...)
}

// prose adds sentences, broken between words.
func (p *page) prose(lead span, t tone, text string) { p.flow(lead, " ", words(t, text)...) }

// wrapped adds spans that may be long, broken between words into a few lines.
// What does not fit those is cut.
func (p *page) wrapped(lead span, spans ...span) {
	const mostLines = 3
	if !p.style.Terminal() || p.brief {
		p.line(append([]span{lead}, spans...)...)
		return
	}
	line, lines := []span{lead}, 1
	for _, part := range spans {
		for word := range strings.SplitAfterSeq(part.text, " ") {
			if len(line) > 1 && lines < mostLines && spanColumns(line)+columns(strings.TrimRight(word, " ")) > p.style.Width {
				p.line(joined(line)...)
				line, lines = []span{{text: strings.Repeat(" ", columns(lead.text))}}, lines+1
			}
			line = append(line, span{word, part.tone})
		}
	}
	p.line(joined(line)...)
}

// joined makes one span of neighbours in the same tone, and drops final blanks.
func joined(line []span) (spans []span) {
	for _, part := range line {
		if n := len(spans); n > 0 && spans[n-1].tone == part.tone {
			spans[n-1].text += part.text
		} else if part.text != "" {
			spans = append(spans, part)
		}
	}
	if n := len(spans); n > 0 {
		spans[n-1].text = strings.TrimRight(spans[n-1].text, " ")
	}
	return spans
}

func words(t tone, text string) (items [][]span) {
	for word := range strings.SplitSeq(text, " ") {
		items = append(items, []span{t.of(word)})
	}
	return items
}

// table adds rows in columns. align has an 'r' or an 'l' for each column. The
// spare columns are left out, in that order, until the others fit a terminal.
func (p *page) table(align string, rows [][]span, spare ...int) {
	widths := make([]int, len(align))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], columns(cell.text))
		}
	}
	for _, column := range spare {
		needed := 0
		for _, width := range widths {
			if width > 0 {
				needed += 2 + min(width, widestCell)
			}
		}
		if needed > p.style.room() {
			widths[column] = 0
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
	if p.brief {
		return min(n, (onTerminal+1)/2)
	} else if p.style.Terminal() {
		return min(n, onTerminal)
	}
	return n
}

func (p *page) writeTo(w io.Writer) error {
	_, err := w.Write(p.buf)
	return err
}
