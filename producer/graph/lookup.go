package graph

import (
	"math"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/input/names"
	"salvo/schema"
)

const (
	// A pattern that selects more than fewTasks has a group. Up to maxGroups of those are kept up
	// to date, so that a million tasks which depend on the same million cost two million steps.
	fewTasks  = 16
	maxGroups = 1 << 14
)

// group is the many tasks that one pattern selects, each as the number that lookup.add was given.
type group struct {
	schema.Parent
	members     roaring.Bitmap // a Gate takes out those that no longer hold anyone up
	least, most uint32         // of all that ever were members

	// These are a Gate's.
	waiting roaring.Bitmap // the places of the tasks that wait for members
	watched uint32         // the id of the member whose end it has asked to hear of
}

func (g *group) add(number uint32) {
	g.members.Add(number)
	g.least, g.most = min(g.least, number), max(g.most, number)
}

// ends is the text with which every name that a pattern selects begins, and ends.
type ends struct{ head, tail string }

func endsOf(pattern string) ends {
	first := strings.IndexAny(pattern, `*?[\`)
	if first < 0 {
		return ends{head: pattern}
	}
	return ends{pattern[:first], pattern[strings.LastIndexAny(pattern, `*?[]\`)+1:]}
}

// lookup finds the tasks that a pattern selects.
type lookup struct {
	index   *names.Index
	groups  map[schema.Parent]*group
	byEnds  map[ends][]*group
	lengths [][2]int // of the heads and tails in byEnds, each pair once
	found   []uint32
}

func newLookup() *lookup {
	return &lookup{index: names.New(), groups: map[schema.Parent]*group{}, byEnds: map[ends][]*group{}}
}

func (l *lookup) add(name string, number uint32) error {
	for _, n := range l.lengths {
		if n[0]+n[1] > len(name) {
			continue
		}
		for _, g := range l.byEnds[ends{name[:n[0]], name[len(name)-n[1]:]}] {
			if names.Matches(g.Pattern, name) {
				g.add(number)
			}
		}
	}
	return l.index.Add(name, uint64(number))
}

// find returns the numbers of a few tasks, which are valid until the next call, or else a group.
func (l *lookup) find(parent schema.Parent) (few []uint32, many *group, err error) {
	if many = l.groups[parent]; many != nil {
		return nil, many, nil
	}
	l.found = l.found[:0]
	err = l.index.Match(parent.Pattern, func(number uint64) bool {
		if many == nil && len(l.found) < fewTasks {
			l.found = append(l.found, uint32(number))
			return true
		} else if many == nil {
			many = l.newGroup(parent)
		}
		many.add(uint32(number))
		return true
	})
	if many == nil {
		return l.found, nil, err
	}
	for _, number := range l.found {
		many.add(number)
	}
	return nil, many, err
}

func (l *lookup) newGroup(parent schema.Parent) *group {
	if len(l.groups) == maxGroups {
		l.forgetGroups()
	}
	parent.Pattern = strings.Clone(parent.Pattern)
	g, key := &group{Parent: parent, least: math.MaxUint32}, endsOf(parent.Pattern)
	l.groups[parent], l.byEnds[key] = g, append(l.byEnds[key], g)
	if n := [2]int{len(key.head), len(key.tail)}; !slices.Contains(l.lengths, n) {
		l.lengths = append(l.lengths, n)
	}
	return g
}

// forgetGroups stops keeping the groups up to date. Each still serves the tasks that wait for it,
// since their parents are among its members.
func (l *lookup) forgetGroups() {
	clear(l.groups)
	clear(l.byEnds)
	l.lengths = nil
}
