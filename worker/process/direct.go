package process

import (
	"context"
	"slices"
	"time"

	"salvo/worker/direct"
	"salvo/worker/spawn"
)

// shortTask is the time under which a task is worth saving the start of bash. The
// process that runs a list shares the worker's memory, and a scheduler that adds up
// the sizes of processes counts that again. So long tasks leave their lists to bash.
const shortTask = time.Second

// runDirect runs the task without bash, if that is certain to behave the same,
// and reports whether it did. It leaves every failure to start for bash to meet
// again and report.
func (a *attempt) runDirect(ctx context.Context) bool {
	scope, text := a.scope(ctx), a.spec.Task.Command
	if scope == nil {
		return false
	}
	env := slices.Concat(a.spec.Env, a.spec.Task.Env)
	line, ok := scope.Plan(text, a.dir, env)
	if !ok {
		return false
	}
	r := &spawn.Request{Dirs: line.Dirs, CPUs: a.spec.CPUs, Collation: a.collationFor(ctx, line.Globbing)}
	if r.Collation == nil {
		return false
	}
	if len(line.Commands) == 1 && line.Commands[0].Builtin == spawn.External {
		return a.runCommand(ctx, r, &line.Commands[0], env)
	}
	// A command's fallback, which may be a little longer, must fit in an argument.
	return (len(line.Commands) == 1 || a.runner.shortTasks.Load()) && len(text) < maxArgument/2 && a.runList(ctx, r, line.Commands, env)
}

func programOf(c *direct.Command, like *behaviour, env []string) spawn.Program {
	return spawn.Program{
		Paths: c.Paths, Search: c.Search, ExportPath: true, Args: c.Args, Globs: c.Globs, Redirects: c.Redirects,
		Env: like.env, Overrides: slices.Concat(env, c.Moved, c.Env),
	}
}

// runCommand makes a line's only program the leader.
func (a *attempt) runCommand(ctx context.Context, r *spawn.Request, c *direct.Command, env []string) bool {
	like := a.behaviourFor(ctx, c)
	if like == nil || like.env == nil {
		return false
	}
	if r.Program = programOf(c, like, env); a.execute(ctx, r, "") != nil {
		return false
	}
	if o := &a.outcome; like.forks && o.Signal != 0 && o.Ended == Exited {
		o.Exit = 128 + int(o.Signal)
	}
	return true
}

// runList starts a leader that stands in for bash.
func (a *attempt) runList(ctx context.Context, r *spawn.Request, commands []direct.Command, env []string) bool {
	r.List, r.Pipefail = make([]spawn.Command, len(commands)), a.runner.pipefail
	env = append(env, "PWD="+a.dir, a.marker())
	for i := range commands {
		c, next := &commands[i], &r.List[i]
		like := a.behaviourFor(ctx, c)
		bash := a.runner.bash.path.Load()
		if like == nil || like.env == nil || bash == nil {
			return false
		}
		next.Action, next.Program = c.Action, programOf(c, like, env)
		next.InPlace = i == len(r.List)-1 && c.Join != spawn.Pipe && (c.Builtin != spawn.External || !like.forks)
		if next.InPlace {
			c.Fallback = c.Text
		}
		next.Fallback = spawn.Program{Paths: []string{*bash}, Args: a.runner.bashArgs(c.Fallback), Env: a.runner.env, Overrides: slices.Concat(env, c.Moved)}
	}
	r.List[0].Join = spawn.Then // it may have followed a cd
	a.list = len(r.List) > 1
	if a.execute(ctx, r, "") != nil {
		a.list = false
		return false
	}
	if stage, exit := a.slot.starter.FailedStage(); stage > 0 && !seesToPipes.MatchString(a.spec.Task.Command) {
		a.remarkOnStage(stage, exit)
	}
	return true
}
