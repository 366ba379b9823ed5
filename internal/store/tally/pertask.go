package tally

import (
	"math/bits"

	"github.com/RoaringBitmap/roaring/v2"
)

// perTask holds a small number for every task. Element d is the set of the tasks
// whose number has bit d set. So zeros take no memory, long runs of one value
// next to none, and the worst case is one bit a task for each element.
type perTask []*roaring.Bitmap

func (n perTask) get(id uint32) int {
	value := 0
	for digit, ids := range n {
		if ids.Contains(id) {
			value |= 1 << digit
		}
	}
	return value
}

// change sets the number of a task, whose number so far is old.
func (n *perTask) change(id uint32, old, value int) {
	for differ := uint(old ^ value); differ != 0; differ &= differ - 1 {
		digit := bits.TrailingZeros(differ)
		for len(*n) <= digit {
			*n = append(*n, roaring.New())
		}
		if value>>digit&1 == 1 {
			(*n)[digit].Add(id)
		} else {
			(*n)[digit].Remove(id)
		}
	}
}

// partition calls fn with each number that occurs among ids, and the ids that
// have it. fn must not change them.
func (n perTask) partition(ids *roaring.Bitmap, fn func(value int, ids *roaring.Bitmap)) {
	if ids.IsEmpty() {
		return
	}
	if len(n) == 0 {
		fn(0, ids)
		return
	}
	top := len(n) - 1
	n[:top].partition(roaring.AndNot(ids, n[top]), fn)
	n[:top].partition(roaring.And(ids, n[top]), func(value int, ids *roaring.Bitmap) { fn(value|1<<top, ids) })
}
