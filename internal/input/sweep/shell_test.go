package sweep

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"salvo/internal/input/taskfile"
	"salvo/schema"
)

// awkward pieces try every way out of a quote. Those that get out make a file.
var awkward = []string{
	"$(>ran)", "`>ran`", ";>ran;", "\n>ran\n", "&>ran", "|>ran", "<(>ran)", "a[$(>ran)]", "';>ran;'", `";>ran;"`, "${x:=$(>ran)}",
	"'", `"`, `\`, `\'`, "$", "$'", "$HOME", " ", "\t", "\r", "#", "(", ")", "{", "}", "{}", "{1}", "{a,b}", "1..3", ",", "*", "?", "[", "]",
	"~", "!", "=", "-", "-v", "%s", "2", "a", "/", ".", "if", "esac", "E", "cores=9 ", ",B=2", "cmd=", "$cmd", "é", "\xff", "\x01", "\x7f", "\x1b", markerOpen + "0" + markerClose,
}

// generate returns each piece, and then n seeded mixtures of them.
func generate(pieces []string, n int) []string {
	random, values := rand.New(rand.NewPCG(4, 7)), slices.Clone(pieces)
	for range n {
		var value string
		for range random.IntN(6) {
			value += pieces[random.IntN(len(pieces))]
		}
		values = append(values, value)
	}
	return values
}

// runAll runs a sweep's valid tasks in one bash, and returns what each printed
// and the line that it came from. It fails if a task leaves a file.
func runAll(t *testing.T, spec Spec) (printed []string, all []schema.Line) {
	t.Helper()
	all, err := lines(spec, "", "")
	if err != nil {
		t.Fatal(err)
	}
	var commands strings.Builder
	for _, line := range all {
		if line.Fault == "" {
			task, err := taskfile.Parse(line.Text, schema.Task{})
			if err != nil {
				t.Fatalf("%q: %v", line.Text, err)
			}
			commands.WriteString(task.Command)
		}
		commands.WriteByte(0)
	}
	bash := exec.Command("bash", "-c", `while LC_ALL=C IFS= read -r -d '' task; do (eval "$task") </dev/null; printf '\0'; done`)
	bash.Dir, bash.Stdin, bash.Env = t.TempDir(), strings.NewReader(commands.String()), append(os.Environ(), "LC_ALL=C.UTF-8")
	out, err := bash.Output()
	if left, _ := os.ReadDir(bash.Dir); err != nil || len(left) > 0 {
		t.Fatalf("bash: %v; files made: %v", err, left)
	}
	if printed = strings.Split(string(out), "\x00"); len(printed) != len(all)+1 {
		t.Fatalf("%d tasks gave %d outputs", len(all), len(printed)-1)
	}
	return printed[:len(all)], all
}

func TestValuesStayText(t *testing.T) {
	values := generate(awkward, 40)
	for _, template := range [][]string{
		{"printf", "[%s]", "{}"},
		{"printf", "[%s]"},
		{"printf", "%s", "[{}]"},
		{"printf", "[%s]", "${unset}{}"},
		{`printf %s '[{}]'`},
		{`printf %s "[{}]"`},
		{`printf %s "[$unset{}]"`},
		{`printf [%s] $unset{}`},
		{`printf [%s] {}</dev/null`},
		{`printf %s "$(printf [%s] "{}")"`},
		{`cat <(printf [%s] {})`},
		{`v={}; printf [%s] "$v"`},
		{`cmd={}; printf [%s] "$cmd"`},
		{`cmd= cmd={}; printf [%s] "$cmd"`},
		{`export v={}; printf [%s] "$v"`},
		{`a=({}); printf [%s] "${a[@]}"`},
		{`for v in {}; do printf [%s] "$v"; done`},
		{`case {} in {}) printf [%s] {};; esac`},
		{`[[ {} == {} ]] && printf [%s] {} # {}`},
		{"true # {}\nprintf [%s] \\\n{}"},
		{`eval printf [%s] {}`},
		{`(trap 'printf [%s] {}' EXIT)`},
		{"bash", "-c", "printf [%s] {}"},
		{"env", "A=1", "sh", "-ec", `printf %s "[{}]"`},
		{"sh", "-c", `printf [%s] "$1"`, "sh", "{}"},
		{`bash -o pipefail -c "eval 'printf [%s] {}'"`},
	} {
		t.Run(strings.Join(template, " "), func(t *testing.T) {
			printed, all := runAll(t, Spec{Args: slices.Concat(template, []string{":::"}, values)})
			for i, value := range values {
				if printed[i] != "["+value+"]" {
					t.Errorf("%q as %q printed %q %s", value, all[i].Text, printed[i], all[i].Fault)
				}
			}
		})
	}
}

func TestValuesInCommandPositionAreOneWord(t *testing.T) {
	// Bash does not look for these on PATH: paths, builtins, and %job.
	values := slices.DeleteFunc(generate(awkward, 20), func(v string) bool {
		return strings.Contains(v, "/") || v == "." || v == "[" || strings.HasPrefix(v, "%")
	})
	printed, all := runAll(t, Spec{Args: append([]string{`command_not_found_handle() { printf [%s] "$@"; }; {} x`, ":::"}, values...)})
	for i, value := range values {
		if printed[i] != "["+value+"][x]" {
			t.Errorf("%q as %q printed %q", value, all[i].Text, printed[i])
		}
	}
}

func TestGuardedPlacesRunNoValue(t *testing.T) {
	values := append([]string{"1"}, generate(awkward, 40)...)
	for _, template := range []string{
		"echo $(({}))", "(({})) && echo 1", "let x={}; echo $x", "echo $[{}]", `echo $(("{}"))`, "a=(0 1); echo ${a[{}]}", "a[{}]=1; echo 1",
		"x=01; echo ${x:{}}", "[[ {} -eq 1 ]] && echo 1", "n={}; echo $((n))", "for n in {}; do echo $((n)); done", "RANDOM={}; echo 1",
		"declare -i n={}; echo $n", "read a{}; echo 1", "printf -v a{} x; echo 1", "a=(1); test -v a{}; unset a{}; echo 1", "[[ -v {} ]]; echo 1",
		"echo 1 >&{}", `echo "${unset:-{}}"`, "echo `echo {}`", `echo $'{}'`, "eval 'echo $(({}))'",
	} {
		t.Run(template, func(t *testing.T) {
			if printed, all := runAll(t, Spec{Args: append([]string{template, ":::"}, values...)}); printed[0] != "1\n" {
				t.Errorf("%q printed %q", all[0].Text, printed[0])
			}
		})
	}
}

func TestValuesNeverBecomeOptions(t *testing.T) {
	values := generate(awkward, 300)
	all, err := lines(Spec{Args: append([]string{"name={}", "env=A={},Z=9", "dir={}", "run", ":::"}, values...)}, "", "")
	if err != nil {
		t.Fatal(err)
	}
	for i, value := range values {
		want := schema.Task{Name: value, Dir: value, Env: []string{"A=" + value, "Z=9"}, Command: "run", Resources: schema.Resources{Cores: 1}}
		got, err := taskfile.Parse(all[i].Text, schema.Task{})
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", all[i].Text, err, diff)
		}
	}
}
