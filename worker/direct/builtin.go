package direct

import (
	"path/filepath"
	"strings"

	"salvo/worker/spawn"
)

// resolve decides whether the command is a builtin or a program.
func (p *planner) resolve() bool {
	name, args := p.Args[0], p.Args[1:]
	if !shellWords[name] {
		return p.listPaths(name)
	}
	if len(p.Env) > 0 || len(p.Globs) > 0 || p.scope.functions[name] {
		return false
	}
	switch name {
	case ":", "true", "false":
		p.Builtin, p.Negated = spawn.Succeed, name == "false"
		return len(args) == 0
	case "echo":
		return p.echo(args)
	case "cd":
		return len(args) == 1 && len(p.Redirects) == 0 && p.changeDir(args[0])
	case "test":
		return p.test(args)
	case "[":
		return len(args) > 0 && args[len(args)-1] == "]" && p.test(args[:len(args)-1])
	}
	return false
}

// echo refuses backslashes, which some builds of bash interpret.
func (p *planner) echo(args []string) bool {
	end := "\n"
	if len(args) > 0 && args[0] == "-n" {
		args, end = args[1:], ""
	}
	p.Builtin, p.Operand = spawn.Write, strings.Join(args, " ")+end
	return !strings.HasPrefix(p.Operand, "-") && !strings.Contains(p.Operand, `\`) && len(p.Operand) <= spawn.MaxWrite
}

var fileTests = map[string]spawn.Builtin{"-e": spawn.Exists, "-f": spawn.IsFile, "-d": spawn.IsFolder, "-s": spawn.HasContent}

func (p *planner) test(args []string) bool {
	p.Builtin = spawn.Succeed
	if len(args) == 3 && (args[1] == "=" || args[1] == "!=") {
		p.Negated = (args[0] == args[2]) != (args[1] == "=")
		return true
	}
	if len(args) == 3 && args[0] == "!" {
		args, p.Negated = args[1:], true
	}
	if len(args) != 2 {
		return false
	}
	if args[0] == "-n" || args[0] == "-z" {
		p.Negated = p.Negated != ((args[1] == "") != (args[0] == "-z"))
		return true
	}
	var known bool
	p.Builtin, known = fileTests[args[0]]
	p.Operand = args[1]
	return known && !isMagic(within(p.dir, p.Operand))
}

func (p *planner) changeDir(target string) bool {
	if target == "" || target[0] == '-' || strings.HasPrefix(target, "//") {
		return false
	}
	if search, _ := p.variable("CDPATH"); search != "" && !filepath.IsAbs(target) {
		return false
	}
	// Bash drops the name before a "..", but only after checking that it is a folder.
	rest := target
	for strings.HasPrefix(rest, "../") {
		rest = rest[len("../"):]
	}
	if rest != ".." && strings.Contains("/"+rest+"/", "/../") {
		return false
	}
	p.Builtin, p.Operand = spawn.Enter, filepath.Clean(within(p.dir, target))
	return !isMagic(p.Operand + "/")
}
