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

// ErrOutputDamaged means that the pack does not hold the bytes that a task wrote.
var ErrOutputDamaged = errors.New("its bytes do not match the checksum in its row")

// Section is the place of one stream of one attempt in the pack.
type Section struct {
	At, Size int64
	Sum      schema.Checksum // zero if the bytes cannot be checked
	Task     uint64          // for messages
}

// Stdout returns the place of an attempt's stdout.
func Stdout(r *schema.Result) Section { return Section{r.OutputAt, r.StdoutBytes, r.StdoutSum, r.ID} }

// Stderr returns the place of an attempt's stderr.
func Stderr(r *schema.Result) Section {
	return Section{r.OutputAt + r.StdoutBytes, r.StderrBytes, r.StderrSum, r.ID}
}

// Pack reads tasks' output. It is not safe for concurrent use.
type Pack struct {
	// ReadAhead lets small neighbouring sections share one read. It is sound only
	// if all that will be copied was committed before the first Copy.
	ReadAhead bool

	path string
	file *os.File // opened when first needed: a job without rows may have no pack
	buf  []byte
	held Section // what buf starts with, under ReadAhead
}

const readAheadSize = 16 << 10

// NewPack returns a reader of the pack at path.
func NewPack(path string) *Pack { return &Pack{path: path} }

// Copy writes a section to w, in bounded memory. It gives ErrOutputDamaged in
// place of the last 256 KiB of a section that fails its checksum, so w never gets
// such a section whole. An error of w is returned as it is.
func (p *Pack) Copy(w io.Writer, s Section) (err error) {
	if s.Size > 0 && p.file == nil {
		if p.file, err = os.Open(p.path); err != nil {
			return err
		}
		p.buf = make([]byte, readSize)
	}
	var sum schema.Checksum
	for s.Size > 0 {
		piece, err := p.read(s.At, min(s.Size, readSize))
		if err != nil {
			return err
		}
		if sum = sum.Extend(piece); s.Sum != 0 && int64(len(piece)) == s.Size && sum != s.Sum {
			return fmt.Errorf("the output of task %d in %s is damaged: %w", s.Task, p.path, ErrOutputDamaged)
		}
		if _, err := w.Write(piece); err != nil {
			return err
		}
		s.At, s.Size = s.At+int64(len(piece)), s.Size-int64(len(piece))
	}
	return nil
}

// read returns size bytes, which are good until the next read.
func (p *Pack) read(at, size int64) ([]byte, error) {
	if skip := at - p.held.At; skip >= 0 && skip+size <= p.held.Size {
		return p.buf[skip:][:size], nil
	}
	wanted := size
	if p.ReadAhead {
		wanted = max(size, readAheadSize)
	}
	n, err := p.file.ReadAt(p.buf[:wanted], at)
	if p.held = (Section{}); p.ReadAhead {
		p.held = Section{At: at, Size: int64(n)}
	}
	switch {
	case int64(n) >= size:
		return p.buf[:size], nil
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("reading %s: %w", p.path, ErrOutputMissing)
	default:
		return nil, err
	}
}

// Close releases the file.
func (p *Pack) Close() error {
	if p.file == nil {
		return nil
	}
	return p.file.Close()
}
