package tasklog

import (
	"errors"
	"fmt"
	"io"
	"os"

	"salvo/schema"
)

// ErrOutputMissing means that the pack ends before the output that a row names.
var ErrOutputMissing = errors.New("the file was cut short")

// Section is the place of one stream of one attempt in the pack.
type Section struct{ At, Size int64 }

// Stdout returns the place of an attempt's stdout.
func Stdout(r *schema.Result) Section { return Section{r.OutputAt, r.StdoutBytes} }

// Stderr returns the place of an attempt's stderr.
func Stderr(r *schema.Result) Section { return Section{r.OutputAt + r.StdoutBytes, r.StderrBytes} }

// Pack reads tasks' output. It is not safe for concurrent use.
type Pack struct {
	path string
	file *os.File // opened when first needed: a job without rows may have no pack
	buf  []byte
}

// NewPack returns a reader of the pack at path.
func NewPack(path string) *Pack { return &Pack{path: path} }

// Copy writes a section to w, in bounded memory. An error of w is returned as it is.
func (p *Pack) Copy(w io.Writer, s Section) (err error) {
	if s.Size > 0 && p.file == nil {
		if p.file, err = os.Open(p.path); err != nil {
			return err
		}
		p.buf = make([]byte, readSize)
	}
	for s.Size > 0 {
		piece := p.buf[:min(s.Size, readSize)]
		if _, err := p.file.ReadAt(piece, s.At); errors.Is(err, io.EOF) {
			return fmt.Errorf("reading %s: %w", p.path, ErrOutputMissing)
		} else if err != nil {
			return err
		}
		if _, err := w.Write(piece); err != nil {
			return err
		}
		s.At, s.Size = s.At+int64(len(piece)), s.Size-int64(len(piece))
	}
	return nil
}

// Close releases the file.
func (p *Pack) Close() error {
	if p.file == nil {
		return nil
	}
	return p.file.Close()
}
