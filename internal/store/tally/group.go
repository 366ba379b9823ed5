package tally

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"

	"salvo/internal/units"
	"salvo/schema"
)

const (
	// maxCauses bounds the groups that have a cause of their own. Further causes
	// share one mixed group for each status, so that a task's place, its index in
	// state.Groups, takes six bits.
	maxCauses   = 56
	maxExamples = 8
	maxMessage  = 300
)

// group is a set of failed tasks with one cause. Its members are the tasks of
// state.Failed that have its place in state.Causes.
type group struct {
	Cause
	Identity  string    // the cause as one string
	Tasks     uint64    // all members, also removed and reopened ones
	Examples  []Example // sorted by id; those with the lowest ids, unless some have since left the group
	Joined    uint64    // the count of rows when it last gained a member
	LongestMs int64
	Memory    int64 // the largest request
	PeakRSS   int64
	Varies    bool // members have had different messages

	counted uint64 // the Tasks that are in scope
}

// causeIndex finds the place of a group by its identity.
type causeIndex struct {
	places   map[string]int
	specific int // places that are not for a mixed group
	buf      []byte
}

func (t *Tally) indexCauses() {
	t.causes.places = map[string]int{}
	for place, g := range t.state.Groups {
		t.causes.places[g.Identity] = place
		if !g.Mixed {
			t.causes.specific++
		}
	}
}

func (t *Tally) joinGroup(r *schema.Result) {
	id, text := uint32(r.ID), Message(r)
	place := t.placeFor(r, text)
	t.state.Causes.change(id, 0, place)
	g := t.state.Groups[place]
	g.Varies = g.Tasks > 0 && (g.Varies || len(g.Examples) == 0 || g.Examples[0].Message != text)
	g.Tasks++
	g.counted += t.inScope(id)
	g.Joined = t.state.Rows
	g.LongestMs, g.Memory = max(g.LongestMs, units.Milliseconds(r.Elapsed)), max(g.Memory, r.Memory)
	g.PeakRSS = max(g.PeakRSS, r.MaxRSS)
	if g.wants(r.ID) {
		g.addExample(Example{
			ID: r.ID, Line: r.Line, Name: clip(r.Name), Status: r.Status, Exit: r.Exit, Signal: clip(r.Signal),
			Host: clip(r.Host), Command: clip(r.Command), Message: clip(text),
		})
	}
}

func (t *Tally) leaveGroup(id uint32) {
	place := t.state.Causes.get(id)
	t.state.Causes.change(id, place, 0)
	g := t.state.Groups[place]
	g.Tasks--
	g.counted -= t.inScope(id)
	g.Examples = slices.DeleteFunc(g.Examples, func(e Example) bool { return e.ID == uint64(id) })
	if g.Tasks == 0 {
		g.LongestMs, g.Memory, g.PeakRSS = 0, 0, 0
	}
}

func (g *group) wants(id uint64) bool {
	return len(g.Examples) < maxExamples || id < g.Examples[maxExamples-1].ID
}

func (g *group) addExample(e Example) {
	i, _ := slices.BinarySearchFunc(g.Examples, e.ID, func(e Example, id uint64) int { return cmp.Compare(e.ID, id) })
	g.Examples = slices.Insert(g.Examples[:min(len(g.Examples), maxExamples-1)], i, e)
}

// placeFor returns the place of the group that a failed row belongs to.
func (t *Tally) placeFor(r *schema.Result, text string) int {
	cause := Cause{Status: r.Status, Exit: schema.NoExit}
	if r.Status == schema.Failure { // Salvo ended the others, so their exit and signal are no cause
		cause.Exit, cause.Signal = r.Exit, r.Signal
	}
	buf := append(append(t.causes.buf[:0], cause.Status...), ' ')
	buf = append(strconv.AppendInt(buf, int64(cause.Exit), 10), cause.Signal...)
	buf = append(buf, '\n')
	start := len(buf)
	buf = appendPattern(buf, text[:min(len(text), maxMessage)])
	t.causes.buf = buf
	if place, ok := t.causes.places[string(buf)]; ok {
		return place
	}
	place, ok := t.freePlace()
	if !ok {
		return t.mixedPlace(r.Status)
	}
	identity := string(buf)
	cause.Signal, cause.Pattern = clip(cause.Signal), identity[start:]
	t.newGroup(place, identity, cause)
	return place
}

// newGroup puts a new group at place, which may be just past the last.
func (t *Tally) newGroup(place int, identity string, cause Cause) {
	if place == len(t.state.Groups) {
		t.state.Groups = append(t.state.Groups, &group{})
	}
	g := t.state.Groups[place]
	delete(t.causes.places, g.Identity)
	*g = group{Cause: cause, Identity: identity, Examples: g.Examples[:0]}
	t.causes.places[identity] = place
}

// mixedPlace returns the place of the group for the causes that have none.
func (t *Tally) mixedPlace(status schema.Status) int {
	place, ok := t.causes.places[string(status)]
	if !ok {
		place = len(t.state.Groups)
		t.newGroup(place, string(status), Cause{Status: status, Exit: schema.NoExit, Mixed: true})
	}
	return place
}

// freePlace finds a place for a new cause. When all are taken, the rarest cause
// whose members are all known gives way, so that early one-off messages cannot
// hide a common cause that starts later.
func (t *Tally) freePlace() (int, bool) {
	if t.causes.specific < maxCauses {
		t.causes.specific++
		return len(t.state.Groups), true
	}
	var rarest *group
	place := -1
	for i, g := range t.state.Groups {
		if g.Mixed || g.Tasks > uint64(len(g.Examples)) {
			continue
		}
		if rarest == nil || cmp.Or(cmp.Compare(g.Tasks, rarest.Tasks), cmp.Compare(g.Joined, rarest.Joined)) < 0 {
			rarest, place = g, i
		}
	}
	if rarest != nil && rarest.Tasks > 0 {
		t.mergeIntoMixed(place)
	}
	return place, rarest != nil
}

// mergeIntoMixed moves the members of a small group to the mixed group.
func (t *Tally) mergeIntoMixed(place int) {
	g := t.state.Groups[place]
	to := t.mixedPlace(g.Status)
	mixed := t.state.Groups[to]
	mixed.Tasks += g.Tasks
	mixed.counted += g.counted
	mixed.LongestMs, mixed.Memory = max(mixed.LongestMs, g.LongestMs), max(mixed.Memory, g.Memory)
	mixed.PeakRSS = max(mixed.PeakRSS, g.PeakRSS)
	for _, e := range g.Examples {
		t.state.Causes.change(uint32(e.ID), place, to)
		if mixed.wants(e.ID) {
			mixed.addExample(e)
		}
	}
}

// key is the short name by which users select the group.
func (g *group) key() string {
	sum := sha256.Sum256([]byte(g.Identity))
	return hex.EncodeToString(sum[:4])
}
