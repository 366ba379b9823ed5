package sweep

import (
	"errors"
	"fmt"
	"io"

	"salvo/internal/input/taskfile"
	"salvo/schema"
)

// previewSize is how much of a task file is read before its first task is given
// out, so that a refusal or a warning there comes before anything runs. The bound
// lets a file of any size start at once.
const previewSize = 8 << 20

var errPreviewEnd = errors.New("the preview has ended")

// openedFile is the Opened for a task file.
type openedFile struct {
	*taskfile.Reader
	io.Closer
	label     string
	previewed []taskfile.Notice
}

// OpenStream reads text as a task file, which messages call label. Closing the
// result leaves text open.
func OpenStream(label string, text io.Reader) Opened {
	return &openedFile{Reader: taskfile.NewReader(text), Closer: io.NopCloser(text), label: label}
}

func openTaskFile(dir, name string, stdin io.Reader) (Opened, error) {
	if isStdin(name) {
		return OpenStream(label(name), stdin), nil
	}
	file, info, err := openFile(dir, name)
	if err != nil {
		return nil, err
	}
	f := &openedFile{Closer: file, label: label(name)}
	text := whileUnchanged(file, info, name, false)
	if info.Mode().IsRegular() {
		whole := content{name: f.label, file: file, size: info.Size()}
		if err := f.preview(&whole); err != nil {
			file.Close()
			return nil, err
		}
		text = whole.withLineFeeds(text)
	}
	f.Reader = taskfile.NewReader(text)
	return f, nil
}

func (f *openedFile) preview(c *content) error {
	if kind := binaryKind(c.file); kind != "" {
		return fmt.Errorf("%s is %s", f.label, kind)
	}
	if err := c.findLineEnds(); err != nil {
		return err
	}
	reader := taskfile.NewReader(c.withLineFeeds(&previewReader{text: c.reader()}))
	var err error
	for batch := make([]schema.Line, 256); err == nil; {
		_, err = reader.Read(batch)
	}
	if f.previewed = reader.Warnings(); errors.Is(err, io.EOF) || errors.Is(err, errPreviewEnd) {
		return nil
	}
	return f.locate(err)
}

// previewReader ends with an error other than io.EOF, so that the line that it
// cuts is dropped.
type previewReader struct {
	text io.Reader
	done int
}

func (r *previewReader) Read(p []byte) (int, error) {
	if r.done >= previewSize {
		return 0, errPreviewEnd
	}
	n, err := r.text.Read(p)
	r.done += n
	return n, err
}

// binaryKind names a file that is given for a task file by mistake. Some of its
// "lines" would be valid, and run.
func binaryKind(file io.ReaderAt) string {
	start := make([]byte, 4)
	_, _ = file.ReadAt(start, 0) // a shorter file is none of these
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

func (f *openedFile) Read(batch []schema.Line) (int, error) {
	n, err := f.Reader.Read(batch)
	return n, f.locate(err)
}

// locate puts the name of the file into an error about one of its lines.
func (f *openedFile) locate(err error) error {
	if notice, ok := errors.AsType[taskfile.Notice](err); ok {
		return fmt.Errorf("%s:%d: %s", f.label, notice.Line, notice.Reason)
	}
	return err
}

func (*openedFile) Count() (uint64, bool) { return 0, false }

func (f *openedFile) Warnings() []string {
	// Both passes find the same warnings in the same order.
	notices := f.Reader.Warnings()
	if len(f.previewed) > len(notices) {
		notices = f.previewed
	}
	var warnings []string
	for _, notice := range notices {
		warnings = append(warnings, f.locate(notice).Error())
	}
	return warnings
}
