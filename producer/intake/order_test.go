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

func TestTheKnownTasksOfOneLineAreOneRun(t *testing.T) {
	lines := []schema.Line{{Number: 2}, {Number: 2}, {Number: 2}, {Number: 3}, {Number: 3}, {Number: 4}, {Number: 5}}
	want := []selector.Run{{First: 1, Last: 3, Line: 2, OneLine: true}, {First: 4, Last: 5, Line: 3, OneLine: true}, {First: 6, Last: 7, Line: 4}}
	if diff := cmp.Diff(want, offerOf([]uint32{1, 2, 3, 4, 5, 6, 7}, lines, roaring.New(), 7).Runs); diff != "" {
		t.Error(diff)
	}
}

func TestTheJournalGivesTheStoredOrderFirstAndThenItsOwnBarriers(t *testing.T) {
	var stored schema.Order
	for _, s := range []schema.Stretch{{First: 4, Last: 4}, {First: 1, Last: 1, Barrier: schema.BarrierCheck}, {First: 2, Last: 3}} {
		stored = stored.Append(s)
	}
	barriers := &jobdir.Barriers{All: *roaring.BitmapOf(2, 5, 7, 9, 12), Checks: *roaring.BitmapOf(7, 9)}
	want := []selector.Run{
		{First: 4, Last: 4}, {First: 3, Last: 3, Barrier: schema.BarrierCheck}, // the barrier outlives the tasks after it
		{First: 5, Last: 6, Barrier: schema.BarrierWait},
		{First: 7, Last: 8, Barrier: schema.BarrierWait}, // a check with no task left after it was passed before
		{First: 9, Last: 10, Barrier: schema.BarrierCheck},
	}
	order := arrange(roaring.Flip(roaring.New(), 3, 11), stored, barriers)
	if diff := cmp.Diff(want, runsOf(order, roaring.BitmapOf(3, 10))); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
