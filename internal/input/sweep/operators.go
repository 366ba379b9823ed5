package sweep

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"salvo/internal/input/taskfile"
)

var (
	// operatorInWord finds what could be a shell operator in a longer word.
	operatorInWord = regexp.MustCompile(`&&|\|\||\|&|(?:^[12&])?>[>|]?(?:&[12])?|[|;<]|&$`)
	// flagWithValue matches a word such as -d; or --sep=; up to its operator.
	flagWithValue = regexp.MustCompile(`^-[dFts]$|=$`)
)

// checkJoinedOperators refuses an argument such as {}.old; or >{}.out. Its author
// probably meant an operator, and as an argument it would make one command of
// two: "rm {}.old; cat {}" would remove both files.
func (all placeholders) checkJoinedOperators(words []string) error {
	program := ""
	for i, word := range words {
		// The first word of each command names the program, and may hold flags too.
		if i == 0 || operator.MatchString(words[i-1]) {
			program = word
		}
		if i == 0 || operator.MatchString(word) {
			continue
		}
		if found := joinedOperator(word, words[i-1], i == len(words)-1); found != "" && !isProgramText(program, words[:i]) {
			return fmt.Errorf(`the %q in %.60q could be text or the shell's operator; put the whole command in quotes, as in -- 'sort {} >{.}.out; rm {}' or -- "echo '{};'"`,
				found, all.unmark(word))
		}
	}
	return nil
}

// isProgramText reports whether the word after some others is a pattern, or code
// for sed, awk, a shell or an interpreter.
func isProgramText(first string, before []string) bool {
	args := strings.Fields(first)
	if start := slices.Index(before, first); start >= 0 {
		args = append(args, before[start+1:]...)
	}
	const next = "\x00" // no template holds this
	_, texts := programTexts(append(args, next))
	return slices.Contains(texts, next)
}

// joinedOperator returns the part of word that is probably meant as an operator, or "".
func joinedOperator(word, previous string, last bool) string {
	at := operatorInWord.FindStringIndex(word)
	if at == nil {
		return ""
	}
	before, found, after := word[:at[0]], word[at[0]:at[1]], word[at[1]:]
	hasValue := func(text string) bool { return strings.Contains(text, markerOpen) }
	redirects := strings.ContainsAny(found, "<>")
	var meant bool
	switch {
	case before == "" && strings.HasPrefix(after, " "): // '| wc -l', '> {}.out'
		meant = hasValue(previous) || hasValue(after)
	case !isPathLike(before) || !isPathLike(operatorInWord.ReplaceAllString(after, "")):
	case found == "<" && strings.HasSuffix(after, ">"), strings.HasPrefix(after, "="): // <tag>, >=5
	case hasValue(before):
		meant = true
	case before == "": // >out, |wc; but not >5 or ;;
		meant = strings.Trim(after, "0123456789.<>|;&") != "" || found == ">|"
	case redirects, flagWithValue.MatchString(before): // QUAL>30, -d;
	case after == "": // tmp;
		meant = !last
	case found == ";" || found == "&&": // tmp;cat
		_, err := exec.LookPath(after)
		meant = err == nil
	}
	if !meant {
		return ""
	}
	return found
}

// isPathLike reports whether text has only what names of files and flags have.
func isPathLike(text string) bool {
	return taskfile.IsPlain(strings.Map(func(r rune) rune {
		if strings.ContainsRune("=,~*", r) {
			return 'x'
		}
		return r
	}, "x"+variable.ReplaceAllString(text, "x")))
}
