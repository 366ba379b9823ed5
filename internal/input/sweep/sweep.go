package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"math/bits"
	"slices"
	"strings"

	"salvo/internal/input/taskfile"
	"salvo/schema"
)

const (
	maxTasks = math.MaxUint32
	// batchBytes ends a batch early, however long its commands are.
	batchBytes = 64 << 10
)

var errTooMany = fmt.Errorf("the sweep has more than %d tasks, the most for one job; split it", uint64(maxTasks))

// Sweep is a taskfile.Source for the product of some lists of values, the last
// varying fastest. Each Line.Text is a task line.
type Sweep struct {
	files    files
	template *template
	sources  []*source
	warnings warnings
	stream   *valueCursor // the first source, if it may keep Read waiting
	inner    uint64       // tasks for each record of the first source
	byLine   bool         // tasks are numbered by the lines of the only file
	fileLine int64        // the line of a task file that the sweep is, and the number of each task; or 0

	cursors []cursor
	records []record // the current one of each source
	values  []string // their values, side by side
	done    uint64
	err     error
	text    []byte
	ends    []int
}

// Open checks the template and opens the sources. Files are relative to dir.
func Open(spec Spec, dir string, stdin io.Reader) (*Sweep, error) {
	s := &Sweep{files: files{dir: dir, stdin: stdin}, byLine: spec.soleFile() != ""}
	if err := s.open(spec); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Sweep) open(spec Spec) error {
	if len(spec.template()) == 0 {
		return errors.New("no command follows --; try: -- gzip {} ::: a b")
	}
	if files := spec.files(); len(files)-len(slices.DeleteFunc(files, isStdin)) > 1 {
		return errors.New("only one source can read stdin")
	}
	if err := s.openLists(spec); err != nil {
		return err
	}
	var fields fields
	for _, source := range s.sources {
		fields.count += source.width
	}
	var err error
	if spec.Table != "" {
		err = s.compileWithTable(spec, fields)
	} else {
		s.template, err = compile(spec.template(), fields)
	}
	if err == nil && s.fileLine != 0 && s.template.appended {
		err = errors.New("the line is a sweep, but has no placeholder; write {} or {column} where a value goes")
	}
	if err == nil {
		err = s.screenValues(spec)
	}
	if err == nil {
		err = s.measure()
	}
	if err != nil {
		return err
	}
	if s.warnOfOverwrites(); s.template.hint != "" && s.fileLine == 0 { // a task file's reader has told
		s.warnings.addf("template: %s", s.template.hint)
	}
	s.cursors, s.records = make([]cursor, len(s.sources)), make([]record, len(s.sources))
	return nil
}

// compileWithTable opens the table, whose header the template needs. lists
// describes the values that come before the table's.
func (s *Sweep) compileWithTable(spec Spec, lists fields) error {
	table, err := openTable(&s.files, spec, &s.warnings)
	if err != nil {
		return err
	}
	if s.template, err = compile(spec.template(), fields{count: lists.count + len(table.columns), table: table.name, columns: table.columns}); err != nil {
		return err
	}
	if !spec.Header && !slices.ContainsFunc(s.template.placeholders, func(p *placeholder) bool { return p.named }) {
		if err := table.checkHeader(); err != nil {
			return err
		}
	}
	rows, err := table.rows(s.usedFrom(lists.count))
	s.sources = append(s.sources, rows)
	return err
}

// usedFrom tells which columns of a source the template uses, given the index of
// the source's first value.
func (s *Sweep) usedFrom(first int) func(column int) bool {
	return func(column int) bool { return s.template.uses(first + column) }
}

// screenValues takes the files of jobs out of each source, and warns of values
// that look like accidents.
func (s *Sweep) screenValues(spec Spec) error {
	jobs, first := &jobFiles{dir: s.files.dir, warnings: &s.warnings}, 0
	for i, source := range s.sources {
		used := s.usedFrom(first)
		if first += source.width; i == 0 && spec.Array != "" {
			continue
		}
		if err := jobs.filter(source, used, i == 0 && s.stream != nil); err != nil {
			return err
		}
		source.warnOfValues(&s.warnings, used)
	}
	return nil
}

// openLists opens every source but the table, in the order of their numbers.
func (s *Sweep) openLists(spec Spec) error {
	if spec.Array != "" {
		array, err := arraySource(spec.Array)
		if err != nil {
			return err
		}
		s.sources = append(s.sources, array)
	}
	groups, err := spec.groups()
	if err != nil {
		return err
	}
	for i, g := range groups {
		onePass := len(s.sources) == 0 && (i+1 == len(groups) || !groups[i+1].linked)
		next, err := s.openGroup(g, spec.Null, onePass)
		if err == nil && g.linked {
			last := len(s.sources) - 1
			next, err = link(s.sources[last], next)
			s.sources = s.sources[:last]
		}
		if err != nil {
			return err
		}
		s.sources = append(s.sources, next)
	}
	return nil
}

func (s *Sweep) openGroup(g group, null, onePass bool) (*source, error) {
	if g.file == "" {
		return listSource(g.values)
	}
	c, err := s.files.read(g.file, onePass)
	if err != nil {
		return nil, err
	}
	if c.stream != nil {
		s.stream = newValueCursor(c.name, c.stream, null)
		return c.source(1, func() cursor { return s.stream })
	}
	if !null {
		if err := c.findLineEnds(); err != nil {
			return nil, err
		}
	}
	list, err := c.source(1, func() cursor { return newValueCursor(c.name, c.withLineFeeds(c.reader()), null) })
	if !null {
		list.suspect = suspectLine
	}
	return list, err
}

// measure sizes the product. A stream or a large file that stands alone is left
// uncounted, so that its first task starts at once.
func (s *Sweep) measure() error {
	s.inner = 1
	for i, source := range s.sources {
		if i == 0 && (s.stream != nil || len(s.sources) == 1) {
			continue
		}
		if err := source.measure(); err != nil {
			return err
		}
		if i > 0 {
			s.inner = product(s.inner, source.count)
		}
	}
	if n, known := s.Count(); n > maxTasks || !known && s.inner > maxTasks {
		return errTooMany
	}
	return nil
}

// product stops growing just past maxTasks.
func product(a, b uint64) uint64 {
	if over, n := bits.Mul64(a, b); over == 0 && n <= maxTasks {
		return n
	}
	return maxTasks + 1
}

// Count returns the number of tasks. It is not known for a stream, or for a
// large file that is the only source.
func (s *Sweep) Count() (n uint64, known bool) {
	return product(s.sources[0].count, s.inner), s.sources[0].counted
}

// Skip implements Opened.
func (s *Sweep) Skip(after uint64) uint64 {
	total, known := s.Count()
	if !known || s.done < after || s.done >= total || s.err != nil {
		return 0
	}
	s.err = io.EOF
	return total - s.done
}

// Close closes the sweep's files, but not stdin.
func (s *Sweep) Close() error { return s.files.close() }

// Read implements taskfile.Source.
func (s *Sweep) Read(batch []schema.Line) (int, error) {
	s.text, s.ends = s.text[:0], s.ends[:0]
	for n := 0; n < len(batch) && len(s.text) < batchBytes && s.err == nil; n = len(s.ends) {
		if n > 0 && s.stream != nil && s.done%s.inner == 0 && !s.stream.ready() {
			break
		}
		if s.err = s.advance(); s.err == nil {
			batch[n] = s.expand()
			s.ends = append(s.ends, len(s.text))
		} else if errors.Is(s.err, errSkipped) {
			s.err = nil
		}
	}
	if len(s.ends) == 0 {
		return 0, s.err
	}
	text, start := string(s.text), 0
	for i, end := range s.ends {
		batch[i].Text, start = text[start:end], end
	}
	return len(s.ends), nil
}

// advance moves to the next point of the product, as an odometer does.
func (s *Sweep) advance() (err error) {
	if s.inner == 0 {
		return io.EOF
	}
	restart := 0
	if s.done > 0 {
		for restart = len(s.sources); ; restart-- {
			if s.records[restart-1], err = s.cursors[restart-1].next(); err == nil {
				break
			} else if restart == 1 || !errors.Is(err, io.EOF) {
				return err
			}
		}
	}
	for i := restart; i < len(s.sources); i++ {
		s.cursors[i] = s.sources[i].start() // a stream goes on where it was
		if s.records[i], err = s.cursors[i].next(); i > 0 && errors.Is(err, io.EOF) {
			return fmt.Errorf("%s was emptied while it was being read", s.sources[i].name)
		} else if err != nil {
			return err
		}
	}
	if s.done++; s.done > maxTasks {
		return errTooMany
	}
	return nil
}

// expand appends the current task's text to s.text, and returns the rest of its Line.
func (s *Sweep) expand() schema.Line {
	line := schema.Line{Number: cmp.Or(s.fileLine, int64(s.done))}
	if s.byLine {
		line.Number = s.records[0].line
	}
	s.values = s.values[:0]
	for i, r := range s.records {
		s.values = append(s.values, r.values...)
		if r.fault != "" && line.Fault == "" {
			if line.Fault = r.fault; !s.byLine && s.sources[i].name != "" {
				line.Fault = fmt.Sprintf("%s:%d: %s", s.sources[i].name, r.line, r.fault)
			}
		}
	}
	start := len(s.text)
	if line.Fault == "" {
		if s.text, line.Fault = s.template.expand(s.text, s.values, s.done); s.fileLine != 0 {
			line.Fault = s.locateFault(line.Fault, s.text[start:])
		}
	}
	switch {
	case line.Fault != "":
		// A comment, so that the text can never be run. The name holds up what depends on the task.
		s.text = append(s.appendName(s.text[:start]), "# no command for"...)
		for _, value := range s.values[:min(len(s.values), 100)] {
			s.text = fmt.Appendf(s.text, " %.200q", value)
		}
	case len(s.text)-start > taskfile.MaxLine:
		line = taskfile.Overlong(line.Number, s.text[start:])
		s.text = append(s.text[:start], line.Text...)
	}
	return line
}

// appendName appends the current task's name= and a blank, if it has one.
func (s *Sweep) appendName(buf []byte) []byte {
	if s.template.name == nil {
		return buf
	}
	var values []string
	for i, r := range s.records { // a faulty row may have any number of cells, of any size
		for column := range s.sources[i].width {
			if values = append(values, ""); column < len(r.values) {
				values[len(values)-1] = fmt.Sprintf("%.200s", strings.ReplaceAll(r.values[column], "\x00", ""))
			}
		}
	}
	buf, _ = s.template.name.expand(buf, values, s.done) // no guard stands in a name
	return append(buf, ' ')
}

// LastBarrier implements Opened. A sweep has no barriers.
func (*Sweep) LastBarrier() schema.Barrier { return schema.NoBarrier }
