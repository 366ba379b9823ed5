package process

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"salvo/worker/direct"
)

// script is a task's line, with what its shell needs to be told so that neither
// work in the background nor a failed stage of a pipe goes unnoticed.
type script struct {
	text string
	// background is set if the line may end in a job that `wait` would not cover, so
	// that the task lasts while its process group does.
	background bool
	// substitutes is set if the line has a `>(...)`, whose reader outlives the shell.
	substitutes bool
	// pipes are the offsets in text at which pipelines begin and end, in turn.
	pipes []int
}

const (
	// Each gives the line the exit status of the last job that it started. A bare
	// `wait` could hang, since bash would include the reader of an `exec > >(...)`.
	awaitLastJob = "\nwait $!"
	awaitAllJobs = awaitLastJob + `; set -- $?; for _salvo_job in $(jobs -p); do wait $_salvo_job || :; done; exit $1`
)

var (
	// mayDetach is in every line that starts a job or a process substitution.
	mayDetach = regexp.MustCompile(`[^&<>]&([^&>]|$)|>&.*&|>\(`)
	// seesToPipes is in lines that check their pipelines themselves, or that would
	// show the commands which watchPipes adds.
	seesToPipes = regexp.MustCompile(`PIPESTATUS|pipefail|xtrace|verbose|\bset +-\w*[xv]|\btrap\b`)

	bourneShells   = []string{"sh", "bash", "dash", "ksh", "zsh"}
	pipefailShells = []string{"bash", "ksh", "zsh"}
)

// newScript reads a line for a shell. One that it cannot read is left as it is.
func newScript(line, shell string, findPipes bool) script {
	s, shell := script{text: line}, filepath.Base(shell)
	findPipes = findPipes && strings.Contains(line, "|") && !seesToPipes.MatchString(line)
	if !findPipes && !mayDetach.MatchString(line) || !slices.Contains(bourneShells, shell) {
		return s
	}
	file, ok := direct.Parse(line)
	if !ok || len(file.Stmts) == 0 {
		return s
	}
	last := file.Stmts[len(file.Stmts)-1]
	s.background = hidesJob(last)
	if last.Background && shell == "bash" {
		s.text += awaitAllJobs
	} else if last.Background {
		s.text, s.background = line+awaitLastJob, true
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.ProcSubst:
			s.substitutes = s.substitutes || node.Op == syntax.CmdOut
		case *syntax.Redirect:
			findPipes = findPipes && node.Op != syntax.Hdoc && node.Op != syntax.DashHdoc
		}
		return true
	})
	if findPipes {
		s.findPipes(file.Stmts...)
	}
	return s
}

// endsInBackground reports whether the last thing that a list may do is to start a job.
func endsInBackground(list ...*syntax.Stmt) bool {
	return len(list) > 0 && (list[len(list)-1].Background || hidesJob(list[len(list)-1]))
}

// hidesJob reports whether a list within a statement ends in the background.
func hidesJob(stmt *syntax.Stmt) bool {
	if list, ok := stmt.Cmd.(*syntax.BinaryCmd); ok {
		return endsInBackground(list.Y)
	}
	return slices.ContainsFunc(bodiesOf(stmt.Cmd), func(body []*syntax.Stmt) bool { return endsInBackground(body...) })
}

// bodiesOf returns the lists that a compound command may run, less its conditions.
func bodiesOf(command syntax.Command) (bodies [][]*syntax.Stmt) {
	switch command := command.(type) {
	case *syntax.Block:
		bodies = append(bodies, command.Stmts)
	case *syntax.Subshell:
		bodies = append(bodies, command.Stmts)
	case *syntax.ForClause:
		bodies = append(bodies, command.Do)
	case *syntax.WhileClause:
		bodies = append(bodies, command.Do)
	case *syntax.IfClause:
		for ; command != nil; command = command.Else {
			bodies = append(bodies, command.Then)
		}
	case *syntax.CaseClause:
		for _, item := range command.Items {
			bodies = append(bodies, item.Stmts)
		}
	}
	return bodies
}

// findPipes records the pipelines that the shell waits for, but for conditions,
// whose failure is an answer.
func (s *script) findPipes(list ...*syntax.Stmt) {
	for _, stmt := range list {
		if stmt.Background || stmt.Coprocess || stmt.Negated {
			continue
		}
		switch command, binary := stmt.Cmd.(*syntax.BinaryCmd); {
		case !binary:
			s.findPipes(slices.Concat(bodiesOf(stmt.Cmd)...)...)
		case command.Op == syntax.Pipe, command.Op == syntax.PipeAll:
			s.pipes = append(s.pipes, int(command.Pos().Offset()), int(command.End().Offset()))
		default:
			s.findPipes(command.X, command.Y)
		}
	}
}

// pipeCheck follows a pipeline, and leaves $? and $_ as the pipeline did. If $? is
// 0, it writes the number and the status of the first stage that failed to a file.
// A death by SIGPIPE is no failure: it is how `head` ends what feeds it.
const pipeCheck = `case ${PIPESTATUS[*]} in *[1-9]*) ` +
	`_salvo=("${PIPESTATUS[@]}" "$_"); _salvo() { while (($# > 2)); do case ${@:$#-1:1}/$1 in ` +
	`0/0 | 0/141 | [!0]*) shift ;; ` +
	`*) echo $((${#_salvo[@]} - $# + 1)) $1 2>&- >%s || :; return 0 ;; ` +
	`esac; done; return $1; }; _salvo "${_salvo[@]}" ;; esac`

// watchPipes returns the text with a check after each pipeline, which reports to
// the file at path.
func (s script) watchPipes(path string) string {
	var text strings.Builder
	done := 0
	for pipe := range slices.Chunk(s.pipes, 2) {
		fmt.Fprintf(&text, "%s{ %s; "+pipeCheck+"; }", s.text[done:pipe[0]], s.text[pipe[0]:pipe[1]], path)
		done = pipe[1]
	}
	return text.String() + s.text[done:]
}
