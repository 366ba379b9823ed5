package intake

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"salvo/internal/input/sweep"
)

// followEvery is how often a followed file is looked at. Notification would miss
// what other nodes write.
const followEvery = 100 * time.Millisecond

// Source is a job's input, opened.
type Source struct {
	sweep.Opened
	input  sweep.Input
	folder string
	// Stream is set if the input can be read only once, and may make a reader wait.
	Stream bool
	// Optional is set for a stdin that the user did not name: if that is still
	// silent when the job is closed, the job does not wait for it.
	Optional bool
	follower *follower
}

// OpenSource opens an input whose files are relative to folder. With follow it
// must be a task file, whose end comes only when the job is closed.
func OpenSource(input sweep.Input, folder string, stdin io.Reader, follow bool) (*Source, error) {
	stream := !input.Repeatable(folder) // first, since a read makes a file server's client forget what it knew
	opened, err := input.Open(folder, stdin)
	if err != nil {
		return nil, err
	}
	s := &Source{Opened: opened, input: input, folder: folder, Stream: stream}
	if !follow {
		return s, nil
	}
	defer opened.Close()
	if input.Sweep != nil || s.Stream {
		return nil, errors.New("--follow needs a task file; a pipe is followed without it")
	}
	file, text, err := sweep.OpenGrowing(folder, input.File)
	if err != nil {
		return nil, err
	}
	s.follower = &follower{file: file, text: text, label: input.Label(), closed: make(chan struct{})}
	s.Opened = sweep.OpenStream(input.Label(), folder, s.follower)
	return s, nil
}

// Close releases the input's files.
func (s *Source) Close() error {
	if s.follower != nil {
		return s.follower.file.Close()
	}
	return s.Opened.Close()
}

// follower reads a file that grows.
type follower struct {
	file   *os.File
	label  string
	text   io.Reader
	closed chan struct{}
	atEnd  func(bool) error // told when it reaches the end, and when it leaves it
}

func (f *follower) Read(p []byte) (int, error) {
	for waiting, last := false, false; ; waiting = true {
		n, err := f.text.Read(p)
		if n > 0 && waiting {
			return n, f.atEnd(false)
		}
		if !errors.Is(err, io.EOF) || last {
			return n, err
		}
		if !waiting {
			if err := f.atEnd(true); err != nil {
				return 0, err
			}
		}
		select {
		case <-f.closed:
			last = true
		case <-time.After(followEvery):
		}
		if f.replaced() {
			return 0, fmt.Errorf("%s was replaced while it was followed; the next run takes in the edit", f.label)
		}
	}
}

func (f *follower) replaced() bool {
	opened, err := f.file.Stat()
	if err != nil {
		return false // the next read tells
	}
	named, err := os.Stat(f.file.Name())
	return err == nil && !os.SameFile(opened, named)
}
