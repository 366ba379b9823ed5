package taskfile

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode gives the text of r without a byte-order mark, and as UTF-8 if the
// mark says UTF-16. Other bytes pass through unchanged.
func Decode(r io.Reader) io.Reader {
	return &decoder{raw: bufio.NewReader(r)}
}

// SplitAtReturns gives r with each CR turned into an LF, for a text whose lines
// end as on a classic Mac.
func SplitAtReturns(r io.Reader) io.Reader { return returnSplitter{r} }

type returnSplitter struct{ text io.Reader }

func (s returnSplitter) Read(p []byte) (int, error) {
	n, err := s.text.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte{'\r'}, []byte{'\n'}))
	return n, err
}

type decoder struct {
	raw  *bufio.Reader
	text io.Reader
}

func (d *decoder) Read(p []byte) (int, error) {
	if d.text == nil {
		first, err := d.raw.Peek(1)
		if err != nil {
			return 0, err
		}
		// BOMOverride waits for three bytes, which would hold a short first line
		// back on a pipe. No mark starts below 0xEF.
		d.text = d.raw
		if first[0] >= 0xEF {
			d.text = transform.NewReader(d.raw, unicode.BOMOverride(transform.Nop))
		}
	}
	return d.text.Read(p)
}
