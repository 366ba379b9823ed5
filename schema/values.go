package schema

import (
	"fmt"
	"slices"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// codec appends each field that it is shown to data, or if reading takes it from there.
// The first error sticks.
type codec struct {
	data    []byte
	reading bool
	at      int    // where the next field is read
	copied  string // data, of which commands are parts
	err     error

	version int // of the record
	last    previous
}

// previous holds fields of the record's last task or result, to which those of the next refer.
type previous struct {
	assignment, id              uint64
	index, attempt, exit, cores int
	line, start, outputAt       int64
	status                      Status
	host, gpus                  string
}

// The msgpack values that are read and written here without the library, which takes several
// times as long for them. A number up to maxTiny is its own byte.
const (
	maxTiny             = 0x7f
	emptyText           = 0xa0
	falseFlag, trueFlag = 0xc2, 0xc3
)

func encode(sizeHint int, fields func(*codec)) []byte {
	c := &codec{data: make([]byte, 0, sizeHint+32), version: wireVersion}
	number(c, &c.version)
	fields(c)
	return c.data
}

func decode(data []byte, oldest int, fields func(*codec)) error {
	c := &codec{data: data, reading: true, copied: string(data)}
	if number(c, &c.version); c.version < oldest || c.version > wireVersion {
		return ErrVersion
	}
	fields(c)
	return c.err
}

// advance moves on to what follows a field that was read.
func (c *codec) advance(rest []byte, err error) {
	if err != nil {
		c.fail(err)
		return
	}
	c.at = len(c.data) - len(rest)
}

func (c *codec) fail(err error) {
	if c.at = len(c.data); c.err == nil {
		c.err = err
	}
}

// skips moves past the next byte if it is b.
func (c *codec) skips(b byte) bool {
	if c.at < len(c.data) && c.data[c.at] == b {
		c.at++
		return true
	}
	return false
}

type integer interface{ ~int | ~int64 | ~uint64 }

func number[T integer](c *codec, field *T) {
	switch {
	case !c.reading && uint64(*field) <= maxTiny:
		c.data = append(c.data, byte(*field))
	case !c.reading:
		c.data = msgp.AppendInt64(c.data, int64(*field))
	case c.at < len(c.data) && c.data[c.at] <= maxTiny:
		*field = T(c.data[c.at])
		c.at++
	default:
		value, rest, err := msgp.ReadInt64Bytes(c.data[c.at:])
		*field = T(value)
		c.advance(rest, err)
	}
}

// step gives a number as its difference from the one before, which is mostly tiny.
func step[T integer](c *codec, field, last *T) {
	if c.version < 2 {
		*last = 0
	}
	difference := *field - *last
	if number(c, &difference); c.reading {
		*field = *last + difference
	}
	*last = *field
}

func text[T ~string](c *codec, field *T) {
	switch {
	case !c.reading && *field == "":
		c.data = append(c.data, emptyText)
	case !c.reading:
		c.data = msgp.AppendString(c.data, string(*field))
	case c.skips(emptyText):
		*field = ""
	default:
		value, rest, err := msgp.ReadStringZC(c.data[c.at:])
		*field = T(value)
		c.advance(rest, err)
	}
}

// command is text that shares its memory with the others of the record once it is read.
func (c *codec) command(field *string) {
	if !c.reading {
		text(c, field)
		return
	}
	value, rest, err := msgp.ReadStringZC(c.data[c.at:])
	c.advance(rest, err)
	*field = c.copied[c.at-len(value) : c.at]
}

func texts(c *codec, field *[]string) {
	list(c, field, func(item *string, c *codec) { text(c, item) })
}

func list[T any](c *codec, field *[]T, item func(*T, *codec)) {
	size := len(*field)
	if number(c, &size); c.reading {
		if left := len(c.data) - c.at; size < 0 || size > left {
			c.fail(fmt.Errorf("list of %d items in %d bytes", size, left))
			return
		}
		*field = slices.Grow((*field)[:0], size)[:size]
	}
	for i := range *field {
		if c.reading {
			clear((*field)[i : i+1]) // one at a time, so that the item is in the cache as it is filled
		}
		item(&(*field)[i], c)
	}
}

func (c *codec) flag(field *bool) {
	if value := c.some(*field); c.reading {
		*field = value
	}
}

// some guards fields that are mostly zero, and reports whether they are there.
func (c *codec) some(present bool) bool {
	switch {
	case !c.reading && present:
		c.data = append(c.data, trueFlag)
	case !c.reading:
		c.data = append(c.data, falseFlag)
	case c.skips(falseFlag):
		return false
	case c.skips(trueFlag):
		return true
	default:
		c.fail(fmt.Errorf("no flag at byte %d", c.at))
		return false
	}
	return present
}

func (c *codec) bytes(field *[]byte) {
	switch {
	case !c.reading && *field == nil:
		c.data = msgp.AppendNil(c.data)
	case !c.reading:
		c.data = msgp.AppendBytes(c.data, *field)
	case msgp.IsNil(c.data[c.at:]):
		*field = nil
		c.at++
	default:
		value, rest, err := msgp.ReadBytesZC(c.data[c.at:])
		*field = slices.Clone(value)
		c.advance(rest, err)
	}
}

func (c *codec) start(field *time.Time) {
	micros := field.UnixMicro()
	if step(c, &micros, &c.last.start); c.reading {
		*field = time.UnixMicro(micros)
	}
}
