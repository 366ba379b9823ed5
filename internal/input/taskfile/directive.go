package taskfile

import (
	"slices"
	"strings"

	"salvo/schema"
)

const unknownDirective = `unknown directive; write "#SALVO barrier" or "#SALVO barrier check", or ## to make it a comment`

// directive reads a line that starts with #. It returns the barrier that the
// line asks for, or the reason why the lines after it must not run. An ordinary
// comment gives neither.
func directive(text string) (barrier schema.Barrier, refusal string) {
	body := strings.TrimLeft(text[1:], blanks)
	if body == "" || !strings.ContainsAny(body[:1], "SsDH") {
		return schema.NoBarrier, ""
	}
	words := strings.Fields(body)
	owner, words := strings.TrimSuffix(words[0], ":"), words[1:]
	if end := slices.IndexFunc(words, func(word string) bool { return word[0] == '#' }); end >= 0 {
		words = words[:end]
	}
	request := strings.ToLower(strings.Join(words, " "))
	switch ours := strings.EqualFold(owner, "SALVO"); {
	case isBlank(text[1]):
	case ours && request == "barrier":
		return schema.BarrierWait, ""
	case ours && request == "barrier check":
		return schema.BarrierCheck, ""
	case owner == "SALVO", ours && strings.HasPrefix(request, "barrier"):
		return schema.NoBarrier, unknownDirective
	case owner == "DISBATCH" && strings.HasPrefix(request, "barrier"):
		return schema.NoBarrier, `a barrier for disBatch; write "#SALVO barrier" or "#SALVO barrier check"`
	case owner == "DISBATCH":
		return schema.NoBarrier, "a directive for disBatch, which Salvo does not follow; write the tasks out, or use a sweep such as --array 0-9 -- ./sim {}"
	case owner == "HQ" && strings.HasPrefix(request, "-"):
		return schema.NoBarrier, "a directive for HyperQueue, which Salvo does not follow; delete it, and use flags such as --cores and --maxtime"
	case owner == "SWARM" && strings.HasPrefix(request, "-"):
		return schema.NoBarrier, "a directive for swarm, which Salvo does not follow; delete it, and use --cores for -t, --memory for -g and --maxtime for --time"
	}
	if isMistypedBarrier(strings.ToLower(owner + request)) {
		return schema.NoBarrier, unknownDirective
	}
	return schema.NoBarrier, ""
}

// isMistypedBarrier reports whether text spells a barrier but for its
// punctuation and a slip in each word, as "slavo_barrier" and "salvo barier" do.
func isMistypedBarrier(text string) bool {
	if len(text) > 2*len("salvo barrier check") {
		return false
	}
	letters := strings.TrimSuffix(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r < 'a' || r > 'z' }), ""), "check")
	for i := range len(letters) {
		if isSlip(letters[:i], "salvo") && isSlip(letters[i:], "barrier") {
			return true
		}
	}
	return false
}
