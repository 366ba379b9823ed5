package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"salvo/internal/input/taskfile"
	"salvo/schema"
)

// Read implements taskfile.Source.
func (s *Sweep) Read(lines []schema.Line) (int, error) {
	s.text, s.ends = s.text[:0], s.ends[:0]
	n := 0
	for n < len(lines) && len(s.text) < readBytes && s.err == nil {
		if n > 0 && s.stream != nil && s.done%s.inner == 0 && !s.stream.ready() {
			break
		}
		var complete bool
		if s.batch.size > 0 {
			complete, s.err = s.gather()
		} else {
			s.err = s.advance()
			complete = s.err == nil
		}
		if complete {
			lines[n] = s.expand()
			n++
		} else if errors.Is(s.err, errSkipped) {
			s.err = nil
		}
	}
	if n == 0 {
		return 0, s.err
	}
	text, start := string(s.text), 0
	for i, end := range s.ends {
		lines[i].Text, lines[i].Parameters, start = text[start:end.text], schema.Parameters(text[end.text:end.parameters]), end.parameters
	}
	return n, nil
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

// point sets s.values to those of the current point, and returns the start of a Line for it.
func (s *Sweep) point() schema.Line {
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
	return line
}

// expand appends the current task's text and parameters to s.text, and returns the rest of its Line.
func (s *Sweep) expand() (line schema.Line) {
	if s.batch.size > 0 {
		line = s.takeBatch()
	} else {
		line = s.point()
	}
	start := len(s.text)
	if line.Fault == "" {
		if s.batch.size > 0 {
			s.text, line.Fault = s.template.expandBatch(s.text, s.values, s.width, s.made(), false)
		} else {
			s.text, line.Fault = s.template.expand(s.text, s.values, s.done)
		}
		if s.fileLine != 0 {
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
	end := len(s.text)
	if line.Fault == "" {
		s.text = s.parameters.append(s.text, s.values, s.width)
	}
	s.ends = append(s.ends, lineEnds{end, len(s.text)})
	return line
}

// appendName appends the current task's name= and a blank, if it has one.
func (s *Sweep) appendName(buf []byte) []byte {
	if s.template.name == nil {
		return buf
	}
	var values []string
	add := func(value string) {
		values = append(values, fmt.Sprintf("%.200s", strings.ReplaceAll(value, "\x00", "")))
	}
	for i, r := range s.records { // a faulty row may have any number of cells, of any size
		for _, value := range append(slices.Clip(r.values), make([]string, s.sources[i].width)...)[:s.sources[i].width] {
			add(value)
		}
	}
	if s.batch.size > 0 { // whose name can only pick values, and may pick one that it lacks
		values = nil
		for _, value := range append(slices.Clip(s.values), make([]string, max(s.batch.size-len(s.values), 0))...) {
			add(value)
		}
		s.template.name.batch = values
	}
	buf, _ = s.template.name.expand(buf, values, s.made()) // no guard stands in a name
	return append(buf, ' ')
}

// LastBarrier implements Opened. A sweep has no barriers.
func (*Sweep) LastBarrier() schema.Barrier { return schema.NoBarrier }
