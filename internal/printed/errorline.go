package printed

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// ErrorWindow is how many bytes from the end of stderr are worth giving to ErrorLine.
	ErrorWindow = 16 << 10
	// longestError bounds, in bytes, what ErrorLine returns.
	longestError = 300
	// plainLines is how many ordinary lines may follow an error that is still taken for the cause.
	plainLines = 15
)

// kind is what a line tells of a failure.
type kind int

const (
	noise   kind = iota // nothing: a blank, a frame of a stack, a progress bar, statistics
	verdict             // that something failed, or where to find help, and not why
	plain               // perhaps the cause
	fault               // the cause
)

// The lists are in lower case, and are looked for anywhere in a line that has a space before it.
var (
	verdicts = []string{
		"execution halted", "exited with", " exit status ", "non-zero exit", "nonzero exit", "command terminated", " make: *** [", "]: *** [",
		"ld returned", "aborting due to", "could not compile", "compilation terminated", " error generated", " errors generated",
		" aborted", "exiting because", "terminate called", "calledprocesserror", "mpi_abort was invoked",
		"--help", " usage: ", " hint: ", " note: ",
	}
	faults = []string{
		"error", "exception", "fatal", "panic", "[e::", "assert", "what():", "failed", "fail to", "failure", "cannot", "can't", "could not", "couldn't",
		"unable to", "no such", "not found", "does not exist", "denied", "invalid", "illegal", "unexpected", "unrecognized", "undefined", "no space left",
		"quota exceeded", "out of memory", "segmentation fault", " killed", "no rule to", "truncated",
	}
	warnings   = []string{"warn", "[w::"}
	statistics = []string{
		"real time:", "peak rss", "maxresident", "pagefaults", "elapsed time", "time elapsed", "total time", "wall time", "cpu time", "run time", "runtime:",
		"] version:", "] cmd:", " real\t", " user\t", " sys\t", "%|", "it/s]", "s/it]",
	}
	// frames are looked for at the start of an indented line.
	frames = []string{"at ", `file "`, "from ", "... ", "#"}
)

// ErrorLine returns the line of stderr that best tells why a task failed, or "". That is the last
// line which names an error, unless much follows it, and else the last that says anything.
func ErrorLine(stderr string) string {
	lines := strings.Split(Screen(stderr), "\n")
	var last [fault]string // of each lesser kind
	for i, ordinary := len(lines)-1, 0; i >= 0 && ordinary <= plainLines; i-- {
		line, k := strings.TrimSpace(lines[i]), kindOf(lines[i])
		if k != noise && endsTraceback(lines, i) {
			return shorten(line)
		}
		if k == fault {
			if strings.HasSuffix(line, ":") && i+1 < len(lines) && kindOf(lines[i+1]) != noise { // as R and Rust write it
				line += " " + strings.TrimSpace(lines[i+1])
			}
			return shorten(line)
		}
		// Indented lines, and those that head them, are mostly stacks and tables.
		if k == plain && !indented(lines[i]) && (i+1 == len(lines) || !indented(lines[i+1])) {
			ordinary++
		}
		last[k] = cmp.Or(last[k], line)
	}
	return shorten(cmp.Or(last[plain], last[verdict]))
}

func indented(line string) bool { return line != "" && (line[0] == ' ' || line[0] == '\t') }

// endsTraceback reports whether a line is the exception below the frames of a Python traceback,
// whatever it is called.
func endsTraceback(lines []string, i int) bool {
	if indented(lines[i]) {
		return false
	}
	for i--; i >= 0 && indented(lines[i]); i-- {
		if strings.HasPrefix(lines[i], `  File "`) {
			return true
		}
	}
	return false
}

func kindOf(line string) kind {
	text := " " + strings.ToLower(strings.TrimSpace(line[:min(len(line), longestError)]))
	has := func(words []string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
	}
	startsWith := func(start string) bool { return strings.HasPrefix(text[1:], start) }
	switch {
	case strings.Trim(text, " \t-=*_^~#.|{}") == "", startsWith("traceback ("), startsWith("calls: "), startsWith("goroutine "),
		indented(line) && slices.ContainsFunc(frames, startsWith):
		return noise
	case line[0] == '\t' && strings.Contains(text, ": ") && !mentions(text, "error"): // the figures of time -v
		return noise
	case has(verdicts):
		return verdict
	case !has(warnings) && namesFault(text) && (!indented(line) || startsWith("error") || startsWith("what():")):
		return fault
	case has(statistics):
		return noise
	}
	return plain
}

func namesFault(text string) bool {
	return slices.ContainsFunc(faults, func(word string) bool { return mentions(text, word) })
}

// mentions reports whether text has a word, other than as the name of a figure:
// "0 errors", "failed: 3", "error rate 0.2" and "error=1e-4" name no error.
func mentions(text, word string) bool {
	const digits = "0123456789"
	for {
		before, after, found := strings.Cut(text, word)
		if !found {
			return false
		}
		after = strings.TrimPrefix(after, "s")
		value := strings.TrimLeft(after, " :=\t")
		rest := strings.TrimLeft(value, digits+".e-%")
		counted := strings.HasSuffix(before, " no ") || strings.HasSuffix(before, " 0 ")
		measured := strings.HasPrefix(value, "rate") ||
			value != "" && strings.ContainsAny(value[:1], digits) && (rest == "" || rest[0] == ',' || after[0] == '=')
		if !counted && !measured {
			return true
		}
		text = after
	}
}

// shorten returns a copy of a line's start.
func shorten(line string) string {
	end := min(len(line), longestError)
	for end < len(line) && end > longestError-utf8.UTFMax && !utf8.RuneStart(line[end]) {
		end--
	}
	return strings.Clone(line[:end])
}
