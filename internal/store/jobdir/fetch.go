package jobdir

import (
	"fmt"
	"slices"

	"salvo/schema"
)

// fetchBytes is about how much text one Fetch returns.
const fetchBytes = 1 << 20

// Fetcher reads a journal's tasks by id. It is fastest when the ids rise from one call to the
// next. It is not safe for concurrent use.
type Fetcher struct {
	reader *Reader
	frame  Frame
	next   uint64 // the id of the record that rest starts with
	rest   []byte // of the frame's body

	found   []record
	content []byte // theirs, since a frame's memory is used again
}

// Fetcher returns a new Fetcher.
func (j *Journal) Fetcher() *Fetcher { return &Fetcher{reader: j.Reader()} }

// Fetch appends to lines the tasks with these ids, or just the first few if their text is long.
// They share memory only with one another, so that a few tasks do not keep a whole frame alive.
func (f *Fetcher) Fetch(lines []schema.Line, ids []uint32) ([]schema.Line, error) {
	f.found, f.content = f.found[:0], f.content[:0]
	var r record
	for i := 0; i < len(ids) && len(f.content) < fetchBytes; i++ {
		id := uint64(ids[i])
		if id < f.next || id >= f.frame.End() {
			if err := f.seek(id); err != nil {
				return nil, fmt.Errorf("read task %d from the journal: %w", id, err)
			}
		}
		rest := f.rest
		for ; f.next <= id; f.next++ {
			rest = r.read(rest)
		}
		f.rest, f.content = rest, append(f.content, r.content...)
		f.found = append(f.found, r)
	}
	content, start := string(f.content), len(lines)
	lines = slices.Grow(lines, len(f.found))[:start+len(f.found)]
	for i := range f.found {
		size := len(f.found[i].content)
		lines[start+i], content = f.found[i].line(content[:size]), content[size:]
	}
	return lines, nil
}

// Line returns one task.
func (f *Fetcher) Line(id uint64) (schema.Line, error) {
	var room [1]schema.Line
	_, err := f.Fetch(room[:0], []uint32{uint32(id)})
	return room[0], err
}

// seek goes to the start of the frame that holds id.
func (f *Fetcher) seek(id uint64) (err error) {
	if id < f.frame.First || id >= f.frame.End() {
		if at := f.reader.journal.placeOf(id); id < f.frame.First || at > f.reader.at || f.frame.First == 0 {
			f.reader.moveTo(at)
		}
		for f.frame = (Frame{}); id >= f.frame.End() && err == nil; {
			f.frame, err = f.reader.Next()
		}
	}
	f.next, f.rest = f.frame.First, f.frame.body
	return err
}
