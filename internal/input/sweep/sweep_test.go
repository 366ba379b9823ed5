package sweep

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"salvo/internal/input/taskfile"
	"salvo/schema"
)

// lines reads a sweep to its end, and checks its count if it claims one.
func lines(spec Spec, dir, stdin string) ([]schema.Line, error) {
	sweep, err := Open(spec, dir, strings.NewReader(stdin))
	if err != nil {
		return nil, err
	}
	defer sweep.Close()
	var all []schema.Line
	for batch := make([]schema.Line, 7); ; {
		n, err := sweep.Read(batch)
		all = append(all, batch[:n]...)
		if count, known := sweep.Count(); errors.Is(err, io.EOF) && known && count != uint64(len(all)) {
			return all, fmt.Errorf("counted %d tasks and gave %d", count, len(all))
		} else if errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return all, err
		}
	}
}

// outline is a sweep as one string: each task's text or fault, or the error.
func outline(spec Spec, dir, stdin string) string {
	all, err := lines(spec, dir, stdin)
	if err != nil {
		return "error: " + err.Error()
	}
	var texts []string
	for _, line := range all {
		if line.Fault != "" {
			line.Text = fmt.Sprintf("invalid %d: %s", line.Number, line.Fault)
		}
		texts = append(texts, line.Text)
	}
	return strings.Join(texts, " / ")
}

// matches takes a want that ends in ... as a prefix.
func matches(got, want string) bool {
	prefix, cut := strings.CutSuffix(want, "...")
	return got == want || cut && strings.HasPrefix(got, prefix)
}

func folderWith(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func args(line string) []string { return strings.Fields(line) }

func TestSources(t *testing.T) {
	dir := folderWith(t, map[string]string{
		"ab": "a\nb\n", "windows": "\ufeffa\r\n\r\n  \r\nb c\r\n", "nul": "a\nb\x00\x00c", "empty": "", "t.csv": "n,m\n1,2\n3\n",
		"long": "a\n" + strings.Repeat("x", 2*taskfile.MaxLine) + "\nb\rc\nd",
	})
	for _, c := range []struct {
		spec        Spec
		stdin, want string
	}{
		{Spec{Args: args("x ::: a b ::: 1 2")}, "", "x a 1 / x a 2 / x b 1 / x b 2"},
		{Spec{Args: args("x {#} {-1} {1} :::: ab ab")}, "", "x 1 a a / x 2 b a / x 3 a b / x 4 b b"},
		{Spec{Args: args("x :::: windows")}, "", "x a / x 'b c'"},
		{Spec{Args: args("x :::: nul"), Null: true}, "", `x 'a'$'\n''b' / x '' / x c`},
		{Spec{Args: args("x :::: nul")}, "", "x a / invalid 2: the value holds a NUL byte; give -0..."},
		{Spec{Args: args("x :::: long")}, "", "x a / invalid 2: the value is over 1 MiB / invalid 3: the value holds a carriage return..."},
		{Spec{Args: args("x")}, "a\n\nb", "x a / x b"},
		{Spec{Args: args("x :::: - ::: 1 2")}, "a\nb\n", "x a 1 / x a 2 / x b 1 / x b 2"},
		{Spec{Args: args("x ::: 1 2 :::: -")}, "a\nb\n", "x 1 a / x 1 b / x 2 a / x 2 b"},
		{Spec{Args: args("x :::: - :::+ 1 2 ::: z")}, "a\nb\n", "x a 1 z / x b 2 z"},
		{Spec{Args: args("x ::: a :::: empty")}, "", ""},
		{Spec{Args: args("x :::")}, "", ""},
		{Spec{Args: args("x"), Array: "1-3,7,0-25:10,08-10"}, "", "x 1 / x 2 / x 3 / x 7 / x 0 / x 10 / x 20 / x 08 / x 09 / x 10"},
		{Spec{Args: args("x {1} {2} {m} ::: a"), Array: "5", Table: "t.csv"}, "", "x 5 a 2 / invalid 2: t.csv:3: the row has only 1..."},
		{Spec{Args: args("x {a}"), Table: "-"}, "a\n1\n", "x 1"},

		{Spec{Args: args("::: a")}, "", "error: no command follows --..."},
		{Spec{Args: args("x :::: missing")}, "", "error: cannot read missing: no such file or directory"},
		{Spec{Args: args("x :::: .")}, "", "error: cannot read .: it is a folder, not a file"},
		{Spec{Args: args("x ::::")}, "", "error: :::: needs the name of a file..."},
		{Spec{Args: args("x :::: -"), Table: "-"}, "", "error: only one source can read stdin"},
		{Spec{Args: args("x :::+ a")}, "", "error: :::+ needs..."},
		{Spec{Args: args("x ::: a :::+ 1 2")}, "", "error: lists joined by + must have the same length..."},
		{Spec{Args: args("x"), Array: "5-1"}, "", `error: --array "5-1": a range must go upward...`},
		{Spec{Args: args("x"), Array: "1-5:0"}, "", `error: --array "1-5:0": a range must go upward...`},
		{Spec{Args: args("x"), Array: "1-9%2"}, "", `error: --array "1-9%2": leave out the %...`},
		{Spec{Args: args("x"), Array: "1..9"}, "", `error: --array "1..9": write whole numbers...`},
		{Spec{Args: args("x"), Array: "1-4294967296"}, "", "error: the sweep has more than 4294967295 tasks..."},
		{Spec{Args: args("x :::: ab"), Array: "1-3000000000"}, "", "error: the sweep has more than..."},
		{Spec{Args: args("x" + strings.Repeat(" ::: a b", 70))}, "", "error: the sweep has more than..."},
	} {
		if got := outline(c.spec, dir, c.stdin); !matches(got, c.want) {
			t.Errorf("%.80v:\n got %.300s\nwant %s", c.spec, got, c.want)
		}
	}
}

func TestLargestSweepIsLazy(t *testing.T) {
	sweep, err := Open(Spec{Args: args("x ::: a b c"), Array: "1-1431655765"}, "", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer sweep.Close()
	batch := make([]schema.Line, 4)
	n, err := sweep.Read(batch)
	if count, known := sweep.Count(); count != maxTasks || !known || n != 4 || batch[3] != (schema.Line{Number: 4, Text: "x 2 a", Parameters: "value1\nvalue2\x002\x00a"}) {
		t.Errorf("count %d, %v; read %v, %v", count, known, batch[:n], err)
	}
}

func TestLargeFilesAreReadAgainForEachPass(t *testing.T) {
	const rows = 40_000
	var list strings.Builder
	for i := range rows {
		fmt.Fprintf(&list, "value%d\n", i)
	}
	dir := folderWith(t, map[string]string{"list": list.String(), "table": "v\n" + list.String()})
	for _, spec := range []Spec{{Args: args("x ::: a b :::: list")}, {Args: args("x ::: a b"), Table: "table"}} {
		all, err := lines(spec, dir, "")
		if err != nil || len(all) != 2*rows || all[rows-1].Text != "x a value39999" || all[rows].Text != "x b value0" {
			t.Errorf("%v: %d tasks, %v", spec, len(all), err)
		}
	}
}

func TestValuesArriveAtOnce(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	sweep, err := Open(Spec{Args: args("x :::: - ::: 1 2")}, "", r)
	if err = errors.Join(err, r.SetReadDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	defer sweep.Close()
	batch := make([]schema.Line, 10)
	for _, step := range []struct{ sent, want string }{{"a\n", "x a 2"}, {"b\n\nhal", "x b 2"}, {"f\n", "x half 2"}} {
		if _, err := w.WriteString(step.sent); err != nil {
			t.Fatal(err)
		}
		if n, err := sweep.Read(batch); n != 2 || batch[1].Text != step.want || sweep.err != nil {
			t.Fatalf("after %q: %v, %v, %v", step.sent, batch[:n], err, sweep.err)
		}
	}
}

func TestOverlongCommandIsInvalid(t *testing.T) {
	got := outline(Spec{Args: args("x {} {} {}")}, "", strings.Repeat("v", taskfile.MaxLine/2)+"\nb\n")
	if want := "invalid 1: the line is over 1 MiB; put the command in a script / x b b b"; got != want {
		t.Errorf("got %.200s", got)
	}
}

func TestName(t *testing.T) {
	names := map[string]bool{}
	for _, spec := range []Spec{
		{Args: args("cores=2 ./bin/sim ::: a b")}, {Args: []string{"cores=2", "./bin/sim", ":::", "a b"}}, {Args: []string{"sim {} > ../x"}},
		{Args: args("sim"), Array: "1"}, {Args: args("sim"), Table: "1"}, {Args: args("sim")}, {Args: args("sim"), Null: true},
	} {
		if name := spec.Name(); !strings.HasPrefix(name, "sim-") || names[name] {
			t.Errorf("%v is named %q", spec, name)
		}
		names[spec.Name()] = true
	}
	// A stopped job is found by its name, also by a later release.
	if got := (Spec{Args: args("{} ::: a")}).Name(); got != "sweep-561dbf7d29" {
		t.Errorf("the name changed to %q", got)
	}
}

func TestInput(t *testing.T) {
	dir := folderWith(t, map[string]string{"f": "a\n"})
	if err := syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600); err != nil {
		t.Fatal(err)
	}
	type facts struct {
		Label             string
		Repeatable, Stdin bool
	}
	for want, input := range map[facts]Input{
		{"f", true, false}:          {File: "f"},
		{"stdin", false, true}:      {},
		{"fifo", false, false}:      {File: "fifo"},
		{"/dev/fd/0", false, false}: {File: "/dev/fd/0"},
		{`"a\x1b"`, true, false}:    {File: "a\x1b"},
		{"t", true, false}:          {Sweep: &Spec{Args: args("x"), Table: "t"}},
		{"sweep", true, false}:      {Sweep: &Spec{Args: args("x :::: f ::: a")}},
		{"sweep", false, false}:     {Sweep: &Spec{Args: args("x :::: f fifo")}},
		{"sweep", false, true}:      {Sweep: &Spec{Args: args("x :::: -"), Array: "1"}},
	} {
		if diff := cmp.Diff(want, facts{input.Label(), input.Repeatable(dir), input.ReadsStdin()}); diff != "" {
			t.Errorf("%+v:\n%s", input, diff)
		}
	}
	if _, err := (Input{File: "missing"}).Open(dir, nil); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
}

func TestBinaryFileIsNoTaskFile(t *testing.T) {
	for start, want := range map[string]string{"\x7fELF": "f is a program", "PK\x03\x04": "f is a workbook", "\x1f\x8b\x08": "f is compressed"} {
		_, err := Input{File: "f"}.Open(folderWith(t, map[string]string{"f": start + "\x00\n>x\n"}), nil)
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("a file that starts with %q gives %v", start, err)
		}
	}
}

func BenchmarkSweep(b *testing.B) {
	sweep, err := Open(Spec{Args: args("./sim --seed {1} --in {2} --out {2/.}.{1} ::: data/a.csv data/b.csv"), Array: "1-2000000000"}, "", nil)
	if err != nil {
		b.Fatal(err)
	}
	batch := make([]schema.Line, 256)
	for b.Loop() {
		if _, err := sweep.Read(batch); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(sweep.done), "ns/task")
}
