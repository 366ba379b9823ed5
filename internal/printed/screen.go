package printed

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	escape = "\x1b"
	// reach bounds, in bytes, how far back in a line the cursor goes, and so the cost of a redraw.
	// A terminal would have wrapped a longer line.
	reach = 4096
	// rows is how far up the cursor goes.
	rows = 100
	// longestHeld bounds, in bytes, the line that Settled holds back.
	longestHeld = 64 << 10
)

// Screen returns output as a terminal leaves it, less its colours. It follows what progress bars
// use: carriage returns, backspaces, and the codes that erase in a line or move up. Any other
// control character stays in the text.
func Screen(output string) string {
	if !strings.ContainsAny(output, "\r\b"+escape) {
		return output
	}
	s := screen{lines: [][]byte{nil}}
	for output != "" {
		end := strings.IndexAny(output, "\n\r\b"+escape)
		if end < 0 {
			end = len(output)
		}
		if s.write(output[:end]); end == len(output) {
			break
		}
		output = output[end+s.control(output[end:]):]
	}
	return s.gone.String() + string(bytes.Join(s.lines, []byte("\n")))
}

// Settled divides output that is to go on into the part that will not be redrawn, and a short rest.
func Settled(output string) (settled, rest string) {
	end := strings.LastIndexByte(output, '\n') + 1
	settled, rest = output[:end], output[end:]
	if redraw := strings.LastIndexByte(rest, '\r'); redraw > 0 {
		rest = Screen(rest[:redraw]) + rest[redraw:]
	}
	if len(rest) > longestHeld {
		return settled + rest, ""
	}
	return settled, rest
}

type screen struct {
	gone  strings.Builder // the lines that have scrolled out of reach
	lines [][]byte
	row   int
	at    int // the cursor, in bytes from the start of its line
}

// moveTo puts the cursor at the start of a row, which may be one past the last.
func (s *screen) moveTo(row int) {
	if row == len(s.lines) {
		s.lines = append(s.lines, nil)
	}
	if len(s.lines) > rows {
		s.gone.Write(s.lines[0])
		s.gone.WriteByte('\n')
		s.lines, row = s.lines[1:], row-1
	}
	line := s.lines[row]
	for s.row, s.at = row, max(0, len(line)-reach); s.at > 0 && !utf8.RuneStart(line[s.at]) && s.at > len(line)-reach-utf8.UTFMax; {
		s.at--
	}
}

// write puts text over as many characters as it has.
func (s *screen) write(text string) {
	line, end := s.lines[s.row], s.at
	for rest := text; rest != "" && end < len(line); {
		_, over := utf8.DecodeRune(line[end:])
		_, size := utf8.DecodeRuneInString(rest)
		end, rest = end+over, rest[size:]
	}
	s.lines[s.row] = slices.Replace(line, s.at, end, []byte(text)...)
	s.at += len(text)
}

// control carries out the character or sequence that starts text, and returns its length.
func (s *screen) control(text string) int {
	switch line := s.lines[s.row]; {
	case text[0] == '\n':
		s.moveTo(s.row + 1)
	case text[0] == '\r':
		s.moveTo(s.row)
	case text[0] == '\b':
		if _, size := utf8.DecodeLastRune(line[:s.at]); len(line)-s.at < reach {
			s.at -= size
		}
	case strings.HasPrefix(text, escape+"(B"): // tput sgr0 sends it with its reset
		return len(escape + "(B")
	default:
		if rest, ok := strings.CutPrefix(text, escape+"["); ok {
			end := len(rest) - len(strings.TrimLeft(rest, "0123456789;:?"))
			if end < len(rest) && s.sequence(rest[:end], rest[end]) {
				return len(text) - len(rest) + end + 1
			}
		}
		s.write(escape)
	}
	return 1
}

// sequence carries out a control sequence, and reports whether it knows it.
func (s *screen) sequence(parameters string, final byte) bool {
	n, _ := strconv.Atoi(parameters) // none counts as 0
	switch {
	case final == 'm', parameters == "?25": // colours; hiding or showing the cursor
	case final == 'K' && n == 0:
		s.lines[s.row] = s.lines[s.row][:s.at]
	case final == 'K' && n == 2:
		s.lines[s.row], s.at = s.lines[s.row][:0], 0
	case final == 'G' && n <= 1:
		s.moveTo(s.row)
	case final == 'A', final == 'F':
		s.moveTo(max(0, s.row-max(1, n)))
	default:
		return false
	}
	return true
}
