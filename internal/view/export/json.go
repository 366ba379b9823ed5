package export

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// JSONRows writes rows as JSON objects, one a line, keyed by the log's columns.
// It does without encoding/json, which takes several times as long as reading.
type JSONRows struct {
	W     io.Writer
	buf   []byte
	clock tasklog.Clock
}

// Write writes one row. An exit, a start, a peak or a checksum that it lacks is null.
func (j *JSONRows) Write(r *schema.Result) error { return j.WriteTask(r, nil) }

// WriteTask writes a row, or with now a task that runs or waits. What is not known of that is null.
func (j *JSONRows) WriteTask(r *schema.Result, now *schema.Now) error {
	buf := appendInt(j.buf[:0], `{"id":`, int64(r.ID))
	buf = appendInt(buf, `,"line":`, r.Line)
	buf = appendInt(buf, `,"attempt":`, int64(r.Attempt))
	buf = appendString(buf, `,"name":`, r.Name)
	buf = appendString(buf, `,"status":`, string(r.Status))
	if r.Exit == schema.NoExit {
		buf = append(buf, `,"exit":null`...)
	} else {
		buf = appendInt(buf, `,"exit":`, int64(r.Exit))
	}
	buf = appendString(buf, `,"signal":`, r.Signal)
	buf = appendString(buf, `,"host":`, r.Host)
	if r.Start.IsZero() {
		buf = append(buf, `,"start":null`...)
	} else {
		buf = append(j.clock.Append(append(buf, `,"start":"`...), r.Start), '"')
	}
	elapsed, cpu := known(r, now)
	buf = appendSecondsOr(append(buf, `,"seconds":`...), r.Elapsed, elapsed, "null")
	buf = appendSecondsOr(append(buf, `,"user_cpu":`...), r.UserCPU, cpu, "null")
	buf = appendSecondsOr(append(buf, `,"system_cpu":`...), r.SystemCPU, cpu, "null")
	if now != nil || tasklog.IsUnmeasured(r) {
		buf = append(buf, `,"max_rss":null`...)
	} else {
		buf = appendInt(buf, `,"max_rss":`, r.MaxRSS)
	}
	buf = appendInt(buf, `,"cores":`, int64(r.Cores))
	buf = append(buf, `,"labels":[`...)
	comma := ""
	for _, label := range r.Labels {
		buf, comma = appendString(buf, comma, label), ","
	}
	buf = appendString(buf, `],"reason":`, r.Reason)
	buf = appendString(buf, `,"command":`, r.Command)
	buf = appendString(buf, `,"output":`, r.Output)
	buf = strconv.AppendBool(append(buf, `,"final":`...), r.Final)
	buf = appendInt(buf, `,"retry":`, int64(r.Retry))
	buf = appendInt(buf, `,"replay":`, int64(r.Replay))
	buf = appendInt(buf, `,"memory":`, r.Memory)
	buf = appendInt(buf, `,"output_at":`, r.OutputAt)
	buf = appendInt(buf, `,"stdout_bytes":`, r.StdoutBytes)
	buf = appendInt(buf, `,"stderr_bytes":`, r.StderrBytes)
	buf = appendInt(buf, `,"dropped_bytes":`, r.DroppedBytes)
	buf = appendChecksum(buf, `,"stdout_crc32":`, r.StdoutSum)
	buf = appendChecksum(buf, `,"stderr_crc32":`, r.StderrSum)
	buf = appendString(buf, `,"gpus":`, r.GPUs)
	buf = appendInt(buf, `,"next_memory":`, r.NextMemory)
	buf = appendString(buf, `,"mpi_ranks":`, r.Ranks)
	buf = appendString(buf, `,"error_line":`, r.ErrorLine)
	buf = append(j.appendNow(buf, now), "}\n"...)
	j.buf = buf
	_, err := j.W.Write(buf)
	return err
}

func appendChecksum(buf []byte, key string, sum schema.Checksum) []byte {
	if buf = append(buf, key...); sum == 0 {
		return append(buf, "null"...)
	}
	return tasklog.AppendChecksum(buf, sum)
}

func appendInt(buf []byte, key string, n int64) []byte {
	return strconv.AppendInt(append(buf, key...), n, 10)
}

func appendString(buf []byte, key, text string) []byte {
	return append(appendJSONText(append(append(buf, key...), '"'), text), '"')
}

// appendJSONText appends the inside of a JSON string. A byte that is not UTF-8
// becomes U+FFFD.
func appendJSONText(buf []byte, text string) []byte {
	for {
		n := 0
		for n < len(text) && text[n]-' ' <= '~'-' ' && text[n] != '"' && text[n] != '\\' {
			n++
		}
		buf, text = append(buf, text[:n]...), text[n:]
		if text == "" {
			return buf
		}
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '"' || r == '\\':
			buf = append(buf, '\\', text[0])
		case r == '\t' || r == '\n' || r == '\r':
			buf = tasklog.AppendUnsafe(buf, text[:1]) // JSON has the same escapes
		case tasklog.Unsafe(r, size):
			buf = fmt.Appendf(buf, `\u%04x`, r)
		default:
			buf = append(buf, text[:size]...)
		}
		text = text[size:]
	}
}

// WriteJSON writes value as one line of JSON, escaping also the control
// characters that encoding/json lets through.
func WriteJSON[T any](w io.Writer, value T) error {
	var encoded bytes.Buffer
	enc := json.NewEncoder(&encoded)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(value); err != nil {
		return err
	}
	line := make([]byte, 0, encoded.Len())
	for _, r := range encoded.String() {
		if r > '~' && tasklog.Unsafe(r, utf8.RuneLen(r)) {
			line = fmt.Appendf(line, `\u%04x`, r)
		} else {
			line = utf8.AppendRune(line, r)
		}
	}
	_, err := w.Write(line)
	return err
}
