package direct

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"salvo/worker/spawn"
)

// Line is a command line with nothing left to expand but globs.
type Line struct {
	// Dirs are absolute, and are entered in turn before the first command: the task's
	// folder, and that of a `cd` which opens the line.
	Dirs     []string
	Commands []Command
	Globbing
}

// Command is a simple command. If its start fails, bash can run it as though
// nothing had happened: the files made or emptied by then are ones that bash makes
// or empties too.
type Command struct {
	spawn.Action
	Paths     []string // where the program may be, as bash would pass it to exec
	Search    bool     // Paths come from PATH
	Args      []string
	Globs     []spawn.Glob
	Redirects []spawn.Redirect
	Moved     []string // KEY=value that the `cd` before it has set
	Env       []string // KEY=value that its own assignments add
	// Form is a line in which bash treats the command %s as it does this one.
	Form string
	// Fallback is what bash must run if the command fails to start.
	Fallback string
}

// Scope is the environment that lines are read in. It is immutable.
type Scope struct {
	variables map[string]string
	functions map[string]bool
	// These are set if bash reads a module system's file before each line.
	modules bool
	hidden  []string // variables that the file sets and does not export
}

// NewScope returns an error if env changes how bash runs any line.
func NewScope(env []string) (*Scope, error) {
	s := &Scope{variables: make(map[string]string, len(env)), functions: map[string]bool{}}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		s.variables[name] = value
		if strings.HasPrefix(value, "() {") {
			s.functions[strings.TrimRight(strings.TrimPrefix(name, "BASH_FUNC_"), "%()")] = true
		}
	}
	s.modules = s.readsModuleFile()
	for _, name := range slices.Sorted(maps.Keys(modeVariables)) {
		if value, set := s.variables[name]; set && (name != "BASH_ENV" || value != "" && !s.modules) {
			return nil, fmt.Errorf("%s is set; if the tasks do not need it, start salvo with env -u %[1]s", name)
		}
	}
	return s, nil
}

// Plan returns the commands that line amounts to in the absolute folder dir,
// with the KEY=value entries of env added to the scope. It reports false if the
// line needs bash.
func (s *Scope) Plan(line, dir string, env []string) (Line, bool) {
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); !s.maySet(name, value) || s.modules && concernsModules(name) {
			return Line{}, false
		}
	}
	p := planner{scope: s, env: env, line: line, dir: dir, Line: Line{Dirs: []string{dir}}}
	ok := p.parse()
	return p.Line, ok
}

// maySet reports whether bash would do nothing with a variable but pass it on.
func (s *Scope) maySet(name, value string) bool {
	if name == "LANG" || strings.HasPrefix(name, "LC_") {
		// Bash warns of a locale that is not installed.
		return value == "C" || value == "POSIX" || value != "" && value == s.variables[name]
	}
	return isName(name) && !isSpecial(name) && !slices.Contains(s.hidden, name) && !strings.HasPrefix(value, "() {")
}

// planner builds the Line of one line of text.
type planner struct {
	Line
	Command // the one being read
	scope   *Scope
	env     []string
	line    string
	dir     string
	hashed  []string // programs whose place bash would remember
}

// variable returns a value from the environment that bash would start with.
func (p *planner) variable(name string) (string, bool) {
	if value, ok := lastValue(p.env, name); ok {
		return value, true
	}
	value, ok := p.scope.variables[name]
	return value, ok
}

func lastValue(env []string, name string) (string, bool) {
	for i := len(env) - 1; i >= 0; i-- {
		if rest, ok := strings.CutPrefix(env[i], name); ok && strings.HasPrefix(rest, "=") {
			return rest[1:], true
		}
	}
	return "", false
}

// listPaths lists where bash would look for a program, up to the first place that
// only bash can judge.
func (p *planner) listPaths(name string) bool {
	if name == "" || name[0] == '%' || shellWords[name] || p.scope.functions[name] {
		return false
	}
	if strings.Contains(name, "/") {
		p.Paths = []string{name}
		return !isMagic(within(p.dir, name))
	}
	search, _ := p.variable("PATH")
	for dir := range strings.SplitSeq(search, ":") {
		path := within(dir, name)
		if !filepath.IsAbs(dir) || isMagic(path) {
			break
		}
		p.Paths = append(p.Paths, path)
	}
	p.Search = true
	return len(p.Paths) > 0
}

// within joins without cleaning, which would misread ".." after a link.
func within(dir, path string) string {
	switch {
	case filepath.IsAbs(path):
		return path
	case strings.HasSuffix(dir, "/"):
		return dir + path
	}
	return dir + "/" + path
}

// isMagic reports whether an absolute path may mean something else to bash or
// to another process, as /dev/tcp, /dev/stdout and /proc/self do.
func isMagic(path string) bool {
	magic := func(path string) bool {
		return strings.HasPrefix(path, "/proc/") || strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/dev/shm/")
	}
	return magic(path) || magic(filepath.Clean(path))
}
