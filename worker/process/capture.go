package process

import (
	"fmt"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	pipeSize    = 64 << 10
	maxPipeSize = 1 << 20 // to which a task may enlarge its pipe
)

var readBuffers = sync.Pool{New: func() any { return new([pipeSize]byte) }}

// capture carries a task's stdout or stderr from a pipe into a stream.
type capture struct {
	stream
	read, write int // the pipe's ends, or -1
	watched     bool
	err         error // from the stream; later output is discarded
}

// open returns the end that the task writes to.
func (c *capture) open() (int, error) {
	if c.write < 0 {
		var ends [2]int
		if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
			return -1, fmt.Errorf("make a pipe: %w", err)
		}
		c.read, c.write = ends[0], ends[1]
		if _, err := unix.FcntlInt(uintptr(c.read), unix.F_SETFL, unix.O_NONBLOCK); err != nil {
			return -1, fmt.Errorf("make a pipe: %w", err)
		}
	}
	return c.write, nil
}

// drain takes what is in the pipe. It returns even if a writer keeps it full.
func (c *capture) drain(p *poller) {
	if c.read < 0 {
		return
	}
	buf := readBuffers.Get().(*[pipeSize]byte)
	defer readBuffers.Put(buf)
	for range maxPipeSize / pipeSize {
		n, err := unix.Read(c.read, buf[:])
		if err != nil {
			return
		}
		if n == 0 {
			c.close(p)
			return
		}
		if c.err == nil {
			c.err = c.stream.write(buf[:n])
		}
		if n < len(buf) {
			return
		}
	}
}

func (c *capture) close(p *poller) {
	if c.watched {
		// Closing is not enough while a child that is starting has a copy.
		p.remove(c.read)
		c.watched = false
	}
	closeFD(&c.read)
	closeFD(&c.write)
}
