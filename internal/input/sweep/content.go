package sweep

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"salvo/internal/input/taskfile"
)

// smallFile is the size up to which a file's records are held in memory.
const smallFile = 256 << 10

// files opens a sweep's files, and owns them.
type files struct {
	dir   string
	stdin io.Reader
	open  []*os.File
}

// content is a file that can be read many times, or else a stream.
type content struct {
	name   string // for messages
	stream io.Reader
	file   io.ReaderAt
	size   int64

	returnEndsLine bool // its lines end with CR alone
}

func (c content) reader() io.Reader {
	if c.stream != nil {
		return c.stream
	}
	return io.NewSectionReader(c.file, 0, c.size)
}

// text returns the content as lines that end with LF or CRLF.
func (c content) text() io.Reader { return taskfile.Decode(c.withLineFeeds(c.reader())) }

// withLineFeeds takes a reader of the content, and mends its line ends if need be.
func (c content) withLineFeeds(r io.Reader) io.Reader {
	if c.returnEndsLine {
		return taskfile.SplitAtReturns(taskfile.Decode(r))
	}
	return r
}

// head returns the start of the text of a file, as long as the longest line.
func (c content) head() ([]byte, error) {
	head, err := io.ReadAll(io.LimitReader(c.text(), taskfile.MaxLine))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", c.name, err)
	}
	return head, nil
}

// findLineEnds takes CR for the line end of a file that has no LF. Beside an LF a
// CR is an accident, and to split a command or a path there could do harm.
func (c *content) findLineEnds() error {
	head, err := c.head()
	c.returnEndsLine = bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head, '\r') >= 0
	return err
}

// read opens a file. Unless one pass is enough, it copies a stream to its end
// into a temporary file.
func (f *files) read(name string, onePass bool) (content, error) {
	c := content{name: label(name), stream: f.stdin}
	if !isStdin(name) {
		file, info, err := openFile(f.dir, name)
		if err != nil {
			return c, err
		}
		f.open = append(f.open, file)
		if info.Mode().IsRegular() {
			return content{name: c.name, file: &unchangedFile{file: file, label: c.name, seen: info}, size: info.Size()}, nil
		}
		c.stream = file
	}
	if onePass {
		return c, nil
	}
	spool, err := os.CreateTemp("", "salvo-values-")
	if err == nil {
		f.open = append(f.open, spool)
		err = os.Remove(spool.Name())
	}
	if err == nil {
		c.size, err = io.Copy(spool, c.stream)
	}
	if err != nil {
		return c, fmt.Errorf("keep a copy of %s: %w", c.name, err)
	}
	c.stream, c.file = nil, spool
	return c, nil
}

func (f *files) close() error {
	var err error
	for _, file := range f.open {
		err = errors.Join(err, file.Close())
	}
	f.open = nil
	return err
}

// source returns the records that start finds in the content.
func (c content) source(width int, start func() cursor) (*source, error) {
	s := &source{name: c.name, width: width, start: start}
	if c.stream == nil && c.size <= smallFile {
		return s, s.load()
	}
	return s, nil
}
