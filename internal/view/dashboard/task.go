package dashboard

import (
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"salvo/internal/store/tally"
	"salvo/internal/store/tasklog"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

// room bounds, in bytes, what is shown of a task.
type room struct {
	text   int   // of its command, and of each other text in its row
	output int64 // of each stream
}

var (
	tableRoom  = room{text: 300}
	detailRoom = room{text: 16 << 10, output: 64 << 10}
	reportRoom = room{text: 1000, output: 1500}
)

// task is a row of the task log, as the page shows it.
type task struct {
	ID      uint64        `json:"id"`
	Line    int64         `json:"line"`
	Attempt int           `json:"attempt"`
	Name    string        `json:"name"`
	Labels  string        `json:"labels"`
	Status  schema.Status `json:"status"`
	Title   string        `json:"title"` // how it ended, such as "exit 2"
	Final   bool          `json:"final"`
	Host    string        `json:"host"`
	Start   time.Time     `json:"start,omitzero"`
	Seconds float64       `json:"seconds"`
	CPU     float64       `json:"cpu"` // seconds
	MaxRSS  int64         `json:"max_rss"`
	Cores   int           `json:"cores"`
	Command string        `json:"command"`
	Message string        `json:"message"` // why it did not succeed
}

func newTask(r *schema.Result, room room) task {
	t := task{
		ID: r.ID, Line: r.Line, Attempt: r.Attempt, Status: r.Status, Final: r.Final,
		Title: terminal.AttemptTitle(r.Status, r.Exit, r.Signal), Start: r.Start,
		Seconds: r.Elapsed.Seconds(), CPU: (r.UserCPU + r.SystemCPU).Seconds(), MaxRSS: r.MaxRSS, Cores: r.Cores,
		Name: clip(r.Name, room.text), Labels: clip(strings.Join(r.Labels, ", "), room.text),
		Host: clip(r.Host, room.text), Command: clip(r.Command, room.text),
	}
	if r.Status != schema.Success {
		t.Message = clip(tally.Message(r), room.text)
	}
	return t
}

// clip cuts text to a number of bytes, marking that it did. The result shares
// no memory with a row, which may be large.
func clip(text string, size int) string {
	if len(text) <= size {
		return strings.Clone(text)
	}
	return text[:charStart(text, size)] + "…"
}

// charStart returns the first place from at on that is not inside a character.
func charStart(text string, at int) int {
	for end := min(len(text), at+utf8.UTFMax-1); at < end && !utf8.RuneStart(text[at]); {
		at++
	}
	return at
}

// detail is one attempt with its output.
type detail struct {
	task
	Stdout   excerpt   `json:"stdout"`
	Stderr   excerpt   `json:"stderr"`
	Dropped  int64     `json:"dropped"`           // bytes that the output limit cut
	Attempts []attempt `json:"attempts,omitzero"` // of the same task
}

type attempt struct {
	Attempt int           `json:"attempt"`
	Status  schema.Status `json:"status"`
	Title   string        `json:"title"`
}

// excerpt is the start and the end of one stream.
type excerpt struct {
	Bytes   int64  `json:"bytes"` // of the whole
	Head    string `json:"head"`
	Skipped int64  `json:"skipped"` // bytes between Head and Tail
	Tail    string `json:"tail"`
	Error   string `json:"error,omitzero"` // why it could not be read
}

func newDetail(r *schema.Result, pack *tasklog.Pack, room room) detail {
	return detail{
		task: newTask(r, room), Dropped: r.DroppedBytes,
		Stdout: newExcerpt(pack, tasklog.Stdout(r), room.output),
		Stderr: newExcerpt(pack, tasklog.Stderr(r), room.output),
	}
}

// newExcerpt favours the end of a stream, where errors are.
func newExcerpt(pack *tasklog.Pack, whole tasklog.Section, size int64) excerpt {
	e := excerpt{Bytes: whole.Size}
	if err := pack.Copy(io.Discard, whole); err != nil { // a part cannot be checked by itself
		e.Error = err.Error()
		return e
	}
	read := func(at, size int64) string {
		var text strings.Builder
		if err := pack.Copy(&text, tasklog.Section{At: whole.At + at, Size: size}); err != nil {
			e.Error = err.Error()
		}
		return text.String()
	}
	if whole.Size <= size {
		e.Head = read(0, whole.Size)
		return e
	}
	headSize := size / 4
	head, tail := read(0, headSize), read(whole.Size-(size-headSize), size-headSize)
	e.Head = head[:charStart(head, max(0, len(head)-utf8.UTFMax))]
	e.Tail = tail[charStart(tail, 0):]
	e.Skipped = whole.Size - int64(len(e.Head)+len(e.Tail))
	return e
}
