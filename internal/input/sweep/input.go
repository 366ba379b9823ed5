package sweep

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salvo/internal/input/taskfile"
	"salvo/schema"
)

const stdinName = "-"

// Input is where a job's tasks come from: a sweep if there is one, else a task file.
type Input struct {
	File  string // as typed; "-" or "" for stdin
	Sweep *Spec
}

// Opened is an Input being read. Closing it never closes stdin.
type Opened interface {
	taskfile.Source
	io.Closer
	// Count returns the number of tasks, if that is known without reading them.
	Count() (n uint64, known bool)
	// Warnings returns what the user should be told so far: what was skipped, and
	// what runs but looks like an accident. The list only grows, and may do so
	// with any Read, also with the one that returns io.EOF.
	Warnings() []string
	// LastBarrier returns a barrier that no task has followed.
	LastBarrier() schema.Barrier
	// Skip drops the rest of the sweep that is being read, if that has given so many
	// tasks and its size is known. It returns how many tasks it dropped.
	Skip(after uint64) uint64
	// Inputs returns those values of the task that was read last which may name a
	// file that it reads. Only a task of a sweep has values.
	Inputs() []string
}

// Open starts reading. Files are relative to dir.
func (in Input) Open(dir string, stdin io.Reader) (Opened, error) {
	if in.Sweep != nil {
		sweep, err := Open(*in.Sweep, dir, stdin)
		if err != nil {
			return nil, err
		}
		return sweep, nil
	}
	return openTaskFile(dir, in.File, stdin)
}

// Label is the "file" of file:line messages. A sweep over one file counts that
// file's lines; any other is labelled "sweep" and counts its tasks.
func (in Input) Label() string {
	if in.Sweep == nil {
		return label(in.File)
	}
	if file := in.Sweep.soleFile(); file != "" {
		return label(file)
	}
	return "sweep"
}

// ReadsStdin reports whether any tasks or values come from stdin.
func (in Input) ReadsStdin() bool {
	return slices.ContainsFunc(in.files(), isStdin)
}

// Repeatable reports whether the input can be opened and read again, also by
// another process. A missing file counts, so that Open gets to name it.
func (in Input) Repeatable(dir string) bool {
	return !slices.ContainsFunc(in.files(), func(name string) bool {
		path := resolve(dir, name)
		if isStdin(name) || path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/") {
			return true
		}
		info, err := os.Stat(path)
		return err == nil && !info.Mode().IsRegular() && !info.IsDir()
	})
}

func (in Input) files() []string {
	if in.Sweep != nil {
		return in.Sweep.files()
	}
	return []string{in.File}
}

func isStdin(name string) bool { return name == "" || name == stdinName }

// label names a file in a message.
func label(name string) string {
	switch {
	case isStdin(name):
		return "stdin"
	case strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r >= 0x7F && r < 0xA0 }):
		return fmt.Sprintf("%q", name)
	}
	return name
}

func resolve(dir, name string) string {
	if filepath.IsAbs(name) || dir == "" {
		return name
	}
	return dir + "/" + name // not cleaned: link/.. is the kernel's to follow
}

func openFile(dir, name string) (*os.File, fs.FileInfo, error) {
	file, err := os.Open(resolve(dir, name))
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, nil, fmt.Errorf("cannot read %s: %w", label(name), cause.Err)
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = errors.New("it is a folder, not a file")
	}
	if err != nil {
		file.Close()
		return nil, nil, fmt.Errorf("cannot read %s: %w", label(name), err)
	}
	return file, info, nil
}
