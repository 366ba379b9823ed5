package sweep

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"salvo/schema"
)

func TestBatches(t *testing.T) {
	dir := folderWith(t, map[string]string{"t.csv": "s,n,unused\na,1,x\nb,2,y\nc,3,z\n"})
	for _, c := range []struct{ batch, template, values, want string }{
		{"2", "x", "::: a b c", "x a b|x c"},
		{"2", "x in/{} -o {#}.out {.}", "::: a.1 b.2 c.3", "x in/a.1 in/b.2 -o 1.out a b|x in/c.3 -o 2.out c"},
		{"2", "x {2} {1} > {-1}.out", "::: a b c d", "x b a > b.out|x d c > d.out"},
		{"2", "name=n{1} x {1} {2}", "::: a b c", "name='na' cmd= x a b|invalid: the last batch has no value for {2}"},
		{"3", "x {1}-{2}", "::: a b ::: 1 2", "x a-1 a-2 b-1|x b-2"},
		{"2", "x {s}={n}", "table", "x a=1 b=2|x c=3"},
		{"2", "for v in {}; do x $v; done", "::: a b", "for v in a b; do x $v; done"},
		{"auto", "x {1} {}", "::: a b c", "x a a b c"},
		{"auto", "rm d/{}", "::: a b EMPTY c", "rm d/a d/b|invalid: {} is empty|rm d/c"},
		{"2", "rm d/{}", "::: a b EMPTY c", "rm d/a d/b|invalid: {} is empty"},
		{"2", "x {3}", "::: a b", "error: the template has {3}, but the last value of a task is {2}"},
		{"2", "x {} > {}.out", "::: a b", "error: template: in a batch {} has several values"},
		{"2", "name={} x {}", "::: a b", "error: template: in a batch {} has several values"},
		{"2", "bash -c 'x {}'", "::: a b", "error: template: in a batch {} has several values"},
		{"2", "v={}; x", "::: a b", "error: template: in a batch {} has several values"},
	} {
		spec := Spec{Batch: c.batch, Args: []string{c.template}}
		if c.values == "table" {
			spec.Table = "t.csv"
		} else {
			spec.Args = append(spec.Args, strings.Split(strings.ReplaceAll(c.values, "EMPTY", ""), " ")...)
		}
		all, err := lines(spec, dir, "")
		var got []string
		for _, line := range all {
			if got = append(got, line.Text); line.Fault != "" {
				got[len(got)-1] = "invalid: " + line.Fault
			}
		}
		if err != nil {
			got = []string{"error: " + err.Error()}
		}
		if !slices.EqualFunc(got, strings.Split(c.want, "|"), func(got, want string) bool {
			return got == want || strings.Contains(want, ": ") && strings.HasPrefix(got, want)
		}) {
			t.Errorf("--batch %s %s %s:\n got %q\nwant %q", c.batch, c.template, c.values, got, c.want)
		}
	}
}

func TestValuesOfABatchStayText(t *testing.T) {
	values := generate(awkward, 40)
	want := "[x" + strings.Join(values, "y][x") + "y]"
	for _, template := range []string{`printf [%s] x{}y`, `printf [%s] "x{}y"`, `printf [%s] 'x{}y'`} {
		printed, _ := runAll(t, Spec{Batch: "7", Args: append([]string{template, ":::"}, values...)})
		if diff := cmp.Diff(want, strings.Join(printed, "")); diff != "" {
			t.Errorf("%s:\n%s", template, diff)
		}
	}
}

func TestAutoBatchesFillALineAndLoseNoValue(t *testing.T) {
	all, err := lines(Spec{Batch: AutoBatch, Array: "1-50000", Args: []string{"x {} and/{}"}}, "", "")
	if err != nil {
		t.Fatal(err)
	}
	next := 1
	for i, line := range all {
		if len(line.Text) > fullLine || i < len(all)-1 && len(line.Text) < fullLine-20 {
			t.Errorf("batch %d has %d bytes", i+1, len(line.Text))
		}
		for _, value := range line.Parameters.All() {
			if value != fmt.Sprint(next) {
				t.Fatalf("got %s, want %d", value, next)
			}
			next++
		}
	}
	if next != 50001 {
		t.Errorf("the last value is %d", next-1)
	}
}

func TestFullBatchDoesNotWaitForThePipe(t *testing.T) {
	r, w := io.Pipe()
	defer r.Close()
	go io.WriteString(w, "a\nb\nc\n") //nolint:errcheck // a failure shows as missing values
	s, err := Open(Spec{Batch: "2", Args: []string{"x"}}, "", r)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	got := make([]schema.Line, 10)
	if n, _ := s.Read(got); n != 1 || got[0].Text != "x a b" {
		t.Fatalf("first read: %v", got[:n])
	}
	go io.WriteString(w, "d\n") //nolint:errcheck // as above
	if n, _ := s.Read(got); n != 1 || got[0].Text != "x c d" {
		t.Fatalf("second read: %v", got[:n])
	}
}

func TestSlotInEveryPlace(t *testing.T) {
	t.Setenv("SALVO_SLOT", "3")
	printed, _ := runAll(t, Spec{Args: []string{`printf [%s] {%} a{%}b "c {%}" 'd {%}' $(({%} - 1)) {}; sh -c 'printf [%s] {%}'`, ":::", "v"}})
	if want := "[3][a3b][c 3][d 3][2][v][3]"; printed[0] != want {
		t.Errorf("got %s, want %s", printed[0], want)
	}
}

// A resident program must be told the values that a shell would have passed as arguments.
func TestValuesReachAResidentProgram(t *testing.T) {
	values := generate(awkward, 200)
	all, err := lines(Spec{Args: append([]string{"{}", ":::"}, values...)}, "", "")
	if err != nil {
		t.Fatal(err)
	}
	for i, line := range all {
		got, err := (&schema.Task{Command: line.Text}).AppendValues(nil)
		if refused := strings.ContainsAny(values[i], "\r\n"); refused != (err != nil) || !refused && string(got) != "\t"+values[i] {
			t.Errorf("%q arrives as %q, %v", values[i], got, err)
		}
	}
}
