package direct

import (
	"os/exec"
	"strings"
	"testing"
)

// What a planned command does is compared with bash in the tests of package
// process. These check that the tables know all that the installed bash does.

func askBash(t *testing.T, command string) []string {
	t.Helper()
	cmd := exec.Command("bash", "-c", command)
	cmd.Env = []string{}
	output, err := cmd.Output()
	if err != nil || len(output) == 0 {
		t.Fatalf("install bash: %s: %v", command, err)
	}
	return strings.Fields(string(output))
}

func TestEveryBuiltinAndKeywordIsKnown(t *testing.T) {
	for _, word := range askBash(t, "compgen -b -k") {
		if !shellWords[word] {
			t.Errorf("%q is missing from shellWords", word)
		}
	}
}

func TestNoVariableThatBashSetsIsExpanded(t *testing.T) {
	scope, _ := NewScope(nil)
	if _, ok := scope.Plan(`/bin/echo "$UNSET"`, "/", nil); !ok {
		t.Fatal("not even an ordinary variable is expanded")
	}
	for _, name := range askBash(t, "compgen -v") {
		if _, ok := scope.Plan(`/bin/echo "$`+name+`"`, "/", nil); ok && name != "PWD" {
			t.Errorf("$%s is expanded without bash", name)
		}
	}
}

func FuzzPlan(f *testing.F) {
	f.Add(`cd ../usr && A="$B"x\ y ls ${C} 'd' >> out 2>&1 < in # why`)
	f.Add(`ls "${}" $[ ${A[0]} &>`)
	f.Add(`cd a; > f echo -n ~/x | cat && [ ! -f x ] || cd b`)
	scope, _ := NewScope([]string{"PATH=/usr/bin:/bin", "B=b"})
	f.Fuzz(func(t *testing.T, line string) {
		if c, ok := scope.Plan(line, "/tmp", nil); ok && (len(c.Commands) == 0 || len(c.Commands[0].Args) == 0 || !strings.HasPrefix(c.Dirs[len(c.Dirs)-1], "/")) {
			t.Errorf("%q gives %+v", line, c)
		}
	})
}
