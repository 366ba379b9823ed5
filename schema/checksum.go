package schema

import "hash/crc32"

// Checksum is the CRC-32 of one stream of output, the one that gzip and zlib
// use. The zero value means that there is none: the stream is empty, or its row
// is of format 1.
type Checksum uint64

// hasValue tells a CRC that happens to be 0 from no checksum.
const hasValue = 1 << 32

// ChecksumOf returns the Checksum that holds a CRC.
func ChecksumOf(crc uint32) Checksum { return hasValue | Checksum(crc) }

// CRC returns the CRC that c holds.
func (c Checksum) CRC() uint32 { return uint32(c) }

// Extend returns the checksum of the stream with data appended.
func (c Checksum) Extend(data []byte) Checksum {
	if len(data) == 0 {
		return c
	}
	return ChecksumOf(crc32.Update(c.CRC(), crc32.IEEETable, data))
}

// SumOutput adds to r's checksums the piece of its output that starts at the
// offset at, counting stdout and then stderr. StdoutBytes must be set, and the
// pieces must come in order.
func (r *Result) SumOutput(at int64, piece []byte) {
	stdout := min(max(r.StdoutBytes-at, 0), int64(len(piece)))
	r.StdoutSum, r.StderrSum = r.StdoutSum.Extend(piece[:stdout]), r.StderrSum.Extend(piece[stdout:])
}
