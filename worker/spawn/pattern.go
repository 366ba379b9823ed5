package spawn

import "math"

// Glob is an argument that stands for the paths that match it. The child expands it
// just before the command's redirections, and so sees what earlier commands made.
// Where a shell might give another list, the start fails.
type Glob struct {
	Arg      int    // its place in Args, which holds the word to pass if nothing matches
	Folder   string // the path before the first segment: empty, or ending in a slash
	Segments []Segment
	// Avoid are folders that the last segment must not be looked for in.
	Avoid []string
}

// Segment is a pattern for the names in a folder.
type Segment struct {
	Atoms []Atom
	Dots  bool // it may match a name that begins with a dot
	// OnlyASCII is set if an atom stands for one character of several, whose length
	// in bytes depends on the locale.
	OnlyASCII bool
	// Rest is the path from the name to the next segment or the end. It is empty
	// only in a last segment, and otherwise begins with a slash.
	Rest string
}

// Atom matches any text if it is a Star, and otherwise one of the bytes of its set.
type Atom struct {
	Star bool
	Set  [4]uint64
}

// Add puts the bytes from first to last into the set.
func (a *Atom) Add(first, last byte) {
	for b := int(first); b <= int(last); b++ {
		a.Set[b/64] |= 1 << (b % 64)
	}
}

// Match reports whether a name fits the atoms. The child calls it too.
//
//go:nosplit
//go:norace
func (s *Segment) Match(name []byte) bool {
	star, resume := -1, 0 // the latest star, and where the text after it begins
	for atom, at := 0, 0; at < len(name) || atom < len(s.Atoms); {
		switch {
		case atom < len(s.Atoms) && s.Atoms[atom].Star:
			star, resume, atom = atom, at, atom+1
		case atom < len(s.Atoms) && at < len(name) && s.Atoms[atom].Set[name[at]/64]>>(name[at]%64)&1 != 0:
			atom, at = atom+1, at+1
		case star >= 0 && resume < len(name):
			resume++
			atom, at = star+1, resume
		default:
			return false
		}
	}
	return true
}

// Collation gives each byte its weight in the first pass of a locale's comparison.
// Paths that this pass does not tell apart have no certain order.
type Collation [256]uint16

// These weights have a meaning of their own.
const (
	Ignored       = 0
	UnknownWeight = math.MaxUint16
)
