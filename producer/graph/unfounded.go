package graph

import (
	"errors"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/schema"
)

// Unfounded returns the tasks whose result rests on a row that the log has lost: those that ran though
// a parent has not ended, and those that were skipped though no parent has failed.
func Unfounded(job Job, order Order) (found *roaring.Bitmap, err error) {
	pending, failed := newLookup(), newLookup()
	defer func() { err = errors.Join(err, pending.index.Close(), failed.index.Close()) }()
	found = roaring.New()
	var anyPending, barred, added bool
	visit := func(t *Task) error {
		if t.Added && !added {
			added, barred = true, false // a barrier in the input holds no added task
		}
		barred = barred || t.Barrier && anyPending
		status := job.Status(t.ID)
		if status != "" && status != schema.Invalid && status != schema.Cancelled {
			waits, hindered, err := standing(t, pending, failed)
			if err != nil {
				return err
			} else if barred || waits && (status != schema.Skipped || !hindered) {
				found.Add(t.ID)
			}
		}
		switch anyPending = anyPending || status == ""; {
		case t.Name == "" || status == schema.Success:
			return nil
		case status == "":
			return pending.add(t.Name, 1)
		}
		return failed.add(t.Name, 1)
	}
	err = order.eachPage(func(page []Task) error {
		err := job.Fill(page)
		for i := 0; i < len(page) && err == nil; i++ {
			err = visit(&page[i])
		}
		return err
	})
	return found, err
}

// standing reports whether a task has a parent in pending, and one in failed that had to succeed.
func standing(t *Task, pending, failed *lookup) (waits, hindered bool, err error) {
	for _, parent := range t.Parents {
		few, many, err := pending.find(parent)
		if err != nil {
			return false, false, err
		}
		waits = waits || len(few) > 0 || many != nil
		if few, many, err = failed.find(parent); err != nil {
			return false, false, err
		}
		hindered = hindered || !parent.AnyEnd && (len(few) > 0 || many != nil)
	}
	return waits, hindered, nil
}
