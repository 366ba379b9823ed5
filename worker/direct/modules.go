package direct

import (
	"maps"
	"path/filepath"
	"strings"
)

// readsModuleFile reports whether BASH_ENV names the file with which Lmod or
// Environment Modules defines `module`. Any other file may do something new each
// time that it is read.
func (s *Scope) readsModuleFile() bool {
	file := s.variables["BASH_ENV"]
	return filepath.IsAbs(file) && !strings.ContainsAny(file, "$`") && // which bash would expand
		(file == s.variables["LMOD_PKG"]+"/init/bash" || file == s.variables["MODULESHOME"]+"/init/bash")
}

// concernsModules reports whether a module system's file may read or set a variable.
func concernsModules(name string) bool {
	return strings.Contains(name, "LMOD") || strings.Contains(name, "MODULE") || strings.HasPrefix(name, "_") ||
		name == "PATH" || name == "MANPATH" || name == "FPATH" || name == "ENV"
}

// HasModules reports whether bash reads a module system's file before each line. If
// so, the caller must find out what that defines, and plan with the Scope from With.
func (s *Scope) HasModules() bool { return s.modules }

// With returns the scope in which bash has also these functions, and these
// variables that it does not export.
func (s *Scope) With(functions, variables []string) *Scope {
	next := *s
	next.functions, next.hidden = maps.Clone(s.functions), variables
	for _, name := range functions {
		next.functions[name] = true
	}
	return &next
}
