package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"salvo/internal/input/check"
	"salvo/schema"
)

// runCheck runs salvo check in a new folder that holds files. The one named
// "stdin" is also its standard input.
func runCheck(t *testing.T, files map[string]string, args ...string) (exit int, stdout, stderr string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	stdin, err := os.OpenFile("stdin", os.O_CREATE, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer stdin.Close()
	var out, messages strings.Builder
	exit = (&App{Stdin: stdin, Stdout: &out, Stderr: &messages}).Main(append([]string{"check"}, args...))
	if _, err := os.Stat("ran"); err == nil {
		t.Error("check ran a task")
	}
	return exit, out.String(), messages.String()
}

var checkFiles = map[string]string{
	"good":  "touch ran\n#SALVO barrier\ncores=4 memory=1.5G gpus=1 maxtime=90 fit\nb\n",
	"bad":   "# first\ncore=2 a\nb\n\nmemory=\x1b[2J c\n",
	"empty": "",
	"stdin": "a\nb\x00c\n",
	"list":  "2\nmany\n",
	"t.csv": "\ufeffSample;Temp\r\na;1.5\r\n;\r\nb\r\n",
}

func TestCheckReports(t *testing.T) {
	const goodStages = "stages:\n  (no name)   1 task\n  ---- barrier ----\n  (no name)  2 tasks\n"
	for _, c := range []struct {
		args           string
		exit           int
		stdout, stderr string
	}{
		{"good", 0, "good: 3 tasks, none invalid, 1 barrier\n  2 tasks  cores=1\n   1 task  cores=4 memory=1.5G gpus=1 maxtime=1m30s\n" + goodStages, ""},
		{"good --cores 2 --memory 1g --maxtime 1:00:00", 0, "good: 3 tasks, none invalid, 1 barrier\n" +
			"  2 tasks  cores=2 memory=1G maxtime=1h\n   1 task  cores=4 memory=1.5G gpus=1 maxtime=1m30s\n" + goodStages, ""},
		{"empty", 0, "empty: 0 tasks, none invalid\n", ""},
		{"bad", 1, `bad:2: unknown option "core" (did you mean "cores"?); if it is a shell variable, put cmd= before it
bad:5: memory: "\x1b[2J" is not a size: write a number and a unit, such as 512M or 1.5G
bad: 3 tasks, 2 invalid
  1 task  cores=1
`, ""},
		{"", 1, "stdin:2: the line holds a NUL byte; save the file as UTF-8 text\nstdin: 2 tasks, 1 invalid\n  1 task  cores=1\n", ""},
		{"-0 - -- x", 0, "stdin: 2 tasks, none invalid\n  2 tasks  cores=1\n", ""},
		{"-- touch ran ::: a b ::: 1 2 3", 0, "sweep: 6 tasks, none invalid\n  6 tasks  cores=1\n", ""},
		{"list -- cores={} x", 1, "list:2: cores: \"many\" is not a whole number from 1 to 65536\nlist: 2 tasks, 1 invalid\n  1 task  cores=2\n", ""},
		{"--array 1-500000000 -- x ::: a b", 0,
			"sweep: 1,000,000,000 tasks; in the 1,000,000 tasks examined, none invalid\n  1,000,000 tasks  cores=1\n", ""},
		{"--table t.csv -- x {sample} {temp}", 1, "t.csv:4: the row has only 1 of the header's 2 cells\nt.csv: 2 tasks, 1 invalid\n  1 task  cores=1\n", ""},
	} {
		exit, stdout, stderr := runCheck(t, checkFiles, strings.Fields(c.args)...)
		stdout = regexp.MustCompile(`.* without a shell\n`).ReplaceAllString(stdout, "")
		if diff := cmp.Diff(c.stdout, stdout) + cmp.Diff(c.stderr, stderr); exit != c.exit || diff != "" {
			t.Errorf("check %s exits with %d; want %d\n%s", c.args, exit, c.exit, diff)
		}
	}
}

func TestCheckRefusesWrongUsage(t *testing.T) {
	for args, want := range map[string]string{
		"missing":                 "cannot read missing: no such file",
		".":                       "it is a folder",
		"good bad":                "give one task file",
		"gzip {} ::: a":           "put -- before the command",
		"--array 1-3":             "need a command after --",
		"--table= -- x":           "the value of --table is empty",
		"--table t.csv -- x {id}": `has no column "id"`,
		"--shell none -- x ::: a": `--shell: a template cannot use the shell "none"`,
		"good --shell bsah":       "--shell: ",
		"good --cores 0":          "--cores: ",
		"good --env A":            "--env: ",
		"good --memory 4":         "needs a unit",
		"good --maxtime 10:30":    "10h30m",
	} {
		exit, stdout, stderr := runCheck(t, checkFiles, strings.Fields(args)...)
		if exit != exitUsage || stdout != "" || !strings.HasPrefix(stderr, "salvo: ") || !strings.Contains(stderr, want) {
			t.Errorf("check %s exits with %d and prints %q, %q; want a message with %q", args, exit, stdout, stderr, want)
		}
	}
}

func TestCheckPrintsWarningsOnStderr(t *testing.T) {
	exit, stdout, stderr := runCheck(t, map[string]string{"f": "cd data\n./fit\n"}, "f")
	if exit != exitSuccess || !strings.HasPrefix(stdout, "f: 2 tasks") || !strings.HasPrefix(stderr, "salvo: f:1: ") {
		t.Errorf("exit %d, stdout %q, stderr %q", exit, stdout, stderr)
	}
}

func TestCheckSaysHowTasksStart(t *testing.T) {
	for _, c := range []struct{ file, share, advice string }{
		{"./a | ./b\n./a {1..3}\nshell=none a *\nshell=/bin/sh ./a\n", "\n50% can start", ""},
		{"env=LC_ALL=C ./a *.csv\nenv=LC_ALL=C /bin/cat d/*.txt > f\nenv=LC_ALL=C ./a x[0-9]\necho *\n", "\n75% can start", ""},
		{strings.Repeat("echo a\n", 10_001), "\n100% of the first 10,000 tasks can start", ""},
		{"source env.sh && ./a\ncores=2 source env.sh; ./b\n", "\n0% can", `begins with "source env.sh"`},
		{"module load gcc/12 && a\nmodule load gcc/12 && b\n", "\n0% can", `begins with "module load gcc/12"`},
		{"conda activate x; a\nconda activate x; b\n", "\n0% can", `begins with "conda activate x"`},
		{"conda activate x; a\nconda activate y; b\nconda activate y; c\n", "\n0% can", ""},
		{"source $SALVO_TASK_ID; a\nsource $SALVO_TASK_ID; b\n", "\n0% can", ""},
	} {
		_, stdout, stderr := runCheck(t, map[string]string{"f": c.file}, "f")
		if !strings.Contains(stdout, c.share) || !strings.Contains(stderr, c.advice) || c.advice == "" && stderr != "" {
			t.Errorf("%.80q gives %q and %q", c.file, stdout, stderr)
		}
	}
}

func TestCheckJSON(t *testing.T) {
	exit, stdout, _ := runCheck(t, map[string]string{"f": "name=a\n#SALVO barrier\ncores=2 memory=1K maxtime=0.5 b\n"}, "f", "--json")
	want := `{"source":"f","total":2,"examined":2,"valid":1,"invalid":1,"barriers":1,` +
		`"largest":{"cores":2,"memory":1024,"gpus":0,"maxtime":0.5},"shapes":[{"cores":2,"memory":1024,"gpus":0,"maxtime":0.5,"tasks":1}],` +
		`"tasks_in_other_shapes":0,"stages":[{"name":"a","line":1,"tasks":1,"barrier":"","depends_on":[],"depends_on_end":[]},` +
		`{"name":"","line":3,"tasks":1,"barrier":"barrier","depends_on":[],"depends_on_end":[]}],"tasks_in_other_stages":0,` +
		`"invalid_lines":[{"line":1,"reason":"no command"}],"warnings":[],"starts":{"tried":1,"direct":0}}` + "\n"
	if diff := cmp.Diff(want, stdout); exit != exitFailed || diff != "" {
		t.Errorf("exit %d\n%s", exit, diff)
	}
}

func TestCheckReportIsBounded(t *testing.T) {
	const tasks = check.MaxInvalidLines + 1
	var text strings.Builder
	for i := range tasks {
		fmt.Fprintf(&text, "memory=%dK a\nname=b\n", i+1)
	}
	_, stdout, _ := runCheck(t, map[string]string{"f": text.String()}, "f", "--json")
	var got check.Report
	if err := json.Unmarshal([]byte(stdout), &got); err != nil {
		t.Fatal(err)
	}
	if got.Invalid != tasks || len(got.InvalidLines) != check.MaxInvalidLines || len(got.Shapes) != check.MaxShapes ||
		got.OtherShapes != tasks-check.MaxShapes || got.Largest.Resources != (schema.Resources{Cores: 1, Memory: tasks << 10}) {
		t.Errorf("%d invalid, %d listed; %d shapes and %d tasks in others; largest %+v",
			got.Invalid, len(got.InvalidLines), len(got.Shapes), got.OtherShapes, got.Largest)
	}
}
