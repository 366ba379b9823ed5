package sweep

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

var (
	shells = []string{"sh", "bash", "dash", "ksh", "zsh", "ash", "mksh"}

	// wrappers run the command that follows their own options.
	wrappers = []string{"builtin", "command", "exec", "env", "nice", "nohup", "setsid", "srun", "stdbuf", "sudo", "time", "timeout"}

	// evaluators read their arguments again as code, by rules not known here.
	evaluators = []string{
		"ssh", "rsh", "pdsh", "watch", "parallel",
		"alias", "compgen", "declare", "export", "getopts", "let", "local", "mapfile", "read", "readarray", "readonly", "typeset", "unset",
	}

	awks = []string{"awk", "gawk", "mawk", "nawk"}

	// codeFlags matches, for each interpreter, the flags that take a program.
	codeFlags = map[string]*regexp.Regexp{
		"python": dashC, "pypy": dashC, "csh": dashC, "tcsh": dashC, "fish": dashC, "su": dashC, "flock": dashC, "script": dashC,
		"perl": dashE, "ruby": dashE, "node": dashE, "julia": dashE, "lua": dashE, "R": dashE, "Rscript": dashE,
		"octave": dashE, "gnuplot": dashE, "php": dashR, "matlab": dashR,
	}
	dashC = regexp.MustCompile(`^-[A-Za-z]*c$`)
	dashE = regexp.MustCompile(`^(?:-[A-Za-z0-9]*[eE]|--eval)$`)
	dashR = regexp.MustCompile(`^-(?:r|batch)$`)
)

func isShell(program string) bool {
	return slices.Contains(shells, path.Base(program))
}

// placeCall deals with the arguments of a command that are code in their turn.
func (s *script) placeCall(words []*syntax.Word) error {
	args := make([]string, len(words))
	for i, word := range words {
		args[i] = literal(word)
	}
	s.all.noteSurroundings(args)
	for len(args) > 1 && slices.Contains(wrappers, path.Base(args[0])) {
		args = args[1:]
		for len(args) > 1 && (strings.IndexAny(args[0], "-0123456789") == 0 || assignment.MatchString(args[0])) {
			args = args[1:]
		}
	}
	if len(args) < 2 {
		return nil
	}
	switch program := path.Base(args[0]); {
	case program == "eval":
		return s.all.place(strings.Join(args[1:], " "), s.depth+1)
	case program == "trap":
		return s.all.place(args[1], s.depth+1)
	case slices.Contains(evaluators, program):
		s.restrict(strings.Join(args[1:], " "), "an argument of "+program+", which reads it again")
		return nil
	case program == "printf" && len(args) > 2 && strings.HasPrefix(args[1], markerOpen):
		s.restrict(args[1], "the format of printf") // -v would make it a variable
	case program == "printf", program == "test", program == "[":
		if i := slices.Index(args[:len(args)-1], "-v"); i > 0 {
			s.restrict(args[i+1], "the name of a variable")
		}
	}
	// Anything may start an interpreter: apptainer exec image bash -c ...
	for i, arg := range args {
		program := strings.TrimRight(path.Base(arg), "0123456789.")
		switch rest := args[i+1:]; {
		case isShell(arg) || arg == "$SHELL" || arg == "$BASH":
			if code, ok := shellCode(rest); ok {
				return s.all.place(code, s.depth+1)
			}
		case slices.Contains(awks, program):
			s.restrict(awkCode(rest), "inside an awk program")
		case codeFlags[program] != nil:
			s.restrict(strings.Join(flaggedCode(rest, codeFlags[program]), ""), "inside code for "+program)
		}
	}
	return nil
}

func (s *script) restrict(text, where string) {
	for _, p := range s.all.in(text) {
		p.restrict(plainWords, where)
	}
}

// shellCode returns the command string among a shell's arguments.
func shellCode(args []string) (code string, found bool) {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case strings.HasPrefix(arg, "--"):
			if arg == "--rcfile" || arg == "--init-file" {
				i++
			}
		case strings.IndexAny(arg, "-+") == 0:
			found = found || strings.Contains(arg, "c")
			i += strings.Count(strings.ToLower(arg), "o") // -o pipefail
		default:
			return arg, found
		}
	}
	return "", false
}

func awkCode(args []string) string {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case strings.HasPrefix(arg, "-f"):
			return ""
		case arg == "-v", arg == "-F":
			i++
		case !strings.HasPrefix(arg, "-"):
			return arg
		}
	}
	return ""
}

// flaggedCode returns the arguments that follow an interpreter's code flag.
// What comes after the name of a script or a module is that script's own.
func flaggedCode(args []string, flag *regexp.Regexp) (code []string) {
	for i := 0; i < len(args)-1; i++ {
		switch arg := args[i]; {
		case flag.MatchString(arg):
			i++
			code = append(code, args[i])
		case arg == "-m", !strings.HasPrefix(arg, "-") && path.Ext(arg) != "" && path.Ext(arg) != ".lock":
			return code
		}
	}
	return code
}

// literal returns word as its command gets it, with a variable standing for
// each expansion.
func literal(word *syntax.Word) string {
	return literalParts(word.Parts, false)
}

func literalParts(parts []syntax.WordPart, quoted bool) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			for i := 0; i < len(part.Value); i++ {
				if part.Value[i] == '\\' && i+1 < len(part.Value) && (!quoted || strings.IndexByte("\"\\$`", part.Value[i+1]) >= 0) {
					i++
				}
				text.WriteByte(part.Value[i])
			}
		case *syntax.SglQuoted:
			value := part.Value
			if part.Dollar {
				value, _, _ = expand.Format(nil, value, nil) // only arguments can make it fail
			}
			text.WriteString(value)
		case *syntax.DblQuoted:
			text.WriteString(literalParts(part.Parts, true))
		case *syntax.ParamExp:
			if part.Param != nil && (part.Param.Value == "SHELL" || part.Param.Value == "BASH") {
				text.WriteString("$" + part.Param.Value)
				break
			}
			text.WriteString("${_}")
		default:
			text.WriteString("${_}")
		}
	}
	return text.String()
}
