package schema_test

import (
	"slices"
	"testing"

	"salvo/schema"
)

func TestOutputHasTheSameChecksumsHoweverItIsCut(t *testing.T) {
	const digits, crc = "123456789", 0xcbf43926 // the check value of CRC-32
	for _, want := range []schema.Result{
		{StdoutBytes: 9, StdoutSum: schema.ChecksumOf(crc)},
		{StderrBytes: 9, StderrSum: schema.ChecksumOf(crc)},
		{StdoutBytes: 9, StdoutSum: schema.ChecksumOf(crc), StderrBytes: 9, StderrSum: schema.ChecksumOf(crc)},
	} {
		output := []byte(digits + digits)[:want.StdoutBytes+want.StderrBytes]
		for size := 1; size <= len(output); size++ {
			got, at := schema.Result{StdoutBytes: want.StdoutBytes}, 0
			for piece := range slices.Chunk(output, size) {
				got.SumOutput(int64(at), piece)
				at += len(piece)
			}
			if got.StdoutSum != want.StdoutSum || got.StderrSum != want.StderrSum {
				t.Errorf("pieces of %d: got %x and %x, want %x and %x", size, got.StdoutSum, got.StderrSum, want.StdoutSum, want.StderrSum)
			}
		}
	}
}
