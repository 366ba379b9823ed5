package names

import (
	"strings"

	"salvo/schema"
)

// IsGlob reports whether a pattern may match a name other than itself: it has a
// wildcard, or a backslash that escapes one.
func IsGlob(pattern string) bool { return strings.ContainsAny(pattern, `*?[\`) }

// Matches reports whether name is the pattern itself, or matches it as a glob. It is
// the rule of --name too.
func Matches(pattern, name string) bool { return schema.MatchName(pattern, name) }

// glob is a pattern, with the text that each name it matches as a glob starts and ends with.
type glob struct {
	pattern        string
	prefix, suffix string
	literal        bool // it has no wildcard, and prefix is all of it
	oneStar        bool // a * is all that stands between prefix and suffix
}

func parseGlob(pattern string) glob {
	g := glob{pattern: pattern, literal: true}
	var text []byte // since the last wildcard
	for i, inClass := 0, false; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\' && i+1 == len(pattern):
			return glob{pattern: pattern, prefix: pattern, literal: true} // malformed, so it matches only itself
		case c == '\\':
			if i++; !inClass {
				text = append(text, pattern[i])
			}
		case inClass:
			inClass = c != ']'
		case c == '*', c == '?', c == '[':
			if g.oneStar = g.literal && c == '*'; g.literal {
				g.prefix = string(text)
			}
			g.literal, inClass, text = false, c == '[', text[:0]
		default:
			text = append(text, c)
		}
	}
	if g.literal {
		g.prefix = string(text)
	} else {
		g.suffix = string(text)
	}
	return g
}

// matches is Matches for a name that is not the pattern itself.
func (g *glob) matches(name string) bool {
	rest, starts := strings.CutPrefix(name, g.prefix)
	return starts && strings.HasSuffix(rest, g.suffix) && (g.oneStar || Matches(g.pattern, name))
}
