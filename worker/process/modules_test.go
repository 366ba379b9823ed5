package process

import (
	"os"
	"strings"
	"testing"
)

// These files stand in for a module system's. The real ones are tested in
// integration/modules.
func newModuleRig(t *testing.T, file string) rig {
	home := t.TempDir()
	check(os.Mkdir(home+"/init", 0o755))
	check(os.WriteFile(home+"/init/bash", []byte(file), 0o644))
	return newBashRig(t, "MODULESHOME="+home, "BASH_ENV="+home+"/init/bash", "MODULE_SET=1")
}

func TestModuleFileKeepsTheDirectStart(t *testing.T) {
	r := newModuleRig(t, "seq() { echo function; }; HIDDEN=1; export MODULE_SET=1")
	for line, want := range map[string]bool{"show $WORD > out": true, "show | cat": true, "seq 1": false, "show $HIDDEN": false} {
		if r.compare(line) != want {
			t.Errorf("%s started directly: %v", line, !want)
		}
	}
	if r.compare("show", "MODULE_SET=2") || r.WhyBash() != "" {
		t.Errorf("a task that sets the file's variable started directly, or all go to bash: %q", r.WhyBash())
	}
}

func TestModuleFileThatDoesMoreIsNamed(t *testing.T) {
	for _, file := range []string{"export NEW=1", "unset WORD", "umask 077", "set -C", "trap 'echo bye' EXIT", "echo hello", "cd /usr", "IFS=o", "ulimit -n 99"} {
		if r := newModuleRig(t, file); r.compare("show $WORD > old") || !strings.Contains(r.WhyBash(), "BASH_ENV") {
			t.Errorf("with %q a line started directly, or the reason is %q", file, r.WhyBash())
		}
	}
}

func TestWhyEveryLineGoesToBash(t *testing.T) {
	for entry, want := range map[string]string{"BASH_ENV=/dev/null": "BASH_ENV", "POSIXLY_CORRECT=1": "POSIXLY_CORRECT", "LC_ALL=missing": "setlocale"} {
		r := newRig(t, Config{Env: []string{entry}})
		if r.run("/bin/true"); !strings.Contains(r.WhyBash(), want) {
			t.Errorf("with %s the reason is %q", entry, r.WhyBash())
		}
	}
}
