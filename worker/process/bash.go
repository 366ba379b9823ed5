package process

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"salvo/schema"
	"salvo/worker/direct"
	"salvo/worker/spawn"
)

// bash is this node's bash, and what has been learnt of it.
type bash struct {
	paths []string               // where it may be
	path  atomic.Pointer[string] // where the first start found it
	forms sync.Map               // of *finding[behaviour], by the line that shows it

	scope       *direct.Scope // nil if the environment lets no line start without bash
	scopeErr    error         // says why
	moduleScope finding[moduleScope]
	collation   finding[collation]
	obstacle    atomic.Pointer[string] // see Runner.WhyBash
}

func newBash(list []string, env *spawn.Environ, dir string) *bash {
	search, _ := env.Lookup("PATH", nil)
	b := &bash{paths: pathsOf("bash", search+":"+defaultPath, dir), moduleScope: finding[moduleScope]{probing: make(chan struct{}, 1)}}
	b.collation.probing = make(chan struct{}, 1)
	b.scope, b.scopeErr = direct.NewScope(list)
	return b
}

// WhyBash says why every line goes to bash, once a task has found that it must.
// Otherwise it returns "".
func (r *Runner) WhyBash() string {
	if why := r.bash.obstacle.Load(); why != nil {
		return *why
	}
	return ""
}

// blame records the first reason for WhyBash.
func (b *bash) blame(why string) { b.obstacle.CompareAndSwap(nil, &why) }

// runLine runs the task's line under bash. If it succeeds though a stage of a pipe
// failed, the outcome says so.
func (a *attempt) runLine(ctx context.Context) error {
	a.script = newScript(a.spec.Task.Command, "bash", !a.runner.pipefail)
	if len(a.script.pipes) == 0 {
		return a.runBash(ctx, a.script.text)
	}
	// Bash reaches the file through /proc, so that the task inherits no descriptor.
	report, err := memoryFile("")
	if err != nil {
		return fmt.Errorf("watch a pipeline: %w", err)
	}
	defer report.Close()
	err = a.runBash(ctx, a.script.watchPipes(procPath(tasks.pid, fmt.Sprint("fd/", report.Fd()))))
	var stage, exit int
	if n, _ := fmt.Fscan(report, &stage, &exit); n == 2 {
		a.remarkOnStage(stage, exit)
	}
	return err
}

func (a *attempt) remarkOnStage(stage, exit int) {
	if a.outcome.Exit == 0 {
		a.remark(fmt.Sprintf("stage %d of a pipe exited with %d: --pipefail makes that a failure", stage, exit))
	}
}

// bashArgs passes --norc because bash may read ~/.bashrc when it finds itself
// under sshd, which would give tasks another environment on some nodes.
func (r *Runner) bashArgs(command string) []string {
	if r.pipefail {
		return []string{"bash", "--norc", "-o", "pipefail", "-c", command}
	}
	return []string{"bash", "--norc", "-c", command}
}

func (a *attempt) runBash(ctx context.Context, command string) error {
	b, script := a.runner.bash, ""
	if len(command) > maxArgument {
		command, script = evalScript, command
	}
	r := a.request("/bash", a.runner.bashArgs(command)...) // the path is replaced below
	if path := b.path.Load(); path != nil {
		r.Paths = []string{*path}
	} else {
		r.Paths, r.Search = b.paths, true
	}
	err := a.execute(ctx, r, script)
	if err == nil && r.Search && a.outcome.Exit != schema.NoExit {
		found, _ := a.slot.starter.Result()
		b.path.Store(&b.paths[found])
	}
	return err
}
