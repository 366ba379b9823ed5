package taskfile

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"salvo/schema"
)

var (
	expansion  = regexp.MustCompile(`\$(?:\{[#!]?)?([A-Za-z_]\w*)`)
	identifier = regexp.MustCompile(`[A-Za-z_]\w*`)
)

// Variables returns those of the wanted variables that a line takes from the job's
// environment: it names them before it, or the defaults, have given them a value.
// A name in single quotes counts too, since another shell may read it.
func Variables(line string, defaults schema.Task, wanted func(name string) bool) []string {
	if !mentions(line, wanted) && !mentions(defaults.Resident, wanted) {
		return nil
	}
	task, _ := Parse(line, defaults) // an invalid line is its own command
	u := variableUse{wanted: wanted}
	for _, entry := range task.Env {
		name, _, _ := strings.Cut(entry, "=")
		u.assigned = append(u.assigned, name)
	}
	if task.Resident != "" {
		task.Command = task.Resident // no shell reads the values
	}
	u.readCode(task.Command)
	return u.taken
}

// mentions is a quick test that spares most lines the parser.
func mentions(line string, wanted func(name string) bool) bool {
	if !strings.Contains(line, "$") && !strings.Contains(line, "((") {
		return false
	}
	for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return r > 0x7F || !isNameByte(byte(r)) }) {
		if wanted(word) {
			return true
		}
	}
	return false
}

// variableUse follows shell code in the order in which it runs.
type variableUse struct {
	wanted          func(name string) bool
	assigned, taken []string
	arithmetic      int // how many such expressions are open; a name needs no $ in them
}

func (u *variableUse) take(name string) {
	if u.wanted(name) && !slices.Contains(u.assigned, name) && !slices.Contains(u.taken, name) {
		u.taken = append(u.taken, name)
	}
}

func (u *variableUse) readCode(code string) {
	if !strings.Contains(code, "$") && !strings.Contains(code, "((") {
		return
	}
	if file, err := parseShell(code); err == nil {
		syntax.Walk(file, u.visit)
		return
	}
	for _, match := range expansion.FindAllStringSubmatch(code, -1) {
		u.take(match[1])
	}
}

func (u *variableUse) visit(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.ParamExp:
		if node.Param != nil {
			u.take(node.Param.Value)
		}
	case *syntax.SglQuoted:
		outer := u.assigned
		u.readCode(node.Value)
		u.assigned = outer
	case *syntax.Lit:
		u.readLiteral(node.Value)
	case *syntax.ArithmExp:
		return u.readArithmetic(node.X)
	case *syntax.ArithmCmd:
		return u.readArithmetic(node.X)
	case *syntax.CStyleLoop:
		return u.readArithmetic(node.Init, node.Cond, node.Post)
	case *syntax.BinaryArithm:
		if name, ok := node.X.(*syntax.Word); ok && node.Op == syntax.Assgn {
			syntax.Walk(node.Y, u.visit)
			u.assigned = append(u.assigned, name.Lit())
			return false
		}
	case *syntax.Assign:
		if node.Value != nil && node.Name != nil && !node.Append {
			syntax.Walk(node.Value, u.visit)
			u.assigned = append(u.assigned, node.Name.Value)
			return false
		}
	case *syntax.WordIter:
		for _, item := range node.Items {
			syntax.Walk(item, u.visit)
		}
		u.assigned = append(u.assigned, node.Name.Value)
		return false
	case *syntax.CallExpr:
		u.readCall(node)
		return len(node.Args) == 0
	}
	return true
}

func (u *variableUse) readLiteral(text string) {
	if u.arithmetic > 0 {
		for _, name := range identifier.FindAllString(text, -1) {
			u.take(name)
		}
	}
	for _, match := range expansion.FindAllStringSubmatch(text, -1) { // escaped, for another shell
		u.take(match[1])
	}
}

func (u *variableUse) readArithmetic(parts ...syntax.ArithmExpr) (descend bool) {
	u.arithmetic++
	for _, part := range parts {
		if part != nil {
			syntax.Walk(part, u.visit)
		}
	}
	u.arithmetic--
	return false
}

// readCall reads a command that has words. The assignments before it hold only for
// the program, so the shell that expands its words does not see them.
func (u *variableUse) readCall(call *syntax.CallExpr) {
	if len(call.Args) == 0 {
		return
	}
	outer := u.assigned
	for _, assign := range call.Assigns {
		syntax.Walk(assign, u.visit)
	}
	inner := u.assigned
	for _, word := range call.Args {
		for _, part := range word.Parts {
			if u.assigned = slices.Clip(outer); isSingleQuoted(part) {
				u.assigned = inner
			}
			syntax.Walk(part, u.visit)
		}
	}
	if u.assigned = outer; call.Args[0].Lit() == "read" {
		for _, word := range call.Args[1:] {
			u.assigned = append(u.assigned, word.Lit())
		}
	}
}

func isSingleQuoted(part syntax.WordPart) bool {
	_, ok := part.(*syntax.SglQuoted)
	return ok
}
