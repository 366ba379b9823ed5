package process

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"salvo/schema"
	"salvo/worker/direct"
	"salvo/worker/spawn"
)

// probeTime bounds the run of bash that observes a form of line.
const probeTime = 10 * time.Second

// form is a command's place in a line, with or without redirections.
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

// behaviourFor returns how bash runs the command's form, which the first attempt
// to ask finds out. It returns nil if it could not within the task's limits.
func (a *attempt) behaviourFor(ctx context.Context, command *direct.Command) *behaviour {
	sample := "/bin/cat /proc/self/stat /proc/self/environ"
	if len(command.Redirects) > 0 && command.Builtin == spawn.External {
		sample += " < /dev/null"
	}
	sample = strings.Replace(command.Form, "%s", sample, 1)
	entry, ok := a.runner.bash.forms.Load(sample)
	if !ok {
		entry, _ = a.runner.bash.forms.LoadOrStore(sample, &form{probing: make(chan struct{}, 1)})
	}
	form := entry.(*form)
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
