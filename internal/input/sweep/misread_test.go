package sweep

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"salvo/schema"
)

// The inputs here once ran as something other than what their authors meant.

func TestUntidyTables(t *testing.T) {
	const bom, clean = "\ufeff", "x ant 1 / x bee 2"
	const sheet2 = "[Header],,\nFileFormatVersion,2,\nsample,run7,\n,,\n[Cloud_Data],,\nsample,dose,kit\nwasp,9,k\n[BCLConvert_Data],,\nLane,sample,dose\n1,ant,1\n1,bee,2\n,,\n[Cloud_Settings],,\nVersion,0.9,\n"
	for _, c := range []struct{ template, text, want string }{
		{"", "sample,dose\rant,1\rbee,2", clean},
		{"", "sample,dose,note\rant,1,\"a\nb\"\rbee,2,c\r\n", clean},
		{"", "sample,dose\r\r\n\"ant\",\"1\"\r\r\n\r\r\nbee,2\r\r\n", clean},
		{"", "sample\r\tdose\r\nant\r\t1\r\n\"bee\"\r\t2\r\n", clean},
		{"", "sample,dose\n\"ant\r\",\"1\r\n\"\n\"bee\n\",2\n", clean},
		{"", "sample,dose,note\nant,1,a\rb\nb\ree,2,\n", `x ant 1 / invalid 3: the cell "b\ree" holds a carriage return...`},

		{"", bom + "sample,dose\nant,1\n" + bom + "\"Sample\",dose\nbee,2\n", clean},
		{"", bom + "sample,dose\nant,1\n" + bom + "bee,2\n", clean},
		{"x {sample}", bom + "sample\nant" + bom + "sample\n", "invalid 2: a byte-order mark stands inside the line..."},
		{"", "sample,dose\nant,1\ndose,sample\n2,bee\n", "error: stdin:3: the row is the header of a second table..."},
		{"", "sample,dose\nant,1\n" + bom + "sample,age\nbee,2\n", "error: stdin:3: the row is the header of a second table..."},

		{"", "sample,dose\n,(mg)\nant,1\nbee,2\n", clean},
		{"", "sample,dose\n-,mg/kg\nant,1\n" + bom + "sample,dose\n-,mg/kg\nbee,2\n", clean},
		{"", "sample,dose\nname,[drops]\nant,1\n", `error: stdin: line 2 looks like a row of units...`},
		{"", "sample,dose\n,-\nant,1\nbee,2\n", clean},
		{"", "sample,dose\n,drops\nant,1\n", `error: stdin: line 2 looks like a row of units...`},
		{"", "sample,dose\nwasp,-\nant,1\n", "x wasp - / x ant 1"},
		{"", "sample,dose\ncontrol,none\nant,1\n", "x control none / x ant 1"},
		{"", "sample,dose\nm,s\nant,g\n", "x m s / x ant g"},

		{"", "# columns are sample,dose\nsample,dose\nant,1\n#wasp,\"9\nbee,2\n", clean},
		{"x {1} {2}", "# columns are sample,dose\nsample,dose\nant,1\nbee,2\n", clean},
		{"", "## made today\n#sample\tdose\nant\t1\nbee\t2\n", clean},
		{"x {1} {2}", "# sample,dose\nant,1\nbee,2\n", clean},
		{"x {1} {2}", "#kind,colour\nant,red\n", "x ant red"},
		{"x {dose}", "# has id,dose\nsample,mass\nant,1\n", "error: stdin: the template's names are in the comment in line 1..."},
		{"", "sample,dose\n\"#1\",1\n", "x '#1' 1"},
		{"", "sample,dose\n#f00,1\n#0f0,2\n", "error: stdin: every row starts with #..."},

		{"", sheet2, clean},
		{"x {2} {3}", sheet2, clean},
		{"x {kit}", sheet2, "x k"},
		{"x {FileFormatVersion}", sheet2, `error: stdin has no column "FileFormatVersion"; its header is ["Lane" "sample" "dose"]...`},
		{"", "[Header]\nIEMFileVersion,5\n" + strings.Repeat("key,value\n", 30) + "[Reads]\n151\n[Data]\nsample,dose\nant,1\nbee,2\n", clean},
		{"", "[Header]\nsample,dose\n[Data]\n", "error: stdin: its section of data is empty..."},
		{"", strings.Repeat("a note\n", 300) + "sample,dose\nant,1\nbee,2\n", clean},
		{"x {gene}", strings.Repeat("chr1,exon\n", 30) + "chr1,gene\nchr1,exon\n", "error: stdin: line 31 has the template's names, but the rows above it look like data..."},
		{"x {dose}", "dose,high\nlane,sample,dose\n1,ant,1\n", "error: stdin: lines 1 and 2 could each be the header..."},
		{"x {dose}", "dose,high\n\nsample,dose\nant,1\n", "error: stdin: lines 1 and 3 could each be the header..."},
		{"x {type}", "id,type\n1,type\n2,b\n", "x type / x b"},

		{"x {sample}", "sample\tnote\nant\t\"long\nbee\tok\ncat\t5\"\n", `error: stdin:2: a cell runs from a " here to a " in line 4...`},
		{"x {sample}", "sample,note\nant,\"\nbee,\"\n", `error: stdin:2: a cell runs from a " here to a " in line 3...`},
		{"x {sample}", "sample,note\nant,\"long\nthin, red\"\n", "x ant"},

		{"x {1} {2}", "ant,1\nbee,2\n", `error: stdin: line 1 would be the header, but "1" looks like data: give --no-header...`},
		{"x", "ant,a.fq\nbee,b.fq\n", `error: stdin: line 1 would be the header, but "a.fq" looks like data...`},
		{"x", "s1\ns2\n", `error: stdin: line 1 would be the header, but "s1" looks like data...`},
		{"x", "ant,wild\nbee,wild\n", `error: stdin: line 1 would be the header, but "wild" looks like data...`},
		{"x {1} {2}", "read1,read2\na_1.fq,a_2.fq\n", "x a_1.fq a_2.fq"},

		{"", "sample;dose;ids\nant;1;0,1\nbee;2,5;2\ncat;\"0,1\";3\n", `x ant 1 / invalid 3: the cell "2,5" is a number that most programs would read only in part...`},
		{"", "sample,dose\nant,\"1,300.25\"\n", `invalid 2: the cell "1,300.25" is a number...`},
		{"", "sample\tdose\nant\t1\u00a0300\n", `invalid 2: the cell "1\u00a0300" is a number...`},
		{"", "sample,dose\nant,\"0,1\"\n", "x ant '0,1'"},
		{"", "sample,dose\nant,1\n#N/A,2\n", `x ant 1 / invalid 3: the cell "#N/A" is a spreadsheet's error...`},
		{"rm -r out/{sample}", "sample,dose\nant,1\n,2\n", "rm -r out/ant / invalid 3: {sample} is empty and at one end of a path..."},
		{"sh -c 'rm {sample}/*'", "sample,dose\n,2\n", "invalid 2: {sample} is empty and at one end of a path..."},
		{"sed s/a/{sample}/ in/{sample}/f", "sample,dose\n,2\n", "sed s/a/''/ in/''/f"},
		{"", "sample;dose\ncat;\"0,1\"\n", "x cat '0,1'"},

		{"x {Dose (ml)}", "Dose (mg)\n1\n", `error: stdin has no column "Dose (ml)" (did you mean "Dose (mg)"?)...`},
		{"x {a} {%GC}", "a,b\n1,2\n", `error: "{%GC}" is a replacement string...`},
		{"x {a} {Time [s]/}", "a,b\n1,2\n", `error: stdin has no column "Time [s]"; its header is...`},
		{"x {Weight, kg}", "a,b\n1,2\n", `error: stdin has no column "Weight, kg"...`},
		{"awk '{n++} END {f(n)}' {a} {x,y} {1..3}", "a,b\n1,2\n", "awk '{n++} END {f(n)}' 1 {x,y} {1..3}"},
		{"inspect -f '{{.Id}}' {a}", "a,b\n1,2\n", "inspect -f '{{.Id}}' 1"},
		{"x ${sample} {dose}", "sample,dose\nant,1\n", "error: template: ${sample} is a shell variable that nothing here sets..."},
		{"sample={sample}; x ${sample}", "sample\nant\n", "cmd= sample=ant; x ${sample}"},
		{"grep -E 'A{3}' {file}", "id,file,note\n1,f,n\n", "error: {3} could be a value or a count in a regular expression; write {note} for the value, or {3,3} for the count"},
		{"./count A{3} {file}", "id,file,note\n1,f,n\n", "error: {3} could be a value or a count..."},
		{"grep -E 'A{3,3}{note}' {file}", "id,file,note\n1,f,n\n", "grep -E 'A{3,3}n' f"},
		{"grep chr{3} {2} > out{3}", "id,file,note\n1,f,n\n", "grep chrn f > outn"},
	} {
		if c.template == "" {
			c.template = "x {sample} {dose}"
		}
		if got := overTable(c.template, c.text); !matches(got, c.want) {
			t.Errorf("%q over %.80q:\n got %.200s\nwant %s", c.template, c.text, got, c.want)
		}
	}
}

func TestHeaderFlags(t *testing.T) {
	for text, want := range map[string]string{
		"ant,1\nbee,2\n": "x ant 1 / x bee 2", "\n# note\nant\t1,5\nbee\t2,5\n": "x ant '1,5' / x bee '2,5'", "sep=:\nant:\nbee:2\n": "x ant '' / x bee 2",
		"ant\nbee\n": "x ant / x bee", "ant,1\nbee\n": "x ant 1 / invalid 2: the row has only 1 of the first row's 2 cells",
	} {
		if got := outline(Spec{Args: args("x"), Table: "-", NoHeader: true}, "", text); got != want {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
	plain := Spec{Args: args("x"), Table: "-"}
	with, without := plain, plain
	with.Header, without.NoHeader = true, true
	if got := outline(with, "", "id,2020\nant,1\n"); got != "x ant 1" || with.Name() != plain.Name() || without.Name() == plain.Name() {
		t.Errorf("got %s; the names are %s, %s and %s", got, plain.Name(), with.Name(), without.Name())
	}
}

func TestUntidyLists(t *testing.T) {
	for _, text := range []string{"a\rb\r", "a\r\r\nb\r\r\n", "\ufeffa\n\ufeff\n\ufeffb\n"} {
		if got := outline(Spec{Args: args("x :::: f")}, folderWith(t, map[string]string{"f": text}), ""); got != "x a / x b" {
			t.Errorf("%q gives %s", text, got)
		}
	}
	if got := outline(Spec{Args: []string{"x", ":::", "a\r", "b\r", "c"}}, "", ""); !matches(got, "error: the values after ::: end with a carriage return...") {
		t.Errorf("got %s", got)
	}
}

func TestDoubtfulTemplates(t *testing.T) {
	const joined = "error: the ..."
	// Two blanks separate the words of a template.
	for template, want := range map[string]string{
		"rm  -f  {}.old;  cat  {}":     `error: the ";" in "{}.old;" could be text or the shell's operator...`,
		"rm  -f  tmp;  cat  {}":        joined,
		"rm  -f  tmp;cat  {}":          joined,
		"rm  {}.old  ;cat  {}":         joined,
		"rm  {}&&  cat  {}":            joined,
		"sort  {}  >{}.out":            joined,
		"sort  {}>{.}.out":             joined,
		"sort  {}  > out":              joined,
		"sort  {}  2>/dev/null":        joined,
		"sort  <{}":                    joined,
		"sort  {}|  uniq":              joined,
		"sed  -i  s/a/b/  {};  ls  {}": joined,
		"grep  -c  x  {}  >>$OUT/n":    joined,
		"grep  >chr1  {}":              "grep '>chr1' a.fq.gz",
		"grep  -A  1  >{}  db":         "grep -A 1 '>a.fq.gz' db",
		"sed  s/a/{}/;1d;  f":          "sed 's/a/a.fq.gz/;1d;' f",
		"cut  -d;  -f1  {}":            "cut '-d;' -f1 a.fq.gz",
		"sh  -c  cat<{}":               "sh -c 'cat<a.fq.gz'",
		"x  QUAL>{}  >=5  >5  <{}>  a|b  a={}&b=1  a;b  --sep=;  ->": "x 'QUAL>a.fq.gz' '>=5' '>5' '<a.fq.gz>' 'a|b' 'a=a.fq.gz&b=1' 'a;b' '--sep=;' '->'",

		"x {..} {+.} {1+..} {+/}":    "x a gz fq.gz ''",
		"x {} {##}":                  `error: "{##}" is a replacement string of GNU parallel...`,
		"x {%.gz}":                   `error: "{%.gz}" is a replacement string...`,
		"x {} {/fq/bam}":             `error: "{/fq/bam}" is a replacement string...`,
		"x {0#}":                     `error: "{0#}" is a replacement string...`,
		"x {sample}":                 "error: the template has no placeholder...",
		"curl  -w  %{http_code}":     "curl -w '%{http_code}' a.fq.gz",
		"jq  {name}":                 "jq '{name}' a.fq.gz",
		"trim -o {name}.fq {}":       "trim -o {name}.fq a.fq.gz",
		"printf '{%s}' {} x{,.bak}":  "printf '{%s}' a.fq.gz x{,.bak}",
		"python3  -c  '{:2}'.format": `python3 -c ''\''{:2}'\''.format' a.fq.gz`,
		"x $HQ_TASK_ID {}":           `error: template: "$HQ_TASK_ID" is written for HyperQueue...`,
		"grep  -E  ^.{12}$  {}":      "grep -E '^.{12}$' a.fq.gz",
		`grep -cE "^.{12}$"`:         `grep -cE "^.{12}$" a.fq.gz`,
		"sed -E 's/A{2}/x/' {}":      "sed -E 's/A{2}/x/' a.fq.gz",
		"awk '/^A{2}/' {}":           "awk '/^A{2}/' a.fq.gz",
		"find -regex '[0-9]{4}' {}":  "find -regex '[0-9]{4}' a.fq.gz",
		`sh -c "egrep 'A{2}' {}"`:    `sh -c "egrep 'A{2}' a.fq.gz"`,
		"grep -E chr{1} f":           "grep -E chra.fq.gz f",
		"sed -E 's/x/A{2}/' {}":      "error: the template has {2}...",
		"./count '^.{12}$' {}":       "error: the template has {12}, but the last value of a task is {1}; in a regular expression write {12,12}...",
	} {
		if got := outline(Spec{Args: append(strings.Split(template, "  "), ":::", "a.fq.gz")}, "", ""); !matches(got, want) {
			t.Errorf("%q:\n got %s\nwant %s", template, got, want)
		}
	}
}

// allWarnings reads an input to its end, and returns its warnings as one text.
func allWarnings(t *testing.T, input Input, dir, stdin string) string {
	t.Helper()
	opened, err := input.Open(dir, strings.NewReader(stdin))
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	for batch := make([]schema.Line, 9); err == nil; {
		_, err = opened.Read(batch)
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return strings.Join(opened.Warnings(), " / ")
}

func TestOverwriteWarning(t *testing.T) {
	const every = `every task overwrites "out.txt"...`
	for template, want := range map[string]string{
		"x {} > out.txt": every, "x {} | tee out.txt": every, "x {} -o out.txt": every, "x {} --output=out.txt": every, "x {} 2> out.txt": every,
		"x {} &> $HOME/log": `every task overwrites "$HOME/log"...`, "x {} > {1}.txt": `several tasks overwrite "{1}.txt"...`,
		"x {} >> out.txt": "", "x > {}.txt": "", "x {} > {#}": "", "x > {1}.{2}": "", "x {} > /dev/null 2>&1": "", "x {} > $SALVO_TASK_ID": "",
		"dir={} x > out.txt": "", "cd {1}/{2} && x > out.txt": "", "o={}; x > $o": "", "x {} > $(mktemp)": "", "grep -o a.b {}": "", "ssh -o A=b.c {}": "",
	} {
		if got := allWarnings(t, Input{Sweep: &Spec{Args: append([]string{template}, args("::: a b ::: 1 2 ::: z")...)}}, "", ""); !matches(got, want) {
			t.Errorf("%q warns %q; want %q", template, got, want)
		}
	}
}

func TestSkippedRowsAreTold(t *testing.T) {
	for text, want := range map[string]string{
		"a,b\nx,1\n#y,2\n#z,3\n": "stdin:3: skipped as a comment, like any other row that starts with #; to run it, put its first cell in double quotes",
		"a,b\nx,1\n# a note\n":   "",
		"a,b\n,mg\nx,1\n":        "stdin:2: skipped as a row of units",
		"ant,red\nbee,blue\n":    "stdin:1: this row is taken for the header...",
	} {
		if got := allWarnings(t, Input{Sweep: &Spec{Args: args("x"), Table: "-"}}, "", text); !matches(got, want) {
			t.Errorf("%q warns %q; want %q", text, got, want)
		}
	}
}

func TestTaskFileIsReadAhead(t *testing.T) {
	long := strings.Repeat("echo 0123456789 0123456789\n", previewSize/20)
	dir := folderWith(t, map[string]string{"near": "a\n#SALVO barier\nb\n", "far": long + "#HQ --cpus=2\nb\n", "cd": "a\ncd x\n", "mac": "a\r#c\rb"})
	if _, err := (Input{File: "near"}).Open(dir, nil); err == nil || !strings.HasPrefix(err.Error(), "near:2: unknown directive") {
		t.Errorf("Open gives %v", err)
	}
	open := func(name string) Opened {
		opened, err := Input{File: name}.Open(dir, nil)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { opened.Close() })
		return opened
	}
	var err error
	batch, total := make([]schema.Line, 999), 0
	for far, n := open("far"), 0; err == nil; total += n {
		n, err = far.Read(batch)
	}
	if total != previewSize/20 || !strings.HasPrefix(err.Error(), "far:419431: a directive for HyperQueue") {
		t.Errorf("after %d tasks: %v", total, err)
	}
	if got := open("cd").Warnings(); len(got) != 1 || !strings.HasPrefix(got[0], `cd:2: "cd x" changes no other line`) {
		t.Errorf("before the first Read it warns %q", got)
	}
	if n, _ := open("mac").Read(batch); n != 1 || batch[0].Text != "a" {
		t.Errorf("CR line ends give %v", batch[:n])
	}
}

func folderWithJobs(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{"t.salvo": "salvo job format 1\n", "runs/j": "salvo job format 2\n", "other.salvo": "A4\n"} {
		if err := errors.Join(os.MkdirAll(filepath.Join(dir, name), 0o700), os.WriteFile(filepath.Join(dir, name, "format"), []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestFilesOfJobsAreSkipped(t *testing.T) {
	dir := folderWithJobs(t)
	kept := args("task.log t.salvo t.salvo/ runs/j/result.log other.salvo/task.log t.salvo/../a.log")
	values := append(args("./t.salvo/task.log t.salvo/any/thing runs/j/job.log runs/j/checkpoint/a/b runs//j/task.log.gz "+dir+"/t.salvo/format"), kept...)
	want, list := "x "+strings.Join(kept, " / x "), strings.Join(values, "\n")
	for _, c := range []struct {
		spec  Spec
		stdin string
	}{
		{Spec{Args: args("x")}, list},
		{Spec{Args: append(args("x :::"), values...)}, ""},
		{Spec{Args: append(args("x {1} :::: - :::+"), values...)}, list + strings.Repeat("\n", smallFile)},
		{Spec{Args: args("x {file}"), Table: "-"}, "file\n" + list},
	} {
		if got := outline(c.spec, dir, c.stdin); got != want {
			t.Errorf("%.60v:\n got %s\nwant %s", c.spec, got, want)
		}
	}
	if got := allWarnings(t, Input{Sweep: &Spec{Args: args("x")}}, dir, "t.salvo/a\nt.salvo/b\n"); got != "skipped the values that are files of the job in t.salvo" {
		t.Errorf("it warns %q", got)
	}
}

func TestSkippedValueHoldsNoTaskBack(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	sweep, err := Open(Spec{Args: args("x :::: - ::: 1 2")}, folderWithJobs(t), r)
	if err = errors.Join(err, r.SetReadDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	defer sweep.Close()
	batch := make([]schema.Line, 10)
	for _, value := range []string{"a", "b"} {
		if _, err := w.WriteString("t.salvo/x\n" + value + "\nt.salvo/y\n"); err != nil {
			t.Fatal(err)
		}
		if n, err := sweep.Read(batch); n != 2 || batch[0].Text != "x "+value+" 1" || sweep.err != nil {
			t.Fatalf("%v, %v, %v", batch[:n], err, sweep.err)
		}
	}
}
