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
	// Warnings names values that are passed on as they stand, but look like
	// accidents of how their file was saved. Each reads "file:line: reason".
	Warnings() []string
	// LastBarrier returns a barrier that no task has followed.
	LastBarrier() schema.Barrier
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
	if isStdin(in.File) {
		return openedFile{taskfile.NewReader(stdin), io.NopCloser(stdin)}, nil
	}
	file, info, err := openFile(dir, in.File)
	if err != nil {
		return nil, err
	}
	if kind := binaryKind(file); kind != "" {
		file.Close()
		return nil, fmt.Errorf("%s is %s", label(in.File), kind)
	}
	return openedFile{taskfile.NewReader(whileUnchanged(file, info, in.File, false)), file}, nil
}

// binaryKind names a file that is given for a task file by mistake. Some of its
// "lines" would be valid, and run.
func binaryKind(file *os.File) string {
	start := make([]byte, 4)
	_, _ = file.ReadAt(start, 0) // a pipe cannot be read this way, and loses nothing
	switch magic := string(start); {
	case magic == "\x7fELF":
		return "a program, not a task file; a command goes after --"
	case magic == "PK\x03\x04":
		return "a workbook, a document or an archive, not a task file; save it as plain text"
	case magic[:2] == "\x1f\x8b", magic == "\x28\xb5\x2f\xfd", magic == "\xfd7zX":
		return "compressed; unpack it, or pipe its text in"
	}
	return ""
}

type openedFile struct {
	*taskfile.Reader
	io.Closer
}

func (openedFile) Count() (uint64, bool) { return 0, false }
func (openedFile) Warnings() []string    { return nil }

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
