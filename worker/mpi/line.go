package mpi

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"salvo/schema"
)

// launchers matches the programs that start ranks, also under names such as mpirun.mpich.
var launchers = regexp.MustCompile(`^(mpirun|mpiexec|orterun|prterun|srun|aprun|jsrun|ibrun)(\.(openmpi|mpich|hydra)|_rsh)?$`)

// plainBuiltins are so common that they are worth not asking about.
var plainBuiltins = []string{"cd", "echo", "printf", "[", "test", "true", "false", ":", ".", "source", "set", "read", "wait", "exit", "module"}

// withLauncher returns a task's line such that a command whose program is linked with MPI is run
// by the helper start. Which program a word names is known only once the commands before it have
// run, so the shell asks the helper then. A line that names a launcher stays as it is.
func withLauncher(task *schema.Task, start string) string {
	line := task.Command
	if task.Shell == schema.ShellNone {
		return start + " " + line
	}
	if task.Shell != "" && !slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh"}, filepath.Base(task.Shell)) {
		return line
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return line
	}
	var programs []*syntax.Word
	launched := false
	syntax.Walk(file, func(node syntax.Node) bool {
		if node, isCall := node.(*syntax.CallExpr); isCall {
			words := node.Args
			launched = launched || slices.ContainsFunc(words, func(word *syntax.Word) bool {
				return launchers.MatchString(filepath.Base(strings.Trim(line[word.Pos().Offset():word.End().Offset()], `"'`)))
			})
			if len(words) > 1 && words[0].Lit() == "exec" && !strings.HasPrefix(words[1].Lit(), "-") {
				words = words[1:]
			}
			if len(words) > 0 && !slices.Contains(plainBuiltins, words[0].Lit()) && mayRepeat(words[0]) {
				programs = append(programs, words[0])
			}
		}
		return true
	})
	if launched {
		return line
	}
	slices.SortFunc(programs, func(a, b *syntax.Word) int { return int(a.Pos().Offset()) - int(b.Pos().Offset()) })
	var out strings.Builder
	done := uint(0)
	for _, word := range programs {
		at := word.Pos().Offset()
		out.WriteString(line[done:at] + "$(" + start + " " + askFlag + " " + line[at:word.End().Offset()] + ") ")
		done = at
	}
	return out.String() + line[done:]
}

// mayRepeat reports whether a word can be expanded twice with no effect.
func mayRepeat(word *syntax.Word) bool {
	plain := true
	syntax.Walk(word, func(node syntax.Node) bool {
		switch node.(type) {
		case *syntax.CmdSubst, *syntax.ProcSubst, *syntax.ArithmExp:
			plain = false
		}
		return plain
	})
	return plain
}
