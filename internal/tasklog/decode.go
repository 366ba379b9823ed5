package tasklog

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"salvo/schema"
)

var statuses = schema.Statuses()

// decoder turns lines into rows. It is strict, because a row has no checksum:
// damage must not pass for the record of an attempt.
type decoder struct {
	layout
	line   string
	bounds []int // cell i lies between bounds[i] and bounds[i+1], both excluded
	sound  bool

	// Neighbouring rows mostly share these.
	secondText string
	second     int64
	labelsText string
	labelList  []string
}

func newDecoder(l layout) *decoder {
	return &decoder{layout: l, bounds: make([]int, l.width+1)}
}

// decode fills r from a line, and reports whether that was a whole row.
func (d *decoder) decode(line []byte, r *schema.Result) bool {
	line = bytes.TrimSuffix(line, []byte{'\r'})
	if !d.split(line) {
		return false
	}
	d.line, d.sound = string(line), true
	r.ID = uint64(d.number(colID))
	r.Line = d.number(colLine)
	r.Attempt = int(d.number(colAttempt))
	r.Name = d.text(d.cell(colName))
	r.Exit = schema.NoExit
	if d.cell(colExit) != "" {
		r.Exit = int(d.number(colExit))
	}
	r.Signal = d.text(d.cell(colSignal))
	r.Host = d.text(d.cell(colHost))
	r.Start = d.startTime()
	r.Elapsed = d.duration(colSeconds)
	r.UserCPU = d.duration(colUserCPU)
	r.SystemCPU = d.duration(colSystemCPU)
	r.MaxRSS = d.number(colMaxRSS)
	r.Cores = int(d.number(colCores))
	r.Labels = d.labels()
	r.Reason = d.text(d.cell(colReason))
	r.Command = d.text(d.cell(colCommand))
	r.Output = d.text(d.cell(colOutput))
	r.Final = d.cell(colFinal) == "yes"
	r.Retry = int(d.number(colRetry))
	r.Replay = int(d.number(colReplay))
	r.Memory = d.number(colMemory)
	r.OutputAt = d.number(colOutputAt)
	r.StdoutBytes = d.number(colStdoutBytes)
	r.StderrBytes = d.number(colStderrBytes)
	r.DroppedBytes = d.number(colDroppedBytes)

	status := slices.Index(statuses, schema.Status(d.cell(colStatus)))
	if status < 0 || !r.Final && d.cell(colFinal) != "no" {
		return false
	}
	r.Status = statuses[status]
	return d.sound && r.ID >= 1 && r.ID <= math.MaxUint32 && r.OutputAt+r.StdoutBytes >= 0 && OutputEnd(r) >= 0
}

// split finds the cells, and refuses bytes that a writer would have escaped.
func (d *decoder) split(line []byte) bool {
	bounds, cells, ascii := d.bounds, 1, true
	bounds[0] = -1
	for i, b := range line {
		switch {
		case b-' ' <= '~'-' ':
		case b == '\t' && cells < d.width:
			bounds[cells] = i
			cells++
		case b >= utf8.RuneSelf:
			ascii = false
		default:
			return false
		}
	}
	bounds[cells] = len(line)
	return cells == d.width && (ascii || utf8.Valid(line))
}

// id reads only the id of a line, which may yet prove to be damaged.
func (d *decoder) id(line []byte) (uint32, bool) {
	for range d.position[colID] {
		_, line, _ = bytes.Cut(line, []byte{'\t'})
	}
	var id uint64
	for _, b := range line {
		if b-'0' > 9 || id > math.MaxUint32 {
			break
		}
		id = id*10 + uint64(b-'0')
	}
	return uint32(id), id >= 1 && id <= math.MaxUint32
}

func (d *decoder) cell(column int) string {
	i := d.position[column]
	return d.line[d.bounds[i]+1 : d.bounds[i+1]]
}

func (d *decoder) text(cell string) string {
	if cell == "" {
		return ""
	}
	text, ok := unescape(cell)
	d.sound = d.sound && ok
	return text
}

func (d *decoder) number(column int) int64 { return d.digits(d.cell(column)) }

func (d *decoder) digits(text string) int64 {
	const safeDigits = 18
	if text == "" || len(text) > safeDigits {
		n, err := strconv.ParseUint(text, 10, 63)
		d.sound = d.sound && err == nil
		return int64(n)
	}
	var n int64
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			d.sound = false
		}
		n = n*10 + int64(digit)
	}
	return n
}

func (d *decoder) duration(column int) time.Duration {
	const mostDigits = 9 // more would overflow
	cell := d.cell(column)
	point := len(cell) - len(".000")
	if point < 1 || point > mostDigits || cell[point] != '.' {
		d.sound = false
		return 0
	}
	return time.Duration(d.digits(cell[:point])*1000+d.digits(cell[point+1:])) * time.Millisecond
}

func (d *decoder) startTime() time.Time {
	const point = len(secondLayout)
	cell := d.cell(colStart)
	if len(cell) != point+len(".000Z") || cell[point] != '.' || cell[point+4] != 'Z' {
		d.sound = d.sound && cell == ""
		return time.Time{}
	}
	if cell[:point] != d.secondText {
		t, err := time.Parse(time.RFC3339, cell)
		if err != nil {
			d.sound = false
			return time.Time{}
		}
		d.secondText, d.second = cell[:point], t.Unix()
	}
	return time.Unix(d.second, d.digits(cell[point+1:point+4])*1e6).UTC()
}

func (d *decoder) labels() []string {
	cell := d.cell(colLabels)
	if cell == "" {
		return nil
	}
	if cell == d.labelsText {
		return d.labelList
	}
	labels := strings.Split(cell, ",")
	for i, label := range labels {
		labels[i] = d.text(label)
	}
	if d.sound {
		d.labelsText, d.labelList = cell, labels
	}
	return labels
}

// OutputEnd returns how long the pack must be to hold the output of r.
func OutputEnd(r *schema.Result) int64 {
	if r.StdoutBytes == 0 && r.StderrBytes == 0 {
		return 0
	}
	return r.OutputAt + r.StdoutBytes + r.StderrBytes
}
