package schema

import (
	"encoding/binary"
	"iter"

	"github.com/RoaringBitmap/roaring/v2"
)

// Order lists tasks as their source has them, with the barriers between them. It takes a few
// bytes for each Stretch, and two orders can be joined with append. Its bytes are part of the
// job directory's format: for each Stretch a varint of First, and one of its length and barrier.
type Order []byte

// Stretch is tasks whose ids follow one another.
type Stretch struct {
	First, Last uint32
	Barrier     Barrier // stands before it
}

// Append returns the order with one more stretch at its end.
func (o Order) Append(s Stretch) Order {
	return binary.AppendUvarint(binary.AppendUvarint(o, uint64(s.First)), uint64(s.Last-s.First)<<2|uint64(s.Barrier))
}

// Cut returns the first stretch of an order that is not empty, and the rest.
func (o Order) Cut() (Stretch, Order) {
	first, n := binary.Uvarint(o)
	rest, m := binary.Uvarint(o[max(n, 0):])
	if n <= 0 || m <= 0 { // it is damaged; no task has the id 0
		return Stretch{}, nil
	}
	return Stretch{First: uint32(first), Last: uint32(first + rest>>2), Barrier: Barrier(rest & 3)}, o[n+m:]
}

// Stretches goes through the order.
func (o Order) Stretches() iter.Seq[Stretch] {
	return func(yield func(Stretch) bool) {
		for rest := o; len(rest) > 0; {
			var s Stretch
			if s, rest = rest.Cut(); !yield(s) {
				return
			}
		}
	}
}

// IDs returns a new set of the order's tasks.
func (o Order) IDs() *roaring.Bitmap {
	ids := roaring.New()
	for s := range o.Stretches() {
		ids.AddRange(uint64(s.First), uint64(s.Last)+1)
	}
	return ids
}
