package terminal

import (
	"io"
	"strconv"
	"strings"

	"salvo/internal/store/tally"
	"salvo/internal/units"
	"salvo/schema"
)

const (
	// A Table holds back this many rows, or bytes of them, to choose its columns.
	sampleRows  = 500
	sampleBytes = 1 << 20
	widestCell  = 24 // a longer cell pushes the rest of its own row along
	widestNow   = 72 // which holds a sentence
	tableAlign  = "rrlrrrllll"
	// A line has room for a command if the other columns leave this much.
	commandRoom = 24
)

// The columns of a Table.
const (
	cellID = iota
	cellAttempt
	cellStatus
	cellExit
	cellTime
	cellMemory
	cellHost
	cellName
	cellNow
	cellCommand
	cellCount
)

// blanks is enough for two of the widest cells and a gap.
var blanks = strings.Repeat(" ", 2*widestNow+2)

type tableRow struct {
	cells   [cellCount]string
	tone    tone
	message string
}

// Table writes rows in columns for people, as they come. Off a terminal it has
// one line a row, with "-" for an empty cell. On one it leaves out the columns
// that say least to fit, and adds a line with the message of each failure.
type Table struct {
	// LastRows says that each row is its task's last, so that a failure which is not final reads as retrying.
	LastRows bool
	// Unfinished says that some task may run or wait. Off a terminal, that adds the column NOW.
	Unfinished bool
	// Growing says that more rows may follow a Flush.
	Growing bool

	w       io.Writer
	style   Style
	sample  []tableRow
	sampled int // bytes of text that sample keeps alive
	settled bool
	widths  [cellCount]int // 0 for a column that is left out
	buf     []byte
	spans   []span
}

// NewTable returns a table that writes to w. It must be flushed.
func NewTable(w io.Writer, style Style) *Table { return &Table{w: w, style: style} }

// Write adds a row.
func (t *Table) Write(r *schema.Result) error { return t.WriteTask(r, nil) }

// WriteTask adds a row, or with now a task that runs or waits.
func (t *Table) WriteTask(r *schema.Result, now *schema.Now) error {
	row := tableRow{tone: statusTone(r.Status), cells: [...]string{
		strconv.FormatUint(r.ID, 10), strconv.Itoa(r.Attempt), string(r.Status), Printable(r.Signal), "", "",
		Printable(r.Host), Printable(r.Name), "", Printable(r.Command),
	}}
	if t.LastRows && r.Retrying() {
		row.cells[cellStatus], row.tone = "retrying", yellow
	}
	if r.Signal == "" && r.Exit != schema.NoExit {
		row.cells[cellExit] = strconv.Itoa(r.Exit)
	}
	if r.Elapsed > 0 || r.Exit != schema.NoExit {
		row.cells[cellTime] = units.RoughTime(r.Elapsed)
	}
	if r.MaxRSS > 0 {
		row.cells[cellMemory] = units.RoughSize(r.MaxRSS)
	}
	if t.style.Terminal() && r.Status != schema.Success {
		row.message = tally.Message(r)
	}
	if now != nil {
		t.describe(&row, r, now)
	}
	if t.settled {
		return t.writeRow(&row)
	}
	t.sample, t.sampled = append(t.sample, row), t.sampled+len(r.Command)+len(r.Output)+len(r.Reason)
	if !t.sampleIsFull() {
		return nil
	}
	return t.Flush()
}

func (t *Table) describe(row *tableRow, r *schema.Result, now *schema.Now) {
	if now.Measured {
		row.cells[cellMemory] = units.RoughSize(now.RSS)
	}
	if row.message = Doing(r, now); !t.style.Terminal() {
		row.cells[cellNow], row.message = Printable(row.message), ""
	}
}

func (t *Table) sampleIsFull() bool { return len(t.sample) == sampleRows || t.sampled >= sampleBytes }

// Flush writes the rows that are held back. A table without rows has no header.
func (t *Table) Flush() error {
	if len(t.sample) == 0 {
		return nil
	}
	header := tableRow{cells: [...]string{"ID", "ATTEMPT", "STATUS", "EXIT", "TIME", "MEMORY", "HOST", "NAME", "NOW", "COMMAND"}}
	t.settle(&header)
	for _, row := range append([]tableRow{header}, t.sample...) {
		if err := t.writeRow(&row); err != nil {
			return err
		}
	}
	t.sample = nil
	return nil
}

func (t *Table) settle(header *tableRow) {
	t.settled = true
	named, retried := false, false
	for _, row := range append(t.sample, *header) {
		for i, cell := range row.cells {
			widest := widestCell
			if i == cellNow {
				widest = widestNow
			}
			t.widths[i] = max(t.widths[i], min(columns(cell), widest))
		}
	}
	for _, row := range t.sample {
		named, retried = named || row.cells[cellName] != "", retried || row.cells[cellAttempt] != "1"
	}
	t.leaveOut(cellNow, !t.Unfinished || t.style.Terminal())
	if t.sampleIsFull() || t.Growing { // more may follow, with longer ids
		t.widths[cellID] = max(t.widths[cellID], 8)
	} else if t.style.Terminal() {
		t.leaveOut(cellName, !named)
		t.leaveOut(cellAttempt, !retried)
	}
	t.leaveOut(cellName, !named && t.commandColumn()+commandRoom > t.style.room())
	for _, column := range []int{cellMemory, cellAttempt, cellName, cellHost, cellTime} {
		t.leaveOut(column, t.commandColumn()+commandRoom > t.style.room())
	}
}

func (t *Table) leaveOut(column int, condition bool) {
	if condition {
		t.widths[column] = 0
	}
}

func (t *Table) commandColumn() (n int) {
	for _, width := range t.widths[:cellCommand] {
		if width > 0 {
			n += width + 2
		}
	}
	return n
}

func (t *Table) writeRow(row *tableRow) error {
	spans, gap := t.spans[:0], 0
	for i, text := range row.cells {
		if t.widths[i] == 0 {
			continue
		}
		cell := span{text: text}
		switch {
		case row.tone == normal:
			cell.tone = bold
		case text == "":
			cell = span{"-", faint}
		case i == cellStatus:
			cell.tone = row.tone
		}
		padding := 0
		if i != cellCommand {
			padding = max(0, t.widths[i]-columns(cell.text))
		}
		if tableAlign[i] == 'r' {
			gap, padding = gap+padding, 0
		}
		spans, gap = append(spans, span{text: blanks[:gap]}, cell), padding+2
	}
	t.spans, t.buf = spans, append(t.style.appendSpans(t.buf[:0], t.style.room(), spans...), '\n')
	if row.message != "" {
		message := faint.of(blanks[:t.widths[cellID]+2] + "> " + row.message)
		t.buf = append(t.style.appendSpans(t.buf, t.style.room(), message), '\n')
	}
	_, err := t.w.Write(t.buf)
	return err
}
