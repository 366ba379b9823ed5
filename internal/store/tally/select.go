package tally

import (
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/schema"
)

// ErrUnknownCause means that a key names no failure group of the job.
var ErrUnknownCause = errors.New("no failure group has the key")

// Candidates returns a new set of the tasks whose last row f may select, less
// removed ones. If exact, f selects them all, and no row need be read to tell.
func (t *Tally) Candidates(f schema.Filter) (ids *roaring.Bitmap, exact bool, err error) {
	if ids, err = t.CauseIDs(f.Causes); err != nil {
		return nil, false, err
	}
	switch {
	case len(f.Causes) > 0:
	case f.Failed:
		ids = t.state.Failed.Clone()
	default:
		ids = roaring.Or(t.state.Final, t.state.Open)
	}
	ids.AndNot(t.scope.Removed)
	if len(f.IDs) > 0 {
		ids.And(RangeIDs(f.IDs))
	}
	exact = len(f.Labels)+len(f.Hosts)+len(f.Names) == 0
	if len(f.Statuses) == 0 {
		return ids, exact, nil
	}
	matching := t.members(t.state.Failed, func(g *group) bool { return slices.Contains(f.Statuses, g.Status) })
	if slices.Contains(f.Statuses, schema.Success) {
		matching.Or(roaring.AndNot(t.state.Final, t.state.Failed))
	}
	matching.Or(t.state.Open) // the status of a row that is not final is not kept
	ids.And(matching)
	return ids, exact && !ids.Intersects(t.state.Open), nil
}

// CauseIDs returns a new set of the tasks in the failure groups with these keys.
func (t *Tally) CauseIDs(keys []string) (*roaring.Bitmap, error) {
	if len(keys) == 0 {
		return roaring.New(), nil
	}
	for _, key := range keys {
		if !slices.ContainsFunc(t.state.Groups, func(g *group) bool { return g.key() == key }) {
			return nil, fmt.Errorf("%w %q; salvo status lists the groups", ErrUnknownCause, key)
		}
	}
	return t.members(t.FailedIDs(), func(g *group) bool { return slices.Contains(keys, g.key()) }), nil
}

// members returns those of the failed tasks in among whose group is wanted.
func (t *Tally) members(among *roaring.Bitmap, wanted func(*group) bool) *roaring.Bitmap {
	members := roaring.New()
	t.state.Causes.partition(among, func(place int, ids *roaring.Bitmap) {
		if wanted(t.state.Groups[place]) {
			members.Or(ids)
		}
	})
	return members
}

// RangeIDs returns the set of the ids in ranges.
func RangeIDs(ranges []schema.Range) *roaring.Bitmap {
	ids := roaring.New()
	for _, r := range ranges {
		ids.AddRange(r.First, min(r.Last, roaring.MaxUint32)+1)
	}
	return ids
}
