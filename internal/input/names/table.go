package names

import (
	"errors"
	"strings"
)

const (
	// A table writes a run once it has this many keys in memory, or this many bytes of them.
	spillCount = 100_000
	spillBytes = 6 << 20
	// mergeWidth is how many runs of one tier make one of the next.
	mergeWidth = 4
)

// table is a sorted collection of entries, in which a key may repeat.
type table struct {
	spillAt  int
	filtered bool // its runs have filters, which find needs
	recent   recent
	runs     []*run // the oldest, which are the largest, first
}

func (t *table) add(e entry) error {
	if t.recent.add(e); t.recent.count < t.spillAt && t.recent.bytes < spillBytes {
		return nil
	}
	err := t.spill()
	for n := len(t.runs); err == nil && n >= mergeWidth && t.runs[n-mergeWidth].tier == t.runs[n-1].tier; n = len(t.runs) {
		err = t.mergeFrom(n - mergeWidth)
	}
	return err
}

func (t *table) spill() error {
	w, err := newRunWriter(t.recent.count, t.recent.bytes, t.filtered)
	if err != nil {
		return err
	}
	t.recent.scan("", 0, func(e entry) bool {
		w.add(e)
		return true
	})
	written, err := w.finish()
	if err == nil {
		t.runs, t.recent = append(t.runs, written), recent{}
	}
	return err
}

// mergeFrom replaces the runs from an index on with one.
func (t *table) mergeFrom(first int) error {
	old, count, bytes := t.runs[first:], 0, 0
	for _, r := range old {
		count, bytes, r.filter = count+r.count, bytes+r.bytes, nil // its memory is free for the new one
	}
	w, err := newRunWriter(count, bytes, t.filtered)
	if err != nil {
		return err
	}
	if err := mergeInto(w, old); err != nil {
		return errors.Join(err, w.file.Close())
	}
	merged, err := w.finish()
	if err != nil {
		return err
	}
	merged.tier, err = old[0].tier+1, closeRuns(old)
	clear(old)
	t.runs = append(t.runs[:first], merged)
	return err
}

func closeRuns(runs []*run) (err error) {
	for _, r := range runs {
		err = errors.Join(err, r.file.Close())
	}
	return err
}

// span is a range of keys: one key, or all that start with it.
type span struct {
	key   string
	exact bool
}

func (s span) holds(key string) bool {
	return key == s.key || !s.exact && strings.HasPrefix(key, s.key)
}

// end returns a key that no key of the span exceeds, unless it has the bytes FF FF
// right after the prefix. So it serves only for estimates.
func (s span) end() string { return s.key + "\xff\xff" }

// find visits the entries of a span until visit returns false, and reports whether it
// saw them all.
func (t *table) find(s span, visit func(entry) bool) (more bool, err error) {
	more = true
	within := func(e entry) bool {
		if !s.holds(e.key) {
			return false
		}
		more = visit(e)
		return more
	}
	if t.recent.scan(s.key, 0, within); len(t.runs) == 0 {
		return more, nil
	}
	hash := hashOf(s.key)
	for i := len(t.runs) - 1; i >= 0 && more && err == nil; i-- {
		r := t.runs[i]
		if s.exact && r.filter != nil && !r.filter.mayHold(hash) {
			continue
		}
		if r.overlaps(s.key, s.key) || s.holds(r.marks[0].key) {
			err = r.scan(s.key, 0, within)
		}
	}
	return more, err
}

// estimate returns about how many entries a span has.
func (t *table) estimate(s span) int {
	from, to := s.key, s.end()
	count := t.recent.estimate(from, to)
	for _, r := range t.runs {
		if r.overlaps(from, to) {
			count += r.estimate(from, to)
		}
	}
	return count
}

// around visits the keys that sort next to key: up to reach on each side in memory,
// and a few in each run. A run that cannot be read is passed over.
func (t *table) around(key string, reach int, visit func(string)) {
	left := 2 * reach
	counted := func(e entry) bool {
		visit(e.key)
		left--
		return left > 0
	}
	t.recent.scan(key, reach, counted)
	for _, r := range t.runs {
		left = 4
		_ = r.scan(key, left/2, counted)
	}
}
