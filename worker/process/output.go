package process

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"salvo/internal/units"
	"salvo/schema"
)

const (
	tailSize = 256
	// inMemory is how much of a stream is held in memory before it moves to a file.
	inMemory = 128 << 10
	// keptOfTooLarge is how much is kept of output that there is no room for.
	keptOfTooLarge = 64 << 10
	// checkEvery is how many bytes go to a file between looks at its disk.
	checkEvery = 256 << 10
)

// errTooLarge means that the task is to blame for the want of room.
var errTooLarge = errors.New("the output is too large for its disk")

// Output is what a task wrote. The zero value is empty. Copies share their
// files, so closing one closes them all.
type Output struct {
	Stdout, Stderr int64 // bytes kept
	Dropped        int64 // bytes cut from the middle by the limit

	streams [2]stream
	tail    string
}

// Tail returns the last 256 bytes of stdout followed by stderr.
func (o *Output) Tail() string { return o.tail }

// EndOfStderr returns up to size bytes from the end of what is kept of stderr.
func (o *Output) EndOfStderr(size int64) string {
	end, _ := io.ReadAll(io.MultiReader(o.streams[1].last(min(size, o.Stderr), o.Stderr)...)) // an error comes again when all is read
	return string(end)
}

// Reader returns the kept bytes of stdout, then those of stderr.
func (o *Output) Reader() io.Reader {
	return io.MultiReader(append(o.streams[0].kept(o.Stdout), o.streams[1].kept(o.Stderr)...)...)
}

// AppendTo appends all that Reader gives to buf.
func (o *Output) AppendTo(buf []byte) ([]byte, error) {
	if o.wholeInMemory() {
		return append(append(buf, o.streams[0].memory...), o.streams[1].memory...), nil
	}
	start, size := len(buf), int(o.Stdout+o.Stderr)
	buf = slices.Grow(buf, size)[:start+size]
	if _, err := io.ReadFull(o.Reader(), buf[start:]); err != nil {
		return buf[:start], fmt.Errorf("read a task's output back: %w", err)
	}
	return buf, nil
}

// Close frees the files that hold large output.
func (o *Output) Close() {
	for i := range o.streams {
		if file := o.streams[i].file; file != nil {
			file.Close()
		}
	}
}

func (o *Output) wholeInMemory() bool {
	return o.Dropped == 0 && o.streams[0].file == nil && o.streams[1].file == nil
}

// keep gives the outcome two finished streams, each with the error that cut it short, if one did.
func (o *Outcome) keep(stdout, stderr stream, stdoutErr, stderrErr error) {
	output, err := newOutput(stdout, stderr, stdout.limit)
	o.Output = output
	writeErr := cmp.Or(stdoutErr, stderrErr)
	switch {
	case err == nil && writeErr == nil:
	case err == nil && (errors.Is(stdoutErr, errTooLarge) || errors.Is(stderrErr, errTooLarge)):
		o.FailForOutput(stdout.tempDir + " (TMPDIR names another folder)")
	default:
		output.Close()
		o.Output = Output{}
		o.Err = fmt.Errorf("keep a task's output in %s (TMPDIR names another folder): %w", stdout.tempDir, cmp.Or(writeErr, err))
	}
}

// FailForOutput makes a failure of an attempt whose output is too large for the
// place where it would be kept, and cuts the output down to its head and tail.
func (o *Outcome) FailForOutput(place string) {
	stdout, stderr := o.Output.streams[0], o.Output.streams[1]
	o.Reason = fmt.Sprintf("its output of %s outgrew the room in %s: write it to a file, or set --output-limit",
		units.RoughSize(stdout.size+stderr.size), place)
	if o.Exit == 0 {
		o.Exit = schema.NoExit
	}
	o.Output, o.Err = newOutput(stdout, stderr, min(cmp.Or(stdout.limit, keptOfTooLarge), keptOfTooLarge))
}

// newOutput shares a limit, which is at most their own, between two finished
// streams: each is sure of half, and gets what the other leaves.
func newOutput(stdout, stderr stream, limit int64) (Output, error) {
	o := Output{Stdout: stdout.size, Stderr: stderr.size, streams: [2]stream{stdout, stderr}}
	if limit > 0 && stdout.size+stderr.size > limit {
		o.Stderr = min(stderr.size, max(limit/2, limit-stdout.size))
		o.Stdout = limit - o.Stderr
		o.Dropped = stdout.size + stderr.size - limit
	}
	fromStderr := min(o.Stderr, tailSize)
	fromStdout := min(o.Stdout, tailSize-fromStderr)
	if o.wholeInMemory() {
		o.tail = string(stdout.memory[o.Stdout-fromStdout:]) + string(stderr.memory[o.Stderr-fromStderr:])
		return o, nil
	}
	tail, err := io.ReadAll(io.MultiReader(append(stdout.last(fromStdout, o.Stdout), stderr.last(fromStderr, o.Stderr)...)...))
	o.tail = string(tail)
	return o, err
}

// stream stores stdout or stderr. Under a limit the first half of the store
// holds the head, and the second is a ring that holds the tail.
type stream struct {
	limit   int64
	tempDir string
	size    int64 // bytes written, kept or not
	checked int64 // the file's size at the last look at its disk
	memory  []byte
	file    *os.File // unlinked; replaces memory
}

// locate returns where the n bytes from offset are stored, and how many of
// them lie there in one piece.
func (s *stream) locate(offset, n int64) (at, run int64) {
	if s.limit == 0 {
		return offset, n
	}
	if head := s.limit / 2; offset >= head {
		offset = head + (offset-head)%(s.limit-head)
	}
	return offset, min(n, s.limit-offset)
}

func (s *stream) write(p []byte) error {
	for len(p) > 0 {
		at, run := s.locate(s.size, int64(len(p)))
		if err := s.store(p[:run], at); err != nil {
			return err
		}
		s.size += run
		p = p[run:]
	}
	return nil
}

func (s *stream) store(p []byte, at int64) error {
	if s.file == nil {
		if at+int64(len(p)) <= inMemory {
			s.memory = append(s.memory, p[copy(s.memory[at:], p):]...)
			return nil
		}
		if err := s.spill(); err != nil {
			return err
		}
	}
	end := at + int64(len(p))
	if end > s.checked+checkEvery {
		s.checked = end
		if disk := (unix.Statfs_t{}); unix.Fstatfs(int(s.file.Fd()), &disk) == nil && schema.Hoards(end, int64(disk.Bavail)*disk.Bsize, int64(disk.Blocks)*disk.Bsize) {
			return errTooLarge
		}
	}
	_, err := s.file.WriteAt(p, at)
	if end >= schema.LargeOutput && (errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT)) || errors.Is(err, unix.EFBIG) {
		return errTooLarge
	}
	return err
}

func (s *stream) spill() error {
	file, err := unlinkedFile(s.tempDir, s.memory)
	if err == nil {
		s.file, s.memory = file, nil
	}
	return err
}

// kept returns readers for the stream when it is cut down to size bytes.
func (s *stream) kept(size int64) []io.Reader { return s.last(size, size) }

// last returns readers for the last n bytes of what kept(size) gives.
func (s *stream) last(n, size int64) []io.Reader {
	head := size / 2
	tail := min(n, size-head)
	return append(s.section(head-(n-tail), n-tail), s.section(s.size-tail, tail)...)
}

func (s *stream) section(offset, n int64) (pieces []io.Reader) {
	var store io.ReaderAt = s.file
	if s.file == nil {
		store = bytes.NewReader(s.memory)
	}
	for n > 0 {
		at, run := s.locate(offset, n)
		pieces = append(pieces, io.NewSectionReader(store, at, run))
		offset, n = offset+run, n-run
	}
	return pieces
}

// unlinkedFile returns a file with no name that holds content.
func unlinkedFile(dir string, content []byte) (*os.File, error) {
	file, err := os.CreateTemp(dir, "salvo-")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(file.Name()); err == nil {
		_, err = file.WriteAt(content, 0)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
