package direct

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"
	"mvdan.cc/sh/v3/syntax"

	"salvo/worker/spawn"
)

// Globbing says what the globs of a line depend on.
type Globbing struct {
	// Locale is set if they sort by the scope's locale, which the caller must observe.
	// Otherwise they sort by bytes.
	Locale bool
	// LetterRanges is set if one has a range such as [a-f], which follows the locale's
	// order unless bash has the option globasciiranges.
	LetterRanges bool
}

// plainLocale matches the locales in which no byte under 128 is part of a longer
// character, and no two such bytes sort as one letter, as "ch" does in Czech.
var plainLocale = regexp.MustCompile(`^(|POSIX|(C|(de|en|es|fr|it|nl|pt)_[A-Z]{2})(\.(?i:UTF-?8|ISO-?8859-?15?))?)$`)

// mayGlob reports whether the variables leave the meaning of a glob certain.
func (p *planner) mayGlob() bool {
	ofLocale := func(entry string) bool {
		return strings.HasPrefix(entry, "LANG") || strings.HasPrefix(entry, "LC_") || strings.HasPrefix(entry, "LOCPATH")
	}
	for _, name := range [...]string{"GLOBIGNORE", "GLOBSORT"} {
		if _, set := p.variable(name); set || slices.Contains(p.scope.hidden, name) {
			return false
		}
	}
	for _, category := range [...]string{"LC_COLLATE", "LC_CTYPE"} {
		locale := ""
		for _, name := range [...]string{"LC_ALL", category, "LANG"} {
			if locale == "" {
				locale, _ = p.variable(name)
			}
		}
		if locale == "" || locale == "C" || locale == "POSIX" {
			continue
		}
		if p.Locale = true; slices.ContainsFunc(p.env, ofLocale) || !plainLocale.MatchString(locale) {
			return false
		}
	}
	return !slices.ContainsFunc(p.scope.hidden, ofLocale)
}

// pattern is a word in which some bytes may stand for others.
type pattern struct {
	text   string // without its quotes
	quoted []bool // for each byte
}

func (w *pattern) add(text string, quoted bool) {
	w.text += text
	for range len(text) {
		w.quoted = append(w.quoted, quoted)
	}
}

// isWild reports whether the byte at i begins a *, a ? or a bracket expression.
func (w *pattern) isWild(i int) bool { return !w.quoted[i] && strings.IndexByte("*?[", w.text[i]) >= 0 }

// glob adds an argument that is a pattern, and reports false for any other word.
func (p *planner) glob(word *syntax.Word) bool {
	w, ok := p.patternOf(word)
	// Versions of bash differ over a quoted backslash, and over a doubled slash.
	if !ok || strings.Contains(w.text, `\`) || strings.Contains(w.text, "//") || !utf8.ValidString(w.text) {
		return false
	}
	g, start := spawn.Glob{Arg: len(p.Args)}, 0
	literal := &g.Folder
	for name := range strings.SplitAfterSeq(w.text, "/") {
		end := start + len(strings.TrimSuffix(name, "/"))
		segment, wild, ok := p.segment(pattern{w.text[start:end], w.quoted[start:end]})
		switch {
		case !ok:
			return false
		case wild:
			segment.Rest = name[end-start:]
			g.Segments = append(g.Segments, segment)
			literal = &g.Segments[len(g.Segments)-1].Rest
		default:
			*literal += name
		}
		start += len(name)
	}
	p.Args, p.Globs = append(p.Args, w.text), append(p.Globs, g)
	return len(g.Segments) > 0 && !isMagic(within(p.dir, w.text)) && p.mayGlob()
}

func (p *planner) patternOf(word *syntax.Word) (w pattern, ok bool) {
	for i, part := range word.Parts {
		literal, isLiteral := part.(*syntax.Lit)
		if !isLiteral {
			text, _, ok := p.expand(&syntax.Word{Parts: word.Parts[i : i+1]})
			// A variable may be inside brackets, where it would count as unquoted.
			if w.add(text, true); !ok || len(w.text) >= unix.PathMax {
				return w, false
			}
			continue
		}
		rest := literal.Value
		if i == 0 && strings.HasPrefix(rest, "~/") {
			home, ok := p.inHome("")
			if !ok {
				return w, false
			}
			w.add(home, true)
			rest = rest[1:]
		}
		if strings.ContainsAny(rest, "{~$") || len(w.text)+len(rest) >= unix.PathMax {
			return w, false
		}
		for rest != "" {
			plain, escaped, _ := strings.Cut(rest, `\`)
			w.add(plain, false)
			w.add(escaped[:min(len(escaped), 1)], true)
			rest = escaped[min(len(escaped), 1):]
		}
	}
	return w, true
}

// segment reads a name between slashes, and reports whether it is a pattern.
func (p *planner) segment(w pattern) (s spawn.Segment, wild, ok bool) {
	for i := 0; i < len(w.text); i++ {
		var atom spawn.Atom
		switch c := w.text[i]; {
		case !w.isWild(i):
			atom.Add(c, c)
		case c == '*':
			atom.Star, wild = true, true
		case c == '?':
			atom.Add(0, utf8.RuneSelf-1)
			s.OnlyASCII, wild = true, true
		default:
			length := strings.IndexByte(w.text[i:], ']')
			if length < 0 || slices.Contains(w.quoted[i:i+length+1], true) || !p.bracket(&atom, w.text[i+1:i+length]) {
				return s, false, false
			}
			s.OnlyASCII, wild = true, true
			i += length
		}
		s.Atoms = append(s.Atoms, atom)
	}
	s.Dots = strings.HasPrefix(w.text, ".")
	// Only from version 5.2 does bash leave out . and .. from what a pattern matches.
	return s, wild, !wild || !s.Dots || !s.Match([]byte(".")) && !s.Match([]byte(".."))
}

// bracket reads the inside of a bracket expression: letters, digits and a few marks,
// and ranges within the digits or the letters of one case.
func (p *planner) bracket(atom *spawn.Atom, inside string) bool {
	negated := strings.HasPrefix(inside, "!") || strings.HasPrefix(inside, "^")
	if negated {
		inside = inside[1:]
	}
	for i := 0; i < len(inside); i++ {
		first, last := inside[i], inside[i]
		if i+2 < len(inside) && inside[i+1] == '-' {
			i += 2
			last = inside[i]
			letters := isLetter(first) && isLetter(last) && first&0x20 == last&0x20
			if first > last || !letters && (!isDigit(first) || !isDigit(last)) {
				return false
			}
			p.LetterRanges = p.LetterRanges || letters
		} else if !isLetter(first) && !isDigit(first) && strings.IndexByte("_+,", first) < 0 && (first != '-' || i > 0 && i < len(inside)-1) {
			return false
		}
		atom.Add(first, last)
	}
	if negated {
		atom.Set[0], atom.Set[1] = ^atom.Set[0], ^atom.Set[1]
	}
	return inside != ""
}

// avoidOutputs keeps a glob from any file that the command's own redirections make.
// If the program then failed to start, bash would expand the glob again and find it.
func (p *planner) avoidOutputs() bool {
	for i := range p.Globs {
		g := &p.Globs[i]
		last := &g.Segments[len(g.Segments)-1]
		for _, r := range p.Redirects {
			folder, name := filepath.Split(r.Path)
			switch {
			case r.Flags&unix.O_CREAT == 0 || !r.OnlyRegular:
			case last.Rest != "":
				if strings.HasSuffix(last.Rest, "/"+name) {
					return false
				}
			case last.Match([]byte(name)) || last.OnlyASCII && strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }):
				g.Avoid = append(g.Avoid, folder+".")
			}
		}
	}
	return true
}
