package coordinator

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"salvo/internal/store/jobdir"
	"salvo/schema"
)

// ClaimStreamDir moves a job whose input is a stream on from its Dir, if another stream has that:
// two may start in one second, or in one batch job. A batch job that was requeued has the same id,
// and each of its streams takes up the directory in which it stopped.
func (c *Config) ClaimStreamDir() {
	stem, firstTask := strings.TrimSuffix(c.Dir, jobdir.Suffix), sync.OnceValue(c.peekStdin)
	for n := 2; errors.Is(os.Mkdir(c.Dir, 0o777), fs.ErrExist); n++ {
		if dir, err := jobdir.Open(c.Dir); err == nil && c.Allocation.JobID != "" && dir.Started() {
			if run, err := dir.Run(); err == nil && run.State == schema.Stopped && mayBeOf(dir, firstTask()) {
				return
			}
		}
		c.Dir = fmt.Sprintf("%s-%d%s", stem, n, jobdir.Suffix)
	}
}

// peekStdin returns the first task that stdin gives, and leaves it to be read again. It returns ""
// if there is none, or it cannot look without losing it or waiting for ever.
func (c *Config) peekStdin() string {
	if c.Input == nil || c.OptionalInput || !c.Input.ReadsStdin() {
		return ""
	}
	var seen bytes.Buffer
	defer func() { c.Stdin = io.MultiReader(&seen, c.Stdin) }()
	source, err := c.Input.Open("", io.TeeReader(c.Stdin, &seen))
	if err != nil {
		return "" // the job's own reader reports it
	}
	defer source.Close()
	first := make([]schema.Line, 1)
	_, _ = source.Read(first) // likewise
	return first[0].Text
}

// mayBeOf reports whether a stopped job may be that of a stream that starts with a task. To take
// up that of another stream would remove its tasks.
func mayBeOf(dir *jobdir.Dir, task string) bool {
	journal, err := dir.Journal()
	if err != nil {
		return false
	}
	defer journal.Close()
	var lines []schema.Line
	for reader := journal.Reader(); task != ""; {
		frame, err := reader.Next()
		if err != nil {
			return lines == nil
		}
		lines = frame.Lines(lines[:0])
		if slices.ContainsFunc(lines, func(line schema.Line) bool { return line.Text == task }) {
			break
		}
	}
	return true
}
