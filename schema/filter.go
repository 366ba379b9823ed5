package schema

import (
	"path"
	"slices"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// Range is a run of task ids, both ends included.
type Range struct {
	First, Last uint64
}

// Filter selects tasks. A task must pass each field that is set, and passes a
// list by matching any of its items. The zero Filter selects every task.
type Filter struct {
	IDs      []Range
	Statuses []Status
	Failed   bool // any final status but Success
	Labels   []string
	Names    Globs `msgpack:"Name"` // the key is that of format 1
	Hosts    []string
	// Causes are keys of failure groups, as a job's status gives them. Only the
	// job as a whole knows a task's group, so Match reads them as Failed.
	Causes []string
}

// IsZero reports whether f selects every task.
func (f Filter) IsZero() bool {
	return len(f.IDs)+len(f.Statuses)+len(f.Labels)+len(f.Hosts)+len(f.Causes)+len(f.Names) == 0 && !f.Failed
}

// Match reports whether f selects the task whose row is r.
func (f Filter) Match(r *Result) bool {
	inRange := func(ids Range) bool { return ids.First <= r.ID && r.ID <= ids.Last }
	hasLabel := func(label string) bool { return slices.Contains(r.Labels, label) }
	switch {
	case (f.Failed || len(f.Causes) > 0) && (!r.Final || r.Status == Success),
		len(f.IDs) > 0 && !slices.ContainsFunc(f.IDs, inRange),
		len(f.Statuses) > 0 && !slices.Contains(f.Statuses, r.Status),
		len(f.Labels) > 0 && !slices.ContainsFunc(f.Labels, hasLabel),
		len(f.Hosts) > 0 && !slices.Contains(f.Hosts, r.Host):
		return false
	}
	return len(f.Names) == 0 || f.Names.Match(r.Name)
}

// Globs is a list of patterns, as MatchName reads them.
type Globs []string

// Match reports whether any of the patterns matches name.
func (g Globs) Match(name string) bool {
	return slices.ContainsFunc(g, func(pattern string) bool { return MatchName(pattern, name) })
}

// MatchName reports whether a task's name is the pattern itself, or matches it as in a
// shell's case statement. So * and ? match a / too. A malformed glob matches only itself.
func MatchName(pattern, name string) bool {
	if pattern == name {
		return true
	}
	if strings.Contains(pattern, "[!") {
		pattern = shellNegation.Replace(pattern)
	}
	// A NUL, which no name holds, stands in for the / that path.Match treats apart.
	matched, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return matched
}

// shellNegation turns a shell's [!a] into path.Match's [^a], and keeps escapes.
var shellNegation = strings.NewReplacer(`\\`, `\\`, `\[`, `\[`, `[!`, `[^`)

// DecodeMsgpack reads a list, or the single pattern that the settings of format 1
// hold, where "" stands for none.
func (g *Globs) DecodeMsgpack(dec *msgpack.Decoder) error {
	if code, err := dec.PeekCode(); err != nil || !msgpcode.IsString(code) {
		return dec.Decode((*[]string)(g))
	}
	pattern, err := dec.DecodeString()
	if *g = nil; pattern != "" {
		*g = Globs{pattern}
	}
	return err
}
