package dashboard

import (
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"salvo/internal/printed"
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
	Signal  string        `json:"signal"`
	Final   bool          `json:"final"`
	Next    string        `json:"next,omitzero"` // as whatFollows tells, if this is the task's last row
	Host    string        `json:"host"`
	Start   time.Time     `json:"start,omitzero"`
	Seconds float64       `json:"seconds"`
	CPU     float64       `json:"cpu"` // seconds
	MaxRSS  int64         `json:"max_rss"`
	Cores   int           `json:"cores"`
	Command string        `json:"command"`
	Message string        `json:"message"` // why it did not succeed

	// These are for a task that runs or waits.
	Doing    string `json:"doing,omitzero"`
	Measured bool   `json:"measured,omitzero"` // CPU is its time so far, and RSS its memory now
	RSS      int64  `json:"rss,omitzero"`
}

func newTask(r *schema.Result, room room) task {
	t := task{
		ID: r.ID, Line: r.Line, Attempt: r.Attempt, Status: r.Status, Signal: clip(r.Signal, room.text), Final: r.Final,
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

// The page has these words beside the statuses of rows.
const (
	allFailed = "failed"
	retrying  = "retrying"
	replaying = "replaying"
)

// whatFollows returns retrying or replaying for a task whose last row has not settled it, and else "".
func whatFollows(last *schema.Result, scope tally.Scope) string {
	switch {
	case last.Retrying():
		return retrying
	case last.Final && !scope.Settles(last):
		return replaying
	}
	return ""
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
	Unheard  bool      `json:"unheard,omitzero"`  // it runs, and its worker gave no output this time
}

type attempt struct {
	Attempt int           `json:"attempt"`
	Status  schema.Status `json:"status"`
	Title   string        `json:"title"`
}

// excerpt is the start and the end of one stream, as a terminal leaves them.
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

// redraws is how many times more is read of a stream than is shown, since progress bars leave little.
const redraws = 128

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
		return printed.Screen(text.String())
	}
	var head, tail string
	if window := redraws * size; whole.Size > window {
		head, tail, e.Skipped = read(0, window/4), read(whole.Size-window*3/4, window*3/4), whole.Size-window
	} else if head = read(0, whole.Size); int64(len(head)) <= size {
		e.Head = head
		return e
	} else {
		head, tail = head[:size/4], head[size/4:]
	}
	e.Skipped += int64(len(head) + len(tail))
	if room := int(size / 4); len(head) >= room {
		head = head[:charStart(head, room-utf8.UTFMax)]
	}
	e.Head, e.Tail = strings.Clone(head), strings.Clone(tail[charStart(tail, max(0, len(tail)-int(size*3/4))):])
	e.Skipped -= int64(len(e.Head) + len(e.Tail))
	return e
}
