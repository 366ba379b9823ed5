package calls

import (
	"bufio"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unique"

	"salvo/internal/input/taskfile"
	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// Protocol is the version of the messages, and of a call's task. python/salvo/_link.py has the other end.
const Protocol = 1

// A message is a kind (1 byte), a size (8 bytes) and a body of that size. Numbers are little-endian. Calls
// are numbered from 0 in the order in which they are sent. Answers have a pipe of their own, so that a
// script can wait for one while it takes no results. The first answer, unasked, is the job's directory.
const (
	putBlob    = 'B' // a blobs.Hash, and the bytes
	addCall    = 'C' // the fields of a call, with NULs between them
	addCommand = 'S' // the same, for a line of shell
	askOptions = 'O' // key=value words with NULs between; the answer is "+" and them as in a task file, or "-" and why not
	askBegun   = 'R' // numbers of calls, of 8 bytes each; the answer has those that have begun
	askCancel  = 'X' // likewise; the answer has those that were cancelled
	closeJob   = 'E' // no more calls will come. A script that goes without this stops the job

	answer = 'A'
)

// maxMessage bounds all messages but blobs.
const maxMessage = 64 << 20

var le = binary.LittleEndian

// key stands for all that decides the result of a call.
type key [16]byte

var keyText = base64.RawURLEncoding

// call is the body of addCall or addCommand.
type call struct {
	key     key    // in keyText
	stage   string // the start of its task's name
	options string // from askOptions
	text    string // the call as people would write it, or the line of shell
	payload string // in base 64, for the interpreter
	blobs   string // hashes in hexadecimal, each before a comma
	parents string // STAGE.NUMBER of earlier calls, each before a comma
}

func parseCall(body string) (c call, err error) {
	var text string
	for _, field := range [...]*string{&text, &c.stage, &c.options, &c.text, &c.payload, &c.blobs, &c.parents} {
		*field, body, _ = strings.Cut(body, "\x00")
	}
	var ok bool
	if c.key, ok = parseKey(text); !ok || body != "" {
		return c, errors.New("a call is malformed")
	}
	return c, nil
}

func parseKey(text string) (k key, ok bool) {
	if len(text) != keyText.EncodedLen(len(k)) {
		return k, false
	}
	_, err := keyText.Decode(k[:], []byte(text))
	return k, err == nil
}

// Just after its name, the line of a call or of a command has one of these, and then its key.
const (
	callOption    = " resident-values='"
	commandOption = " env=SALVO_CALL="
)

// keyOf finds the key in the line of a task.
func keyOf(line string) (key, bool) {
	for _, option := range [...]string{callOption, commandOption} {
		if rest, found := strings.CutPrefix(line[max(strings.IndexByte(line, ' '), 0):], option); found {
			text, _, _ := strings.Cut(rest, " ")
			return parseKey(text)
		}
	}
	return key{}, false
}

func formatOptions(words string) string {
	text, task := "+", schema.Task{}
	for word := range strings.SplitSeq(words, "\x00") {
		name, value, found := strings.Cut(word, "=")
		if variable, rest, assigns := strings.Cut(value, "="); name == "env" && assigns && taskfile.IsPlain(variable) {
			name, value = "env="+variable, rest // only so is a comma part of the value
		}
		if found && taskfile.IsPlain(strings.TrimPrefix(name, "env=")) {
			text += name + "=" + taskfile.Quote(value) + " "
		} else if word != "" {
			return fmt.Sprintf("-%q is no option", name)
		}
	}
	if err := taskfile.ParseOver(&task, text[1:]+"cmd=true"); err != nil {
		return "-" + err.Error()
	}
	return text
}

func readHeader(in *bufio.Reader) (kind byte, size int64, err error) {
	var header [9]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return 0, 0, err
	}
	if kind, size = header[0], int64(le.Uint64(header[1:])); size < 0 || kind != putBlob && size > maxMessage {
		return 0, 0, fmt.Errorf("a message of %d bytes is too long", size)
	}
	return kind, size, nil
}

func writeAnswer(to io.Writer, body []byte) error {
	_, err := to.Write(append(le.AppendUint64([]byte{answer}, uint64(len(body))), body...))
	return err
}

// outcome is what a script is told of a final row. A million of them are kept, so it is small.
type outcome struct {
	at, stdout, stderr   int64
	stdoutSum, stderrSum schema.Checksum
	elapsed              time.Duration
	// words has the status, exit code, signal, host and reason, with NULs between. It is zero in no outcome.
	words unique.Handle[string]
}

func outcomeOf(r *schema.Result) outcome {
	words := string(r.Status) + "\x00" + strconv.Itoa(r.Exit) + "\x00" + r.Signal + "\x00" + r.Host + "\x00" + r.Reason
	return outcome{r.OutputAt, r.StdoutBytes, r.StderrBytes, r.StdoutSum, r.StderrSum, r.Elapsed, unique.Make(words)}
}

// copyOutput writes stdout and then stderr, and fails if they are damaged.
func (o *outcome) copyOutput(stdout, stderr io.Writer, pack *tasklog.Pack, id uint32) error {
	if err := pack.Copy(stdout, tasklog.Section{At: o.at, Size: o.stdout, Sum: o.stdoutSum, Task: uint64(id)}); err != nil {
		return err
	}
	return pack.Copy(stderr, tasklog.Section{At: o.at + o.stdout, Size: o.stderr, Sum: o.stderrSum, Task: uint64(id)})
}

// send writes a result: the call's number, the task's id, its nanoseconds, and the sizes of its words, stdout
// and stderr, in 8 bytes each; a byte that is 1 if it is from an earlier run; and then those three.
func (o *outcome) send(to *bufio.Writer, pack *tasklog.Pack, number uint64, id uint32, earlier bool) error {
	head, words := to.AvailableBuffer(), o.words.Value()
	for _, n := range [...]int64{int64(number), int64(id), int64(o.elapsed), int64(len(words)), o.stdout, o.stderr} {
		head = le.AppendUint64(head, uint64(n))
	}
	if head = append(head, 0); earlier {
		head[len(head)-1] = 1
	}
	if _, err := to.Write(append(head, words...)); err != nil {
		return err
	}
	return o.copyOutput(to, to, pack, id)
}
