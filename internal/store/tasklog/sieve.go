package tasklog

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"salvo/schema"
)

// Sieve describes the rows that a caller is looking for, so that a walk need not
// decode the others. It may let more through, so the caller still checks each row.
// The zero Sieve lets all through.
type Sieve struct {
	// Of Filter, only Names, Labels, Hosts and Statuses count.
	Filter schema.Filter
	// Text is in lower case. A row must have it in some cell, in any letter case,
	// or else have the exit code OrExit, or output of which it holds only the end.
	Text   string
	OrExit string
}

// sifter applies a Sieve to the lines of one log, on one goroutine.
type sifter struct {
	tests   []cellTest
	needle  []byte // a part of Text that a line has as it stands, but for \x escapes
	orExit  string
	lowered []byte

	exitAt, stdoutAt, stderrAt int // the positions of the exit code and of the sizes of the streams
}

// cellTest passes a cell that is one of exact, or that matches one of globs.
type cellTest struct {
	position int  // -1 if the log lacks the column, whose cells are then empty
	list     bool // it is enough that one of the cell's items passes
	exact    []string
	globs    []glob
}

// glob is a pattern, with the text that any name must begin with, end with and hold.
type glob struct {
	pattern               string
	prefix, suffix, inner string
}

// newSifter returns nil if every line would pass.
func newSifter(s Sieve, l *layout) *sifter {
	f := &sifter{orExit: s.OrExit, exitAt: slices.Index(l.names, "exit")}
	f.stdoutAt, f.stderrAt = slices.Index(l.names, "stdout_bytes"), slices.Index(l.names, "stderr_bytes")
	add := func(column string, test cellTest) {
		if len(test.exact)+len(test.globs) > 0 {
			test.position, test.exact = slices.Index(l.names, column), slices.Sorted(slices.Values(test.exact))
			f.tests = append(f.tests, test)
		}
	}
	names, statuses := cellTest{exact: s.Filter.Names}, cellTest{} // a glob also selects the name that it spells
	for _, pattern := range s.Filter.Names {
		if strings.ContainsAny(pattern, globMarks) {
			names.globs = append(names.globs, newGlob(pattern))
		}
	}
	for _, status := range s.Filter.Statuses {
		statuses.exact = append(statuses.exact, string(status))
	}
	add("name", names)
	add("status", statuses)
	add("host", cellTest{exact: s.Filter.Hosts})
	add("labels", cellTest{exact: s.Filter.Labels, list: true})
	f.needle = []byte(longestField(s.Text, "\t\n\r\\"))
	if len(f.tests)+len(f.needle) == 0 {
		return nil
	}
	return f
}

const globMarks = `*?[\`

func newGlob(pattern string) glob {
	g := glob{pattern: pattern, prefix: pattern[:strings.IndexAny(pattern, globMarks)]}
	g.suffix = pattern[strings.LastIndexAny(pattern, globMarks+"]")+1:]
	// Text after a bracket may be inside it.
	before, _, _ := strings.Cut(pattern[len(g.prefix):len(pattern)-len(g.suffix)], "[")
	g.inner = longestField(before, globMarks)
	return g
}

func longestField(text, separators string) (longest string) {
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		if len(field) > len(longest) {
			longest = field
		}
	}
	return longest
}

// passes reports false only for a line that is damaged, or whose row is not wanted.
func (f *sifter) passes(line []byte) bool {
	for i := range f.tests {
		if test := &f.tests[i]; !test.passes(cellAt(line, test.position)) {
			return false
		}
	}
	return len(f.needle) == 0 || f.hasText(line) || f.orExit != "" && cellAt(line, f.exitAt) == f.orExit || f.hasLongOutput(line)
}

func (f *sifter) hasLongOutput(line []byte) bool {
	const inRow = 256 // bytes of output
	if len(line) <= inRow {
		return false
	}
	stdout, _ := strconv.Atoi(cellAt(line, f.stdoutAt))
	stderr, _ := strconv.Atoi(cellAt(line, f.stderrAt))
	return stdout+stderr > inRow
}

func (t *cellTest) passes(cell string) bool {
	for more := true; more; {
		item := cell
		if more = t.list; more {
			item, cell, more = strings.Cut(cell, ",")
		}
		item, _ = unescape(item)
		if _, found := slices.BinarySearch(t.exact, item); found {
			return true
		}
		for i := range t.globs {
			if g := &t.globs[i]; strings.HasPrefix(item, g.prefix) && strings.HasSuffix(item, g.suffix) && strings.Contains(item, g.inner) && schema.MatchName(g.pattern, item) {
				return true
			}
		}
	}
	return false
}

// A line is read eight bytes at a time, as a word. These have a value in each byte.
const (
	ones     = 0x0101010101010101
	highBits = 0x80 * ones
)

// cellAt returns a cell as the line has it, or "" if there is none. It is not a copy,
// so it is good only while the line is.
func cellAt(line []byte, position int) string {
	if position < 0 {
		return ""
	}
	for position > 0 && len(line) >= 8 {
		others := binary.LittleEndian.Uint64(line) ^ '\t'*ones
		tabs := ^(others&^highBits + 0x7f*ones | others) & highBits
		if count := int(tabs >> 7 * ones >> 56); count < position {
			line, position = line[8:], position-count
			continue
		}
		for ; position > 1; position-- {
			tabs &= tabs - 1
		}
		line, position = line[bits.TrailingZeros64(tabs)/8+1:], 0
	}
	for ; position > 0; position-- {
		_, line, _ = bytes.Cut(line, []byte{'\t'})
	}
	end := bytes.IndexByte(line, '\t')
	if end < 0 {
		end = len(bytes.TrimSuffix(line, []byte{'\r'}))
	}
	return unsafe.String(unsafe.SliceData(line), end)
}

// hasText passes any line with a \x escape, which may stand for any character.
func (f *sifter) hasText(line []byte) bool {
	const room = 8 // for the last word
	text := slices.Grow(append(f.lowered[:0], line...), room)
	f.lowered = text
	clear(text[len(line) : len(line)+room])
	var seen uint64
	for at := 0; at < len(line); at += 8 {
		word := binary.LittleEndian.Uint64(text[at : at+8])
		capitals := (word + (0x80-'A')*ones) &^ (word + (0x7f-'Z')*ones) & highBits
		binary.LittleEndian.PutUint64(text[at:at+8], word|capitals>>2)
		seen |= word
	}
	if seen&(utf8.RuneSelf*ones) != 0 {
		text = bytes.ToLower(line)
	}
	return bytes.Contains(text, f.needle) || bytes.Contains(line, []byte(`\x`))
}
