package process

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"salvo/schema"
)

var (
	lineCount = flag.Int("lines", 300, "generated lines to compare with bash")
	lineSeed  = flag.Uint64("seed", 1, "seed of the generated lines")
)

// trace is all that a line can be seen to do.
type trace struct {
	Exit           int
	Stdout, Stderr string
	Files          map[string]string
}

func newBashRig(t *testing.T, env ...string) rig {
	r := newRig(t, Config{Env: append([]string{
		"WORD=word", "EMPTY=", "BLANKS= a  b ", "STAR=*", "QUOTES='\"\\$WORD", "SUB=sub", "PROGRAM=show", "PAIR=A=1",
		"BRACES={a,b}", "TILDE=~", "odd-name=1", "PS1=prompt", "IFS=o", "OLDPWD=/no/such/folder", "LC_ALL=C.UTF-8",
		"BASH_FUNC_tac%%=() { echo function; }",
	}, env...)})
	return r
}

// furnish gives the rig's folder the same content every time.
func (r rig) furnish() {
	for _, entry := range must(os.ReadDir(r.dir)) {
		check(os.RemoveAll(r.path(entry.Name())))
	}
	r.write("in", "input\n", 0o644)
	r.write("old", "old content\n", 0o644)
	r.write("sub/in", "other input\n", 0o644)
	r.write("sub/deep/in", "", 0o644)
	r.write("bare", "echo bare $0 \"$@\"; echo once >> count\n", 0o755)
	r.write("script", "#!/bin/sh\necho script $0 \"$@\"\n", 0o755)
	r.write("broken", "#!/no/such/interpreter\n", 0o755)
	for link, target := range map[string]string{"link": "sub/deep", "tostdout": "/dev/stdout", "dangling": "made", "self": "/proc/self"} {
		check(os.Symlink(target, r.path(link)))
	}
}

func (r rig) files() map[string]string {
	files := map[string]string{}
	check(filepath.WalkDir(r.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[path] = fmt.Sprintf("%v %s", must(entry.Info()).Mode(), must(os.ReadFile(path)))
		}
		return err
	}))
	return files
}

// compare runs a line here and under bash -c, and reports whether it started directly.
func (r rig) compare(line string, env ...string) (direct bool) {
	r.t.Helper()
	r.furnish()
	var stdout, stderr strings.Builder
	cmd := &exec.Cmd{Path: bin + "/bash", Args: []string{"bash", "-c", line}}
	if r.pipefail {
		cmd.Args = []string{"bash", "-o", "pipefail", "-c", line}
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr = r.dir, &stdout, &stderr
	cmd.Env = append(append([]string{"PWD=" + r.dir}, r.env...), env...)
	_ = cmd.Run()
	want := trace{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String(), r.files()}

	r.furnish()
	task, missing := schema.Task{Command: line, Env: env}, "/no/bash"
	got := r.runShort(task)
	if diff := cmp.Diff(want, trace{got.Exit, got.stdout, got.stderr, r.files()}); diff != "" {
		r.t.Errorf("%s\nwith %q (-bash +salvo)\n%s", line, env, diff)
	}
	if strings.Contains(line, "|") {
		r.furnish()
		watched := r.withAttempt(r.t.Context(), Spec{Task: &task}, func(a *attempt) { check(a.runLine(r.t.Context())) })
		if watched.Output.Close(); got.Reason != watched.Reason {
			r.t.Errorf("%s\nhas the reason %q, but %q under bash", line, got.Reason, watched.Reason)
		}
	}

	// A line that needs bash for any part does something else without one.
	r.furnish()
	defer r.bash.path.Store(r.bash.path.Swap(&missing))
	got = r.runShort(task)
	return got.Reason != "no such program: bash" && cmp.Equal(want, trace{got.Exit, got.stdout, got.stderr, r.files()})
}

// runShort runs a task as if it followed a short one.
func (r rig) runShort(task schema.Task) result {
	r.shortTasks.Store(true)
	return r.runTask(task)
}

func TestOrdinaryLinesStartDirectly(t *testing.T) {
	r := newBashRig(t)
	for _, line := range []string{
		"/bin/echo 1", "/bin/echo 1 > /dev/null", "show --seed=1 -x a,b", "  show\t1 ", "./script 1", "show # why",
		`show 'a  b' "c $WORD" d\ e é "" ${WORD}x $EMPTY $UNSET "$BLANKS" "$PWD"`,
		"A=1 B='x y' LC_ALL=C show $A", "show < in > out 2> err", "show >> old 2>&1", "show 2>&1 > out", "show &> out", "show >&2",
		"cd sub && show < in > out", "cd link && show $PWD", "cd .. && show", "cd /usr && A=1 show",
		"echo", "echo -n a  'b  c' -e", "echo 1 >> old", "echo a >&2", "true", "false", ": > out", "show ~ ~/a '~' > out", "A=~/a show",
		"[ -f in ]", "test -d in", "[ ! -s sub/deep/in ]", "test -e dangling", `[ "$WORD" = word ]`, "[ a != a ]", `[ -z "$EMPTY" ]`, "[ ! -n a ]",
		"mkdir -p d && show > d/out", "show 1 || ./script", "show 1 && ./script", "show; ./script; env > /dev/null", "true; false || show",
		"show 1 | cat > out", "echo a | show | show 1 2", "yes | head -1", "show 1 2 | show 1 | cat && echo b", "false && echo a | cat || show",
		"mkdir d && cd d && show $PWD > out", "cd sub; show; cd deep; ../../script", "cd sub && cat in | show", "cd sub",
		"mv sub moved; cd moved; /bin/mv ../moved ../sub; echo a > out", "timeout 0.01 sleep 9 | show", "setsid sh -c 'exit 3' || show",
		"grep -E 'Sig(Ign|Blk)' /proc/self/status && ls /proc/self/fd | cat",
		"sh -c 'kill -USR1 $$'", "grep -E 'Sig(Ign|Blk)' /proc/self/status",
	} {
		if !r.compare(line, "SALVO_TASK_ID=1", "OMP_NUM_THREADS=1") {
			t.Errorf("%s went to bash", line)
		}
	}
}

func TestDoubtfulLinesGoToBash(t *testing.T) {
	r := newBashRig(t)
	for _, line := range []string{
		"echo -e a", "tac in", "./bare 1", "./broken > out", "./sub", "./in", "missing > out", "> out", "A=1", "$EMPTY",
		"show >> old 2> /no/such/file", "show < missing > out", "show > sub", "show > $BLANKS", "./script > script",
		"show > /dev/stdout", "show > /dev/fd/2", "show > tostdout", "show 2> /proc/self/fd/1", "head -1 < self/status",
		"cd missing && show > " + r.path("old"), "cd link/.. && show", "cd missing/.. && show", "cd - && show",
		"show $SHLVL $_ $IFS $UID", "PATH=. show", "LC_ALL=missing show", "SHLVL=7 show", "show a=~",
		"echo a >> old; missing > out; echo b >> old", "echo a | ./bare | cat", "echo a >> old && ./bare", "show > out 2> sub || ./script",
		"echo a >> old; cd missing; show", "true && cd in && show", "false && cd sub; show", "true || cd sub && show", "cd sub | show", "true; cd missing || show",
		"echo a > tostdout; show", "show; show", "show &", "! show", "show |& cat", "[ -f in", "[ 1 -lt x ]", "A=1 echo a", "HOME=/ A=~ show", "show ~root",
		"show " + strings.Repeat("(", 5000),
	} {
		if r.compare(line) {
			t.Errorf("%s started directly", line)
		}
	}
}

func TestEnvironmentsThatChangeBash(t *testing.T) {
	for _, entry := range []string{
		"BASH_ENV=./bare", "SHELLOPTS=noclobber", "BASHOPTS=cdable_vars", "POSIXLY_CORRECT=1", "EXECIGNORE=*/show",
		"SHLVL=5", "SHLVL=x", "LC_ALL=missing", "CDPATH=sub", "PATH=.:/bin", "PATH=", "PATH=" + bin + "/", "OLDPWD=/usr",
		"BASH_FUNC_show%%=() { echo function; }", "BASH_FUNC_cd%%=() { echo function; }",
	} {
		ofJob, ofTask := newBashRig(t, entry), newBashRig(t)
		for _, line := range []string{"show > old", "cd deep && show", "cd sub && show", "echo a | show; cd sub && show"} {
			ofJob.compare(line)
			ofTask.compare(line, entry)
		}
	}
}

func TestSampleLinesBehaveAsUnderBash(t *testing.T) {
	r := newBashRig(t)
	for line := range strings.Lines(string(must(os.ReadFile("../../integration/testdata/inputs/shell.txt")))) {
		r.compare(strings.TrimSuffix(line, "\n"))
	}
}

func TestFIFOIsOpenedOnceAndByTheTask(t *testing.T) {
	r := newRig(t, Config{})
	check(syscall.Mkfifo(r.path("fifo"), 0o600))
	if got := r.runTask(schema.Task{Command: "cat < fifo", MaxTime: pollEvery}); got.Ended != TimedOut {
		t.Errorf("got %v from a FIFO without a writer", got)
	}
	reader := r.background(t.Context(), schema.Task{Command: "cat < fifo"})
	r.run("/bin/echo through > fifo").wantSuccess(t, "")
	reader().wantSuccess(t, "through\n")
}

func TestProgramInstalledMidJobIsFound(t *testing.T) {
	early := t.TempDir()
	r := newRig(t, Config{Env: []string{"PATH=" + early + ":/usr/bin:/bin"}})
	r.run("seq 1").wantSuccess(t, "1\n")
	check(os.Symlink("/bin/sh", early+"/seq"))
	r.run("seq -c 'echo new'").wantSuccess(t, "new\n")
}

func TestBashrcIsNotReadUnderSSH(t *testing.T) {
	r := newRig(t, Config{Env: []string{"SSH_CLIENT=client 1 22", "HOME=."}})
	r.write(".bashrc", "echo bashrc", 0o644)
	r.run("echo task").wantSuccess(t, "task\n")
}

func TestGeneratedListsBehaveAsUnderBash(t *testing.T) {
	rigs, g := [2]rig{newBashRig(t), newBashRig(t)}, generator{rand.New(rand.NewPCG(*lineSeed, 1))}
	rigs[1].pipefail = true
	direct, count := 0, *lineCount/2
	for i := 0; i < count && !t.Failed(); i++ {
		if rigs[i%2].compare(g.list()) {
			direct++
		}
	}
	if t.Logf("%d of %d lists started directly", direct, count); direct < count/3 {
		t.Error("that is too few to test direct starts")
	}
}

func TestGeneratedLinesBehaveAsUnderBash(t *testing.T) {
	r, g := newBashRig(t), generator{rand.New(rand.NewPCG(*lineSeed, 0))}
	direct := 0
	for i := 0; i < *lineCount && !t.Failed(); i++ {
		if r.compare(g.line()) {
			direct++
		}
	}
	if t.Logf("%d of %d lines started directly", direct, *lineCount); direct < *lineCount/3 {
		t.Error("that is too few to test direct starts")
	}
}

// generator makes lines that are mostly simple, with now and then something odd.
type generator struct{ *rand.Rand }

// pick chooses from lists separated by "¦".
func (g generator) pick(usual, odd string) string {
	if g.IntN(14) == 0 {
		usual = odd
	}
	choices := strings.Split(usual, "¦")
	return choices[g.IntN(len(choices))]
}

func (g generator) repeat(most int, part func() string) (text string) {
	for range g.IntN(most + 1) {
		text += part()
	}
	return text
}

func (g generator) word() string {
	piece := func() string {
		return g.pick(
			`a¦1¦-x¦=¦é¦,¦:¦%¦@¦+¦^¦]¦}¦!¦x#¦''¦""¦'a  b'¦'$A\'¦"'"¦\ ¦\\¦\"¦\$A¦\a¦\*¦"\a\\\"\$"¦"*~{"¦"!"¦$WORD¦${WORD}¦$EMPTY¦$UNSET¦$A¦"$A"¦`+
				`"$BLANKS"¦"$STAR"¦"$QUOTES"¦"x${EMPTY}y"¦$PWD¦$PAIR¦$BRACES¦$TILDE¦"$HOME"¦*¦s*/`,
			`.*¦i?¦[a-z]n¦{a,b}¦{}¦~¦:~¦$BLANKS¦$STAR¦$QUOTES¦$%¦"$"¦"a$ "¦$/¦$1¦$#¦$?¦"$@"¦$0¦$-¦$_¦${#WORD}¦${UNSET:-d}¦${WORD%d}¦${!SUB}¦$WORD[0]¦`+
				"$(echo x)¦`echo x`¦$((1+1))¦$[1]¦$'\\t'¦$\"x\"¦$IFS¦$SHLVL¦$OLDPWD¦$TERM¦$SHELL¦$OPTIND¦$PS1¦#¦'¦\"¦\\¦(¦@(in)¦\xff¦\x01¦\r¦\n¦\u00a0¦\ufeff")
	}
	return piece() + g.repeat(2, piece)
}

func (g generator) redirection() string {
	if g.IntN(4) == 0 {
		return " " + g.pick("2>&1¦>&2¦1>&2¦2>& 1¦1>&1¦< in¦0<in¦</dev/null", "<&-¦2>&-¦3>&1¦>&3¦>&0¦>&out¦<<< x¦<> in¦< missing¦< sub¦2< in¦0> out¦02>&1¦{fd}> out¦2&> out¦>&1-")
	}
	return g.pick(" >¦ > ¦ >> ¦ 2> ¦ 2>>¦ &> ¦ &>> ¦ >| ¦ 1> ¦>", " 3> ¦ \\2> ¦ '2'> ¦ >! ") +
		g.pick(`out¦err¦old¦in¦2¦"a b"¦$WORD.txt¦"$BLANKS"¦sub/out¦link/../out¦/dev/null¦-`,
			`missing/out¦sub¦out/¦''¦$EMPTY¦$BLANKS¦ol*¦$A¦~/x¦/dev/stdout¦/dev/stderr¦/dev/fd/1¦/dev/full¦tostdout¦dangling¦script`)
}

// list makes lines whose stages cannot race: each but the first reads all its input,
// and only the last writes to a file or to the task's stderr.
func (g generator) list() string {
	command := func() string {
		return g.pick(bin+`/show¦`+bin+`/show 1¦A=1 show $PWD¦./script ~¦echo a  b¦echo -n $WORD¦true¦false¦:¦[ -f out ]¦test -s err¦[ ! -d d ]¦[ $WORD = word ]¦mkdir -p d¦./script *¦/bin/echo ?/* o*`,
			`missing¦./bare¦./bare *¦./broken¦./in¦echo -e a¦echo *¦exit 3¦A=2¦[ -q x ]¦! true¦tac`)
	}
	pipeline := func() string {
		switch g.IntN(8) {
		case 0:
			return "cd " + g.pick("sub¦d¦.¦link", "missing¦in¦''")
		case 1, 2, 3:
			feeder := func() string { return g.pick("/bin/cat¦"+bin+"/show 1 2¦"+bin+"/show", "tr -d a") + " 2>&1 | " }
			// A glob in the first stage could race with the file that the last one makes.
			return strings.ReplaceAll(command(), " *", " s*") + " 2>&1 | " + g.repeat(1, feeder) + g.pick("/bin/cat¦/bin/cat > piped¦"+bin+"/show¦"+bin+"/show 1", "/bin/cat > dangling")
		}
		return command() + g.repeat(1, g.redirection)
	}
	next := func() string { return g.pick(" && ¦ || ¦; ¦&&", " ;") + pipeline() }
	return pipeline() + next() + g.repeat(2, next) + g.pick("¦¦ # why", ";")
}

func (g generator) line() string {
	line := g.pick("¦¦¦ ¦cd sub && ¦cd link&&¦cd ./$SUB/deep/ && ¦cd . && ",
		"cd missing && ¦cd in && ¦cd link/.. && ¦cd && ¦cd '' && ¦cd $EMPTY && ¦cd -P link && ¦cd sub; ¦cd sub || ¦! cd sub && ¦cd sub > out && ¦! ¦exec ¦command ")
	line += g.repeat(2, func() string {
		return g.pick("A=¦B=¦WORD=¦a_1=", "A+=¦A[0]=¦1A=¦'A'=¦PATH=¦SHLVL=¦_=¦PWD=¦UID=¦IFS=¦LANG=¦TERM=¦TZ=¦HOME=") + g.word() + " "
	})
	if g.IntN(10) == 0 {
		line += g.redirection() + " "
	}
	line += g.pick(`show¦show¦'show'¦sh\ow¦$PROGRAM¦$EMPTY show¦/bin/echo¦./script¦`+bin+"/show",
		`echo¦'echo'¦printf¦tac¦./bare¦./broken¦./in¦./sub¦missing¦''¦$PAIR¦%1¦if¦'if'¦export¦let¦[¦..`)
	line += g.repeat(3, func() string { return " " + g.word() })
	return line + g.repeat(2, g.redirection) + g.pick("¦¦¦ ¦ last¦ # why", ";¦ | cat¦ && show¦; exit 9¦ \\")
}
