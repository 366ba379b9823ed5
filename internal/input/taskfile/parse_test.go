package taskfile

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"salvo/schema"
)

func TestParseOptions(t *testing.T) {
	for line, want := range map[string]schema.Task{
		"name=a labels=x,y cores=4 memory=2G gpus=1 maxtime=1.5h retries=3 env=A=1,B=2 shell=/bin/sh dir=d cmd=./fit > out": {
			Name: "a", Labels: []string{"x", "y"}, Resources: schema.Resources{Cores: 4, Memory: 2 << 30, GPUs: 1},
			MaxTime: 90 * time.Minute, Retries: 3, Env: []string{"A=1", "B=2"}, Shell: "/bin/sh", Dir: "d", Command: "./fit > out",
		},
		`NAME=x Cmd=echo cores=2`:             {Name: "x", Command: "echo cores=2"},
		"Name=x\t echo cmd=y":                 {Name: "x", Command: "echo cmd=y"},
		`name=x NAME=y printenv NAME`:         {Name: "x", Command: "NAME=y printenv NAME"},
		`name=x cmd=n=3 cores=2 run`:          {Name: "x", Command: "n=3 cores=2 run"},
		`cores=2 seed=1 run`:                  {Resources: schema.Resources{Cores: 2}, Command: "seed=1 run"},
		`name=x dir=/tmp; cd $dir`:            {Name: "x", Command: "dir=/tmp; cd $dir"},
		`name=a\ "b \"c\" \d"'$e;' cmd=  run`: {Name: `a b "c" \d$e;`, Command: "run"},
		`name=$'a\n\x1b\'' run`:               {Name: "a\n\x1b'", Command: "run"},
		`name=5$ run`:                         {Name: "5$", Command: "run"},
		`labels="a, b" labels=b,c run`:        {Labels: []string{"a", "b", "c"}, Command: "run"},
		`env=GPUS=0,1,E= env=F=a=b run`:       {Env: []string{"GPUS=0,1", "E=", "F=a=b"}, Command: "run"},
		`env="A=x y, B=2" run`:                {Env: []string{"A=x y", "B=2"}, Command: "run"},
		`env=A="1,B=2",C=3\,D=4 run`:          {Env: []string{"A=1,B=2", "C=3,D=4"}, Command: "run"},
		`shell=NONE cmd=echo $x`:              {Shell: schema.ShellNone, Command: "echo $x"},
		`depends-on='a.*, b' depends-on-end=c.'x,y',d\,e depends-on='f\,g' run`: {Command: "run", Parents: []schema.Parent{
			{Pattern: "a.*"}, {Pattern: "b"}, {Pattern: "c.x,y", AnyEnd: true}, {Pattern: "d,e", AnyEnd: true}, {Pattern: `f\,g`},
		}},
		`needs.db=2 needs.Scratch=1K max-memory=2G mpi-ranks=4 start-priority=HIGH needs.sh`: {
			Resources: schema.Resources{Needs: "db=2,scratch=1024B"}, MaxMemory: 2 << 30, Ranks: 4, Priority: schema.High, Command: "needs.sh",
		},
		`cmd=core=2 run`:     {Command: "core=2 run"},
		"name=\xff cmd=\xfe": {Name: "\xff", Command: "\xfe"},
	} {
		want.Cores = max(want.Cores, 1)
		got, err := Parse(line, schema.Task{})
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("Parse(%q): %v\n%s", line, err, diff)
		}
	}
}

func TestShellAssignmentsStayInTheCommand(t *testing.T) {
	for _, line := range []string{
		"x=1 run", "n=3; echo $n", "LC_ALL=C sort", "NAME=x run", "CORE=4 run", "x=1", "end=5 run", "game=go run",
		"fname=a run", "name2=a run", "dirs=a run", "score=1 run", "codes=abc run", "seed=1 threads=4 run",
		"core=2; run", "core=2 bash -c 'run $core'", "name=x; echo $name", "name=a dir=b && echo ${name}/$dir",
		`dir=$(mktemp -d "a b") && cd "$dir"`, "cores=4; echo $((cores * 2))", "cmd=ls; $cmd", `n=3; cmd="ls -l"; $cmd`,
		"list=(a b) run", "IFS=$'\\t' read a", "./run name=x", "env A=1 run", "dir /tmp", "make cmd=x", "=x", "a[1]=2",
		"n=1 CORES=2 run", "n=1 cores=2; run", "n=1 cores=2 bash -c 'run $cores'", "n=1 run cores=2",
	} {
		if got, err := Parse(line, schema.Task{}); err != nil || got.Command != line {
			t.Errorf("Parse(%q) = %q, %v; want the whole line as the command", line, got.Command, err)
		}
	}
}

func TestInvalidLines(t *testing.T) {
	for line, want := range map[string]string{
		"core=4 run":                    `unknown option "core" (did you mean "cores"?)`,
		"maxtim=5 run":                  `"maxtime"`,
		"max-time=5 run":                `"maxtime"`,
		"--cores=4 run":                 `"cores"`,
		"Mem=4G run":                    `"memory"`,
		"naem=x run":                    `"name"`,
		"lables=x cmd=run":              `"labels"`,
		"name=x gpu=1 run":              `"gpus"`,
		"colour=red cmd=run":            "there are name, labels",
		"LC_ALL=C cmd=sort":             "env=LC_ALL=VALUE",
		"seed=1 cores=2 maxtime=60 ./x": `write "cores=2 maxtime=60 seed=1 ./x" for an option, or "cmd=seed=1 cores=2 maxtime=60 ./x" for a shell variable`,
		"name=a LC_ALL=C mem=4G sort":   `write "name=a memory=4G LC_ALL=C sort" for an option, or "name=a cmd=LC_ALL=C mem=4G sort"`,
		"cores = 4 run":                 "no blanks around",
		"cores=4; run":                  `followed by ";"`,
		"cores=0 run":                   "from 1 to 65536",
		"cores=1.5 run":                 "whole number",
		"cores= 4 run":                  "no value",
		"cores=1 cores=2 run":           "given twice",
		"gpus=1025 run":                 "from 0 to 1024",
		"retries=-1 run":                "from 0 to 1000",
		"memory=4 run":                  "needs a unit",
		"maxtime=10:30 run":             "10h30m",
		"labels=a, b cmd=run":           "a label is empty",
		"env=A run":                     "not KEY=value",
		"env=PATH=$PATH:/x run":         "not expanded",
		"dir=~/x run":                   "not expanded",
		"shell=bsah run":                "not default, none or a path",
		"name='a run":                   "quote is not closed",
		"name=x":                        "no command",
		"name=x cmd=":                   "no command",
		"name=x # later":                "no command",
		"":                              "no command",
		"# a comment":                   "no command",
		"cores=\x1b[2J run":             `"\x1b[2J"`,
		long("name=", "x", 1025):        "longer than 1024",
		long("labels=", "x", 129):       "longer than 128",
		long("env=A=", "x", 128<<10):    "over 128 KiB",
		long("env=A=1", ",A=1", 1024):   "more than 1024 variables",
		long("", "labels=a ", 100_000):  "more than 2048 options",
	} {
		got, err := Parse(line, schema.Task{})
		if err == nil || !strings.Contains(err.Error(), want) || got.Command != line {
			t.Errorf("Parse(%.60q) = %.60q, %v; want the line back and an error with %q", line, got.Command, err, want)
		}
	}
}

func long(start, piece string, times int) string {
	return start + strings.Repeat(piece, times) + " run"
}

func TestInvalidLineKeepsNameAndLabels(t *testing.T) {
	got, err := Parse("cores=8 memory=4 colour=red name=fit labels=a cmd=run", schema.Task{})
	if err == nil || got.Name != "fit" || len(got.Labels) != 1 || got.Cores != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestDefaults(t *testing.T) {
	env := append(make([]string, 0, 8), "A=0")
	defaults := schema.Task{Resources: schema.Resources{Cores: 2, Memory: 5}, MaxTime: time.Hour, Retries: 2, Env: env, Shell: "/bin/sh"}
	first, _ := Parse("env=B=1 memory=none maxtime=0 retries=0 shell=default run", defaults)
	second, _ := Parse("env=C=2 run", defaults)
	want := schema.Task{Command: "run", Resources: schema.Resources{Cores: 2}, Env: []string{"A=0", "B=1"}}
	if diff := cmp.Diff(want, first); diff != "" {
		t.Error(diff)
	}
	want = defaults
	want.Command, want.Env = "run", []string{"A=0", "C=2"}
	if diff := cmp.Diff(want, second); diff != "" || env[:2][1] != "" {
		t.Errorf("defaults are now %q\n%s", env[:2], diff)
	}
}

func FuzzParse(f *testing.F) {
	for _, line := range []string{
		"gzip -9 a", `name="a b" labels=x,y cores=4 memory=1.1G maxtime=0.5 cmd=./fit`, "cmd= cmd=ls; $cmd", "core=2 x",
		`env=A='1,',B="$'\n',C=2" shell=none dir=$'\x7f' x`, "name=x; echo $name", "gpus=1 retries=2 X=1 x", `name=$'\`,
	} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if byteFault(line) != "" {
			return
		}
		task, err := Parse(line, schema.Task{})
		if err != nil {
			if strings.ContainsFunc(err.Error(), func(r rune) bool { return r < ' ' }) || task.Command != line {
				t.Fatalf("got command %q, error %q", task.Command, err)
			}
			return
		}
		if !strings.HasSuffix(line, task.Command) {
			t.Fatalf("command %q is not the end of the line", task.Command)
		}
		again, err := Parse(Format(&task), schema.Task{})
		if diff := cmp.Diff(task, again, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Fatalf("%q does not read back: %v\n%s", Format(&task), err, diff)
		}
	})
}

func BenchmarkParsePlain(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Parse("gzip -9 data/sample-0001.csv", schema.Task{}); err != nil {
			b.Fatal(err)
		}
	}
}
