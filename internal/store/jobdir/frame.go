package jobdir

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"salvo/schema"
)

// A frame of the journal is, in little-endian order: the CRC-32C of the rest
// (4 bytes), the size of the body (4), the first id (4), the count of tasks
// (4), the Token (16), and the body. That holds for each task, as varints and
// bytes: line number, barrier, size of text, size of fault, text, fault. With
// hasParameters added to the barrier, the parameters stand in the place of the fault. A
// frame with no tasks holds one byte: a barrier for the next task that is added.
const (
	headerSize = 32
	maxBody    = 64 << 20

	hasParameters = 0x10
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errFrame   = errors.New("bad frame")
)

// Token names one batch of added tasks, so that sending it twice adds it once.
// It is zero for tasks of the job's own input.
type Token [16]byte

// Frame is a batch of tasks with consecutive ids.
type Frame struct {
	First uint64
	Count int
	Token Token
	body  []byte
}

// Added reports whether the tasks came from add, not from the job's input.
func (f *Frame) Added() bool { return f.Token != Token{} }

// End is the id after the frame's last.
func (f *Frame) End() uint64 { return f.First + uint64(f.Count) }

// Lines appends the frame's tasks to lines. They stay valid; the frame does
// only until its reader's next.
func (f *Frame) Lines(lines []schema.Line) []schema.Line {
	text, rest := string(f.body), f.body
	lines = slices.Grow(lines, f.Count)
	var r record
	for range f.Count {
		rest = r.read(rest)
		end := len(text) - len(rest)
		content := text[end-len(r.content) : end]
		lines = append(lines, r.line(content))
	}
	return lines
}

// mentionsParents reports whether text holds depends-on, in any letter case. It spares other jobs a parse of each line.
func mentionsParents(text []byte) bool {
	const before, key = len("depends"), "depends-on"
	for at := before; at < len(text); at++ {
		next := bytes.IndexByte(text[at:], '-')
		if at += next; next < 0 || at-before+len(key) > len(text) {
			break
		} else if text[at-1]|0x20 == 's' && bytes.EqualFold(text[at-before:][:len(key)], []byte(key)) {
			return true
		}
	}
	return false
}

// record is one task as a frame holds it.
type record struct {
	number   int64
	barrier  schema.Barrier
	swept    bool // it has parameters, and so no fault
	textSize int
	content  []byte // its text, and then one of those
}

// line returns the task, given a copy of its content.
func (r *record) line(content string) schema.Line {
	line := schema.Line{Number: r.number, Barrier: r.barrier, Text: content[:r.textSize]}
	if r.swept {
		line.Parameters = schema.Parameters(content[r.textSize:])
	} else {
		line.Fault = content[r.textSize:]
	}
	return line
}

// read takes the record at the start of body, and returns the rest.
func (r *record) read(body []byte) []byte {
	var numbers [4]int
	at := 0
	for n := range numbers {
		value, size := uint64(body[at]), 1
		if value >= 0x80 {
			value, size = binary.Uvarint(body[at:])
		}
		numbers[n], at = int(value), at+size
	}
	end := at + numbers[2] + numbers[3]
	r.number, r.barrier, r.textSize, r.content = int64(numbers[0]), schema.Barrier(numbers[1]&^hasParameters), numbers[2], body[at:end]
	r.swept = numbers[1]&hasParameters != 0
	return body[end:]
}

func appendFrame(buf []byte, first uint64, token Token, lines []schema.Line, barrier schema.Barrier) []byte {
	buf = append(append(buf, make([]byte, headerSize-len(token))...), token[:]...)
	if len(lines) == 0 {
		buf = append(buf, byte(barrier))
	}
	for i := range lines {
		line := &lines[i]
		if barrier = max(barrier, line.Barrier); i > 0 {
			barrier = line.Barrier
		}
		flags, rest := int(barrier), line.Fault
		if rest == "" && line.Parameters != "" {
			flags, rest = flags|hasParameters, string(line.Parameters)
		}
		for _, n := range [...]int{int(line.Number), flags, len(line.Text), len(rest)} {
			buf = binary.AppendUvarint(buf, uint64(n))
		}
		buf = append(append(buf, line.Text...), rest...)
	}
	binary.LittleEndian.PutUint32(buf[4:], uint32(len(buf)-headerSize))
	binary.LittleEndian.PutUint32(buf[8:], uint32(first))
	binary.LittleEndian.PutUint32(buf[12:], uint32(len(lines)))
	binary.LittleEndian.PutUint32(buf, crc32.Checksum(buf[4:], castagnoli))
	return buf
}

func bodySize(header []byte) int { return int(binary.LittleEndian.Uint32(header[4:])) }

func parseFrame(data []byte) (Frame, error) {
	if binary.LittleEndian.Uint32(data) != crc32.Checksum(data[4:], castagnoli) {
		return Frame{}, errFrame
	}
	return Frame{
		First: uint64(binary.LittleEndian.Uint32(data[8:])),
		Count: int(binary.LittleEndian.Uint32(data[12:])),
		Token: Token(data[16:headerSize]),
		body:  data[headerSize:],
	}, nil
}
