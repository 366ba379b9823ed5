package names

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Index holds names, each with a value. It is not safe for concurrent use.
type Index struct {
	forward table
	// backward has the names with their bytes reversed, for globs such as *.s01. It is
	// built once such globs have cost about as much without it as building it does.
	backward *table
	count    int
	passed   int // names that globs with a literal end have looked at in vain

	hints hints
}

// New returns an empty Index. Past 100,000 names it keeps unlinked files in TMPDIR.
func New() *Index {
	return &Index{forward: table{spillAt: spillCount, filtered: true}}
}

// Add records a value under a name, which it copies. A name may be added many times.
func (x *Index) Add(name string, value uint64) error {
	name = strings.Clone(name)
	x.count++
	x.hints.note(name)
	err := x.forward.add(entry{name, value})
	if err == nil && x.backward != nil {
		err = x.backward.add(entry{reversed(name), value})
	}
	return explain(err)
}

// Match visits, in any order, the value of each name so far that Matches the pattern,
// until visit returns false. visit must not call the Index.
//
// A glob costs as much as the names that share its literal start, or its literal end
// if those are fewer. One with neither, such as *a*, looks at every name.
func (x *Index) Match(pattern string, visit func(value uint64) bool) error {
	more, err := x.forward.find(span{pattern, true}, func(e entry) bool { return visit(e.value) })
	if more && err == nil && IsGlob(pattern) {
		err = x.matchGlob(parseGlob(pattern), visit)
	}
	return explain(err)
}

// matchGlob leaves out the name that is the pattern itself.
func (x *Index) matchGlob(g glob, visit func(value uint64) bool) error {
	try := func(name string, value uint64) bool {
		if !g.matches(name) {
			x.passed += min(len(g.suffix), 1)
			return true
		}
		return name == g.pattern || visit(value)
	}
	start := span{g.prefix, g.literal}
	if g.suffix != "" && x.backward == nil && x.passed > 8*x.count {
		if err := x.buildBackward(); err != nil {
			return err
		}
	}
	if g.suffix != "" && x.backward != nil {
		if end := (span{key: reversed(g.suffix)}); x.backward.estimate(end) < x.forward.estimate(start) {
			_, err := x.backward.find(end, func(e entry) bool { return try(reversed(e.key), e.value) })
			return err
		}
	}
	_, err := x.forward.find(start, func(e entry) bool { return try(e.key, e.value) })
	return err
}

func (x *Index) buildBackward() (err error) {
	backward := &table{spillAt: x.forward.spillAt}
	_, readErr := x.forward.find(span{}, func(e entry) bool {
		err = backward.add(entry{reversed(e.key), e.value})
		return err == nil
	})
	if err = errors.Join(err, readErr); err != nil {
		return errors.Join(err, closeRuns(backward.runs))
	}
	x.backward = backward
	return nil
}

// Close frees the files of the Index, which must not be used again.
func (x *Index) Close() error {
	err := closeRuns(x.forward.runs)
	if x.backward != nil {
		err = errors.Join(err, closeRuns(x.backward.runs))
	}
	*x = Index{}
	return explain(err)
}

func reversed(name string) string {
	text := []byte(name)
	slices.Reverse(text)
	return string(text)
}

func explain(err error) error {
	if err != nil {
		return fmt.Errorf("keeping the names of tasks in a temporary file (set TMPDIR to a folder with room): %w", err)
	}
	return nil
}
