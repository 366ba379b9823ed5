package sweep

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// record is one step of a source: a value, or a row of a table.
type record struct {
	values []string // valid until the cursor moves
	line   int64    // in the source's file
	fault  string
}

// cursor is one pass over a source.
type cursor interface {
	next() (record, error) // io.EOF at the end
}

// source is one factor of a sweep's product.
type source struct {
	name    string // of its file, for messages
	width   int    // values in a record
	count   uint64
	counted bool
	start   func() cursor // a stream has only one pass

	held bool // its records are in memory

	// suspect says why a value may not be what its author meant, or is "". It is
	// nil for a source that is exact, or that cannot be read twice.
	suspect func(value string) string
}

// measure counts the records, if they are not counted yet.
func (s *source) measure() error {
	if s.counted {
		return nil
	}
	s.counted = true
	return s.each(func(record) { s.count++ })
}

// load moves the records into memory, where another pass costs nothing.
func (s *source) load() error {
	var records []record
	err := s.each(func(r record) {
		r.values = slices.Clone(r.values)
		records = append(records, r)
	})
	s.hold(records)
	return err
}

func (s *source) hold(records []record) {
	s.count, s.counted, s.held = uint64(len(records)), true, true
	s.start = func() cursor { return &listCursor{records} }
}

func (s *source) each(visit func(record)) error {
	for c := s.start(); ; {
		r, err := c.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		visit(r)
	}
}

// listSource returns the values after :::.
func listSource(values []string) (*source, error) {
	// The last line of a file may lack its line end.
	if len(values) > 1 && allAre(values[:max(len(values)-1, 2)], func(value string) bool { return strings.HasSuffix(value, "\r") }) {
		return nil, fmt.Errorf("the values after ::: end with a carriage return, as %.40q does; give a Windows file as :::: FILE, not as $(cat FILE)", values[0])
	}
	records := make([]record, len(values))
	for i, value := range values {
		records[i].values = values[i : i+1]
		if strings.Contains(value, "\x00") {
			records[i].fault = "the value holds a NUL byte"
		}
	}
	s := &source{width: 1}
	s.hold(records)
	return s, nil
}

type listCursor struct{ rest []record }

func (c *listCursor) next() (record, error) {
	if len(c.rest) == 0 {
		return record{}, io.EOF
	}
	r := c.rest[0]
	c.rest = c.rest[1:]
	return r, nil
}

// link joins two sources of one length into one, which steps through both.
func link(a, b *source) (*source, error) {
	if err := errors.Join(a.measure(), b.measure()); err != nil {
		return nil, err
	}
	if a.count != b.count {
		return nil, fmt.Errorf("lists joined by + must have the same length, but these have %d and %d values", a.count, b.count)
	}
	start := func() cursor { return &linkCursor{a: a.start(), b: b.start()} }
	return &source{width: a.width + b.width, count: a.count, counted: true, start: start}, nil
}

type linkCursor struct {
	a, b   cursor
	values []string
}

func (c *linkCursor) next() (record, error) {
	a, err := c.a.next()
	if err != nil {
		return a, err
	}
	b, err := c.b.next()
	if a.fault != "" {
		b.fault = a.fault
	}
	c.values = append(append(c.values[:0], a.values...), b.values...)
	return record{values: c.values, fault: b.fault}, err
}
