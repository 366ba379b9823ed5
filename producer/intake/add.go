package intake

import (
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/store/jobdir"
	"salvo/producer/selector"
	"salvo/schema"
)

// Add accepts a batch of tasks, and answers once they are on disk. A batch that it has accepted
// before gets the same answer.
func (in *Intake) Add(b schema.Batch) (receipt schema.Receipt, err error) {
	if b.Token == (jobdir.Token{}) {
		return receipt, errors.New("a batch needs a token")
	}
	journal := in.config.Journal
	err = unlessSealed(in.write(func() (err error) {
		if journal.Find(b.Token) > 0 || b.Yield && !in.Selector.HasRoom(selector.Added) {
			return nil
		}
		// An earlier batch with no tasks may have left a barrier for this one.
		if barrier := journal.PendingBarrier(); len(b.Lines) > 0 && barrier > b.Lines[0].Barrier {
			b.Lines = slices.Clone(b.Lines)
			b.Lines[0].Barrier = barrier
		}
		first, err := journal.AppendBatch(&b)
		if err != nil {
			return err
		}
		ids := make([]uint32, len(b.Lines))
		for i := range ids {
			ids[i] = uint32(first) + uint32(i)
		}
		in.Selector.Offer(selector.Added, offerOf(ids, b.Lines, roaring.New(), 0))
		return nil
	}))
	if receipt.First = journal.Find(b.Token); receipt.First > 0 && err == nil {
		err = journal.Sync()
	}
	return receipt, err
}
