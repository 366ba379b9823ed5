package sweep

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"salvo/internal/input/taskfile"
	"salvo/schema"
)

var lineFiles = map[string]string{"t.csv": "Sample ID,n\na,1\nb c,2\n", "list": "x\ny\n", "none.csv": "id,n\n", "bad.csv": "id,n\na,many\nb\n"}

// fileLines reads a task file from a pipe, in batches of a size.
func fileLines(dir, text string, size int) (all []schema.Line, opened Opened, err error) {
	opened = OpenStream("f", dir, strings.NewReader(text))
	defer opened.Close()
	for batch := make([]schema.Line, size); err == nil; {
		var n int
		n, err = opened.Read(batch)
		all = append(all, batch[:n]...)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return all, opened, err
}

func TestLinesThatAreSweeps(t *testing.T) {
	dir := folderWith(t, lineFiles)
	for text, want := range map[string]string{
		"first\nsweep-lines=list cat {} > {}.out\n\nsweep-array=1-2 sim {}\nlast":     "1 first / 2 cat x > x.out / 2 cat y > y.out / 4 sim 1 / 4 sim 2 / 5 last",
		"sweep-table=t.csv name=a.{Sample ID} cores={n} run":                          "1 name='a.a' cores='1' cmd= run / 1 name='a.b c' cores='2' cmd= run",
		"name=a.{} SWEEP-VALUES=p,'q,r' \\\n cmd=run":                                 "1 name='a.p' cmd= run / 1 name='a.q,r' cmd= run",
		`sweep-array=7 sweep-values="p q, r" run {1} {2}`:                             "1 run 7 'p q' / 1 run 7 r",
		"sweep-table=t.csv sweep-header=no run {2}":                                   "1 run n / 1 run 1 / 1 run 2",
		"a\n#SALVO barrier\nsweep-lines=list b {}":                                    "1 a / barrier 3 b x / 3 b y",
		"a\n#SALVO barrier\nsweep-table=none.csv b {id}\nc":                           "1 a / barrier 4 c",
		"a\n#SALVO barrier\nsweep-table=none.csv b {id}":                              "1 a / barrier",
		"parallel echo {} ::: a b\necho sweep-array=1-2 {}\ncmd=sweep-array=1 run {}": "1 parallel echo {} ::: a b / 2 echo sweep-array=1-2 {} / 3 cmd=sweep-array=1 run {}",
		"sweep-table=bad.csv name=a.{id} cores={n} run": `1 name='a.a' # no command for "a" "many": bad.csv:2: cores: "many" is not a whole number from 1 to 65536 / ` +
			`1 name='a.b' # no command for "b": bad.csv:3: the row has only 1 of the header's 2 cells`,
		"sweep-values='',a depends-on={} run": `1 # no command for "": {} is empty and is all of depends-on=, which must name a task / 1 depends-on='a' cmd= run`,

		"a\nsweep-table=gone.csv run {id}\nb":         "1 a / f:2: there is no gone.csv...",
		"sweep-table=t.csv run {id}":                  `f:1: t.csv has no column "id"...`,
		"sweep-table=- run {id}":                      "f:1: stdin is no regular file...",
		"sweep-lines=/dev/null run {}":                "f:1: /dev/null is no regular file...",
		"sweep-tabel=t.csv run {n}":                   "f:1: sweep-tabel: no such option...",
		"sweep-array=1-2 run # no value":              "f:1: the line is a sweep, but has no placeholder...",
		"sweep-array=1-2":                             "f:1: no command",
		"sweep-lines=list sweep-array=1-2 run {1}":    "f:1: sweep-array: write the sources in the order...",
		"sweep-values=*.fq run {}":                    `f:1: sweep-values: "*.fq" is not expanded...`,
		"sweep-values=a, b run {}":                    "f:1: sweep-values: a value is empty...",
		"sweep-header=no run {}":                      "f:1: sweep-header= needs a sweep-table=",
		"sweep-table=$HOME/t.csv run {n}":             `f:1: sweep-table: "$HOME/t.csv" is not expanded...`,
		"sweep-array=1-2 shell=none run {}":           `f:1: template: a template cannot use the shell "none"...`,
		"sweep-array=1-2 depends-on='a[' run {}\nrun": "f:1: template: depends-on: ...",
	} {
		for _, size := range []int{1, 2, 100} {
			all, opened, err := fileLines(dir, text, size)
			var got []string
			for _, line := range all {
				text := strings.TrimSuffix(fmt.Sprintf("%d %s: %s", line.Number, line.Text, line.Fault), ": ")
				if line.Barrier != schema.NoBarrier {
					text = "barrier " + text
				}
				got = append(got, text)
			}
			if err != nil {
				got = append(got, err.Error())
			} else if opened.LastBarrier() != schema.NoBarrier {
				got = append(got, "barrier")
			}
			if got := strings.Join(got, " / "); !matches(got, want) {
				t.Errorf("%q in batches of %d:\n got %s\nwant %s", text, size, got, want)
			}
		}
	}
}

func TestAValueDependsOnJustItsOwnTask(t *testing.T) {
	values := generate([]string{"s", "1", ",", " ", "[", "]", "[1]", "*", "?", `\`, "'", `"`, "$x", "/", "!", "é", "\t"}, 150)
	slices.Sort(values)
	values = slices.DeleteFunc(slices.Compact(values), func(value string) bool { return value == "" })
	for _, name := range []string{"{}", "a.{}", "{}.a"} {
		all, err := lines(Spec{Args: append([]string{"name=" + name, "depends-on=first," + name + ",z*", "needs.db=1", "run", ":::"}, values...)}, "", "")
		if err != nil {
			t.Fatal(err)
		}
		for i, line := range all {
			task, err := taskfile.Parse(line.Text, schema.Task{})
			if err != nil || len(task.Parents) != 3 || task.Parents[2].Pattern != "z*" || task.Needs == "" {
				t.Fatalf("%s has the parents %v and the needs %v (%v)", line.Text, task.Parents, task.Needs, err)
			}
			for j, value := range values {
				other, pattern := strings.Replace(name, "{}", value, 1), task.Parents[1].Pattern
				if other != pattern && schema.MatchName(pattern, other) != (i == j) || i == j && task.Name != other {
					t.Errorf("%s is wrong about %q", line.Text, other)
				}
			}
		}
	}
}

func TestAFileIsRefusedForItsSweepBeforeItsFirstTask(t *testing.T) {
	dir := folderWith(t, map[string]string{"f": "first\nsweep-lines=gone run {}\n"})
	if _, err := (Input{File: "f"}).Open(dir, nil); err == nil || !strings.HasPrefix(err.Error(), "f:2: ") {
		t.Errorf("got %v", err)
	}
}

func TestAFileWarnsOnceOfEachThingInItsSweeps(t *testing.T) {
	dir := folderWith(t, map[string]string{"t.csv": "id,n\na,1\n#b,2\nc,3\n", "f": "sweep-table=t.csv a {id} > out\nsweep-table=t.csv after=a b {id}\n"})
	opened, err := Input{File: "f"}.Open(dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	for batch := make([]schema.Line, 10); err == nil; {
		_, err = opened.Read(batch)
	}
	got := opened.Warnings()
	if !slices.EqualFunc(got, []string{"f:2: after= only...", "f:1: t.csv:3: skipped...", `f:1: every task overwrites "out"...`}, matches) {
		t.Errorf("got %q", got)
	}
}

func TestUsesFindsASweepAnywhereInAFile(t *testing.T) {
	for pad := 32<<10 - 8; pad <= 32<<10; pad++ {
		dir := folderWith(t, map[string]string{"f": strings.Repeat("#", pad) + "\nsweep-lines=list run {}\n"})
		if got := (Input{File: "f"}).Uses(dir); !got.Sweeps || !got.Values || !slices.Equal(got.Files, []string{"list"}) {
			t.Errorf("after %d bytes: %+v", pad, got)
		}
	}
}
