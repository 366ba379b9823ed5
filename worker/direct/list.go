package direct

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"

	"salvo/worker/spawn"
)

// maxCommands bounds the copies of the environment that a line needs.
const maxCommands = 32

// link is a command of a line, and the operator before it.
type link struct {
	join spawn.Join
	stmt *syntax.Stmt
}

var joins = map[syntax.BinCmdOperator]spawn.Join{syntax.AndStmt: spawn.And, syntax.OrStmt: spawn.Or, syntax.Pipe: spawn.Pipe}

// flatten appends the commands of a statement in the order of the text.
func flatten(links []link, join spawn.Join, stmt *syntax.Stmt) ([]link, bool) {
	if stmt.Negated || stmt.Background || stmt.Coprocess || len(links) == maxCommands {
		return nil, false
	}
	pair, ok := stmt.Cmd.(*syntax.BinaryCmd)
	if !ok {
		return append(links, link{join, stmt}), true
	}
	between, ok := joins[pair.Op]
	if !ok || len(stmt.Redirs) > 0 {
		return nil, false
	}
	if links, ok = flatten(links, join, pair.X); !ok {
		return nil, false
	}
	return flatten(links, between, pair.Y)
}

// parse fills in the Line from its text.
func (p *planner) parse() bool {
	if !isParsable(p.line) {
		return false
	}
	file, ok := Parse(p.line)
	if !ok || len(file.Stmts) == 0 || file.Stmts[len(file.Stmts)-1].Semicolon.IsValid() {
		return false
	}
	var links []link
	for _, stmt := range file.Stmts {
		if links, ok = flatten(links, spawn.Then, stmt); !ok {
			return false
		}
	}
	var moved []string
	for i, l := range links {
		before, after := links[:i], links[i+1:]
		p.Command = Command{Action: spawn.Action{Join: l.join, Text: p.textOf(l.stmt)}, Moved: moved}
		if !p.simpleCommand(l.stmt) || !p.resolve() || !p.place(before, after) {
			return false
		}
		if p.Builtin == spawn.Enter {
			moved, p.dir = []string{"OLDPWD=" + p.dir, "PWD=" + p.Operand}, p.Operand
			if i == 0 && len(after) > 0 && after[0].join != spawn.Or {
				p.Dirs = append(p.Dirs, p.dir)
				continue
			}
		}
		p.Commands = append(p.Commands, p.Command)
	}
	return true
}

func (p *planner) textOf(stmt *syntax.Stmt) string {
	end := stmt.End()
	if stmt.Semicolon.IsValid() {
		end = stmt.Semicolon
	}
	return p.line[stmt.Pos().Offset():end.Offset()]
}

// place completes the command with what depends on those before and after it.
func (p *planner) place(before, after []link) bool {
	feeds := len(after) > 0 && after[0].join == spawn.Pipe
	if p.Search && slices.Contains(p.hashed, p.Args[0]) {
		return false // a command in between may have installed another
	}
	if p.Search && !feeds && p.Join != spawn.Pipe && len(after) > 0 {
		p.hashed = append(p.hashed, p.Args[0])
	}
	opening := ""
	if len(before) > 0 && (p.Join == spawn.Then || has(before[1:], spawn.Then)) {
		opening = ":; "
	}
	// Bash replaces itself with the last command of some lines, which shows in SHLVL.
	p.Form, p.Fallback = "%s", p.Text+" && :"
	switch {
	case p.Builtin == spawn.Enter:
		p.Fallback = opening + p.Text
		for _, l := range after {
			p.Fallback += [...]string{"; ", " && ", " || ", " | "}[l.join] + p.textOf(l.stmt)
		}
		// What follows is planned for the new folder, so it must not run without the cd.
		certain := p.Join == spawn.Then || p.Join == spawn.And && !has(after, spawn.Then) && !has(after, spawn.Or)
		// The fallback would not report a failed stage.
		opens := len(before) == 0 && len(after) > 0 && after[0].join != spawn.Or
		return certain && !feeds && (opens || !has(after, spawn.Pipe))
	case p.Builtin != spawn.External:
	case feeds:
		p.Form = "%s | /bin/cat"
	case p.Join == spawn.Pipe:
		p.Form = ": | %s"
	case len(after) > 0:
		p.Form = "%s && :"
	case len(before) > 0:
		p.Form = opening + [...]string{":; %s", ": && %s", "false || %s"}[p.Join]
	}
	return true
}

func has(links []link, join spawn.Join) bool {
	return slices.ContainsFunc(links, func(l link) bool { return l.join == join })
}
