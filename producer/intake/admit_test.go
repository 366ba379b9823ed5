package intake

import (
	"fmt"
	"slices"
	"testing"

	"salvo/schema"

	"github.com/RoaringBitmap/roaring/v2"
)

func TestABarrierStandsEvenIfTheTaskAfterItHasEnded(t *testing.T) {
	ids := []uint32{5, 1, 2, 3, 4}
	lines := []schema.Line{{Text: "a"}, {Text: "b"}, {Text: "c", Barrier: schema.BarrierCheck}, {Text: "d"}, {Text: "e", Barrier: schema.BarrierWait}}
	var got []string
	for _, b := range split(ids, lines, func(id uint32) bool { return id%2 == 1 }, func(i int) *roaring.Bitmap { return roaring.BitmapOf(ids[:i]...) }) {
		switch b.barrier {
		case schema.BarrierCheck:
			got = append(got, "check "+b.earlier.String())
		case schema.BarrierWait:
			got = append(got, "wait")
		}
		for i, id := range b.ids {
			got = append(got, fmt.Sprintf("%d:%s", id, b.lines[i].Text))
		}
	}
	if want := []string{"5:a", "1:b", "check {1,5}", "3:d", "wait"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
