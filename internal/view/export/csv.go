package export

import (
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// CSVRows writes rows as RFC 4180 records with the log's columns.
type CSVRows struct {
	w     io.Writer
	buf   []byte
	clock tasklog.Clock
	now   bool // it has the nowColumns
}

// NewCSVRows writes the header and returns a writer for the rows.
func NewCSVRows(w io.Writer) (*CSVRows, error) {
	_, err := io.WriteString(w, strings.Join(tasklog.Columns(), ",")+"\n")
	return &CSVRows{w: w}, err
}

// NewCSVTasks is NewCSVRows with further columns, for tasks that run or wait.
func NewCSVTasks(w io.Writer) (*CSVRows, error) {
	_, err := io.WriteString(w, strings.Join(tasklog.Columns(), ",")+nowColumns+"\n")
	return &CSVRows{w: w, now: true}, err
}

// Write writes one row.
func (c *CSVRows) Write(r *schema.Result) error { return c.WriteTask(r, nil) }

// WriteTask writes a row, or with now a task that runs or waits. What is not known of that is empty.
func (c *CSVRows) WriteTask(r *schema.Result, now *schema.Now) error {
	buf := strconv.AppendUint(c.buf[:0], r.ID, 10)
	buf = appendInts(buf, r.Line, int64(r.Attempt))
	buf = appendCells(buf, r.Name, string(r.Status))
	if r.Exit == schema.NoExit {
		buf = append(buf, ',')
	} else {
		buf = appendInts(buf, int64(r.Exit))
	}
	buf = appendCells(buf, r.Signal, r.Host)
	buf = c.clock.Append(append(buf, ','), r.Start)
	elapsed, cpu := known(r, now)
	buf = appendSecondsOr(append(buf, ','), r.Elapsed, elapsed, "")
	buf = appendSecondsOr(append(buf, ','), r.UserCPU, cpu, "")
	buf = appendSecondsOr(append(buf, ','), r.SystemCPU, cpu, "")
	if buf = append(buf, ','); now == nil {
		buf = tasklog.AppendMaxRSS(buf, r)
	}
	buf = appendInts(buf, int64(r.Cores))
	final := "no"
	if r.Final {
		final = "yes"
	}
	buf = appendCells(buf, strings.Join(r.Labels, ","), r.Reason, r.Command, r.Output, final)
	buf = appendInts(buf, int64(r.Retry), int64(r.Replay), r.Memory, r.OutputAt, r.StdoutBytes, r.StderrBytes, r.DroppedBytes)
	buf = tasklog.AppendChecksum(append(buf, ','), r.StdoutSum)
	buf = tasklog.AppendChecksum(append(buf, ','), r.StderrSum)
	if buf = append(appendCells(buf, r.GPUs), ','); r.NextMemory > 0 {
		buf = appendInt(buf, "", r.NextMemory)
	}
	if buf = appendCells(buf, r.Ranks, r.ErrorLine); c.now {
		buf = c.appendNow(buf, now)
	}
	buf = append(buf, '\n')
	c.buf = buf
	_, err := c.w.Write(buf)
	return err
}

func appendInts(buf []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		buf = appendInt(buf, ",", n)
	}
	return buf
}

func appendCells(buf []byte, texts ...string) []byte {
	for _, text := range texts {
		buf = appendCell(append(buf, ','), text)
	}
	return buf
}

// appendCell appends text, with an apostrophe before whatever could start a
// formula. A spreadsheet that expects semicolons or tabs ignores the quotes of
// this format, so a cell may also start after one of those or a line end.
func appendCell(buf []byte, text string) []byte {
	quoted := strings.ContainsAny(text, ",\"\n\t;")
	if quoted {
		buf = append(buf, '"')
	}
	guard := len(buf) // where a cell may have started, with only blanks and quotes since; or -1
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		char := text[i : i+size]
		i += size
		switch r {
		case '"':
			buf = append(buf, `""`...)
		case ' ':
			buf = append(buf, ' ')
		case '\n', '\t', ';':
			buf = append(buf, char...)
			guard = len(buf)
		case '=', '+', '-', '@':
			if buf = append(buf, char...); guard >= 0 {
				buf = append(buf[:guard+1], buf[guard:]...)
				buf[guard], guard = '\'', -1
			}
		default:
			if guard = -1; tasklog.Unsafe(r, size) {
				buf = tasklog.AppendUnsafe(buf, char)
			} else {
				buf = append(buf, char...)
			}
		}
	}
	if quoted {
		buf = append(buf, '"')
	}
	return buf
}
