package names

import (
	"fmt"
	"slices"
	"strings"

	"salvo/internal/units"
)

// These bound the work of one suggestion.
const (
	maxSlips   = 2
	maxStages  = 64
	lastNames  = 16
	neighbours = 16 // on each side, in the order of the alphabet
)

// hints holds names that a mistyped one may be far from in the order of the alphabet.
type hints struct {
	stages []string // the first few
	last   [lastNames]string
	added  int
}

func (h *hints) note(name string) {
	h.last[h.added%lastNames] = name
	if h.added++; len(h.stages) < maxStages {
		if stage := Stage(name); stage != "" && !slices.Contains(h.stages, stage) {
			h.stages = append(h.stages, stage)
		}
	}
}

// NoMatch returns the reason why a task is invalid if a pattern among its
// dependencies matches nothing.
func (x *Index) NoMatch(pattern string) error {
	g := parseGlob(pattern)
	problem := fmt.Sprintf("no earlier task has a name that matches %.200q", pattern)
	if g.literal {
		problem = fmt.Sprintf("no earlier task is named %.200q", g.prefix)
	}
	switch near := x.Nearest(pattern); {
	case near != "":
		return fmt.Errorf("%s (did you mean %.200q?)", problem, near)
	case x.count == 0:
		return fmt.Errorf("%s; give name= to the task that must run first, and put it before this one", problem)
	}
	return fmt.Errorf("%s; a task can depend only on those before it", problem)
}

// Nearest returns what a pattern that matches nothing was probably meant to be, or "".
// That is a name, or a glob that matches some: call.* for cal.* or for call. Its work
// does not grow with the Index.
func (x *Index) Nearest(pattern string) string {
	g := parseGlob(pattern)
	if g.literal {
		pattern = g.prefix
	}
	best, fewest := "", min(maxSlips, len(pattern)/3)+1
	consider := func(name string) {
		if n := units.Slips(pattern, name, fewest); n < fewest && name != pattern {
			best, fewest = name, n
		}
	}
	for _, stage := range x.hints.stages {
		if mended := x.withStage(pattern, g.literal, stage); mended != "" {
			return mended
		}
	}
	if !g.literal {
		return ""
	}
	for i := range min(x.hints.added, lastNames) {
		consider(x.hints.last[(x.hints.added-1-i)%lastNames])
	}
	x.forward.around(pattern, neighbours, consider)
	return best
}

// withStage returns the pattern with a stage in place of its own, if that is a slip
// away and the result matches a name. It returns "" otherwise.
func (x *Index) withStage(pattern string, literal bool, stage string) string {
	typed := Stage(pattern)
	if wildcard := strings.IndexAny(typed, "*?["); wildcard >= 0 && !literal {
		typed = strings.TrimRight(typed[:wildcard], joiners)
	}
	rest, starts := strings.CutPrefix(pattern, typed)
	if limit := min(maxSlips, (len(typed)+1)/3) + 1; !starts || units.Slips(typed, stage, limit) == limit {
		return ""
	}
	tries := []string{stage + rest}
	if rest == "" || !literal && strings.Trim(rest, joiners+"./*") == "" {
		tries = append(tries, stage+".*", stage+"_*", stage+"-*", stage+"/*")
	}
	for _, try := range tries {
		if try != pattern && x.surelyMatches(parseGlob(try)) {
			return try
		}
	}
	return ""
}

// surelyMatches looks for a match among the first few names that could be one.
func (x *Index) surelyMatches(g glob) (found bool) {
	left := 2 * neighbours
	_, _ = x.forward.find(span{g.prefix, g.literal}, func(e entry) bool { // a suggestion is optional
		found, left = g.matches(e.key), left-1
		return !found && left > 0
	})
	return found
}
