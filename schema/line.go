package schema

import "github.com/vmihailenco/msgpack/v5"

// Barrier says what a task waits for before it may start.
type Barrier uint8

// The barriers, from weakest to strongest.
const (
	NoBarrier    Barrier = iota
	BarrierWait          // every earlier task has ended
	BarrierCheck         // every earlier task has succeeded
)

// Line is one task as its source gives it.
type Line struct {
	Number int64 // where the line starts, from 1

	// Text is the line without its end or the blanks around it, continuations
	// joined. It identifies the task when its source is edited. It holds a
	// newline only where bash would keep one, after a backslash in single
	// quotes. It shares memory with its neighbours: clone it to keep it long.
	Text string

	Barrier Barrier // what stands just before the task
	Fault   string  // why the source already knows that the task is invalid

	Parameters Parameters // empty unless a sweep made it and it has no Fault; no part of its identity
}

// EncodeMsgpack writes the line as an array, since field names would double a batch.
func (l Line) EncodeMsgpack(enc *msgpack.Encoder) error {
	if err := enc.EncodeArrayLen(5); err != nil {
		return err
	}
	return enc.EncodeMulti(l.Number, l.Text, l.Barrier, l.Fault, string(l.Parameters))
}

// DecodeMsgpack reads what EncodeMsgpack wrote.
func (l *Line) DecodeMsgpack(dec *msgpack.Decoder) error {
	if _, err := dec.DecodeArrayLen(); err != nil {
		return err
	}
	return dec.DecodeMulti(&l.Number, &l.Text, (*uint8)(&l.Barrier), &l.Fault, (*string)(&l.Parameters))
}
