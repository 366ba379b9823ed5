package graph

import (
	"errors"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
)

// Below returns the tasks that depend on any of those given, directly or not, by a name or by a
// barrier. It leaves out the given ones.
func Below(job Job, order Order, tasks *roaring.Bitmap) (*roaring.Bitmap, error) {
	if tasks.IsEmpty() {
		return roaring.New(), nil
	}
	return below(job, order, tasks, func(*Task) uint32 { return 0 })
}

// Outdated returns the tasks that have other ancestors after an edit of the input than before it:
// one is new or gone, or has moved up from below them. It leaves out the tasks that are new.
func Outdated(job Job, before, after Order) (*roaring.Bitmap, error) {
	var former places
	gone, fresh := roaring.New(), roaring.New()
	err := Order{Input: before.Input}.eachPage(func(page []Task) (err error) {
		for i := 0; i < len(page) && err == nil; i++ {
			_, err = former.add(&page[i])
			gone.Add(page[i].ID)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	moved, last := false, uint32(0)
	_ = Order{Input: after.Input}.eachPage(func(page []Task) error {
		for i := range page {
			if place := former.place(&page[i]); place == 0 {
				fresh.Add(page[i].ID)
			} else {
				gone.Remove(page[i].ID)
				moved, last = moved || place < last, place
			}
		}
		return nil
	})
	orphans, err := Below(job, before, gone)
	if err != nil {
		return nil, err
	}
	changed := roaring.Or(fresh, orphans)
	var rest *roaring.Bitmap
	if moved {
		rest, err = below(job, after, changed, former.place)
	} else {
		rest, err = Below(job, after, changed)
	}
	if err != nil {
		return nil, err
	}
	return roaring.Or(orphans, rest), nil
}

// below gives each task an age: the highest of all if it has changed or depends on one that has, and
// otherwise what ageOf says. It returns the tasks that have a parent of a higher age than their own.
func below(job Job, order Order, changed *roaring.Bitmap, ageOf func(*Task) uint32) (found *roaring.Bitmap, err error) {
	l := newLookup()
	defer func() { err = errors.Join(err, l.index.Close()) }()
	found = roaring.New()
	var highest, aboveBarrier uint32 // ages so far
	var added bool
	visit := func(t *Task) error {
		if t.Added && !added {
			added, aboveBarrier = true, 0 // a barrier in the input holds no added task
		}
		if t.Barrier {
			aboveBarrier = highest
		}
		age := ageOf(t)
		if changed.Contains(t.ID) {
			age = math.MaxUint32
		}
		outdated := aboveBarrier > age
		for i := 0; i < len(t.Parents) && !outdated && highest > age; i++ {
			few, many, err := l.find(t.Parents[i])
			if err != nil {
				return err
			}
			outdated = many != nil && many.most > age || len(few) > 0 && slices.Max(few) > age
		}
		if outdated {
			found.Add(t.ID)
			age = math.MaxUint32
		}
		if highest = max(highest, age); age == 0 || t.Name == "" {
			return nil
		}
		return l.add(t.Name, age)
	}
	err = order.eachPage(func(page []Task) error {
		matters := func(t Task) bool { return ageOf(&t) > 0 || changed.Contains(t.ID) }
		if highest == 0 && !slices.ContainsFunc(page, matters) {
			return nil
		}
		err := job.Fill(page)
		for i := 0; i < len(page) && err == nil; i++ {
			err = visit(&page[i])
		}
		return err
	})
	found.RunOptimize()
	return found, err
}
