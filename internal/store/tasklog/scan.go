package tasklog

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"

	"salvo/schema"
)

const (
	readSize = 256 << 10
	// maxRow is several times what the longest task line can grow to when
	// escaped. A longer line is damage, and is never held in memory.
	maxRow = 32 << 20
)

// Scan calls fn with each whole row from the row boundary from (0 is the start
// of the log), and returns the boundary after the last line that it took. A
// later Scan from there carries on, also while the log is being written.
// Damaged lines are passed over, and a missing log has no rows.
//
// The Result is reused from call to call. Its strings may be kept, and so may
// its labels, which must not be changed.
func Scan(path string, from int64, fn func(*schema.Result) error) (end int64, err error) {
	log, err := openLog(path)
	if errors.Is(err, fs.ErrNotExist) {
		return from, nil
	}
	if err != nil {
		return from, err
	}
	defer log.Close()
	var row schema.Result
	return log.lines(max(from, log.start), log.info.Size(), func(line []byte, _ int64) error {
		if !log.decode(line, &row) {
			return nil
		}
		return fn(&row)
	})
}

// logFile is a log opened for reading.
type logFile struct {
	*os.File
	*decoder
	info fs.FileInfo // as of opening
	buf  []byte
}

func openLog(path string) (*logFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, statErr := file.Stat()
	l, err := readLayout(file)
	if err = errors.Join(statErr, err); err != nil {
		file.Close()
		return nil, err
	}
	return &logFile{File: file, decoder: newDecoder(l), info: info}, nil
}

// lines calls fn with each line that ends between from and to, less its
// newline, and with its offset. A line over maxRow is passed as empty. lines
// returns the offset after the last line for which fn succeeded.
func (f *logFile) lines(from, to int64, fn func(line []byte, at int64) error) (int64, error) {
	if size := int(min(to-from, readSize)); len(f.buf) < size {
		f.buf = make([]byte, size)
	}
	held, overlong := 0, false // held: bytes of an unfinished line at the start of the buffer
	for next := from; next < to; {
		if held == len(f.buf) && held < maxRow {
			f.buf = append(f.buf, make([]byte, held)...)
		} else if held == len(f.buf) {
			held, overlong = 0, true
		}
		n, readErr := f.ReadAt(f.buf[held:min(int64(len(f.buf)), int64(held)+to-next)], next)
		next += int64(n)
		rest := f.buf[:held+n]
		for {
			length := bytes.IndexByte(rest, '\n')
			if length < 0 {
				break
			}
			line := rest[:length]
			if overlong {
				line, overlong = nil, false
			}
			if err := fn(line, from); err != nil {
				return from, err
			}
			rest = rest[length+1:]
			from = next - int64(len(rest))
		}
		held = copy(f.buf, rest)
		if errors.Is(readErr, io.EOF) {
			break
		}
		if readErr != nil {
			return from, readErr
		}
	}
	return from, nil
}
