package tasklog

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"

	"salvo/schema"
)

const (
	readSize = 256 << 10
	// maxRow is several times what the longest task line can grow to when
	// escaped. A longer line is damage, and is never held in memory.
	maxRow = 32 << 20
)

// ErrRewritten means that a log no longer has the rows that stood before a Mark,
// as after a repair or a migration. It can be read again from the zero Mark.
var ErrRewritten = errors.New("the task log was rewritten")

// Scan calls fn with each whole row from the row boundary from (0 is the start
// of the log), and returns the boundary after the last line that it took. A
// later Scan from there carries on, also while the log is being written, but
// not past a Recover: who does not hold the job's lock follows with ScanAfter.
// Damaged lines are passed over, and a missing log has no rows.
//
// The Result is reused from call to call. Its strings may be kept, and so may
// its labels, which must not be changed.
func Scan(path string, from int64, fn func(*schema.Result) error) (end int64, err error) {
	end = from
	err = withLog(path, func(log *logFile) (err error) {
		end, err = log.scan(from, fn)
		return err
	})
	return end, err
}

// ScanAfter is Scan from a Mark, and returns one that is good only for the next
// ScanAfter. It gives ErrRewritten, before any row, if the Mark no longer holds.
func ScanAfter(path string, from Mark, fn func(*schema.Result) error) (Mark, error) {
	holds := from.Offset == 0
	err := withLog(path, func(log *logFile) error {
		if holds = from.endsIn(log); !holds {
			return nil
		}
		end, err := log.scan(from.Offset, fn)
		if err == nil && end != from.Offset {
			from, err = tailMark(log, end)
		}
		return err
	})
	if err == nil && !holds {
		err = ErrRewritten
	}
	return from, err
}

// End returns a Mark for ScanAfter, after the last whole line that the log has now.
func End(path string) (mark Mark, err error) {
	err = withLog(path, func(log *logFile) error {
		block := make([]byte, 64<<10)
		for end := log.info.Size(); end > 0; end -= int64(len(block)) {
			start := max(end-int64(len(block)), 0)
			n, err := log.ReadAt(block[:end-start], start)
			if i := bytes.LastIndexByte(block[:n], '\n'); i >= 0 {
				mark, err = tailMark(log, start+int64(i)+1)
				return err
			} else if err != nil && !errors.Is(err, io.EOF) {
				return err
			}
		}
		return nil
	})
	return mark, err
}

// Content says roughly what a log holds.
type Content int

// The kinds of content.
const (
	Nothing    Content = iota // the file is missing, or has neither a header nor a whole row
	OnlyHeader                // as before the first task ends
	OnlyDamage                // a header, and then no whole row
	Rows
)

// Inspect reads a log as far as its first whole row.
func Inspect(path string) (content Content, err error) {
	found := errors.New("found a row")
	err = withLog(path, func(log *logFile) error {
		_, err := log.scan(0, func(*schema.Result) error { return found })
		switch {
		case errors.Is(err, found):
			content, err = Rows, nil
		case log.start == 0:
		case log.start == log.info.Size():
			content = OnlyHeader
		default:
			content = OnlyDamage
		}
		return err
	})
	return content, err
}

// withLog calls use with the log, unless that is missing.
func withLog(path string, use func(*logFile) error) error {
	log, err := openLog(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer log.Close()
	return use(log)
}

func (f *logFile) scan(from int64, fn func(*schema.Result) error) (end int64, err error) {
	var row schema.Result
	return f.lines(max(from, f.start), f.info.Size(), func(line []byte, _ int64) error {
		if !f.decode(line, &row) {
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
	return &logFile{File: file, decoder: &decoder{layout: l}, info: info}, nil
}

// readers returns how many goroutines may share the reading of a large log. A login
// node has other users.
func readers() int { return min(runtime.GOMAXPROCS(0), 4) }

// fork returns the same open log, for another goroutine.
func (f *logFile) fork() *logFile {
	return &logFile{File: f.File, decoder: &decoder{layout: f.layout}, info: f.info}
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
