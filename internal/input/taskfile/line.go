package taskfile

import (
	"crypto/sha256"
	"fmt"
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
		return `the line holds a carriage return; remove it, or if lines end with one alone, pass them through tr '\r' '\n'`
	}
	return ""
}

// Notice is something to tell the user about one line. As an error from Read it
// means that the input is refused from that line on.
type Notice struct {
	Line   int64
	Reason string
}

func (n Notice) Error() string { return fmt.Sprintf("line %d: %s", n.Line, n.Reason) }
