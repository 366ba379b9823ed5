package tally

import (
	"cmp"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/schema"
)

// Cause is what the tasks of a failure group have in common.
type Cause struct {
	Status  schema.Status
	Exit    int // schema.NoExit for none
	Signal  string
	Pattern string // the message, with N for numbers and PATH for paths
	Mixed   bool   // the group holds all causes of this status that have none of their own
}

// Example is a failed task, with long text cut short.
type Example struct {
	ID      uint64
	Line    int64
	Name    string
	Status  schema.Status
	Exit    int
	Signal  string
	Host    string
	Command string
	Message string // as the function Message gives it
}

// Group describes the tasks that are still failed for one cause.
type Group struct {
	Cause
	Key   string // for schema.Filter's Causes
	Tasks uint64
	// Examples has at least one member. If all that the tally remembered have
	// been mended, it has one of which only the id and the cause are known.
	Examples []Example
	Longest  time.Duration // of the attempts that failed so
	Memory   int64         // the most that one of them asked for
	PeakRSS  int64         // and the most that one used
	Alike    bool          // all have the message of the examples, word for word
}

// Groups returns the failure groups, largest first. Those of skipped tasks come after their causes.
func (t *Tally) Groups() []Group {
	var groups []Group
	var lowest map[int]uint32
	for place, g := range t.state.Groups {
		if g.counted == 0 {
			continue
		}
		examples := slices.DeleteFunc(slices.Clone(g.Examples), func(e Example) bool { return t.inScope(uint32(e.ID)) == 0 })
		alike := !g.Varies && !g.Mixed && len(examples) > 0
		if len(examples) == 0 {
			if lowest == nil {
				lowest = t.lowestMembers()
			}
			examples = []Example{{ID: uint64(lowest[place]), Status: g.Status, Exit: g.Exit, Signal: g.Signal, Message: g.Pattern}}
		}
		groups = append(groups, Group{
			Cause: g.Cause, Key: g.key(), Tasks: g.counted, Examples: examples,
			Longest: duration(g.LongestMs), Memory: g.Memory, PeakRSS: g.PeakRSS, Alike: alike,
		})
	}
	rank := map[schema.Status]int{schema.Skipped: 1}
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(rank[a.Status]-rank[b.Status], cmp.Compare(b.Tasks, a.Tasks), cmp.Compare(a.Examples[0].ID, b.Examples[0].ID))
	})
	return groups
}

func (t *Tally) lowestMembers() map[int]uint32 {
	lowest := map[int]uint32{}
	t.state.Causes.partition(t.FailedIDs(), func(place int, ids *roaring.Bitmap) { lowest[place] = ids.Minimum() })
	return lowest
}
