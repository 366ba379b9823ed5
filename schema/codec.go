package schema

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// Assignments and reports are sequences of msgpack values, led by wireVersion.
// They pass for every task, so their fields are listed by hand, once for both
// directions: reflection would cost more than all the rest of a dispatch. For the same reason
// they use a library that works on slices, where other records use one that works on streams.
const wireVersion = 2

// oldestReport is the first version whose reports are still read. A job that was
// killed leaves reports in its store, and a later release may resume it.
const oldestReport = 1

// ErrVersion means that a record comes from a release that encodes it otherwise.
var ErrVersion = errors.New("record of another version of salvo")

// MarshalBinary encodes the assignment.
func (a *Assignment) MarshalBinary() ([]byte, error) { return encode(96*len(a.Tasks), a.fields) }

// UnmarshalBinary decodes an assignment, into the memory of its Tasks.
func (a *Assignment) UnmarshalBinary(data []byte) error { return decode(data, wireVersion, a.fields) }

// MarshalBinary encodes the report.
func (r *Report) MarshalBinary() ([]byte, error) { return encode(128*len(r.Attempts), r.fields) }

// UnmarshalBinary decodes a report, into the memory of its lists.
func (r *Report) UnmarshalBinary(data []byte) error { return decode(data, oldestReport, r.fields) }

func (a *Assignment) fields(c *codec) {
	number(c, &a.ID)
	number(c, &a.Queue)
	list(c, &a.Tasks, (*Task).fields)
}

func (t *Task) fields(c *codec) {
	number(c, &t.ID)
	number(c, &t.Line)
	number(c, &t.Attempt)
	number(c, &t.Cores)
	text(c, &t.Command)
	if !c.some(t.Retry != 0 || t.Replay != 0 || t.Name != "" || t.Labels != nil || t.Memory != 0 || t.GPUs != 0 ||
		t.MaxTime != 0 || t.Retries != 0 || t.Env != nil || t.Shell != "" || t.Dir != "" ||
		t.Parents != nil || t.Needs != nil || t.MaxMemory != 0 || t.Ranks != 0 || t.Priority != Normal || t.Awaited) {
		return
	}
	number(c, &t.Retry)
	number(c, &t.Replay)
	text(c, &t.Name)
	texts(c, &t.Labels)
	number(c, &t.Memory)
	number(c, &t.GPUs)
	number(c, &t.MaxTime)
	number(c, &t.Retries)
	texts(c, &t.Env)
	text(c, &t.Shell)
	text(c, &t.Dir)
	list(c, &t.Parents, (*Parent).fields)
	list(c, &t.Needs, (*Need).fields)
	number(c, &t.MaxMemory)
	number(c, &t.Ranks)
	number(c, &t.Priority)
	c.flag(&t.Awaited)
}

func (p *Parent) fields(c *codec) {
	text(c, &p.Pattern)
	c.flag(&p.AnyEnd)
}

func (n *Need) fields(c *codec) {
	text(c, &n.Name)
	number(c, &n.Amount)
}

func (r *Report) fields(c *codec) {
	list(c, &r.Attempts, (*Attempt).fields)
	list(c, &r.Returned, (*Ref).fields)
	list(c, &r.Redelivered, func(id *uint64, c *codec) { number(c, id) })
	text(c, &r.Gone)
	c.flag(&r.Crashed)
	if c.version >= 2 {
		text(c, &r.Worker)
		number(c, &r.Failed)
	}
}

func (r *Ref) fields(c *codec) {
	number(c, &r.Assignment)
	number(c, &r.Index)
}

func (o *Attempt) fields(c *codec) {
	o.Ref.fields(c)
	o.Result.fields(c)
	c.bytes(&o.Output)
}

func (r *Result) fields(c *codec) {
	number(c, &r.ID)
	number(c, &r.Line)
	number(c, &r.Attempt)
	repeated(c, &r.Status, &c.lastStatus)
	number(c, &r.Exit)
	repeated(c, &r.Host, &c.lastHost)
	c.time(&r.Start)
	number(c, &r.Elapsed)
	number(c, &r.UserCPU)
	number(c, &r.SystemCPU)
	number(c, &r.MaxRSS)
	number(c, &r.Cores)
	text(c, &r.Command)
	text(c, &r.Output)
	c.flag(&r.Final)
	number(c, &r.OutputAt)
	number(c, &r.StdoutBytes)
	if c.version >= 2 {
		repeated(c, &r.GPUs, &c.lastGPUs)
		number(c, &r.StdoutSum)
		number(c, &r.StderrSum)
	}
	if !c.some(r.Name != "" || r.Signal != "" || r.Labels != nil || r.Reason != "" || r.Retry != 0 ||
		r.Replay != 0 || r.Memory != 0 || r.StderrBytes != 0 || r.DroppedBytes != 0) {
		return
	}
	text(c, &r.Name)
	text(c, &r.Signal)
	texts(c, &r.Labels)
	text(c, &r.Reason)
	number(c, &r.Retry)
	number(c, &r.Replay)
	number(c, &r.Memory)
	number(c, &r.StderrBytes)
	number(c, &r.DroppedBytes)
}

// codec appends each field that it is shown to data, or if reading takes it from there.
// The first error sticks.
type codec struct {
	data    []byte
	reading bool
	err     error

	version    int // of the record
	lastStatus Status
	lastHost   string
	lastGPUs   string
}

func encode(sizeHint int, fields func(*codec)) ([]byte, error) {
	c := &codec{data: make([]byte, 0, sizeHint+32), version: wireVersion}
	number(c, &c.version)
	fields(c)
	return c.data, nil
}

func decode(data []byte, oldest int, fields func(*codec)) error {
	c := &codec{data: data, reading: true}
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
	c.data = c.data[len(c.data)-len(rest):]
}

func (c *codec) fail(err error) {
	if c.data = nil; c.err == nil {
		c.err = err
	}
}

func number[T ~int | ~int64 | ~uint64](c *codec, field *T) {
	if !c.reading {
		c.data = msgp.AppendInt64(c.data, int64(*field))
		return
	}
	value, rest, err := msgp.ReadInt64Bytes(c.data)
	*field = T(value)
	c.advance(rest, err)
}

func text[T ~string](c *codec, field *T) {
	if !c.reading {
		c.data = msgp.AppendString(c.data, string(*field))
		return
	}
	value, rest, err := msgp.ReadStringZC(c.data)
	*field = T(value)
	c.advance(rest, err)
}

func texts(c *codec, field *[]string) {
	list(c, field, func(item *string, c *codec) { text(c, item) })
}

// repeated spells a field out only where it differs from the one before.
func repeated[T ~string](c *codec, field, last *T) {
	if c.some(*field != *last) {
		text(c, field)
		*last = *field
	} else if c.reading {
		*field = *last
	}
}

func list[T any](c *codec, field *[]T, item func(*T, *codec)) {
	size := len(*field)
	if number(c, &size); c.reading {
		if size < 0 || size > len(c.data) {
			c.fail(fmt.Errorf("list of %d items in %d bytes", size, len(c.data)))
			return
		}
		*field = slices.Grow((*field)[:0], size)[:size]
		clear(*field)
	}
	for i := range *field {
		item(&(*field)[i], c)
	}
}

func (c *codec) flag(field *bool) {
	if !c.reading {
		c.data = msgp.AppendBool(c.data, *field)
		return
	}
	value, rest, err := msgp.ReadBoolBytes(c.data)
	*field = value
	c.advance(rest, err)
}

// some guards fields that are mostly zero, and reports whether they are there.
func (c *codec) some(present bool) bool {
	c.flag(&present)
	return present
}

func (c *codec) bytes(field *[]byte) {
	switch {
	case !c.reading && *field == nil:
		c.data = msgp.AppendNil(c.data)
	case !c.reading:
		c.data = msgp.AppendBytes(c.data, *field)
	case msgp.IsNil(c.data):
		*field = nil
		c.advance(msgp.ReadNilBytes(c.data))
	default:
		value, rest, err := msgp.ReadBytesZC(c.data)
		*field = slices.Clone(value)
		c.advance(rest, err)
	}
}

func (c *codec) time(field *time.Time) {
	micros := field.UnixMicro()
	if number(c, &micros); c.reading {
		*field = time.UnixMicro(micros)
	}
}
