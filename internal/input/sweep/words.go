package sweep

import (
	"fmt"
	"regexp"
	"strings"

	"salvo/internal/input/taskfile"
)

var (
	assignment = regexp.MustCompile(`^(?:(?i:needs)\.[\w.-]*|[A-Za-z_][\w-]*)=`)
	operator   = regexp.MustCompile(`^(?:[|;&]|\|\||&&|\|&|<|[12&]?>>?|[12]?>&[12])$`)
	// Short names are left out for awk's $NF and sed's $d.
	variable = regexp.MustCompile(`\$\{[A-Za-z_]\w*\}|\$[A-Z_][A-Z0-9_]{2,}\b`)
)

// shellLine joins a template's words, whose placeholders are markers by now, into
// one line. The first word after any key=value words is shell code, and those
// after it are arguments.
func (all placeholders) shellLine(words []string) (string, error) {
	var line []string
	for len(words) > 1 {
		key := assignment.FindString(words[0])
		if key == "" || strings.EqualFold(key, "cmd=") {
			break
		}
		line, words = append(line, key+argument(words[0][len(key):])), words[1:]
	}
	if err := all.checkJoinedOperators(words); err != nil {
		return "", err
	}
	line = append(line, strings.TrimSpace(words[0]))
	piped := false
	for i := 1; i < len(words); i++ {
		word := words[i]
		switch {
		case !operator.MatchString(word), word == ";" && i == len(words)-1: // find -exec
			word = argument(word)
		case piped, word == "&&", word == "||", strings.Contains(word, ">&"), strings.Contains(words[i-1], markerOpen):
			piped = true
		default:
			// Read as the shell's, the > of "grep -c > {}" would empty every input.
			return "", fmt.Errorf(`%q could be an argument or the shell's operator; put the whole command in quotes, as in -- 'sort {} > {.}.out' or -- "grep '>' {}"`, word)
		}
		line = append(line, word)
	}
	return strings.Join(line, " "), nil
}

// argument quotes a word as lightly as it can. Variables stay alive in a word
// that is otherwise plain, such as $TMPDIR/{/}.
func argument(word string) string {
	const alsoPlain = "=,"
	rest := variable.ReplaceAllString(word, "x")
	plain := !strings.HasPrefix(rest, "=") && taskfile.IsPlain(strings.Map(func(r rune) rune {
		if strings.ContainsRune(alsoPlain, r) {
			return 'x'
		}
		return r
	}, rest))
	switch {
	case !plain:
		return taskfile.Quote(word)
	case rest != word:
		return `"` + word + `"`
	}
	return word
}
