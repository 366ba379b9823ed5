package terminal

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"salvo/internal/units"
	"salvo/schema"
)

// The waits between the lines of a meter that is not on a terminal double from
// the first to the longest, so that a batch log stays short.
const (
	firstWait   = 10 * time.Second
	longestWait = 5 * time.Minute
)

const eraseLine = "\r\x1b[K"

// Gauge is what a Meter shows.
type Gauge struct {
	Done, Failed, Total uint64 // Failed is part of Done
	Running             int
	Counting            bool    // Total may yet grow
	Rate                float64 // tasks a second; 0 if unknown
	SecondsLeft         float64 // likewise
	State               schema.State
}

func (g Gauge) total() string { return units.Grouped(max(g.Total, g.Done)) + when(g.Counting, "+") }
func (g Gauge) count() string { return units.Grouped(g.Done) + " of " + g.total() }

func (g Gauge) percent() string { return percent(float64(g.Done), float64(max(g.Total, g.Done))) }

func (g Gauge) bar(width int) []span {
	total := float64(max(g.Total, g.Done, 1))
	if g.Done >= g.Total && g.Done > 0 { // rounding must not leave a gap
		return bar(width, 1, float64(g.Failed)/total)
	}
	return bar(width, float64(g.Done-min(g.Failed, g.Done))/total, float64(g.Failed)/total)
}

// facts returns what follows the count, the most telling first.
func (g Gauge) facts() []span {
	running := g.State == schema.Running || g.State == ""
	return slices.DeleteFunc([]span{
		yellow.of(when(!running, "%s", g.State)),
		red.of(when(g.Failed > 0, "%s failed", units.Grouped(g.Failed))),
		normal.of(when(g.SecondsLeft > 0, "%s left", timeLeft(g.SecondsLeft))),
		normal.of(when(g.Rate > 0, "%s", rateText(g.Rate))),
		faint.of(units.Grouped(uint64(g.Running)) + " running"),
	}, func(s span) bool { return s.text == "" })
}

// line lays the gauge out in width columns, dropping what matters least.
func (g Gauge) line(width int) []span {
	const narrowestBar, widestBar = 10, 40
	textRoom := 50 + 2*len(g.total())
	var line []span
	if !g.Counting && g.Total > 0 {
		// The bar's width does not follow the text, or it would jitter.
		if width >= 5*narrowestBar {
			line = append(g.bar(min(max(width-textRoom, narrowestBar), widestBar)), span{text: " "})
		}
		line = append(line, bold.of(g.percent()+"  "))
	}
	line = append(line, normal.of(units.Grouped(g.Done)+"/"+g.total()))
	for _, fact := range g.facts() {
		if spanColumns(line)+2+columns(fact.text) <= width {
			line = append(line, span{text: "  "}, fact)
		}
	}
	return line
}

// Meter shows the progress of a running job: a bar on a terminal, and elsewhere
// a plain line now and then. It is safe for concurrent use.
type Meter struct {
	w   io.Writer
	env []string

	mu       sync.Mutex
	bar      []byte // as last drawn, or as it will be once a line is finished
	shown    bool
	midLine  bool // a message has not ended its line, and the bar must not erase it
	closed   bool
	state    schema.State
	nextLine time.Time
	wait     time.Duration
}

// NewMeter returns a meter that writes to w.
func NewMeter(w io.Writer, env []string) *Meter {
	return &Meter{w: w, env: env, state: schema.Running, nextLine: time.Now().Add(firstWait), wait: firstWait}
}

// Update shows g. It is meant to be called a few times a second.
func (m *Meter) Update(g Gauge) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return
	}
	style := StyleOf(m.w, m.env) // each time, as the window may have changed
	if !style.Terminal() {
		m.printLine(g)
		return
	}
	room := style.Width - 1 // in the last column some terminals wrap
	if bar := style.appendSpans(nil, room, g.line(room)...); !bytes.Equal(bar, m.bar) || !m.shown {
		m.bar = bar
		m.draw()
	}
}

func (m *Meter) printLine(g Gauge) {
	now := time.Now()
	switched := g.State != m.state && (g.State == schema.Paused || g.State == schema.Running)
	if now.Before(m.nextLine) && !switched || m.midLine {
		return
	}
	m.state, m.wait = g.State, min(2*m.wait, longestWait)
	m.nextLine = now.Add(m.wait)
	parts := []string{g.count() + " done" + when(!g.Counting && g.Total > 0, " (%s)", g.percent())}
	for _, fact := range g.facts() {
		parts = append(parts, fact.text)
	}
	_, _ = io.WriteString(m.w, "salvo: "+now.Format(time.TimeOnly)+" "+strings.Join(parts, ", ")+"\n")
}

func (m *Meter) draw() {
	if m.bar != nil && !m.midLine {
		_, _ = m.w.Write(slices.Concat([]byte("\r"), m.bar, []byte("\x1b[K")))
		m.shown = true
	}
}

func (m *Meter) erase() {
	if m.shown {
		_, _ = io.WriteString(m.w, eraseLine)
		m.shown = false
	}
}

// Write passes p on unchanged, above the bar. Users' text in a message should
// have been through Printable.
func (m *Meter) Write(p []byte) (int, error) { return m.writeAbove(m.w, p) }

// Above returns a writer to w that keeps clear of the bar, for the output of
// tasks that may go to the same terminal.
func (m *Meter) Above(w io.Writer) io.Writer {
	if !StyleOf(w, m.env).Terminal() {
		return w
	}
	return above{m, w}
}

type above struct {
	meter *Meter
	w     io.Writer
}

func (a above) Write(p []byte) (int, error) { return a.meter.writeAbove(a.w, p) }

func (m *Meter) writeAbove(w io.Writer, p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.erase()
	n, err := w.Write(p)
	if n > 0 {
		m.midLine = p[n-1] != '\n'
	}
	m.draw()
	return n, err
}

// Close takes the bar away for good. Write still works.
func (m *Meter) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.erase()
	if m.midLine && m.bar != nil {
		_, _ = io.WriteString(m.w, "\n")
	}
	m.closed, m.bar = true, nil
}
