package tasklog

import (
	"strconv"
	"strings"
	"time"

	"salvo/internal/units"
	"salvo/schema"
)

// secondLayout is RFC 3339 up to the fraction, which follows it with "Z".
const secondLayout = "2006-01-02T15:04:05"

// AppendSeconds appends d in seconds, with three decimals.
func AppendSeconds(buf []byte, d time.Duration) []byte {
	ms := units.Milliseconds(d)
	return appendThousandths(appendNumber(buf, ms/1000), uint32(ms%1000))
}

func appendThousandths(buf []byte, n uint32) []byte {
	return append(buf, '.', byte('0'+n/100), byte('0'+n/10%10), byte('0'+n%10))
}

// appendNumber appends n, or 0 for a negative one, which no cell may hold.
func appendNumber(buf []byte, n int64) []byte {
	if n <= 0 {
		return append(buf, '0')
	}
	return strconv.AppendInt(buf, n, 10)
}

// Clock formats times as the log does. It remembers the last second, which
// neighbouring rows share. The zero value is ready for use.
type Clock struct {
	second int64
	text   []byte
}

// Append appends t in UTC to the millisecond, or nothing for the zero time.
func (c *Clock) Append(buf []byte, t time.Time) []byte {
	if t.IsZero() {
		return buf
	}
	if second := t.Unix(); second != c.second || c.text == nil {
		c.second, c.text = second, t.UTC().AppendFormat(c.text[:0], secondLayout)
	}
	return append(appendThousandths(append(buf, c.text...), uint32(t.Nanosecond())/1e6), 'Z')
}

// appendRow appends the cells of r, without a line end.
func appendRow(buf []byte, r *schema.Result, clock *Clock) []byte {
	buf = append(appendNumber(buf, int64(r.ID)), '\t')
	buf = append(appendNumber(buf, r.Line), '\t')
	buf = append(appendNumber(buf, int64(r.Attempt)), '\t')
	buf = append(appendCell(buf, r.Name), '\t')
	buf = append(append(buf, r.Status...), '\t')
	if r.Exit != schema.NoExit {
		buf = appendNumber(buf, int64(r.Exit))
	}
	buf = append(appendCell(append(buf, '\t'), r.Signal), '\t')
	buf = append(appendCell(buf, r.Host), '\t')
	buf = append(clock.Append(buf, r.Start), '\t')
	buf = append(AppendSeconds(buf, r.Elapsed), '\t')
	buf = append(AppendSeconds(buf, r.UserCPU), '\t')
	buf = append(AppendSeconds(buf, r.SystemCPU), '\t')
	buf = append(AppendMaxRSS(buf, r), '\t')
	buf = append(appendNumber(buf, int64(r.Cores)), '\t')
	buf = append(appendLabels(buf, r.Labels), '\t')
	buf = append(appendCell(buf, r.Reason), '\t')
	buf = append(appendCell(buf, r.Command), '\t')
	buf = appendCell(buf, r.Output)
	if r.Final {
		buf = append(buf, "\tyes\t"...)
	} else {
		buf = append(buf, "\tno\t"...)
	}
	buf = append(appendNumber(buf, int64(r.Retry)), '\t')
	buf = append(appendNumber(buf, int64(r.Replay)), '\t')
	buf = append(appendNumber(buf, r.Memory), '\t')
	buf = append(appendNumber(buf, r.OutputAt), '\t')
	buf = append(appendNumber(buf, r.StdoutBytes), '\t')
	buf = append(appendNumber(buf, r.StderrBytes), '\t')
	buf = append(appendNumber(buf, r.DroppedBytes), '\t')
	buf = append(AppendChecksum(buf, r.StdoutSum), '\t')
	buf = append(AppendChecksum(buf, r.StderrSum), '\t')
	if buf = append(appendCell(buf, r.GPUs), '\t'); r.NextMemory > 0 {
		buf = appendNumber(buf, r.NextMemory)
	}
	buf = appendCell(append(buf, '\t'), r.Ranks)
	return appendCell(append(buf, '\t'), r.ErrorLine)
}

// AppendMaxRSS appends the peak memory of r, or nothing if it ran and was not measured.
func AppendMaxRSS(buf []byte, r *schema.Result) []byte {
	if IsUnmeasured(r) {
		return buf
	}
	return appendNumber(buf, r.MaxRSS)
}

// IsUnmeasured reports whether the peak memory of r is unknown. That of an attempt
// that reached no worker is 0.
func IsUnmeasured(r *schema.Result) bool { return r.MaxRSS <= 0 && r.Host != "" }

// AppendChecksum appends a checksum in decimal, or nothing if there is none.
func AppendChecksum(buf []byte, sum schema.Checksum) []byte {
	if sum == 0 {
		return buf
	}
	return appendNumber(buf, int64(sum.CRC()))
}

// appendLabels joins labels with commas, escaping those inside a label.
func appendLabels(buf []byte, labels []string) []byte {
	for i, label := range labels {
		if i > 0 {
			buf = append(buf, ',')
		}
		for {
			part, rest, more := strings.Cut(label, ",")
			if buf = appendCell(buf, part); !more {
				break
			}
			buf, label = appendHex(buf, ','), rest
		}
	}
	return buf
}
