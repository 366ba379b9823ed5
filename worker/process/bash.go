package process

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"salvo/schema"
	"salvo/worker/direct"
	"salvo/worker/spawn"
)

// probeTime bounds the run of bash that observes a form of line.
const probeTime = 10 * time.Second

// bash is this node's bash, and what has been learnt of it.
type bash struct {
	paths []string               // where it may be
	path  atomic.Pointer[string] // where the first start found it
	scope *direct.Scope          // nil if the environment lets no line start without bash
	forms [4]form
}

// form is a kind of line: with or without `cd`, and with or without redirections.
// How bash runs it differs between versions, so that is observed once and then
// imitated.
type form struct {
	probing  chan struct{} // holds a token while an attempt observes the form
	observed atomic.Pointer[behaviour]
}

// behaviour is how bash runs one form of line.
type behaviour struct {
	env   *spawn.Environ // what the command gets, SHLVL and all; nil if such lines must go to bash
	forks bool           // bash stays as the command's parent
}

func newBash(list []string, env *spawn.Environ, dir string) *bash {
	search, _ := env.Lookup("PATH", nil)
	b := &bash{paths: pathsOf("bash", search+":"+defaultPath, dir), scope: direct.NewScope(list)}
	for i := range b.forms {
		b.forms[i].probing = make(chan struct{}, 1)
	}
	return b
}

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
	if n, _ := fmt.Fscan(report, &stage, &exit); n == 2 && a.outcome.Exit == 0 {
		a.remark(fmt.Sprintf("stage %d of a pipe exited with %d: --pipefail makes that a failure", stage, exit))
	}
	return err
}

// runBash passes --norc because bash may read ~/.bashrc when it finds itself
// under sshd, which would give tasks another environment on some nodes.
func (a *attempt) runBash(ctx context.Context, command string) error {
	b, script := a.runner.bash, ""
	if len(command) > maxArgument {
		command, script = evalScript, command
	}
	r := a.request("/bash", "bash", "--norc", "-c", command) // the path is replaced below
	if a.runner.pipefail {
		r.Args = slices.Insert(r.Args, 2, "-o", "pipefail")
	}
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

// runDirect runs the task without bash, if that is certain to behave the same,
// and reports whether it did. It leaves every failure to start for bash to meet
// again and report.
func (a *attempt) runDirect(ctx context.Context) bool {
	scope := a.runner.bash.scope
	if scope == nil {
		return false
	}
	env := slices.Concat(a.spec.Env, a.spec.Task.Env)
	command, ok := scope.Plan(a.spec.Task.Command, a.dir, env)
	if !ok {
		return false
	}
	like := a.behaviourFor(ctx, &command)
	if like == nil || like.env == nil {
		return false
	}
	r := &spawn.Request{
		Paths: command.Paths, Search: command.Search, ExportPath: true, Args: command.Args, Redirects: command.Redirects,
		Env: like.env, Overrides: append(env, command.Env...), Dirs: []string{a.dir}, CPUs: a.spec.CPUs,
	}
	if command.ChangesDir {
		r.Dirs = append(r.Dirs, command.Dir)
	}
	if a.execute(ctx, r, "") != nil {
		return false
	}
	if o := &a.outcome; like.forks && o.Signal != 0 && o.Ended == Exited {
		o.Exit = 128 + int(o.Signal)
	}
	return true
}

// behaviourFor returns how bash runs the command's form, which the first attempt
// to ask finds out. It returns nil if it could not within the task's limits.
func (a *attempt) behaviourFor(ctx context.Context, command *direct.Command) *behaviour {
	index, sample := 0, "/bin/cat /proc/self/stat /proc/self/environ"
	if command.ChangesDir {
		index, sample = 1, "cd / && "+sample
	}
	if len(command.Redirects) > 0 {
		index, sample = index+2, sample+" < /dev/null"
	}
	form := &a.runner.bash.forms[index]
	if known := form.observed.Load(); known != nil {
		return known
	}
	if limit := a.nextLimit(); !limit.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, limit)
		defer cancel()
	}
	select {
	case form.probing <- struct{}{}:
		defer func() { <-form.probing }()
	case <-ctx.Done():
		return nil
	}
	if form.observed.Load() == nil && !a.slot.killed.Load() {
		form.observed.Store(a.runner.probe(ctx, sample))
	}
	return form.observed.Load()
}

// probe runs a line that prints its own process and environment through bash. It
// returns nil if the line could not run to its end.
func (r *Runner) probe(ctx context.Context, line string) (seen *behaviour) {
	r.withAttempt(ctx, Spec{Task: &schema.Task{Dir: "/", MaxTime: probeTime}}, func(a *attempt) {
		a.captures[0].limit = 0
		err := a.runBash(ctx, line)
		o := a.outcome
		defer o.Output.Close()
		text, readErr := o.Output.AppendTo(nil)
		if err != nil || readErr != nil || o.Err != nil || o.Ended != Exited || o.Signal != 0 {
			return
		}
		seen = &behaviour{}
		stat, environ, _ := strings.Cut(string(text), "\n")
		// A warning, as about a missing locale, is part of every task's output.
		if p, ok := parseStat(stat); ok && o.Exit == 0 && o.Output.Stderr == 0 {
			seen.env, seen.forks = spawn.NewEnviron(strings.Split(environ, "\x00")), p.pid != a.pid
		}
	})
	return seen
}
