package tasklog

import (
	"bytes"
	"math"
	"slices"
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
	arranged []byte // the line with its cells in our order, unless the log has them so

	// Each method takes one cell, with its tab, from line[at:].
	line  string
	at    int
	sound bool // no cell so far was damaged

	// Neighbouring rows mostly have the same second and labels, so the last are kept.
	secondText string
	second     int64
	labelsText string
	labelList  []string
}

// decode fills r from a line, and reports whether that was a whole row.
func (d *decoder) decode(line []byte, r *schema.Result) bool {
	line = bytes.TrimSuffix(line, []byte{'\r'})
	if !d.standard {
		d.arranged = d.appendArranged(d.arranged[:0], line)
		line = d.arranged
	}
	d.line, d.at, d.sound = string(line), 0, true
	r.ID = uint64(d.number())
	r.Line = d.number()
	r.Attempt = int(d.number())
	r.Name = d.text()
	r.Status = d.status()
	if r.Exit = schema.NoExit; !d.empty() {
		r.Exit = int(d.number())
	}
	r.Signal = d.text()
	r.Host = d.text()
	r.Start = d.startTime()
	r.Elapsed = d.duration()
	r.UserCPU = d.duration()
	r.SystemCPU = d.duration()
	if r.MaxRSS = 0; !d.empty() {
		r.MaxRSS = d.number()
	}
	r.Cores = int(d.number())
	r.Labels = d.labels()
	r.Reason = d.text()
	r.Command = d.text()
	r.Output = d.text()
	final, _ := d.cell()
	r.Final = final == "yes"
	r.Retry = int(d.number())
	r.Replay = int(d.number())
	r.Memory = d.number()
	r.OutputAt = d.number()
	r.StdoutBytes = d.number()
	r.StderrBytes = d.number()
	r.DroppedBytes = d.number()
	r.StdoutSum, r.StderrSum, r.GPUs = d.checksum(), d.checksum(), ""
	if !d.unrecorded() {
		r.GPUs = d.text()
	}
	if r.NextMemory = 0; !d.unrecorded() {
		r.NextMemory = d.number()
	}
	if r.Ranks = ""; !d.unrecorded() {
		r.Ranks = d.text()
	}
	if r.ErrorLine = ""; !d.unrecorded() {
		r.ErrorLine = d.text()
	}
	for range d.unknown {
		d.cell()
	}
	return d.sound && d.at == len(d.line)+1 && (r.Final || final == "no") &&
		r.ID >= 1 && r.ID <= math.MaxUint32 && r.OutputAt+r.StdoutBytes >= 0 && OutputEnd(r) >= 0
}

// id reads only the id of a line, which may yet prove to be damaged.
func (d *decoder) id(line []byte) (uint32, bool) {
	for range d.position[0] {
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

// empty takes the next cell if it is empty.
func (d *decoder) empty() bool {
	if d.at < len(d.line) && d.line[d.at] == '\t' {
		d.at++
		return true
	}
	return false
}

// unrecorded takes the next cell if it is empty, or if the row has ended before
// it, as one of an older format does.
func (d *decoder) unrecorded() bool {
	if d.at >= len(d.line) {
		d.at = max(d.at, len(d.line)+1)
		return true
	}
	return d.empty()
}

func (d *decoder) checksum() schema.Checksum {
	if d.unrecorded() {
		return 0
	}
	crc := d.number()
	d.sound = d.sound && crc <= math.MaxUint32
	return schema.ChecksumOf(uint32(crc))
}

// cell takes a cell as it stands, refusing what a writer would have escaped.
func (d *decoder) cell() (cell string, escaped bool) {
	rest, ascii := d.line[min(d.at, len(d.line)):], true
	end := 0
	for ; end < len(rest); end++ {
		b := rest[end]
		if plain[b] {
			continue
		}
		if b == '\t' {
			break
		}
		escaped, ascii = escaped || b == '\\', ascii && b < utf8.RuneSelf
		d.sound = d.sound && (b == '\\' || b >= utf8.RuneSelf)
	}
	d.at += end + 1
	d.sound = d.sound && (ascii || utf8.ValidString(rest[:end]))
	return rest[:end], escaped
}

func (d *decoder) text() string {
	if d.empty() {
		return ""
	}
	cell, escaped := d.cell()
	if !escaped {
		return cell
	}
	text, ok := unescape(cell)
	d.sound = d.sound && ok
	return text
}

func (d *decoder) status() schema.Status {
	cell, _ := d.cell()
	i := slices.Index(statuses, schema.Status(cell))
	d.sound = d.sound && i >= 0
	return statuses[max(i, 0)] // returning cell would keep the whole line in memory
}

func (d *decoder) number() int64 { return d.digits('\t') }

// digits takes a number and the byte that must follow it, unless the line ends.
// Finding the end of the cell and then calling strconv makes tally's
// BenchmarkScan over twice as slow, since most cells are numbers of one digit.
func (d *decoder) digits(then byte) int64 {
	const mostDigits = 19 // of an int64, and too few to wrap around
	line, end := d.line, d.at
	var n uint64
	for ; uint(end) < uint(len(line)) && line[end]-'0' <= 9; end++ {
		n = n*10 + uint64(line[end]-'0')
	}
	if uint(end-d.at-1) >= mostDigits || n > math.MaxInt64 || uint(end) < uint(len(line)) && line[end] != then {
		d.sound = false
	}
	d.at = end + 1
	return int64(n)
}

func (d *decoder) thousandths(then byte) int64 {
	want := d.at + len("000") + 1
	n := d.digits(then)
	d.sound = d.sound && d.at == want
	return n
}

func (d *decoder) duration() time.Duration {
	seconds := d.digits('.')
	d.sound = d.sound && seconds < math.MaxInt64/int64(time.Second)
	return time.Duration(seconds*1000+d.thousandths('\t')) * time.Millisecond
}

func (d *decoder) startTime() time.Time {
	const size = len(secondLayout) + len(".")
	if d.empty() {
		return time.Time{}
	}
	if d.at+size > len(d.line) {
		d.sound = false
		return time.Time{}
	}
	if text := d.line[d.at:][:size]; text != d.secondText {
		t, err := time.Parse(time.RFC3339, text+"0Z")
		if err != nil || text[size-1] != '.' {
			d.sound = false
			return time.Time{}
		}
		d.secondText, d.second = text, t.Unix()
	}
	d.at += size
	ms := d.thousandths('Z')
	d.sound = d.empty() && d.sound
	return time.Unix(d.second, ms*1e6).UTC()
}

func (d *decoder) labels() []string {
	cell, _ := d.cell()
	if cell == "" {
		return nil
	}
	if cell == d.labelsText {
		return d.labelList
	}
	labels := strings.Split(cell, ",")
	for i, label := range labels {
		text, ok := unescape(label)
		labels[i], d.sound = text, d.sound && ok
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
