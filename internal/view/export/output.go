package export

import (
	"encoding/base64"
	"io"
	"unicode/utf8"

	"salvo/internal/printed"
	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// Output writes one stream of each task that it is given, in bounded memory.
type Output struct {
	W      io.Writer
	Pack   *tasklog.Pack
	Stderr bool // in place of stdout
	// Results, if set, adds each task's parameters and result to its JSON.
	Results *Results
	// Again, if set, reports whether a row's task runs again, or is to.
	Again func(*schema.Result) bool

	text textWriter
}

func (o *Output) section(r *schema.Result) (name string, s tasklog.Section) {
	if o.Stderr {
		return "stderr", tasklog.Stderr(r)
	}
	return "stdout", tasklog.Stdout(r)
}

// Raw writes the output byte for byte.
func (o *Output) Raw(r *schema.Result) error {
	_, section := o.section(r)
	return o.Pack.Copy(o.W, section)
}

// Text writes the output for a terminal, with progress bars as they were last drawn. Of other
// control characters only tabs and line ends pass; the rest are escaped as in the task log.
func (o *Output) Text(r *schema.Result) error {
	_, section := o.section(r)
	encode := func(buf []byte, text string) []byte { return appendTerminalText(buf, printed.Screen(text)) }
	o.text = textWriter{w: o.W, encode: encode, left: section.Size, buf: o.text.buf, byLine: true}
	return o.Pack.Copy(&o.text, section)
}

// JSON writes an object on one line. Output that is not UTF-8 is given twice:
// as text with U+FFFD in it, and exactly, in base64.
func (o *Output) JSON(r *schema.Result) error {
	name, section := o.section(r)
	buf := appendInt(o.text.buf[:0], `{"id":`, int64(r.ID))
	buf = appendInt(buf, `,"attempt":`, int64(r.Attempt))
	buf = appendString(buf, `,"name":`, r.Name)
	buf = appendString(buf, `,"status":`, string(r.Status))
	buf = appendInt(buf, `,"dropped_bytes":`, r.DroppedBytes)
	if o.Again != nil && o.Again(r) {
		buf = append(buf, `,"runs_again":true`...)
	}
	if o.Results != nil {
		var err error
		if buf, err = o.Results.AppendJSON(buf, r); err != nil {
			return err
		}
	}
	o.text.buf = append(appendString(buf, ",", name), `:"`...)
	if _, err := o.W.Write(o.text.buf); err != nil {
		return err
	}
	o.text = textWriter{w: o.W, encode: appendJSONText, left: section.Size, buf: o.text.buf}
	if err := o.Pack.Copy(&o.text, section); err != nil {
		return err
	}
	if o.text.invalid {
		if err := o.copyBase64(name, section); err != nil {
			return err
		}
	}
	_, err := io.WriteString(o.W, "\"}\n")
	return err
}

func (o *Output) copyBase64(name string, section tasklog.Section) error {
	if _, err := io.WriteString(o.W, `","`+name+`_base64":"`); err != nil {
		return err
	}
	enc := base64.NewEncoder(base64.StdEncoding, o.W)
	if err := o.Pack.Copy(enc, section); err != nil {
		return err
	}
	return enc.Close()
}

// textWriter encodes a text of known length that arrives in pieces, which may
// end inside a character.
type textWriter struct {
	w       io.Writer
	encode  func(buf []byte, text string) []byte
	left    int64
	byLine  bool
	held    string // the start of a character, or with byLine of a line
	invalid bool   // some of the text was not UTF-8
	buf     []byte
}

func (t *textWriter) Write(p []byte) (int, error) {
	text := t.held + string(p)
	t.held, t.left = "", t.left-int64(len(p))
	for i := max(0, len(text)-utf8.UTFMax+1); i < len(text) && t.left > 0; i++ {
		if !utf8.FullRuneInString(text[i:]) {
			text, t.held = text[:i], text[i:]
		}
	}
	if t.byLine && t.left > 0 {
		settled, rest := printed.Settled(text)
		text, t.held = settled, rest+t.held
	}
	t.invalid = t.invalid || !utf8.ValidString(text)
	t.buf = t.encode(t.buf[:0], text)
	_, err := t.w.Write(t.buf)
	return len(p), err
}

// TerminalText escapes all control characters but tabs and line ends, as the
// task log does.
func TerminalText(text string) string { return string(appendTerminalText(nil, text)) }

func appendTerminalText(buf []byte, text string) []byte {
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r != '\t' && r != '\n' && tasklog.Unsafe(r, size) {
			buf = tasklog.AppendUnsafe(buf, text[:size])
		} else {
			buf = append(buf, text[:size]...)
		}
		text = text[size:]
	}
	return buf
}
