// Package direct decides whether a command line can be started without bash and
// be certain to behave as under `bash -c`, and prepares such a start.
//
// It takes one external command with quotes, plain variables, assignments and
// redirections, which may follow `cd DIR &&`. Whatever it doubts, and whatever
// fails, it leaves to bash.
package direct

import (
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Command is a line with nothing left to expand.
type Command struct {
	Path       string // of the program, as bash would pass it to exec
	Args       []string
	Env        []string // KEY=value that the line and bash add
	Dir        string   // absolute
	ChangesDir bool
	Redirects  []Redirect
}

// Scope is the environment that lines are read in. It is immutable.
type Scope struct {
	variables map[string]string
	functions map[string]bool
}

// NewScope returns nil if env changes how bash runs any line.
func NewScope(env []string) *Scope {
	s := &Scope{variables: make(map[string]string, len(env)), functions: map[string]bool{}}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		s.variables[name] = value
		if strings.HasPrefix(value, "() {") {
			s.functions[strings.TrimRight(strings.TrimPrefix(name, "BASH_FUNC_"), "%()")] = true
		}
	}
	for name := range modeVariables {
		if value, set := s.variables[name]; set && (value != "" || name != "BASH_ENV") {
			return nil
		}
	}
	return s
}

// Plan returns the command that line amounts to in the absolute folder dir,
// with the KEY=value entries of env added to the scope. It reports false if the
// line needs bash. It changes nothing on disk.
func (s *Scope) Plan(line, dir string, env []string) (Command, bool) {
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); !s.maySet(name, value) {
			return Command{}, false
		}
	}
	p := planner{scope: s, env: env, line: line, Command: Command{Dir: dir}}
	if isPlain(line) {
		p.Args = strings.Fields(line)
	} else if !p.parse() {
		return Command{}, false
	}
	if len(p.Args) == 0 || !p.findProgram(p.Args[0]) {
		return Command{}, false
	}
	p.Env = append(p.Env, "_="+p.Path)
	return p.Command, true
}

// maySet reports whether bash would do nothing with a variable but pass it on.
func (s *Scope) maySet(name, value string) bool {
	if name == "LANG" || strings.HasPrefix(name, "LC_") {
		// Bash warns of a locale that is not installed.
		return value == "C" || value == "POSIX" || value != "" && value == s.variables[name]
	}
	return isName(name) && !isSpecial(name) && !strings.HasPrefix(value, "() {")
}

// planner builds the Command of one line.
type planner struct {
	Command
	scope *Scope
	env   []string
	line  string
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

// findProgram searches anew for every line, since a task may install a program.
// A folder that it takes for one fails at exec, and so goes to bash.
func (p *planner) findProgram(name string) bool {
	if name == "" || name[0] == '%' || shellWords[name] || p.scope.functions[name] {
		return false
	}
	if strings.Contains(name, "/") {
		p.Path = name
		return !isMagic(within(p.Dir, name))
	}
	search, _ := p.variable("PATH")
	for dir := range strings.SplitSeq(search, ":") {
		if !filepath.IsAbs(dir) {
			return false
		}
		if p.Path = within(dir, name); unix.Access(p.Path, unix.X_OK) == nil {
			return !isMagic(p.Path)
		}
	}
	return false
}

// Search finds a program in a PATH as execvp does from the folder dir.
func Search(name, path, dir string) (string, bool) {
	for entry := range strings.SplitSeq(path, ":") {
		var stat unix.Stat_t
		file := within(within(dir, entry), name)
		if unix.Stat(file, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && unix.Access(file, unix.X_OK) == nil {
			return file, true
		}
	}
	return "", false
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
