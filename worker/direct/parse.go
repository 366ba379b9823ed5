package direct

import (
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// maxBrackets keeps deeply nested lines from the recursive parser.
const maxBrackets = 256

// Parse returns the syntax of a line of bash, unless it has an error or is nested too deeply.
func Parse(line string) (*syntax.File, bool) {
	depth, deepest := 0, 0
	for i := range len(line) {
		switch line[i] {
		case '(', '{', '[':
			depth++
		case ')', '}', ']':
			depth = max(depth-1, 0)
		}
		deepest = max(deepest, depth)
	}
	if deepest > maxBrackets {
		return nil, false
	}
	parser := parsers.Get().(*syntax.Parser)
	defer parsers.Put(parser)
	file, err := parser.Parse(strings.NewReader(line), "")
	return file, err == nil
}

// A parser holds several kilobytes, which would be most of what a worker allocates for a task.
var parsers = sync.Pool{New: func() any { return syntax.NewParser(syntax.Variant(syntax.LangBash)) }}

// simpleCommand reads the words, assignments and redirections of a command.
func (p *planner) simpleCommand(stmt *syntax.Stmt) bool {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok {
		return false
	}
	// Bash expands in this order, which decides who sees an assignment.
	for i, word := range call.Args {
		text, present, ok := p.expand(word)
		if i == 0 && word.Lit() == "[" {
			text, present, ok = "[", true, true
		}
		if !ok && (len(p.Args) == 0 || !p.glob(word)) {
			return false
		}
		if present {
			p.Args = append(p.Args, text)
		}
	}
	for _, assign := range call.Assigns {
		if !p.assign(assign) {
			return false
		}
	}
	for _, redirect := range stmt.Redirs {
		if !p.redirect(redirect) {
			return false
		}
	}
	return len(p.Args) > 0 && p.avoidOutputs()
}

// isParsable turns away what the parser and bash may read differently: control
// characters, and an operator that a double-byte locale would take for the
// second half of a character.
func isParsable(line string) bool {
	for i := range len(line) {
		switch c := line[i]; {
		case c < ' ' && c != '\t', c == 0x7f:
			return false
		case c == '\\' && (i == len(line)-1 || i > 0 && line[i-1] >= 0x80):
			return false
		}
	}
	return true
}

func (p *planner) assign(a *syntax.Assign) bool {
	if a.Name == nil || a.Append || a.Naked || a.Index != nil || a.Array != nil {
		return false
	}
	name, value, ok := a.Name.Value, "", true
	if a.Value != nil {
		value, _, ok = p.expand(a.Value)
	}
	if !ok || name == "PATH" || !p.scope.maySet(name, value) {
		return false
	}
	p.Env = append(p.Env, name+"="+value)
	return true
}

// expand returns a word's text. A word of unquoted empty variables is not present.
func (p *planner) expand(word *syntax.Word) (text string, present, ok bool) {
	for i, part := range word.Parts {
		var piece string
		switch part := part.(type) {
		case *syntax.Lit:
			if i == 0 && (strings.HasPrefix(part.Value, "~/") || part.Value == "~" && len(word.Parts) == 1) {
				piece, ok = p.inHome(part.Value[1:])
			} else {
				piece, ok = unquoted(part.Value)
			}
		case *syntax.SglQuoted:
			piece, ok, present = part.Value, !part.Dollar, true
		case *syntax.DblQuoted:
			piece, ok = p.doubleQuoted(part)
			present = true
		case *syntax.ParamExp:
			piece, ok = p.parameter(part)
			ok = ok && !strings.ContainsAny(piece, " \t\n*?[\\(") // which would split it, or may be a pattern
		default:
			ok = false
		}
		if !ok || len(text)+len(piece) > maxWord {
			return "", false, false
		}
		text += piece
	}
	return text, present || text != "", true
}

// inHome expands a ~ that is followed by rest.
func (p *planner) inHome(rest string) (string, bool) {
	home, _ := p.variable("HOME")
	_, assigned := lastValue(p.Env, "HOME")
	rest, ok := unquoted(rest)
	return home + rest, ok && !assigned && strings.HasPrefix(home, "/") && !strings.HasSuffix(home, "/") && !strings.ContainsAny(home, "\x01\x7f")
}

// maxWord is more than exec takes in one argument.
const maxWord = 128 << 10

// unquoted removes backslashes, and refuses what may be a pattern, a brace
// expansion or a home folder.
func unquoted(literal string) (string, bool) {
	if !strings.ContainsAny(literal, `\*?[{~$`) {
		return literal, true
	}
	var text []byte
	for i := 0; i < len(literal); i++ {
		switch c := literal[i]; {
		case c == '\\' && i+1 < len(literal):
			i++
		case strings.IndexByte(`\*?[{~$`, c) >= 0:
			return "", false
		}
		text = append(text, literal[i])
	}
	return string(text), true
}

var doubleQuoteEscapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\$`, `$`, "\\`", "`")

func (p *planner) doubleQuoted(quoted *syntax.DblQuoted) (string, bool) {
	var text strings.Builder
	for _, part := range quoted.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			if part.Value == "$" { // the parser saw no expansion here, but bash might
				return "", false
			}
			text.WriteString(doubleQuoteEscapes.Replace(part.Value))
		case *syntax.ParamExp:
			value, ok := p.parameter(part)
			if !ok || text.Len() > maxWord {
				return "", false
			}
			text.WriteString(value)
		default:
			return "", false
		}
	}
	return text.String(), !quoted.Dollar
}

// parameter expands $NAME and ${NAME}.
func (p *planner) parameter(exp *syntax.ParamExp) (string, bool) {
	name := p.line[exp.Pos().Offset()+1 : exp.End().Offset()]
	if !exp.Short {
		name = strings.TrimSuffix(strings.TrimPrefix(name, "{"), "}")
	}
	if exp.Param == nil || name != exp.Param.Value || !isName(name) {
		return "", false
	}
	if name == "PWD" {
		return p.dir, true
	}
	if _, assigned := lastValue(p.Env, name); assigned || isSpecial(name) || slices.Contains(p.scope.hidden, name) {
		return "", false
	}
	value, set := p.variable(name)
	return value, (set || !defaultedVariables[name]) && !strings.ContainsAny(value, "\x01\x7f") && !strings.HasPrefix(value, "() {")
}
