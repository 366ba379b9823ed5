package sweep

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"salvo/internal/input/taskfile"
	"salvo/schema"
)

// This file makes a sweep of a task file's line, whose options give the sources:
//
//	sweep-table=samples.csv name=align.{sample} ./align {sample}

const sweepOptions = "sweep-array, sweep-values, sweep-lines, sweep-table, sweep-header and sweep-batch"

// openLine opens the sweep that a line is. Its files are relative to dir.
func openLine(line schema.Line, dir string) (*Sweep, error) {
	spec, err := specOf(line.Text)
	if err != nil {
		return nil, err
	}
	for _, name := range spec.files() {
		// Each is opened for the preview too, and again to count and to resume.
		if !(Input{File: name}).Repeatable(dir) {
			return nil, fmt.Errorf("%s is no regular file, which a sweep in a task file needs; save its values in one", label(name))
		}
		if _, err := os.Stat(resolve(dir, name)); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("there is no %s; a sweep's files are found from the folder where salvo is typed, and read without waiting for any task", label(name))
		}
	}
	s := &Sweep{files: files{dir: dir}, fileLine: line.Number}
	if err := s.open(spec); err != nil {
		s.Close()
		return nil, err
	}
	if n, known := s.Count(); known && n == 0 {
		s.warnings.addf("the sweep makes no task, since a source of it has no values")
	}
	return s, nil
}

// specOf returns the sweep of a line. Its template is one word, and so all shell code.
func specOf(text string) (Spec, error) {
	sources, template := taskfile.CutSweep(text)
	spec := Spec{Args: []string{template}}
	for _, option := range sources {
		if err := spec.addSource(option); err != nil {
			return spec, fmt.Errorf("%s: %w", option.Key, err)
		}
	}
	switch {
	case template == "" || IsSeparator(template):
		return spec, errors.New("no command")
	case (spec.Header || spec.NoHeader) && spec.Table == "":
		return spec, errors.New("sweep-header= needs a sweep-table=")
	case spec.Batch != "" && len(sources) == 1:
		return spec, errors.New("sweep-batch= needs a source of values, such as sweep-lines=")
	}
	return spec, nil
}

// errOrder keeps {1} and {2} from meaning other sources than they seem to.
var errOrder = errors.New("write the sources in the order in which their values are numbered: one sweep-array=, any sweep-values= and sweep-lines=, one sweep-table=")

func (s *Spec) addSource(option taskfile.Option) error {
	values, err := option.Values()
	if err != nil {
		return err
	}
	value := values[0]
	switch key := strings.TrimPrefix(option.Key, "sweep-"); {
	case !slices.Contains([]string{"array", "values", "lines", "table", "header", "batch"}, key):
		return errors.New("no such option; there are " + sweepOptions)
	case value == "":
		return errors.New("no value follows the =")
	case key == "batch":
		s.Batch, err = ParseBatch(value)
		return err
	case key == "header":
		if s.Header, s.NoHeader = strings.EqualFold(value, "yes"), strings.EqualFold(value, "no"); !s.Header && !s.NoHeader {
			return fmt.Errorf("%.40q is not yes or no", value)
		}
	case s.Table != "", key == "array" && (s.Array != "" || len(s.Args) > 1):
		return errOrder
	case key == "array":
		s.Array = value
	case key == "values":
		return s.addValues(option)
	case option.Typed()[0] == '~':
		return errors.New("~ is not expanded in an option; write the path in full")
	case key == "table":
		s.Table = value
	case IsSeparator(value):
		return fmt.Errorf("write ./%s for a file of that name", value)
	default:
		s.Args = append(s.Args, "::::", value)
	}
	return nil
}

func (s *Spec) addValues(option taskfile.Option) error {
	values, err := option.Items()
	switch typed := option.Typed(); {
	case err != nil:
		return err
	case slices.Contains(strings.Split(typed, ","), "") && !strings.ContainsAny(typed, `'"`):
		return errors.New("a value is empty; write a list as a,b with no blanks, and '' for an empty value")
	case strings.ContainsAny(typed, "*{") && !strings.ContainsAny(typed, `'"\`):
		return fmt.Errorf("%.40q is not expanded in an option; save the values in a file for sweep-lines=, or put them in quotes to mean that text", typed)
	case slices.ContainsFunc(values, IsSeparator):
		return errors.New("::: cannot be a value here; use sweep-lines=")
	}
	s.Args = append(append(s.Args, ":::"), values...)
	return nil
}

// locateFault returns why the current task of a line's sweep is invalid, or "". All its tasks
// have one line number, so the reason says which rows made this one.
func (s *Sweep) locateFault(fault string, text []byte) string {
	if fault == "" && s.template.fallible && len(text) <= taskfile.MaxLine {
		if err := taskfile.CheckValues(string(text)); err != nil {
			fault = err.Error()
		}
	}
	for i := len(s.records) - 1; i >= 0 && fault != "" && s.batch.size == 0; i-- {
		if name := s.sources[i].name; name != "" {
			fault = fmt.Sprintf("%s:%d: %s", name, s.records[i].line, fault)
		}
	}
	return fault
}

// Uses is what the sweeps of an input use.
type Uses struct {
	Sweeps bool     // it is a sweep, or has one
	Values bool     // more than the numbers of an array
	Files  []string // the first few tables and lists of a task file's lines
}

// maxUsedFiles bounds Uses.Files.
const maxUsedFiles = 100

// Uses looks through an input for sweeps. It finds none in a task file that is missing, or
// that can be read only once.
func (in Input) Uses(dir string) (uses Uses) {
	if in.Sweep != nil {
		return Uses{Sweeps: true, Values: !in.Sweep.OnlyCounts()}
	} else if !in.Repeatable(dir) {
		return uses
	}
	file, info, err := openFile(dir, in.File)
	if err != nil {
		return uses
	}
	defer file.Close()
	whole := content{file: file, size: info.Size()}
	if !mayHoldSweep(whole.text()) || whole.findLineEnds() != nil {
		return uses
	}
	reader := taskfile.NewReader(whole.withLineFeeds(whole.reader()))
	for batch := make([]schema.Line, 256); err == nil; {
		var n int
		n, err = reader.Read(batch)
		for _, line := range batch[:n] {
			if taskfile.IsSweep(line) {
				spec, _ := specOf(line.Text) // Open reports it
				uses.add(spec)
			}
		}
	}
	return uses
}

func (u *Uses) add(spec Spec) {
	u.Sweeps, u.Values = true, u.Values || !spec.OnlyCounts()
	for _, name := range spec.files() {
		if len(u.Files) < maxUsedFiles && !slices.Contains(u.Files, name) {
			u.Files = append(u.Files, strings.Clone(name))
		}
	}
}

// mayHoldSweep is taskfile.MayHoldSweep for a long text, which is far quicker than cutting it into lines.
func mayHoldSweep(text io.Reader) bool {
	const size, overlap = 32 << 10, len("sweep-")
	for r := bufio.NewReaderSize(text, size); ; {
		chunk, err := r.Peek(size)
		if found := taskfile.MayHoldSweep(string(chunk)); found || err != nil {
			return found
		}
		_, _ = r.Discard(size - overlap) // they were peeked at
	}
}
