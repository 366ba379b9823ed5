package taskfile

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"

	"salvo/schema"
)

func readUntilError(reader *Reader) ([]schema.Line, error) {
	var lines []schema.Line
	for batch := make([]schema.Line, 3); ; {
		n, err := reader.Read(batch)
		if (n == 0) != (err != nil) {
			return lines, errors.New("a Read gave both lines and an error, or neither")
		} else if err != nil {
			return lines, err
		}
		lines = append(lines, batch[:n]...)
	}
}

func readAll(t testing.TB, r io.Reader) []schema.Line {
	t.Helper()
	lines, err := readUntilError(NewReader(r))
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return lines
}

func TestReader(t *testing.T) {
	for text, want := range map[string][]schema.Line{
		"":                                  nil,
		"a":                                 {{Number: 1, Text: "a"}},
		"# c\n\n \t\n  # c\n  a b \r\nb\r":  {{Number: 5, Text: "a b"}, {Number: 6, Text: "b"}},
		"a \\\r\n b\\\nc\nd\\\\\ne\\  \nf":  {{Number: 1, Text: "a  bc"}, {Number: 4, Text: `d\\`}, {Number: 5, Text: `e\ `}, {Number: 6, Text: "f"}},
		"# c \\\na # c \\\nb\\\n":           {{Number: 2, Text: `a # c \`}, {Number: 3, Text: "b"}},
		"a\r\r\n\r\r\nb \\\r\r\nc\r\r":      {{Number: 1, Text: "a"}, {Number: 3, Text: "b c"}},
		"a\\":                               {{Number: 1, Text: "a"}},
		"\\\n\n\\\n# c\n":                   nil,
		"\xe9 \xff\n":                       {{Number: 1, Text: "\xe9 \xff"}},
		"\xef\xbb\xbf\xff\n\xef\xbb\xbfb\n": {{Number: 1, Text: "\xff"}, {Number: 2, Text: "b"}},
		"\xfe\xff\x00a\x00\n\x00\xe9":       {{Number: 1, Text: "a"}, {Number: 2, Text: "é"}},
		"#!/bin/sh\n#SBATCH -n 4\n#salvo run this\n##SALVO barrier\n#HQ is near\na": {{Number: 6, Text: "a"}},
		"a\n#SALVO barrier\nb\n  #salvo Barrier  CHECK # why\n#SALVO barrier\nc\nd\n#SALVO barrier": {
			{Number: 1, Text: "a"}, {Number: 3, Text: "b", Barrier: schema.BarrierWait}, {Number: 6, Text: "c", Barrier: schema.BarrierCheck}, {Number: 7, Text: "d"},
		},
	} {
		for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			if diff := cmp.Diff(want, readAll(t, r)); diff != "" {
				t.Errorf("%q:\n%s", text, diff)
			}
		}
		if strings.HasPrefix(text, "\xfe\xff") {
			continue // UTF-16 cannot follow other text
		}
		later := readAll(t, strings.NewReader(strings.Repeat("\n", headLines)+text))
		for i := range later {
			later[i].Number -= headLines
		}
		if diff := cmp.Diff(want, later); diff != "" {
			t.Errorf("%q past the first lines:\n%s", text, diff)
		}
	}
}

func TestFaults(t *testing.T) {
	for text, want := range map[string]string{
		"a\x00b":          "NUL",
		"a\rb":            "carriage return",
		"# old Mac\ra\rb": "carriage return",
	} {
		lines := readAll(t, strings.NewReader(text+"\nnext\n"))
		if len(lines) != 2 || !strings.Contains(lines[0].Fault, want) || lines[1] != (schema.Line{Number: 2, Text: "next"}) {
			t.Errorf("%q gives %+v; want a fault with %q, then a task", text, lines, want)
		}
	}
}

func TestLineLimit(t *testing.T) {
	full := strings.Repeat("x", MaxLine)
	lines := readAll(t, strings.NewReader(strings.Join([]string{
		full + "\r", full + "\\", "", full + "y", full[1:] + "yy", "#" + full + full, full + full + "\\", "rest", "last",
	}, "\n")))
	want := []struct {
		number int64
		valid  bool
	}{{1, true}, {2, true}, {4, false}, {5, false}, {7, false}, {9, true}}
	if len(lines) != len(want) {
		t.Fatalf("got %d lines; want %d", len(lines), len(want))
	}
	for i, line := range lines {
		_, err := Parse(line.Text, schema.Task{})
		if line.Number != want[i].number || (line.Fault == "") != want[i].valid || (err == nil) != want[i].valid || !want[i].valid && len(line.Text) > 200 {
			t.Errorf("line %d is %.60q, fault %q, error %v; want %+v", line.Number, line.Text, line.Fault, err, want[i])
		}
	}
	if lines[2].Text == lines[3].Text {
		t.Error("two long lines that differ have one text")
	}
}

func TestLongCommands(t *testing.T) {
	command := func(size int) string { return "echo " + strings.Repeat("x", size) }
	lines := readAll(t, strings.NewReader("name=a cmd="+command(70_000)+"\n"+command(200_000)+"\n"+command(2_000_000)+"\nlast\n"))
	if len(lines) != 4 {
		t.Fatalf("got %d lines; want 4", len(lines))
	}
	for i, want := range []string{command(70_000), command(200_000), "", "last"} {
		task, err := Parse(lines[i].Text, schema.Task{})
		if valid := want != ""; valid != (lines[i].Fault == "") || valid != (err == nil) || valid && task.Command != want {
			t.Errorf("line %d has a command of %d bytes, fault %q, error %v", i+1, len(task.Command), lines[i].Fault, err)
		}
	}
}

// The Reader allocates once for each chunk that it reads, and for a line only
// where that spans two chunks.
func TestPlainLinesDoNotAllocate(t *testing.T) {
	const lines, runs = 100, 200 // a run reads about a tenth of a chunk
	defaults := schema.Task{Env: []string{"A=1"}, MaxTime: time.Hour}
	for _, line := range []string{"gzip -9 data/sample-0001.csv\n", "  ./sim --seed=7 > out/7.txt \r\n", "# a comment\n/bin/echo 'a b'\n"} {
		reader, batch := NewReader(strings.NewReader(strings.Repeat(line, lines*(runs+1)))), make([]schema.Line, 1)
		allocations := testing.AllocsPerRun(runs, func() {
			for range lines {
				if _, err := reader.Read(batch); err != nil {
					t.Fatal(err)
				}
				if _, err := Parse(batch[0].Text, defaults); err != nil {
					t.Fatal(err)
				}
			}
		})
		if allocations >= lines/10 { // it also counts those of goroutines that other tests have left
			t.Errorf("%d lines of %q take %v allocations", lines, line, allocations)
		}
	}
}

func TestLinesArriveAtOnce(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	if err := r.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	reader, batch := NewReader(r), make([]schema.Line, 10)
	for _, step := range []struct{ sent, want string }{
		{"a\n", "a"}, {"b\n# c\nhal", "b"}, {"f\n", "half"}, {strings.Repeat("x", MaxLine+2), "# too long"},
	} {
		go w.WriteString(step.sent) //nolint:errcheck // a failure shows as a failed Read
		if n, err := reader.Read(batch); n != 1 || !strings.HasPrefix(batch[0].Text, step.want) {
			t.Fatalf("after %.20q: %d lines, %v; want %q", step.sent, n, err, step.want)
		}
	}
}

func TestReadErrorDropsTheCutLine(t *testing.T) {
	reader, batch := NewReader(io.MultiReader(strings.NewReader("a\nrm -r /scr"), iotest.ErrReader(io.ErrClosedPipe))), make([]schema.Line, 10)
	if n, err := reader.Read(batch); n != 1 || err != nil {
		t.Fatalf("Read = %d, %v", n, err)
	}
	if n, err := reader.Read(batch); n != 0 || !errors.Is(err, io.ErrClosedPipe) {
		t.Fatalf("Read = %d, %v", n, err)
	}
}

func TestContinuationMatchesBash(t *testing.T) {
	for _, line := range []string{
		`a \`, `a\`, `a\\`, `a\\\`, `a # b \`, `a#b \`, `$# \`, `"a # b" \`, `'a # b' \`, `\# \`, `\ # \`, `"it's" \`, `\' \`,
		`${x:- #} \`, `$(echo a)# \`, `a;# \`, "'a \\\nb' \\", "\"a \\\nb\" \\", "$'a\\'\\\nb'", "\"$(echo 'a \\\nb')\"", "a\\\n#b \\",
	} {
		script := "printf '<%s>' " + line + "\nprintf next\n"
		var got string
		for _, task := range readAll(t, strings.NewReader(script)) {
			got += bash(t, task.Text)
		}
		if want := bash(t, script); got != want {
			t.Errorf("%q: tasks print %q; bash prints %q", line, got, want)
		}
	}
}

func bash(t *testing.T, command string) string {
	t.Helper()
	out, err := exec.Command("bash", "-c", command).CombinedOutput()
	if err != nil {
		t.Fatalf("bash -c %q: %v: %s", command, err, out)
	}
	return string(out)
}

func readSample(t *testing.T, name string) []schema.Line {
	t.Helper()
	file, err := os.Open("../../../integration/testdata/inputs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	return readAll(t, file)
}

func TestSampleFiles(t *testing.T) {
	for _, name := range []string{"windows-utf16.txt", "windows-utf8-bom.txt"} {
		want := []schema.Line{{Number: 2, Text: "touch a"}, {Number: 5, Text: `touch "b c"`}, {Number: 6, Text: "touch é"}}
		if diff := cmp.Diff(want, readSample(t, name)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
	shell := readSample(t, "shell.txt")
	for _, line := range shell {
		if task, err := Parse(line.Text, schema.Task{}); err != nil || task.Command != line.Text || len(shell) != 10 {
			t.Errorf("shell.txt:%d of %d is %q, %v", line.Number, len(shell), task.Command, err)
		}
	}
	var got []string
	for _, line := range readSample(t, "options.txt") {
		if task, err := Parse(line.Text, schema.Task{}); err != nil {
			got = append(got, strings.Split(err.Error(), ";")[0])
		} else {
			got = append(got, Format(&task))
		}
	}
	if diff := cmp.Diff([]string{
		"name=fit.07 labels='fit,night' maxtime=1m30s env=SEED=7 env=MODE=fast cmd=echo $NITROTASKNAME $NITROTASKID $SEED $MODE",
		"echo cores=9",
		"cmd=LC_ALL=C printenv LC_ALL",
		"name='two words' maxtime=1m cmd=echo $SALVO_TASK_NAME",
		"shell=none cmd=/bin/echo $HOME > x",
		"echo one   two",
		`unknown option "core" (did you mean "cores"?)`,
		`memory: "4" needs a unit, such as 4M or 4G`,
		"no command",
		"maxtime=1s cmd=sleep 30",
	}, got); diff != "" {
		t.Error(diff)
	}
}

// FuzzReader holds that the lines do not depend on how the input arrives.
func FuzzReader(f *testing.F) {
	for _, text := range []string{
		"a\r\nb \\\r\n c\n", "#SALVO barrier\n a\x00\n\r\r\n", "\xff\xfea\x00\n\x00", "'a\\\nb' \"$(c \\\n)\" # \\\nd\\", "#S\u2003\n#H",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		lines, err := readUntilError(NewReader(strings.NewReader(text)))
		slowly, slowErr := readUntilError(NewReader(iotest.OneByteReader(strings.NewReader(text))))
		if diff := cmp.Diff(lines, slowly); diff != "" || !errors.Is(err, slowErr) {
			t.Fatal(diff, err, slowErr)
		}
		var last int64
		for _, line := range lines {
			if line.Number <= last || line.Text == "" || line.Fault == "" && strings.ContainsAny(line.Text, "\r\x00") {
				t.Fatalf("after line %d comes %+v", last, line)
			}
			last = line.Number
		}
	})
}

func BenchmarkReader(b *testing.B) {
	const lines = 100_000
	text, batch := strings.Repeat("gzip -9 data/sample-0001.csv\n", lines), make([]schema.Line, 256)
	for b.Loop() {
		reader := NewReader(strings.NewReader(text))
		for n := 1; n > 0; {
			n, _ = reader.Read(batch)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*lines), "ns/line")
}
