package sweep

import (
	"slices"
	"strings"
	"testing"

	"salvo/internal/input/taskfile"
)

func TestTemplates(t *testing.T) {
	type words = []string
	for _, c := range []struct {
		template    words
		value, want string
	}{
		{words{"gzip", "{}"}, "d/a.txt", "gzip d/a.txt"},
		{words{"gzip", "-9"}, "it's here", `gzip -9 'it'\''s here'`},
		{words{"gzip -9", "a b"}, "", `gzip -9 'a b' ''`},
		{words{"x", "--in={}", "{.}", "{/}", "{//}", "{/.}", "{1/.}", "{#}"}, "d/a.b.c", "x --in=d/a.b.c d/a.b a.b.c d a.b a.b 1"},
		{words{"sort {} > {.}.out"}, "a b.csv", "sort 'a b.csv' > 'a b'.out"},
		{words{"sort", "{}", "|", "uniq", "-c", ">", "{.}.n"}, "a.csv", "sort a.csv | uniq -c > a.n"},
		{words{"find", "{}", "-exec", "ls", `\{}`, ";"}, "d", `find d -exec ls '\{}' ';'`},
		{words{"awk", "{print $1}", "{}"}, "a b", `awk '{print $1}' 'a b'`},
		{words{"awk '{print $1}' ${HOME}/${1}"}, "a", `awk '{print $1}' ${HOME}/${1} a`},
		{words{"cp", "{}", "$TMPDIR/{/}", "${x}", "$NF", "*.c"}, "d/a", `cp d/a "$TMPDIR/a" "${x}" '$NF' '*.c'`},
		{words{`find {} -exec ls \{} + {a,b} {0}`}, "d", `find d -exec ls \{} + {a,b} {0}`},
		{words{"bash", "-c", "echo {}"}, "a b", `bash -c 'echo '\''a b'\'''`},
		{words{`echo "<{}>" '<{}>'`}, "a b", `echo "<a b>" '<a b>'`},
		{words{"{}", "x"}, "cores=4", `'cores=4' x`},
		{words{"./{}"}, "run", `./run`},
		{words{"echo {}>x $a{} {1..{}}"}, "2", `echo '2'>x $a'2' {1..2}`},
		{words{"sleep 1 # {}"}, "a\nb", "sleep 1 # ..."},
		{words{"echo $(({} * 2)) ${x:{}} ${x:-{}} `echo {}`"}, "7", "echo $((7 * 2)) ${x:7} ${x:-7} `echo 7`"},
		{words{"python3", "-c", "f({})", "{}"}, "0.5", "python3 -c 'f(0.5)' 0.5"},
		{words{"python3", "fit.py", "-c", "{}"}, "a b", "python3 fit.py -c 'a b'"},
		{words{"awk", "-v", "x={}", "{print x}"}, "a b", "awk -v x='a b' '{print x}'"},
		{words{"name=fit {}", "cores=4", "SEED={}", "./fit"}, "7", `name='fit 7' cores='4' cmd= SEED=7 ./fit`},
		{words{"env=A={},B=2 cmd=./fit"}, "1,C=3", `env=A='1,C=3' env=B='2' cmd= ./fit`},
		{words{"cores=2", "cmd=./fit"}, "a", `cores='2' cmd= ./fit a`},

		{words{"echo $(({}))"}, "a[$(x)]", `invalid 1: {} is in arithmetic, where only a whole number is safe...`},
		{words{"ssh", "node", "gzip", "{}"}, "a;b", `invalid 1: {} is an argument of ssh...`},
		{words{"python3", "-c", "open('{}')"}, "a')", `invalid 1: {} is inside code for python...`},
		{words{"perl", "-ne", "print '{}'"}, "a'", `invalid 1: {} is inside code for perl...`},
		{words{"awk", `{print "{}"}`}, `a"`, `invalid 1: {} is inside an awk program...`},

		{words{"grep", "-c", ">", "{}"}, "a", `error: ">" could be an argument or the shell's operator...`},
		{words{"cat <<E\n{}\nE"}, "a", "error: template: {} is in a here-document..."},
		{words{"{}() { :; }"}, "a", "error: template: {} is where the shell takes no text..."},
		{words{`sh -c '$'{}`}, "a", `error: template: {} is right after a $ or a \...`},
		{words{"echo '{}"}, "a", `error: template: "echo '{}" is not valid shell...`},
		{words{"echo a;", "|", "b"}, "a", `error: "|" could be...`},
		{words{"x", "{2}"}, "a", "error: the template has {2}, but the last value of a task is {1}..."},
		{words{"x", "{%}", "{}"}, "a", "x ${SALVO_SLOT} a"},
		{words{"dir=d{%}", "x", "{}"}, "a", "error: template: dir: {%} is not known..."},
		{words{"x", "{= s/a/b/ =}"}, "a", `error: "{= s/a/b/ =}" is Perl...`},
		{words{"core={}", "x"}, "1", `error: template: unknown option "core" (did you mean "cores"?)...`},
		{words{"memory=4", "x"}, "1", `error: template: memory: "4" needs a unit...`},
		{words{"cores=4"}, "x", `error: template: no command`},
		{words{"env={}", "x"}, "A=1", `error: template: env: "{}" is not KEY=value...`},
		{words{"shell={}", "x"}, "a", `error: template: shell: a value cannot choose the shell`},
		{words{"shell=none", "x"}, "a", `error: template: a template cannot use the shell "none"...`},
		{words{"shell=/bin/tcsh", "x"}, "a", `error: template: a template cannot use the shell "/bin/tcsh"...`},
	} {
		if got := outline(Spec{Args: append(c.template, ":::", c.value)}, "", ""); !matches(got, c.want) {
			t.Errorf("%q with %q:\n got %s\nwant %s", c.template, c.value, got, c.want)
		}
	}
}

func TestSeveralValuesInOnePlace(t *testing.T) {
	got := outline(Spec{Args: []string{`name={} X={} run {/} "{}" > {}.out`, ":::", "d/a b", ":::", "c"}}, "", "")
	if want := `name='d/a b c' cmd= X='d/a b c' run 'a b' c "d/a b c" > 'd/a b c'.out`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// FuzzTemplate holds that a value changes neither the options of a line nor how
// it splits, and that a task is always one line.
func FuzzTemplate(f *testing.F) {
	for _, template := range []string{
		"gzip {}", "name={/}\x00env=A={},B=1\x00./fit\x00{.}", `sh -c "x '{}' \"{}\""`, "a\nb $(({}))", "cmd=cmd={}; $cmd", "x=$(y {#}) {} # {}",
	} {
		f.Add(template, "a' cores=2 ,C=$(d)\n")
	}
	f.Fuzz(func(t *testing.T, template, value string) {
		words := strings.Split(template, "\x00")
		if slices.ContainsFunc(append(words, value), IsSeparator) {
			return
		}
		all, err := lines(Spec{Args: append(words, ":::", "1", value)}, "", "")
		if err != nil || all[0].Fault != "" || all[1].Fault != "" {
			return
		}
		var shapes [2][]string
		for i, line := range all {
			options, _, err := taskfile.Split(line.Text)
			if err != nil || strings.ContainsAny(line.Text, "\n\r\x00") {
				t.Fatalf("%q: %v", line.Text, err)
			}
			for _, option := range options {
				values, err := option.Values()
				if len(values) != 1 {
					t.Fatalf("%q: %s has values %q, %v", line.Text, option.Key, values, err)
				}
				shapes[i] = append(shapes[i], option.Key)
			}
		}
		if !slices.Equal(shapes[0], shapes[1]) {
			t.Fatalf("options differ: %q and %q", all[0].Text, all[1].Text)
		}
	})
}
