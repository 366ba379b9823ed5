package sweep

import (
	"errors"
	"fmt"
	"io"
	"os"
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
}

func (c content) reader() io.Reader {
	if c.stream != nil {
		return c.stream
	}
	return io.NewSectionReader(c.file, 0, c.size)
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
