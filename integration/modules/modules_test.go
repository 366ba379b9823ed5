//go:build modules

// Package modules runs jobs under Debian's Lmod and Environment Modules, which
// unpack.sh puts in a temporary folder.
package modules

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"salvo/integration/harness"
)

// install takes unpack.sh and a package's name.
const install = `"$1" "$2" && mkdir modules && printf '#%%Module\nsetenv LOADED yes\n' > modules/sample`

// The first task's parent is bash, unless it starts directly.
const tasks = `sh -c 'cat /proc/$PPID/comm' > parent
module load sample && printenv LOADED > loaded
printenv LOADED > unloaded || true
`

func TestModuleSystemsKeepTheDirectStart(t *testing.T) {
	salvo, err := harness.Build(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	unpack, err := filepath.Abs("unpack.sh")
	if err != nil {
		t.Fatal(err)
	}
	for name, logIn := range map[string]string{
		"lmod": ". root/etc/profile.d/lmod.sh",
		// The option makes version 5 set BASH_ENV, as earlier ones always do.
		"environment-modules": "export MODULES_SET_SHELL_STARTUP=1; . root/etc/profile.d/modules.sh",
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			bash := func(script string, args ...string) string {
				t.Helper()
				cmd := exec.CommandContext(t.Context(), "bash", append([]string{"-c", script, "bash"}, args...)...)
				cmd.Dir, cmd.Env = dir, append(os.Environ(), "HOME="+dir, "SALVO_LISTEN=127.0.0.1")
				output, err := cmd.CombinedOutput()
				if err != nil {
					t.Fatalf("%s\n%v: %s", script, err, output)
				}
				return string(output)
			}
			read := func(name string) string { return strings.TrimSpace(bash(`cat "$1"`, filepath.Join(dir, name))) }
			bash(install, unpack, name)
			bash(`printf %s "$1" > tasks`, tasks)
			logIn += `; module use "$PWD/modules" && test -f "$BASH_ENV" && `

			said := bash(logIn+`"$1" run tasks`, salvo)
			if read("parent") == "bash" || read("loaded") != "yes" || read("unloaded") != "" || strings.Contains(said, "through bash") {
				t.Errorf("got the parent %q, and LOADED as %q with the module and %q without\n%s", read("parent"), read("loaded"), read("unloaded"), said)
			}

			said = bash(logIn+`echo 'umask 077' >> "$BASH_ENV" && "$1" run tasks --fresh`, salvo)
			if read("parent") != "bash" || strings.Count(said, "through bash") != 1 {
				t.Errorf("with a file that sets the umask, got the parent %q\n%s", read("parent"), said)
			}
		})
	}
}
