package sweep

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
)

// lastReadSize is how much of the last read is kept, to tell an append from a rewrite.
const lastReadSize = 4 << 10

// unchangedFile reads a regular file that may grow, and fails if it is rewritten.
// A long input is read as the job goes, and text that moved under the reader would
// give half a command.
type unchangedFile struct {
	file    *os.File
	label   string
	seen    fs.FileInfo
	growing bool // an unfinished last line is expected, and its reader waits for the rest
	grew    bool

	lastRead []byte
	at       int64 // of lastRead
}

func (f *unchangedFile) ReadAt(p []byte, at int64) (int, error) {
	n, err := f.file.ReadAt(p, at)
	now, statErr := f.file.Stat()
	if statErr != nil {
		return 0, statErr
	}
	unchanged := true
	if now.Size() != f.seen.Size() || !now.ModTime().Equal(f.seen.ModTime()) {
		there := make([]byte, len(f.lastRead))
		_, _ = f.file.ReadAt(there, f.at) // what is missing differs
		unchanged, f.grew = now.Size() >= f.seen.Size() && bytes.Equal(there, f.lastRead), f.grew || now.Size() > f.seen.Size()
	}
	// At its end a file that is being written may hold part of a line. The zero is UTF-16's.
	if n == 0 && errors.Is(err, io.EOF) && f.grew && !f.growing {
		unchanged = unchanged && bytes.HasSuffix(bytes.TrimSuffix(f.lastRead, []byte{0}), []byte("\n"))
	}
	if !unchanged {
		return 0, fmt.Errorf("%s was changed while it was read; the next run takes in the edit", f.label)
	}
	if f.seen = now; n > 0 {
		kept := min(n, lastReadSize)
		f.lastRead, f.at = append(f.lastRead[:0], p[n-kept:n]...), at+int64(n-kept)
		if errors.Is(err, io.EOF) {
			err = nil // so that the end gets a look of its own
		}
	}
	return n, err
}

// whileUnchanged returns a reader of an open file from its start.
func whileUnchanged(file *os.File, info fs.FileInfo, name string, growing bool) io.Reader {
	if !info.Mode().IsRegular() {
		return file
	}
	return io.NewSectionReader(&unchangedFile{file: file, label: label(name), seen: info, growing: growing}, 0, math.MaxInt64)
}

// OpenGrowing opens a task file for a reader that will come back after io.EOF.
func OpenGrowing(dir, name string) (*os.File, io.Reader, error) {
	file, info, err := openFile(dir, name)
	if err != nil {
		return nil, nil, err
	}
	return file, whileUnchanged(file, info, name, true), nil
}
