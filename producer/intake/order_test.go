package intake

import (
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/go-cmp/cmp"

	"salvo/internal/store/jobdir"
	"salvo/producer/selector"
	"salvo/schema"
)

func TestAnOfferKeepsEveryBarrierAndTheNewLinesOfKnownTasks(t *testing.T) {
	ids := []uint32{7, 1, 2, 3, 4, 5, 6}
	lines := []schema.Line{
		{Number: 1}, {Number: 2}, {Number: 3, Barrier: schema.BarrierCheck}, {Number: 4}, {Number: 9}, {Number: 10, Barrier: schema.BarrierWait}, {Number: 11},
	}
	offer := offerOf(ids, lines, roaring.BitmapOf(1, 2, 5, 6), 6)
	want := []selector.Run{
		{First: 7, Last: 7}, {First: 1, Last: 1}, {First: 2, Last: 3, Barrier: schema.BarrierCheck, Line: 3}, {First: 4, Last: 4, Line: 9},
		{First: 5, Last: 6, Barrier: schema.BarrierWait},
	}
	if diff := cmp.Diff(want, offer.Runs); diff != "" || offer.IDs.String() != "{3,4,7}" {
		t.Errorf("%v are due; -want +got:\n%s", offer.IDs, diff)
	}
}

func TestTheJournalGivesStagesFirstAndThenTheBarriersAmongDueTasks(t *testing.T) {
	stages := []jobdir.Stage{{IDs: roaring.BitmapOf(1, 4)}, {Barrier: schema.BarrierCheck, IDs: roaring.BitmapOf(2, 3)}}
	barriers := &jobdir.Barriers{All: *roaring.BitmapOf(2, 5, 7, 9, 12), Checks: *roaring.BitmapOf(9)}
	want := []selector.Run{
		{First: 1, Last: 1}, {First: 4, Last: 4}, {First: 2, Last: 3, Barrier: schema.BarrierCheck},
		{First: 1, Last: 6}, {First: 7, Last: 8, Barrier: schema.BarrierWait}, {First: 9, Last: 10, Barrier: schema.BarrierCheck},
	}
	if diff := cmp.Diff(want, journalOrder(roaring.BitmapOf(3, 4, 6, 10), stages, barriers)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
