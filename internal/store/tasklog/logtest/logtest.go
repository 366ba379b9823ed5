// Package logtest makes task logs for tests.
package logtest

import (
	"flag"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"pgregory.net/rapid"

	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// Epoch is when the first task of a test's job starts.
var Epoch = time.Date(2026, 3, 14, 9, 0, 0, 0, time.UTC)

// Main runs a package's tests, with the same seed for properties each time
// unless -rapid.seed gives another.
func Main(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

// Row returns the final row of a task's first attempt, which took a second.
func Row(id uint64, status schema.Status) schema.Result {
	r := schema.Result{
		ID: id, Line: int64(id), Attempt: 1, Status: status, Final: true, Host: "n1", Cores: 1,
		Start: Epoch, Elapsed: time.Second, UserCPU: time.Second, Command: fmt.Sprintf("./work %d", id),
	}
	if status == schema.Failure {
		r.Exit = 1
	} else if status != schema.Success {
		r.Exit = schema.NoExit
	}
	return r
}

// Failure returns the row of a task that wrote stderr and exited with 1.
func Failure(id uint64, stderr string) schema.Result {
	r := Row(id, schema.Failure)
	r.Output, r.StderrBytes = stderr[max(0, len(stderr)-256):], int64(len(stderr))
	return r
}

// Text generates what users' commands and output may hold.
func Text() *rapid.Generator[string] {
	pieces := rapid.SampledFrom([]string{
		"a", "x41", " ", ",", ";", "\t", "\n", "\r", `\`, `\n`, `"`, "'", "=", "+", "-", "@", "\x00", "\x1b[2J", "\x7f",
		"\u009b", "\x9b", "\xff", "\xe2\x82", "é", "日本", "\u202e", "\u2028", "\ufffd",
	})
	return rapid.Custom(func(t *rapid.T) (text string) {
		for _, piece := range rapid.SliceOfN(pieces, 0, 8).Draw(t, "pieces") {
			text += piece
		}
		return text
	})
}

// Log is a task log with its pack, open for writing.
type Log struct {
	*tasklog.Writer
	Path, Pack string
	t          testing.TB
}

// New makes an empty log that goes away with the test.
func New(t testing.TB) *Log {
	dir := t.TempDir()
	return At(t, filepath.Join(dir, "task.log"), filepath.Join(dir, "output.pack"))
}

// At opens a log at the given paths.
func At(t testing.TB, path, pack string) *Log {
	t.Helper()
	w, err := tasklog.OpenWriter(path, pack)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { w.Close() })
	return &Log{w, path, pack, t}
}

// Put buffers a row with its output, and returns the row as it will be logged.
func (l *Log) Put(r schema.Result, stdout, stderr string) schema.Result {
	all := stdout + stderr
	r.OutputAt, r.StdoutBytes, r.StderrBytes = schema.Inline, int64(len(stdout)), int64(len(stderr))
	r.Output = all[max(0, len(all)-256):]
	r.StdoutSum, r.StderrSum = 0, 0
	r.SumOutput(0, []byte(all))
	l.Add(&r, []byte(all))
	return r
}

// Append commits what is buffered, and then rows.
func (l *Log) Append(rows ...schema.Result) {
	l.t.Helper()
	for _, r := range rows {
		l.Add(&r, nil)
	}
	if err := l.Commit(); err != nil {
		l.t.Fatal(err)
	}
}

// Rows returns all that Scan finds.
func (l *Log) Rows() (rows []schema.Result) {
	l.t.Helper()
	if _, err := tasklog.Scan(l.Path, 0, func(r *schema.Result) error {
		rows = append(rows, *r)
		return nil
	}); err != nil {
		l.t.Fatal(err)
	}
	return rows
}
