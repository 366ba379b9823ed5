package taskfile

import (
	"bufio"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode gives the text of r without a byte-order mark, and as UTF-8 if the
// mark says UTF-16. Other bytes pass through unchanged.
func Decode(r io.Reader) io.Reader {
	return &decoder{raw: bufio.NewReader(r)}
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
