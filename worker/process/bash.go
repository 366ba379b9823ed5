package process

import (
	"context"
	"strings"
	"sync"
	"time"

	"salvo/schema"
	"salvo/worker/direct"
	"salvo/worker/spawn"
)

// bash is this node's bash, and what has been learnt of it.
type bash struct {
	path  string
	scope *direct.Scope // nil if the environment lets no line start without bash
	forms [4]struct {
		sync.Mutex
		known bool
		habit *habit // nil if such lines must go to bash
	}
}

// habit is how bash runs one form of line. It differs between versions, so it
// is observed once and then imitated.
type habit struct {
	env   *spawn.Environ // what the command gets, SHLVL and all
	forks bool           // bash stays as the command's parent
}

func newBash(list []string, env *spawn.Environ, dir string) *bash {
	search, _ := env.Lookup("PATH", nil)
	path, ok := direct.Search("bash", search+":"+defaultPath, dir)
	if !ok {
		return &bash{path: "bash"}
	}
	return &bash{path: path, scope: direct.NewScope(list)}
}

// startDirect starts the task without bash, if that is certain to behave the
// same. It leaves every failure for bash to meet again and report.
func (a *attempt) startDirect(ctx context.Context) bool {
	r, s := a.runner, a.slot
	if r.bash.scope == nil {
		return false
	}
	command, ok := r.bash.scope.Plan(a.spec.Task.Command, a.dir, s.env)
	if !ok {
		return false
	}
	habit := r.habitFor(ctx, &command)
	if habit == nil {
		return false
	}
	wanted, opened, ok := command.Open()
	defer opened.Close()
	files := s.files[:3]
	if !ok || a.connect(files, wanted) != nil {
		return false
	}
	overrides := append(s.env, command.Env...) //nolint:gocritic // s.env must stay as it is for bash
	if a.spawn(&spawn.Request{Path: command.Path, Args: command.Args, Env: habit.env, Overrides: overrides, Dir: command.Dir, Files: files}) != nil {
		return false
	}
	a.underBash = habit.forks
	return true
}

// habitFor runs a specimen of the command's form through bash, the first time.
func (r *Runner) habitFor(ctx context.Context, command *direct.Command) *habit {
	index, before, after := 0, "", ""
	if command.ChangesDir {
		index, before = 1, "cd / && "
	}
	if len(command.Redirects) > 0 {
		index, after = index+2, " < /dev/null"
	}
	form := &r.bash.forms[index]
	form.Lock()
	defer form.Unlock()
	if form.known {
		return form.habit
	}

	s, _ := r.takeSlot()
	if s == nil {
		return nil
	}
	defer r.releaseSlot(s)
	s.env = s.env[:0]
	probe := r.newAttempt(s, Spec{Task: &schema.Task{Dir: "/", MaxTime: 10 * time.Second}})
	defer tasks.leave(probe)
	probe.captures[0].limit = 0
	if probe.startBash(before+"/bin/cat /proc/self/stat /proc/self/environ"+after) != nil {
		probe.closePipes()
		return nil
	}
	probe.supervise(ctx)
	o := probe.outcome
	defer o.Output.Close()
	text, err := o.Output.AppendTo(nil)
	if err != nil || o.Err != nil || o.Ended == Stopped || o.Signal != 0 {
		return nil
	}
	form.known = true
	// A warning, as about a missing locale, is part of every task's output.
	if o.Exit == 0 && o.Output.Stderr == 0 {
		stat, environ, _ := strings.Cut(string(text), "\n")
		if p, ok := parseStat(stat); ok {
			form.habit = &habit{env: spawn.NewEnviron(strings.Split(environ, "\x00")), forks: p.pid != probe.pid}
		}
	}
	return form.habit
}
