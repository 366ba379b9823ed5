// Package taskfile reads the task file format: a Reader cuts a stream into
// lines, and Parse turns one line into a task. docs/task-file.md is the
// reference.
package taskfile

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"salvo/schema"
)

// MaxLine is the length of the longest valid line, in bytes, after
// continuations are joined.
const MaxLine = 1 << 20

// Source gives tasks in order.
type Source interface {
	// Read blocks until one line is ready, and fills batch with those that are.
	// It returns lines or an error, never both; the error at the end is io.EOF.
	Read(batch []schema.Line) (n int, err error)
}

// Overlong is the Line for a text of more than MaxLine bytes. Its Text is short
// and tells such lines apart. It is a comment, so that a cut command never runs.
func Overlong(number int64, text []byte) schema.Line {
	sum := sha256.Sum256(text[:MaxLine])
	start, _, _ := strings.Cut(strings.ToValidUTF8(string(text[:100]), ""), "\n")
	return schema.Line{
		Number: number,
		Text:   fmt.Sprintf("# too long (%x): %s...", sum[:6], start),
		Fault:  "the line is over 1 MiB; put the command in a script",
	}
}

// byteFault names a byte that no line may hold.
func byteFault(text string) string {
	switch {
	case strings.IndexByte(text, 0) >= 0:
		return "the line holds a NUL byte; save the file as UTF-8 text"
	case strings.IndexByte(text, '\r') >= 0:
		return "the line holds a stray carriage return; save the file with LF or CRLF line ends"
	}
	return ""
}

// directive reads a line that starts with #. An ordinary comment is neither a
// barrier nor a fault.
func directive(text string) (barrier schema.Barrier, fault string) {
	if len(text) < 2 || !strings.ContainsAny(text[1:2], "SsDH") {
		return schema.NoBarrier, ""
	}
	words := strings.Fields(text[1:])
	owner, words := strings.TrimSuffix(words[0], ":"), words[1:]
	if end := slices.IndexFunc(words, func(word string) bool { return word[0] == '#' }); end >= 0 {
		words = words[:end]
	}
	request := strings.ToLower(strings.Join(words, " "))
	ours := strings.EqualFold(owner, "SALVO")
	switch {
	case ours && request == "barrier":
		return schema.BarrierWait, ""
	case ours && request == "barrier check":
		return schema.BarrierCheck, ""
	case owner == "SALVO", ours && strings.HasPrefix(request, "barrier"):
		return schema.NoBarrier, `unknown directive; there are "#SALVO barrier" and "#SALVO barrier check"`
	case owner == "DISBATCH" && strings.HasPrefix(request, "barrier"):
		return schema.NoBarrier, `a disBatch directive; write "#SALVO barrier" or "#SALVO barrier check"`
	case owner == "DISBATCH":
		return schema.NoBarrier, "a disBatch directive, which Salvo does not follow; write the tasks out, or use a template"
	case owner == "HQ" && strings.HasPrefix(request, "-"):
		return schema.NoBarrier, "a HyperQueue directive, which Salvo does not follow; use task options such as cores=4"
	}
	return schema.NoBarrier, ""
}
