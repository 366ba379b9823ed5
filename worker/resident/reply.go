package resident

import (
	"bytes"
	"fmt"
	"strconv"

	"salvo/worker/process"
)

const (
	// maxHeader is far more than a tag, an exit code and a length take.
	maxHeader  = 100
	maxMessage = 64 << 10
	// greeting is the line with which a program may say that it knows how to reply.
	greeting = "ready"
)

// reader sorts what a program writes during one call. The result in its reply is the task's
// stdout, and all else is its stderr. How the bytes are cut into pieces makes no difference.
type reader struct {
	tag     []byte
	lastTag []byte // of the program's previous task; empty if there was none
	output  process.Recorder

	held     []byte // the end of stdout, which may be the start of a reply
	onStdout bool   // a reply has begun there
	message  []byte // the text of a failure, kept back to be the end of stderr, where views look for a cause
	header   []byte // of a reply on its own descriptor
	framed   bool   // that is complete
	left     int64  // bytes of its result that are yet to come

	ready bool // the program has greeted
	done  bool
	exit  int
	fault string // how the program broke the protocol
}

func (r *reader) read(from int, data []byte) {
	switch {
	case from == replies:
		r.readFramed(data)
	case from == stderr || r.fault != "" || r.framed:
		r.output.Stderr(data)
	case r.onStdout:
		r.readResult(data)
	default:
		r.findReply(data)
	}
}

// findReply looks for a reply on stdout. It need not start a line, since a progress bar may stand before it.
func (r *reader) findReply(data []byte) {
	if len(r.held) > 0 {
		data = append(r.held, data...)
	}
	r.held = r.held[:0]
	for at := 0; ; at++ {
		next := bytes.IndexByte(data[at:], '@')
		if next < 0 {
			r.output.Stderr(data)
			return
		}
		at += next
		exit, size, unsure := matchReply(data[at:], r.tag)
		_, stale, staleUnsure := matchReply(data[at:], r.lastTag)
		switch {
		case size > 0:
			r.output.Stderr(data[:at])
			r.exit, r.onStdout = exit, true
			if result := data[at+size:]; data[at+size-1] == '\n' {
				r.done = true
				r.readResult(result)
			} else if len(result) > 0 {
				r.readResult(result)
			}
			return
		case stale > 0:
			r.fault = fmt.Sprintf("its resident program replied a second time to %s, the task before it, which has kept the first reply", r.lastTag)
			r.output.Stderr(data)
			return
		case unsure || staleUnsure:
			r.output.Stderr(data[:at])
			r.held = append(r.held, data[at:]...)
			return
		}
	}
}

// matchReply returns the size of the "TAG ok" or "TAG fail" that text starts with, and of the blank
// or line end after that. The size is 0 if there is none, and unsure is set if more text could change that.
func matchReply(text, tag []byte) (exit, size int, unsure bool) {
	rest, tagged := bytes.CutPrefix(text, tag)
	if !tagged || len(tag) == 0 {
		return 0, 0, bytes.HasPrefix(tag, text)
	}
	for exit, word := range [...]string{" ok", " fail"} {
		if n := min(len(rest), len(word)); string(rest[:n]) != word[:n] {
			continue
		} else if n == len(rest) {
			return 0, 0, true
		} else if rest[n] == ' ' || rest[n] == '\t' || rest[n] == '\n' {
			return exit, len(tag) + n + 1, false
		}
	}
	return 0, 0, false
}

// readResult takes the rest of a reply's line. The text of a failure is a message, and so goes to stderr.
func (r *reader) readResult(data []byte) {
	if !r.done {
		end := bytes.IndexByte(data, '\n') + 1
		if r.done = end > 0; !r.done {
			end = len(data)
		}
		if r.exit == 0 {
			r.output.Stdout(data[:end])
		} else if r.message = append(r.message, data[:end]...); len(r.message) > maxMessage {
			r.output.Stderr(r.message)
			r.message = nil
		}
		data = data[end:]
	}
	// What follows may be the rest of a result with several lines, which must not pass for a whole one.
	if r.output.Stderr(data); r.exit == 0 && len(bytes.TrimSpace(data)) > 0 {
		r.fault = "its resident program printed more on stdout after its reply, which must be one line, and the last"
	}
}

// readFramed reads "TAG EXIT LENGTH\n" and then so many bytes.
func (r *reader) readFramed(data []byte) {
	if r.fault != "" {
		return
	}
	if !r.framed {
		line, rest, whole := bytes.Cut(data, []byte{'\n'})
		if r.header = append(r.header, line...); !whole && len(r.header) < maxHeader {
			return
		}
		if string(r.header) == greeting {
			r.ready, r.header = true, r.header[:0]
			r.readFramed(rest)
			return
		}
		if r.framed = !r.onStdout && r.parseHeader(); !r.framed {
			r.fault = fmt.Sprintf("its resident program wrote %.60q on descriptor 3, where the only reply must start with %q", r.header, string(r.tag)+" EXIT LENGTH\n")
			return
		}
		data = rest
	}
	if int64(len(data)) > r.left {
		r.fault = "its resident program wrote more on descriptor 3 than the length in its reply"
		return
	}
	r.output.Stdout(data)
	r.left -= int64(len(data))
	r.done = r.left == 0
}

func (r *reader) parseHeader() bool {
	tag, rest, _ := bytes.Cut(r.header, []byte{' '})
	code, length, _ := bytes.Cut(rest, []byte{' '})
	exit, badExit := strconv.ParseUint(string(code), 10, 8)
	left, badLength := strconv.ParseUint(string(length), 10, 63)
	r.exit, r.left = int(exit), int64(left)
	return bytes.Equal(tag, r.tag) && badExit == nil && badLength == nil
}

// finish gives the outcome its output.
func (r *reader) finish(outcome *process.Outcome) {
	r.output.Stderr(r.held)
	r.output.Stderr(r.message)
	r.output.Finish(outcome)
}
