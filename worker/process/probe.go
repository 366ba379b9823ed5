package process

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"salvo/schema"
	"salvo/worker/direct"
	"salvo/worker/spawn"
)

// probeTime bounds a run of bash that is made to observe it.
const probeTime = 10 * time.Second

// finding is something about bash that is observed once, and then relied on.
type finding[T any] struct {
	probing  chan struct{} // holds a token while an attempt observes it
	observed atomic.Pointer[T]
}

// get returns the finding, for which the first attempt to ask calls observe. It
// returns nil if that did, or could not within the task's limits.
func (f *finding[T]) get(ctx context.Context, a *attempt, observe func(context.Context) *T) *T {
	if known := f.observed.Load(); known != nil {
		return known
	}
	if limit := a.nextLimit(); !limit.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, limit)
		defer cancel()
	}
	select {
	case f.probing <- struct{}{}:
		defer func() { <-f.probing }()
	case <-ctx.Done():
		return nil
	}
	if f.observed.Load() == nil && !a.slot.killed.Load() {
		f.observed.Store(observe(ctx))
	}
	return f.observed.Load()
}

// answer is what bash did with a line.
type answer struct {
	pid            int
	stdout, stderr string
	clean          bool // it succeeded, with nothing on stderr
}

// ask runs a line through bash. It reports false if that could not run to its end.
func (r *Runner) ask(ctx context.Context, line string, env ...string) (got answer, ok bool) {
	r.withAttempt(ctx, Spec{Task: &schema.Task{Dir: "/", MaxTime: probeTime, Env: env}}, func(a *attempt) {
		a.captures[0].limit, a.captures[1].limit = 0, 0
		err := a.runBash(ctx, line)
		o := a.outcome
		defer o.Output.Close()
		text, readErr := o.Output.AppendTo(nil)
		if ok = err == nil && readErr == nil && o.Err == nil && o.Ended == Exited && o.Signal == 0; ok {
			got = answer{a.pid, string(text[:o.Output.Stdout]), string(text[o.Output.Stdout:]), o.Exit == 0 && o.Output.Stderr == 0}
		}
	})
	if got.stderr != "" {
		// A warning, as about a missing locale, is part of every task's output.
		first, _, _ := strings.Cut(got.stderr, "\n")
		r.bash.blame(fmt.Sprintf("bash prints %.200q when it starts", first))
	}
	return got, ok
}

// behaviour is how bash runs a command at some place in a line, with or without
// redirections. That differs between versions, so it is observed and then imitated.
type behaviour struct {
	env   *spawn.Environ // what the command gets, SHLVL and all; nil if such lines must go to bash
	forks bool           // bash stays as the command's parent
}

// behaviourFor returns nil if it could not find out.
func (a *attempt) behaviourFor(ctx context.Context, command *direct.Command) *behaviour {
	sample := "/bin/cat /proc/self/stat /proc/self/environ"
	if len(command.Redirects) > 0 && command.Builtin == spawn.External {
		sample += " < /dev/null"
	}
	sample = strings.Replace(command.Form, "%s", sample, 1)
	entry, ok := a.runner.bash.forms.Load(sample)
	if !ok {
		entry, _ = a.runner.bash.forms.LoadOrStore(sample, &finding[behaviour]{probing: make(chan struct{}, 1)})
	}
	return entry.(*finding[behaviour]).get(ctx, a, func(ctx context.Context) *behaviour {
		got, ok := a.runner.ask(ctx, sample)
		if !ok {
			return nil
		}
		stat, environ, _ := strings.Cut(got.stdout, "\n")
		if p, ok := parseStat(stat); ok && got.clean {
			return &behaviour{spawn.NewEnviron(strings.Split(environ, "\x00")), p.pid != got.pid}
		}
		return &behaviour{}
	})
}
