package integration

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"salvo/integration/harness"
)

// A LINE below is one argument, run by bash with pipefail.
var commands = map[string]func(*testscript.TestScript, bool, []string){
	"sh":      usage("sh LINE", 1, shCommand),            // it must exit with 0
	"exits":   usage("exits CODE LINE", 2, exitsCommand), // or with this code
	"await":   usage("await LINE", 1, awaitCommand),      // run it until it exits with 0
	"start":   usage("start NAME LINE", 2, startCommand), // in the background, writing NAME.out, NAME.err and NAME.pid
	"signal":  usage("signal NAME SIGNAL", 2, signalCommand),
	"crash":   usage("crash NAME", 1, crashCommand),         // kill -9 it and all that it started, at one instant
	"ends":    usage("ends NAME CODE", 2, endsCommand),      // wait for it; its output becomes stdout and stderr
	"rows":    usage("rows JOBDIR COLUMNS", 2, rowsCommand), // these columns of task.log, by id and attempt, blank-separated
	"noprocs": usage("noprocs", 0, noprocsCommand),          // wait until no process of this story is left
}

type storyKey struct{}

type story struct {
	mark    string
	started map[string]*background
}

type background struct {
	cmd   *exec.Cmd
	mark  string
	ended chan struct{}
}

func storyOf(ts *testscript.TestScript) *story { return ts.Value(storyKey{}).(*story) }

func usage(text string, count int, run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) != count {
			ts.Fatalf("usage: %s", text)
		}
		run(ts, args)
	}
}

// bash runs a line, which must end within the harness's patience.
func bash(ts *testscript.TestScript, line string) int {
	err := ts.Exec("timeout", "-s", "KILL", fmt.Sprint(harness.Patience.Seconds()), "bash", "-o", "pipefail", "-c", line)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	ts.Check(err)
	return 0
}

func shCommand(ts *testscript.TestScript, args []string) { exitsCommand(ts, []string{"0", args[0]}) }

func exitsCommand(ts *testscript.TestScript, args []string) {
	if code := bash(ts, args[1]); strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit %d, want %s", code, args[0])
	}
}

func awaitCommand(ts *testscript.TestScript, args []string) {
	seconds := int(harness.Patience.Seconds()) - 5
	if bash(ts, fmt.Sprintf("until ( %s\n) &>.await; do ((SECONDS < %d)) || { cat .await; exit 1; }; sleep 0.02; done", args[0], seconds)) != 0 {
		for name := range storyOf(ts).started {
			ts.Logf("%s.err:\n%s", name, ts.ReadFile(name+".err"))
		}
		ts.Fatalf("it never came true")
	}
}

func startCommand(ts *testscript.TestScript, args []string) {
	s, name := storyOf(ts), args[0]
	ts.Check(ts.Exec("bash", "-c", "env -0 >.environment"))
	b := &background{cmd: exec.Command("bash", "-o", "pipefail", "-c", args[1]), mark: "PART_OF_" + s.mark + name, ended: make(chan struct{})}
	b.cmd.Dir, b.cmd.SysProcAttr = ts.MkAbs("."), &syscall.SysProcAttr{Setsid: true}
	b.cmd.Env = append(strings.FieldsFunc(ts.ReadFile(".environment"), func(r rune) bool { return r == 0 }), b.mark)
	var files []*os.File
	for _, suffix := range []string{".out", ".err"} {
		file, err := os.Create(ts.MkAbs(name + suffix))
		ts.Check(err)
		defer file.Close()
		files = append(files, file)
	}
	b.cmd.Stdout, b.cmd.Stderr = files[0], files[1]
	ts.Check(b.cmd.Start())
	go func() {
		_ = b.cmd.Wait() // ProcessState tells
		close(b.ended)
	}()
	s.started[name] = b
	ts.Check(os.WriteFile(ts.MkAbs(name+".pid"), fmt.Appendln(nil, b.cmd.Process.Pid), 0o666))
}

func started(ts *testscript.TestScript, name string) *background {
	b := storyOf(ts).started[name]
	if b == nil {
		ts.Fatalf("nothing was started as %s", name)
	}
	return b
}

func signalCommand(ts *testscript.TestScript, args []string) {
	signal := unix.SignalNum("SIG" + args[1])
	if signal == 0 {
		ts.Fatalf("no signal is called %s", args[1])
	}
	ts.Check(started(ts, args[0]).cmd.Process.Signal(signal))
}

func crashCommand(ts *testscript.TestScript, args []string) {
	b := started(ts, args[0])
	harness.KillMarked(b.mark)
	<-b.ended
}

func endsCommand(ts *testscript.TestScript, args []string) {
	b := started(ts, args[0])
	select {
	case <-b.ended:
	case <-time.After(harness.Patience):
		ts.Fatalf("it has not ended:\n%s", ts.ReadFile(args[0]+".err"))
	}
	fmt.Fprint(ts.Stdout(), ts.ReadFile(args[0]+".out"))
	fmt.Fprint(ts.Stderr(), ts.ReadFile(args[0]+".err"))
	if code := b.cmd.ProcessState.ExitCode(); strconv.Itoa(code) != args[1] {
		ts.Fatalf("exit %d, want %s", code, args[1])
	}
}

func rowsCommand(ts *testscript.TestScript, args []string) {
	rows, err := harness.Rows(ts.MkAbs(args[0]))
	ts.Check(err)
	slices.SortStableFunc(rows, func(a, b harness.Row) int { return a.Number("id") - b.Number("id") })
	for _, row := range rows {
		var cells []string
		for column := range strings.SplitSeq(args[1], ",") {
			cell, known := row[column]
			if !known {
				ts.Fatalf("no column is called %s", column)
			}
			cells = append(cells, cell)
		}
		fmt.Fprintln(ts.Stdout(), strings.TrimRight(strings.Join(cells, " "), " "))
	}
	fmt.Fprint(ts.Stdout())
}

func noprocsCommand(ts *testscript.TestScript, _ []string) {
	mark := storyOf(ts).mark
	if !harness.Await(func() bool { return len(harness.Marked(mark)) == 0 }) {
		ts.Fatalf("still running: %v", harness.Marked(mark))
	}
}
