package sweep

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxDepth bounds shells within shells, each of which can quadruple a value.
const maxDepth = 4

var (
	openName   = regexp.MustCompile(`\$\w+$`)
	descriptor = regexp.MustCompile(`^\d*[<>]`)
	// evaluated are the variables whose values bash works out or expands again.
	evaluated = []string{"RANDOM", "SRANDOM", "SECONDS", "OPTIND", "HISTCMD", "PS4", "BASH_ENV", "ENV"}
)

// script is one piece of shell code in which placeholders are being placed.
type script struct {
	all     placeholders
	text    string
	depth   int
	numbers []string // variables that its arithmetic reads
	placed  []*placeholder
}

// place finds out how the shell that reads text needs each value in it quoted.
// Code that text hands to another shell is placed first, so that each placeholder ends
// up with its quotes in order.
func (all placeholders) place(text string, depth int) error {
	if !strings.Contains(text, markerOpen) {
		return nil
	}
	if depth > maxDepth {
		return fmt.Errorf("shells are nested more than %d deep", maxDepth)
	}
	s := script{all: all, text: strings.ToValidUTF8(text, "_"), depth: depth}
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(s.text), "")
	if err != nil {
		reason := err.Error()
		if parse, ok := errors.AsType[syntax.ParseError](err); ok {
			reason = parse.Text
		}
		return fmt.Errorf("%.200q is not valid shell: %.200q", all.unmark(text), all.unmark(reason))
	}
	walk(file, func(path []syntax.Node) {
		if lit, ok := path[len(path)-1].(*syntax.Lit); ok && inArithmetic(path) {
			s.numbers = append(s.numbers, lit.Value)
		}
	})
	walk(file, func(path []syntax.Node) {
		if err == nil {
			err = s.visit(path)
		}
	})
	for _, p := range all.in(text) {
		if err == nil && !slices.Contains(s.placed, p) {
			err = unsafePlace(p, "where the shell takes no text")
		}
	}
	return err
}

func (all placeholders) unmark(text string) string {
	return marker.ReplaceAllStringFunc(text, func(m string) string {
		if found := all.in(m); len(found) > 0 {
			return found[0].name()
		}
		return m
	})
}

func unsafePlace(p *placeholder, where string) error {
	return fmt.Errorf(`%s is %s, so its value could not be kept from running as code; put v=%[1]s; before the command and use "$v" there`, p.name(), where)
}

// walk gives visit each node, parents first, with the nodes that lead to it.
func walk(root syntax.Node, visit func(path []syntax.Node)) {
	var path []syntax.Node
	syntax.Walk(root, func(node syntax.Node) bool {
		if node == nil {
			path = path[:len(path)-1]
		} else {
			path = append(path, node)
			visit(path)
		}
		return true
	})
}

func (s *script) visit(path []syntax.Node) error {
	var text string
	switch node := path[len(path)-1].(type) {
	case *syntax.CallExpr:
		return s.placeCall(node.Args)
	case *syntax.Lit:
		text = node.Value
	case *syntax.SglQuoted:
		text = node.Value
	case *syntax.Comment:
		text = node.Text
	}
	for _, m := range marker.FindAllString(text, -1) {
		for _, p := range s.all.in(m) {
			before, after, _ := strings.Cut(s.text, m)
			q, err := s.quoteAt(path, p, before, after)
			if err != nil {
				return err
			}
			p.quotes, s.placed = append(p.quotes, q), append(s.placed, p)
		}
	}
	return nil
}

// quoteAt picks the quote for a placeholder in the last node of path, and guards the
// placeholder if it needs that. before and after are the script around it.
func (s *script) quoteAt(path []syntax.Node, p *placeholder, before, after string) (quote, error) {
	unquotable, err := s.guardAt(path, p)
	if err != nil {
		return 0, err
	}
	single, isSingle := path[len(path)-1].(*syntax.SglQuoted)
	_, isComment := path[len(path)-1].(*syntax.Comment)
	joins := openName.MatchString(before)
	switch {
	case isComment:
		return inComment, nil
	case isSingle && !single.Dollar && !unquotable:
		return inSingle, nil
	case endsEscaped(before), strings.HasSuffix(before, "$"), joins && unquotable:
		return 0, unsafePlace(p, `right after a $ or a \`)
	case isSingle && p.field == slot:
		return 0, errors.New("{%} cannot stand where the shell expands no variable")
	case isSingle:
		p.restrict(plainWords, "inside $'...'")
		return asIs, nil
	case unquotable:
		return asIs, nil
	}
	switch parent := path[len(path)-2].(type) {
	case *syntax.DblQuoted:
		if joins {
			return afterName, nil
		}
		return inDouble, nil
	case *syntax.Word:
		q, words := wordQuote(parent, path[len(path)-3])
		if len(p.quotes) == 0 {
			p.words = words
		}
		if joins || descriptor.MatchString(after) {
			q = always
		}
		return q, nil
	}
	return 0, unsafePlace(p, "where the shell takes no text")
}

// wordQuote picks the quote for an unquoted part of word, and reports whether
// several words may stand there.
func wordQuote(word *syntax.Word, parent syntax.Node) (q quote, words bool) {
	q = unlessPlain
	for _, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok && strings.ContainsAny(lit.Value, "{[") {
			q = unlessDigits
		}
	}
	switch parent := parent.(type) {
	case *syntax.CallExpr:
		if parent.Args[0] == word && !strings.Contains(marker.Split(literal(word), 2)[0], "/") {
			q = always
		}
		return q, true
	case *syntax.WordIter, *syntax.ArrayElem:
		return q, true
	case *syntax.Assign, *syntax.Redirect:
		return q, false
	}
	return always, false
}

// guardAt restricts p by all that encloses it. It reports whether quotes would
// not be removed there.
func (s *script) guardAt(path []syntax.Node, p *placeholder) (unquotable bool, err error) {
	direct := true // no command substitution lies between the node and the placeholder
	for i := len(path) - 2; i >= 0; i-- {
		child := path[i+1]
		if isArithmetic(path[i], child) {
			p.restrict(plainWords, "in arithmetic")
			if direct {
				p.restrict(integers, "in arithmetic")
			}
			unquotable = unquotable || direct
		}
		switch node := path[i].(type) {
		case *syntax.CmdSubst:
			if direct = false; node.Backquotes {
				p.restrict(plainWords, "inside `...` instead of $(...)")
			}
		case *syntax.ProcSubst:
			direct = false
		case *syntax.ParamExp:
			p.restrict(plainWords, "inside ${...}")
			unquotable = unquotable || direct
		case *syntax.Redirect:
			if node.Op == syntax.Hdoc || node.Op == syntax.DashHdoc {
				return false, unsafePlace(p, "in a here-document")
			}
			if node.Op == syntax.DplOut || node.Op == syntax.DplIn {
				p.restrict(integers, "after "+node.Op.String())
			}
		case *syntax.UnaryTest:
			if node.Op == syntax.TsVarSet {
				p.restrict(plainWords, "the name of a variable")
			}
		case *syntax.DeclClause:
			if direct && slices.ContainsFunc(node.Args, func(a *syntax.Assign) bool { return a.Name == nil }) {
				p.restrict(plainWords, "an argument of "+node.Variant.Value)
			}
		case *syntax.Assign:
			s.guardVariable(node.Name, p, direct)
		case *syntax.WordIter:
			s.guardVariable(node.Name, p, direct)
		}
	}
	return unquotable, nil
}

// guardVariable covers n={}; echo $((n+1)), where a[$(command)] would run.
func (s *script) guardVariable(name *syntax.Lit, p *placeholder, direct bool) {
	if direct && name != nil && (slices.Contains(s.numbers, name.Value) || slices.Contains(evaluated, name.Value)) {
		p.restrict(plainWords, "given to "+name.Value+", which the shell evaluates")
	}
}

func inArithmetic(path []syntax.Node) bool {
	for i := range len(path) - 1 {
		if isArithmetic(path[i], path[i+1]) {
			return true
		}
	}
	return false
}

// isArithmetic reports whether bash evaluates child of node as a number.
func isArithmetic(node, child syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
		return true
	case *syntax.ParamExp:
		return child == node.Index || node.Slice != nil && (child == node.Slice.Offset || child == node.Slice.Length)
	case *syntax.Assign:
		return child == node.Index
	case *syntax.ArrayElem:
		return child == node.Index
	case *syntax.BinaryTest:
		return slices.Contains([]string{"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}, node.Op.String())
	}
	return false
}
