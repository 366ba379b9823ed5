package intake

import (
	"errors"
	"io"

	"salvo/internal/store/jobdir"
	"salvo/schema"
)

// pageBytes is about how much text a cursor loads at a time.
const pageBytes = 128 << 10

// cursor walks the input's tasks in the journal. It loads the next page while its
// caller uses this one, and needs no closing.
type cursor struct {
	reader *jobdir.Reader
	page   *page
	at     int
	next   chan *page
}

type page struct {
	lines []schema.Line
	ids   []uint32
	err   error // what comes after them
}

func (k *known) cursor() *cursor { return &cursor{reader: k.journal.Reader(), page: &page{}} }

func (c *cursor) load(p *page) {
	p.lines, p.ids = p.lines[:0], p.ids[:0]
	for size := 0; size < pageBytes; {
		var frame jobdir.Frame
		if frame, p.err = c.reader.Next(); p.err != nil {
			break
		}
		if frame.Added() {
			continue
		}
		p.lines = frame.Lines(p.lines)
		size += frame.Count + textSize(p.lines[len(p.ids):])
		for id := frame.First; id < frame.End(); id++ {
			p.ids = append(p.ids, uint32(id))
		}
	}
	c.next <- p
}

// peek returns the next task, which is valid until the peek after a skip.
func (c *cursor) peek() (*schema.Line, error) {
	for c.at == len(c.page.lines) {
		if errors.Is(c.page.err, io.EOF) {
			return nil, errors.New("the journal ends early")
		} else if c.page.err != nil {
			return nil, c.page.err
		}
		if c.next == nil {
			c.next = make(chan *page, 1)
			c.load(&page{})
		}
		used := c.page
		if c.page, c.at = <-c.next, 0; c.page.err == nil {
			go c.load(used)
		}
	}
	return &c.page.lines[c.at], nil
}

// id returns that of the task that peek gave.
func (c *cursor) id() uint32 { return c.page.ids[c.at] }

func (c *cursor) skip() { c.at++ }

func textSize(lines []schema.Line) (size int) {
	for i := range lines {
		size += len(lines[i].Text)
	}
	return size
}
