package process

import (
	"context"
	"slices"
	"strings"

	"salvo/worker/direct"
)

// moduleScope is the scope that a module system's file leaves.
type moduleScope struct {
	scope *direct.Scope // nil if the file changes what a program would meet
}

// scope returns what lines are read in, or nil if the task must go to bash.
func (a *attempt) scope(ctx context.Context) *direct.Scope {
	b := a.runner.bash
	if b.scope == nil {
		b.blame(b.scopeErr.Error())
	}
	if b.scope == nil || !b.scope.HasModules() {
		return b.scope
	}
	if found := b.moduleScope.get(ctx, a, a.runner.probeModules); found != nil {
		return found.scope
	}
	return nil
}

// showState prints the settings of bash, its functions, its variables and the
// environment of a program, with a NUL after each of the first three.
const showState = `set +o; shopt -p; trap -p; umask; ulimit -a; hash; enable -a; pwd; printf '%q\n' "$IFS" "$PATH" "$CDPATH" "$HOME" "$EXECIGNORE"; ` +
	`printf '\0'; compgen -A function; printf '\0'; compgen -v; printf '\0'; /bin/cat /proc/self/environ && :`

// shellState is the output of showState.
type shellState struct {
	settings                  string
	functions, variables, env []string
}

func readState(got answer) (shellState, bool) {
	parts := strings.Split(got.stdout, "\x00")
	if !got.clean || len(parts) < 4 {
		return shellState{}, false
	}
	env := slices.DeleteFunc(parts[3:], func(entry string) bool {
		return strings.HasPrefix(entry, "BASH_ENV=") || strings.HasPrefix(entry, markerName)
	})
	slices.Sort(env)
	return shellState{parts[0], strings.Fields(parts[1]), strings.Fields(parts[2]), env}, true
}

// probeModules compares a bash that has read the module system's file with one that
// has not. It returns nil if either could not run to its end.
func (r *Runner) probeModules(ctx context.Context) *moduleScope {
	read, ok := r.ask(ctx, showState)
	unread, alsoOK := r.ask(ctx, showState, "BASH_ENV=")
	if !ok || !alsoOK {
		return nil
	}
	with, ok := readState(read)
	without, alsoOK := readState(unread)
	if !ok || !alsoOK || with.settings != without.settings || !slices.Equal(with.env, without.env) {
		r.bash.blame("the file in BASH_ENV prints something, or changes the environment or a setting; if the tasks do not need it, start salvo with env -u BASH_ENV")
		return &moduleScope{}
	}
	hidden := slices.DeleteFunc(with.variables, func(name string) bool { return slices.Contains(without.variables, name) })
	return &moduleScope{r.bash.scope.With(with.functions, hidden)}
}
