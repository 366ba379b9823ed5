package tasklog

import (
	"hash/crc32"
	"io"
	"os"
)

// tailSize is the most that a Mark's quick check reads: a few rows.
const tailSize = 1024

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Mark identifies the start of a log, up to a row boundary. The zero Mark is
// that of no bytes.
type Mark struct {
	Offset    int64
	Rows      uint64
	Checksum  uint32 // CRC-32C of all before Offset
	OutputEnd int64  // how much of the pack these rows refer to

	TailSize     int
	TailChecksum uint32 // of the TailSize bytes before Offset
}

// extend moves m past data.
func (m *Mark) extend(data []byte) {
	tail := data[max(0, len(data)-tailSize):]
	m.Offset += int64(len(data))
	m.Checksum = crc32.Update(m.Checksum, castagnoli, data)
	m.TailSize, m.TailChecksum = len(tail), crc32.Checksum(tail, castagnoli)
}

// Plausible reports whether the log still has the same last rows before m. It
// takes one small read, and misses damage further back.
func (m Mark) Plausible(logPath string) bool { return holdsFor(logPath, m.endsIn) }

func (m Mark) endsIn(log io.ReaderAt) bool {
	return hasChecksum(log, m.Offset-int64(m.TailSize), int64(m.TailSize), m.TailChecksum)
}

// Intact reports whether every byte of the log before m is unchanged, and the
// pack is long enough for those rows.
func (m Mark) Intact(logPath, packPath string) bool {
	pack, err := os.Stat(packPath)
	return err == nil && pack.Size() >= m.OutputEnd &&
		holdsFor(logPath, func(log io.ReaderAt) bool { return hasChecksum(log, 0, m.Offset, m.Checksum) })
}

func holdsFor(path string, test func(io.ReaderAt) bool) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return test(file)
}

func hasChecksum(file io.ReaderAt, at, size int64, want uint32) bool {
	sum := crc32.New(castagnoli)
	n, err := io.CopyBuffer(sum, io.NewSectionReader(file, at, size), make([]byte, min(size+1, readSize)))
	return err == nil && n == size && sum.Sum32() == want
}

// tailMark returns a Mark at offset that is good only for checks of its tail.
func tailMark(log io.ReaderAt, offset int64) (Mark, error) {
	tail := make([]byte, min(offset, tailSize))
	m := Mark{Offset: offset - int64(len(tail))}
	_, err := log.ReadAt(tail, m.Offset)
	m.extend(tail)
	return m, err
}
