package sweep

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"salvo/internal/input/taskfile"
)

// This file settles braces that could be read two ways: as a placeholder, perhaps
// a mistyped one, or as text for the command. What they mean depends on where
// they stand, so they are placed like any placeholder and judged afterwards.

const asText = `to keep braces as text, put the whole command in quotes and write \{ outside any quotes within it`

var (
	nameLike = regexp.MustCompile(`^\pL[\pL\pN_]*(?:[ .-][\pL\pN_]+)*$`)
	// labelLike is anything else that a spreadsheet may have above a column, such as
	// "Dose (ml)" or "%GC". It has none of the signs that code is made of.
	labelLike = regexp.MustCompile("^[^\\s$;=\"'`\\\\:|&<>]*\\pL[^$;=\"'`\\\\:|&<>]*$")
	// expansion is what bash expands, as in {a,b} and {a..z}.
	expansion = regexp.MustCompile(`^\S*,\S*$|^\w+\.\.\w+(?:\.\.\d+)?$`)
	// parallelOnly matches the replacement strings of GNU parallel --plus that Salvo lacks.
	parallelOnly = regexp.MustCompile(`^\d*(?:##|0#|0%|:-.+|:\d+(?::\d+)?|##?[^\s$]+|%%?(?:[^\s$]{2,}|\W)|/[/#%]?[^/,\s]+/[^/,\s]*|\^.+|,,.+|slot|sshlogin|choose_k)$`)
	// endsInAtom matches a regular expression whose last part can be repeated.
	endsInAtom = regexp.MustCompile(`(?:[^\s(|^*+?/\\` + markerClose + `]|\\.)$`)
	// endsInClass matches only what a regular expression would have before braces.
	endsInClass = regexp.MustCompile(`(?:\[[^\[\]\s]+\]|\\[dws]|\(\w+(?:\|\w+)+\))$`)
	// endsInSigil matches how other programs start their own braces: curl's %{url},
	// git's @{u} and ^{tree}, and Go's {{.Id}}.
	endsInSigil = regexp.MustCompile(`[%@^#{]$`)
	endsInName  = regexp.MustCompile(`[A-Za-z]$`)
	shellName   = regexp.MustCompile(`\$\{([A-Za-z_]\w*)\}`)
)

// awkWords can start a block of awk that looks like the name of a column.
var awkWords = []string{"print", "printf", "next", "nextfile", "exit", "getline", "delete", "break", "continue", "return"}

func isAwk(inside string) bool {
	words := strings.Fields(inside)
	return len(words) > 0 && slices.Contains(awkWords, words[0])
}

// surroundings is what the shell's grammar tells of the argument that a
// placeholder stands in.
type surroundings struct {
	before    string // the argument up to the placeholder, without its quotes
	inProgram bool   // the argument is a pattern, or code for awk or an interpreter
	inPattern bool   // the placeholder is inside an extended regular expression
}

// noteSurroundings fills in the surroundings of the placeholders in a command's
// arguments, and guards those that must not be empty there.
func (all placeholders) noteSurroundings(args []string) {
	d, texts := programTexts(args)
	for _, arg := range args {
		for _, at := range marker.FindAllStringIndex(arg, -1) {
			for _, p := range all.in(arg[at[0]:at[1]]) {
				// Code for an inner shell is placed after this, and so has the last word.
				inProgram := slices.Contains(texts, arg)
				p.surroundings = surroundings{arg[:at[0]], inProgram, inProgram && d.inPattern(arg[:at[0]])}
				if !inProgram && isPathEnd(arg[:at[0]], arg[at[1]:]) {
					p.restrict(notEmpty, "at one end of a path, which would then name another folder")
				}
			}
		}
	}
}

// isPathEnd reports whether a value between two texts is the first or the last
// name of a path. Left empty, out/{} would be all of out, and {}/bin would be /bin.
func isPathEnd(before, after string) bool {
	return before == "" && strings.HasPrefix(after, "/") || strings.HasSuffix(before, "/") && strings.Trim(after, "/*") == ""
}

// unknown reads braces that name no value. It returns nil if they are surely text,
// and otherwise a placeholder that holds the error for the case that they are not.
func (f fields) unknown(typed string) (*placeholder, error) {
	inside := typed[1 : len(typed)-1]
	name, _ := cutEdit(inside)
	p := &placeholder{typed: typed, field: noValue}
	near := nearColumn(f.columns, name)
	switch {
	case position.MatchString(name):
		p.refusal = fmt.Errorf("the template has %s, but the last value of a task is {%d}; in a regular expression write {%s,%[3]s}; %s", typed, f.last(), name, asText)
	case len(inside) > 1 && inside[0] == '=' && inside[len(inside)-1] == '=':
		return nil, fmt.Errorf("%.40q is Perl, which Salvo does not run; use the shell, or a --table", typed)
	case isAwk(name), expansion.MatchString(inside) && !strings.HasPrefix(inside, ",,"):
		return nil, nil
	case f.table != "" && (nameLike.MatchString(name) || near != "" && labelLike.MatchString(name)):
		return nil, f.noColumn(name, near)
	case parallelOnly.MatchString(inside):
		p.refusal = fmt.Errorf("%.40q is a replacement string of GNU parallel that Salvo lacks; use the shell, as in 'v={}; echo \"${v%%.gz}\"'; %s", typed, asText)
	case f.table != "" && (near != "" || labelLike.MatchString(name)):
		p.refusal = f.noColumn(name, near)
	case nameLike.MatchString(name):
		p.refusal = fmt.Errorf("the template has no placeholder, and %.40q would name a column only with --table; write {} for the value", typed)
		p.textBesideValue = true
	default:
		return nil, nil
	}
	return p, nil
}

// last returns the highest number that a placeholder may have.
func (f fields) last() int {
	if f.count == 1 {
		return max(f.batch, 1)
	}
	return f.count
}

func (f fields) noColumn(name, near string) error {
	switch {
	case !slices.ContainsFunc(f.columns, func(column string) bool { return column != "" }):
		return fmt.Errorf("with --no-header the columns of %s have no names such as %.40q; use {1}, {2} and so on", f.table, name)
	case near != "":
		return fmt.Errorf("%s has no column %.40q (did you mean %.40q?); %s", f.table, name, near, asText)
	}
	return fmt.Errorf("%s has no column %.40q; its header is %.40q; %s", f.table, name, f.columns[:min(len(f.columns), 30)], asText)
}

// judge refuses the first placeholder, once placed, that names no value and is
// not surely text, or that could be a count in a regular expression.
func (all placeholders) judge(f fields) error {
	hasValue := slices.ContainsFunc(all, func(p *placeholder) bool { return p.field != noValue })
	byName := slices.ContainsFunc(all, func(p *placeholder) bool { return p.named })
	for _, p := range all {
		n, err := strconv.Atoi(p.typed[1 : len(p.typed)-1])
		numbered := err == nil && !p.named
		repeats := numbered && n > 1 && (p.inPattern && endsInAtom.MatchString(p.before) || endsInClass.MatchString(p.before))
		// A template that names its columns is unlikely to take one by number.
		oddColumn := numbered && n > max(1, f.count-len(f.columns)) && byName && endsInName.MatchString(p.before)
		switch {
		case p.field != noValue && (repeats || oddColumn):
			value := "{" + strconv.Itoa(n-1-f.last()) + "}"
			if column := n - 1 - (f.count - len(f.columns)); column >= 0 && p.pick == 0 && nameLike.MatchString(f.columns[column]) {
				value = "{" + f.columns[column] + "}"
			}
			return fmt.Errorf("%s could be a value or a count in a regular expression; write %s for the value, or {%d,%[3]d} for the count", p.typed, value, n)
		case p.field != noValue, repeats:
		case position.MatchString(cutName(p.typed)):
			return p.refusal
		case !p.inProgram && !endsInSigil.MatchString(p.before) && (!p.textBesideValue || !hasValue):
			return p.refusal
		}
	}
	return nil
}

func cutName(typed string) string {
	name, _ := cutEdit(typed[1 : len(typed)-1])
	return name
}

// checkVariables refuses a template that reads a variable which will be empty:
// one of another runner, or ${name} written for the column {name}.
func (f fields) checkVariables(template string) error {
	reason := taskfile.ForeignWord(template)
	for _, match := range shellName.FindAllStringSubmatch(template, -1) {
		if name := match[1]; slices.Contains(f.columns, name) && !taskfile.MayBeSet(name, template) {
			reason = cmp.Or(reason, fmt.Sprintf("${%s} is a shell variable that nothing here sets; write {%[1]s} for the column, or $%[1]s for a variable", name))
		}
	}
	if reason != "" {
		return fmt.Errorf("template: %s", reason)
	}
	return nil
}
