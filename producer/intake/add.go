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
		if receipt = journal.Receipt(b.Token); receipt.First > 0 || b.Yield && !in.Selector.HasRoom(selector.Added) {
			return nil
		}
		// An earlier batch with no tasks may have left a barrier for this one.
		barrier := journal.PendingBarrier()
		if receipt, err = journal.Accept(&b); err != nil {
			return err
		}
		if len(b.Lines) > 0 && barrier > b.Lines[0].Barrier {
			b.Lines = slices.Clone(b.Lines)
			b.Lines[0].Barrier = barrier
		}
		in.takeUp(receipt.Earlier)
		ids := schema.Receipt{First: receipt.First}.AppendIDs(nil, len(b.Lines))
		in.offerLines(selector.Added, ids, b.Lines, 0)
		return nil
	}))
	if receipt.First == 0 { // a job that is ending still answers for what it has
		receipt.First = journal.Find(b.Token)
	}
	if receipt.First > 0 && err == nil {
		err = journal.Sync()
	}
	return receipt, err
}

// takeUp offers those of the tasks that a replay had left for a later start. A replayed task has
// added them again, and may be waiting for them.
func (in *Intake) takeUp(tasks []uint32) {
	if len(tasks) == 0 {
		return
	}
	ids := roaring.BitmapOf(tasks...)
	in.update(func() {
		ids.And(in.aside)
		in.aside.AndNot(ids)
	})
	if !ids.IsEmpty() {
		in.Selector.TakeUp(selector.Added, ids)
	}
}
