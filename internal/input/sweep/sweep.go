package sweep

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/bits"
	"slices"
)

const (
	maxTasks = math.MaxUint32
	// readBytes ends a Read early, however long its commands are.
	readBytes = 64 << 10
)

var errTooMany = fmt.Errorf("the sweep has more than %d tasks, the most for one job; split it", uint64(maxTasks))

// Sweep is a taskfile.Source for the product of some lists of values, the last
// varying fastest. Each Line.Text is a task line.
type Sweep struct {
	files      files
	template   *template
	sources    []*source
	warnings   warnings
	stream     *valueCursor // the first source, if it may keep Read waiting
	inner      uint64       // tasks for each record of the first source
	byLine     bool         // tasks are numbered by the lines of the only file
	fileLine   int64        // the line of a task file that the sweep is, and the number of each task; or 0
	width      int          // values in a point of the product
	parameters parameters
	batch      batch

	cursors []cursor
	records []record // the current one of each source
	values  []string // their values, side by side; or those of the current batch
	done    uint64   // points
	err     error
	text    []byte
	ends    []lineEnds
}

// lineEnds says where the two parts of a Line end in a Sweep's text.
type lineEnds struct{ text, parameters int }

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
	s.batch = batch{size: spec.batchSize(), auto: spec.Batch == AutoBatch}
	fields := fields{batch: s.batch.size}
	for _, source := range s.sources {
		fields.count += source.width
	}
	var err error
	if spec.Table != "" {
		err = s.compileWithTable(spec, &fields)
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
	s.width, s.parameters = fields.count, newParameters(s.template, fields.count, fields.columns)
	if s.batch.size > 0 {
		s.warnOfUnusedValues()
	}
	if s.warnOfOverwrites(); s.template.hint != "" && s.fileLine == 0 { // a task file's reader has told
		s.warnings.addf("template: %s", s.template.hint)
	}
	s.cursors, s.records = make([]cursor, len(s.sources)), make([]record, len(s.sources))
	return nil
}

// compileWithTable opens the table, whose header the template needs, and adds
// its columns to f.
func (s *Sweep) compileWithTable(spec Spec, f *fields) error {
	table, err := openTable(&s.files, spec, &s.warnings)
	if err != nil {
		return err
	}
	first := f.count
	f.count, f.table, f.columns = first+len(table.columns), table.name, table.columns
	if s.template, err = compile(spec.template(), *f); err != nil {
		return err
	}
	if !spec.Header && !slices.ContainsFunc(s.template.placeholders, func(p *placeholder) bool { return p.named }) {
		if err := table.checkHeader(); err != nil {
			return err
		}
	}
	rows, err := table.rows(s.usedFrom(first))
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
	if n, known := s.points(); n > maxTasks || !known && s.inner > maxTasks {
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

// Count returns the number of tasks. It is not known for a stream, for a large
// file that is the only source, or for batches that fill their lines.
func (s *Sweep) Count() (n uint64, known bool) {
	n, known = s.points()
	if size := uint64(s.batch.size); size > 0 {
		return (n + size - 1) / size, known && !s.batch.auto
	}
	return n, known
}

// points returns the size of the product.
func (s *Sweep) points() (n uint64, known bool) {
	return product(s.sources[0].count, s.inner), s.sources[0].counted
}

// Skip implements Opened.
func (s *Sweep) Skip(after uint64) uint64 {
	total, known := s.Count()
	if !known || s.made() < after || s.made() >= total || s.err != nil {
		return 0
	}
	s.err = io.EOF
	return total - s.made()
}

// made returns how many tasks there have been, with the current one.
func (s *Sweep) made() uint64 {
	if s.batch.size > 0 {
		return s.batch.made
	}
	return s.done
}

// Close closes the sweep's files, but not stdin.
func (s *Sweep) Close() error { return s.files.close() }
