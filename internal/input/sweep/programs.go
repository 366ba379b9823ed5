package sweep

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// This file knows which arguments of common programs are patterns or code. There
// braces and the shell's operators belong to that program's own language.

// dialect says how a program's text holds extended regular expressions, in which
// {3} repeats what stands before it.
type dialect uint8

const (
	noRepeats    dialect = iota
	wholePattern         // grep -E
	slashed              // between slashes, as in awk and perl
	sedScript            // in an address, or in the first part of an s command
)

var (
	extendedFlag = regexp.MustCompile(`^(?:-[A-Za-z]*[EP][A-Za-z]*|--(?:extended|perl)-regexp|--regexp-extended)$`)
	sedFlagR     = regexp.MustCompile(`^-[a-z]*r[a-z]*$`)
	textFlag     = regexp.MustCompile(`^(?:-[A-Za-z]*e|--regexp|--expression)$`)
	// numberFlag takes a number, which must not be taken for the pattern.
	numberFlag = regexp.MustCompile(`^-[ABCm]$`)
)

// programTexts returns the arguments of a command that are patterns or code.
// Anything may start the program, as in "apptainer exec image awk ...".
func programTexts(args []string) (dialect, []string) {
	for i, arg := range args {
		program, rest := strings.TrimRight(path.Base(arg), "0123456789."), args[i+1:]
		extended := (program == "sed" || strings.HasSuffix(program, "grep")) && slices.ContainsFunc(rest, extendedFlag.MatchString)
		switch {
		case isShell(arg):
			if code, ok := shellCode(rest); ok {
				return noRepeats, []string{code}
			}
		case program == "egrep", program == "rg", strings.HasSuffix(program, "grep") && extended:
			return wholePattern, firstOrFlagged(rest)
		case program == "sed" && (extended || slices.ContainsFunc(rest, sedFlagR.MatchString)):
			return sedScript, firstOrFlagged(rest)
		case strings.HasSuffix(program, "grep"), program == "sed", program == "jq", program == "yq":
			return noRepeats, firstOrFlagged(rest)
		case program == "tr":
			return noRepeats, rest[max(len(rest)-2, 0):]
		case slices.Contains(awks, program):
			return slashed, []string{awkCode(rest)}
		case program == "perl", program == "ruby":
			return slashed, flaggedCode(rest, codeFlags[program])
		case codeFlags[program] != nil:
			return noRepeats, flaggedCode(rest, codeFlags[program])
		}
	}
	return noRepeats, nil
}

// firstOrFlagged returns the arguments that follow -e, or if there are none, the
// first that is no flag.
func firstOrFlagged(args []string) []string {
	var flagged, others []string
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case textFlag.MatchString(arg) && i+1 < len(args):
			i++
			flagged = append(flagged, args[i])
		case arg == "-f":
			return flagged
		case numberFlag.MatchString(arg):
			i++
		case !strings.HasPrefix(arg, "-"):
			others = append(others, arg)
		}
	}
	if len(flagged) > 0 {
		return flagged
	}
	return others[:min(len(others), 1)]
}

// inPattern reports whether a program's text that starts with before has reached
// the inside of a regular expression.
func (d dialect) inPattern(before string) bool {
	if d == sedScript {
		before = strings.TrimLeft(before[strings.LastIndexByte(before, ';')+1:], " 0123456789,$")
		if len(before) > 1 && before[0] == 's' {
			return strings.Count(before, before[1:2])-strings.Count(before, `\`+before[1:2]) == 1
		}
	}
	slashes := strings.Count(before, "/") - strings.Count(before, `\/`)
	return d == wholePattern || d != noRepeats && slashes%2 == 1
}
