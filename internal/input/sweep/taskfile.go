package sweep

import (
	"errors"
	"fmt"
	"io"
	"slices"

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
	label, dir string
	file       io.Closer
	reader     *taskfile.Reader
	count      uint64 // of its tasks, if counted
	counted    bool   // it has sweeps, and the preview saw all of it and knew their sizes
	warnings   []string
	noticed    int             // how many of a reader's warnings are among them
	warned     map[string]bool // the warnings of sweeps that are, since several lines may read one table

	sweep   *Sweep        // that of the line that is being expanded
	waiting []schema.Line // read, and behind that line
	barrier schema.Barrier
}

// OpenStream reads text as a task file, which messages call label. The files of its
// sweeps are relative to dir. Closing the result leaves text open.
func OpenStream(label, dir string, text io.Reader) Opened {
	return &openedFile{label: label, dir: dir, file: io.NopCloser(text), reader: taskfile.NewReader(text)}
}

func openTaskFile(dir, name string, stdin io.Reader) (Opened, error) {
	if isStdin(name) {
		return OpenStream(label(name), dir, stdin), nil
	}
	file, info, err := openFile(dir, name)
	if err != nil {
		return nil, err
	}
	f := &openedFile{label: label(name), dir: dir, file: file}
	text := whileUnchanged(file, info, name, false)
	if info.Mode().IsRegular() {
		whole := content{name: f.label, file: file, size: info.Size()}
		if err := f.preview(&whole); err != nil {
			file.Close()
			return nil, err
		}
		text = whole.withLineFeeds(text)
	}
	f.reader = taskfile.NewReader(text)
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
	hasSweeps, sized := false, true
	for batch := make([]schema.Line, 256); err == nil; {
		var n int
		n, err = f.readLines(reader, batch)
		f.count += uint64(n)
		for i := reader.FirstSweep(batch[:n]); i >= 0 && i < n && err == nil; i++ {
			if err = f.startSweep(batch[i]); f.sweep == nil {
				continue
			}
			size, known := f.sweep.Count()
			f.count, hasSweeps, sized = f.count+size-1, true, sized && known
			if err = f.endSweep(); f.count > maxTasks {
				err = fmt.Errorf("%s:%d: with this sweep the file has more than %d tasks, the most for one job; split it", f.label, batch[i].Number, uint64(maxTasks))
			}
		}
	}
	if f.counted = hasSweeps && sized && errors.Is(err, io.EOF); !f.counted {
		f.count = 0
	}
	if errors.Is(err, io.EOF) || errors.Is(err, errPreviewEnd) {
		return nil
	}
	return err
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

// readLines reads lines as they are typed. The preview's reader and the file's own find the
// same warnings in the same order.
func (f *openedFile) readLines(reader *taskfile.Reader, batch []schema.Line) (int, error) {
	n, err := reader.Read(batch)
	for notices := reader.Warnings(); f.noticed < len(notices); f.noticed++ {
		f.warnings = append(f.warnings, f.locate(notices[f.noticed]).Error())
	}
	return n, f.locate(err)
}

// Read gives the lines of the file, with the tasks of each sweep in the place of its line.
func (f *openedFile) Read(batch []schema.Line) (n int, err error) {
	for n == 0 && err == nil {
		if f.sweep != nil {
			n, err = f.readSweep(batch)
		} else {
			n, err = f.readToSweep(batch)
		}
	}
	if n > 0 {
		batch[0].Barrier, f.barrier = max(batch[0].Barrier, f.barrier), schema.NoBarrier
	}
	return n, err
}

// readToSweep gives the lines before the next sweep. If there are none, it starts that.
func (f *openedFile) readToSweep(batch []schema.Line) (int, error) {
	lines := f.waiting[:min(len(f.waiting), len(batch))]
	if len(lines) == 0 {
		n, err := f.readLines(f.reader, batch)
		first := f.reader.FirstSweep(batch[:n])
		if first < 0 {
			return n, err
		}
		f.waiting = slices.Clone(batch[first:n])
		return first, nil
	}
	n := f.reader.FirstSweep(lines)
	if n == 0 {
		if err := f.startSweep(lines[0]); err != nil {
			return 0, err
		}
		f.waiting, f.barrier = f.waiting[1:], max(f.barrier, lines[0].Barrier)
		return 0, nil
	} else if n < 0 {
		n = len(lines)
	}
	f.waiting = f.waiting[n:]
	return copy(batch, lines[:n]), nil
}

// startSweep opens the sweep of a line, if that is one. A sweep that cannot be opened refuses the
// rest of the file, which would otherwise run as if it had no tasks.
func (f *openedFile) startSweep(line schema.Line) (err error) {
	if !taskfile.IsSweep(line) {
		return nil
	}
	if f.sweep, err = openLine(line, f.dir); err != nil {
		return f.locate(taskfile.Notice{Line: line.Number, Reason: err.Error()})
	}
	f.takeSweepWarnings()
	return nil
}

func (f *openedFile) readSweep(batch []schema.Line) (int, error) {
	n, err := f.sweep.Read(batch)
	if f.takeSweepWarnings(); errors.Is(err, io.EOF) {
		return 0, f.endSweep()
	} else if err != nil {
		return 0, f.locate(taskfile.Notice{Line: f.sweep.fileLine, Reason: err.Error()})
	}
	return n, nil
}

func (f *openedFile) endSweep() (err error) {
	if f.sweep != nil {
		err, f.sweep = f.sweep.Close(), nil
	}
	return err
}

func (f *openedFile) takeSweepWarnings() {
	for _, warning := range f.sweep.Warnings() {
		if f.warned == nil {
			f.warned = map[string]bool{}
		}
		if !f.warned[warning] && len(f.warned) < maxWarnings {
			f.warned[warning] = true
			f.warnings = append(f.warnings, f.locate(taskfile.Notice{Line: f.sweep.fileLine, Reason: warning}).Error())
		}
	}
}

// locate puts the name of the file into an error about one of its lines.
func (f *openedFile) locate(err error) error {
	if notice, ok := errors.AsType[taskfile.Notice](err); ok {
		return fmt.Errorf("%s:%d: %s", f.label, notice.Line, notice.Reason)
	}
	return err
}

func (f *openedFile) Skip(after uint64) uint64 {
	if f.sweep == nil {
		return 0
	}
	return f.sweep.Skip(after)
}

func (f *openedFile) Inputs() []string {
	if f.sweep == nil {
		return nil
	}
	return f.sweep.Inputs()
}

func (f *openedFile) Count() (uint64, bool)       { return f.count, f.counted }
func (f *openedFile) Warnings() []string          { return f.warnings }
func (f *openedFile) LastBarrier() schema.Barrier { return max(f.barrier, f.reader.LastBarrier()) }
func (f *openedFile) Close() error                { return errors.Join(f.endSweep(), f.file.Close()) }
