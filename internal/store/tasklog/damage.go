package tasklog

import (
	"fmt"
	"strings"

	"salvo/internal/units"
)

// Damage says what Recover found wrong with a log.
type Damage struct {
	Kept     uint64 // whole rows
	Torn     bool   // the last row was unfinished
	Header   bool   // the header had to be written again
	Lines    uint64 // lines that were not whole rows; a zeroed block joins many rows into one
	Bytes    int64  // in those lines and the torn row
	NoOutput uint64 // rows whose output was cut from the pack
	// Vanished counts rows that are gone without a trace in the log. Recover
	// cannot know of them: it is for a caller that knows how many there were.
	Vanished uint64
	// RemovedTo names the file that now holds all that was taken out, if anything was.
	RemovedTo string
}

// Found reports whether anything was wrong.
func (d Damage) Found() bool {
	return d.Torn || d.Header || d.Lines > 0 || d.NoOutput > 0 || d.Vanished > 0
}

// String describes the repair for the user. It is empty if there was none.
func (d Damage) String() string {
	if !d.Found() {
		return ""
	}
	parts := []string{"kept " + units.Counted(d.Kept, "whole row")}
	if d.Header {
		parts = append(parts, "restored the header")
	}
	if d.Lines > 0 {
		parts = append(parts, fmt.Sprintf("dropped %s of %s", units.Counted(d.Lines, "damaged line"), units.Counted(uint64(d.Bytes), "byte")))
	}
	if d.Torn {
		parts = append(parts, "cut off an unfinished last row")
	}
	if d.NoOutput > 0 {
		parts = append(parts, "dropped "+units.Counted(d.NoOutput, "row")+" whose output is missing")
	}
	if d.Vanished > 0 {
		parts = append(parts, "found no trace of "+units.Counted(d.Vanished, "row"))
	}
	text := "repaired the task log: " + strings.Join(parts, ", ") + "; tasks left without a final row run again"
	if d.RemovedTo != "" {
		text += "; what was taken out is in " + d.RemovedTo
	}
	return text
}
