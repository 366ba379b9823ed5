package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"salvo/integration/harness"
)

var binary string

func TestMain(m *testing.M) {
	takeRole()
	dir, err := os.MkdirTemp("", "salvo-bin")
	if err == nil {
		binary, err = harness.Build(dir)
	}
	if err != nil {
		exit(err)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

var quietPlans = []plan{
	{Name: "plain", Cores: 1, Bytes: 100},
	{Name: "large", Cores: 2, Bytes: 200_000, Shell: true},
	{Name: "retried", Cores: 1, Retries: 1, FailUntil: 1},
	{Name: "doomed", Cores: 1, Retries: 1, FailUntil: 9},
	{Name: "litter", Cores: 1, Litter: true},
}

// quietJob runs a real job with no fault, in a new current folder.
func quietJob(t *testing.T) evidence {
	t.Chdir(t.TempDir())
	try(os.Symlink(".", jobDisk)) // where tasks look for the log
	a := newAccount()
	for _, p := range quietPlans {
		a.Offered[p.Name], a.Accepted[p.Name] = p, true
	}
	run := exec.Command(binary, "run", "--job-dir", keptJob, "--scheduler", "none", "--listen", "127.0.0.1", "-j", "2", "--retry-delay", "0.01")
	run.Stdin = strings.NewReader(taskLines(must(os.Executable()), quietPlans))
	if messages, _ := run.CombinedOutput(); run.ProcessState.ExitCode() != 1 {
		t.Fatalf("salvo run: %v\n%s", run.ProcessState, messages)
	}
	try(os.WriteFile(outputFile, must(exec.Command(binary, "output", keptJob).Output()), 0o666))
	try(os.WriteFile(accountFile, must(json.Marshal(a)), 0o666))
	return must(readEvidence("."))
}

func lastRow(e *evidence, name string) row {
	rows, _ := parseLog(e.log, "\t"+name+"\t")
	return rows[len(rows)-1]
}

// with returns a row's line with other cells, given as column and value in turn.
func with(e *evidence, r row, changes ...string) string {
	header, _, _ := strings.Cut(e.log, "\n")
	cells := strings.Split(strings.TrimSuffix(r.line, "\n"), "\t")
	for change := range slices.Chunk(changes, 2) {
		cells[slices.Index(strings.Split(header, "\t"), change[0])] = change[1]
	}
	return strings.Join(cells, "\t") + "\n"
}

func rewrite(e *evidence, name string, changes ...string) {
	r := lastRow(e, name)
	e.log = strings.Replace(e.log, r.line, with(e, r, changes...), 1)
}

// interrupt makes the first attempt of a retried task an interrupted one, with this number.
func interrupt(e *evidence, attempt string) {
	rows, _ := parseLog(e.log, "\tretried\t")
	e.log = strings.Replace(e.log, rows[0].line, with(e, rows[0], "status", "interrupted", "attempt", attempt), 1)
}

// runAgain starts a finished task as a faulty worker would, and takes its marks.
func runAgain(e *evidence) {
	task := exec.Command(must(os.Executable()), "task", string(must(json.Marshal(quietPlans[0]))))
	task.Env = []string{"SALVO_ATTEMPT=2"}
	try(task.Run())
	e.marks = append(e.marks, must(readEvidence(".")).marks[len(e.marks):][:2]...)
}

func TestCheckerFailsOnBrokenRuns(t *testing.T) {
	sound := quietJob(t)
	for _, test := range []struct {
		name   string
		broken rule // empty for none
		change func(*evidence)
	}{
		{"as it ran", "", func(*evidence) {}},
		{"an accepted task has no row", oneFinalState, func(e *evidence) {
			e.Offered["new"], e.Accepted["new"] = plan{Name: "new"}, true
		}},
		{"a task whose add failed has no row", "", func(e *evidence) { e.Offered["new"] = plan{Name: "new"} }},
		{"a task is left lost", oneFinalState, func(e *evidence) { rewrite(e, "plain", "status", "lost", "final", "no") }},
		{"a task has two final rows", oneFinalState, func(e *evidence) { e.log += with(e, lastRow(e, "plain"), "attempt", "2") }},
		{"a row follows the final one", oneFinalState, func(e *evidence) {
			e.log += with(e, lastRow(e, "plain"), "attempt", "2", "status", "lost", "final", "no")
		}},
		{"a task has two ids", oneFinalState, func(e *evidence) { rewrite(e, "retried", "id", "99") }},
		{"an attempt has two rows", oneRow, func(e *evidence) { rewrite(e, "retried", "attempt", "1") }},
		{"a success never ended", trueSuccess, func(e *evidence) {
			e.marks = slices.DeleteFunc(e.marks, func(m mark) bool { return m.Name == "plain" && m.Ended })
		}},
		{"a failure is called a success", trueSuccess, func(e *evidence) { rewrite(e, "doomed", "status", "success", "exit", "0") }},
		{"a success is called a failure", trueFailure, func(e *evidence) { rewrite(e, "plain", "status", "failure") }},
		{"a retry is withheld", trueFailure, func(e *evidence) { rewrite(e, "doomed", "retry", "0") }},
		{"a task runs again", noRerun, runAgain},
		{"a frozen worker starts one late", "", func(e *evidence) {
			runAgain(e)
			e.Freezes = []freeze{{Worker: os.Getpid(), Slots: 1}}
		}},
		{"a frozen worker starts more than its slots", noRerun, func(e *evidence) {
			runAgain(e)
			runAgain(e)
			e.Freezes = []freeze{{Worker: os.Getpid(), Slots: 1}}
		}},
		{"a frozen worker starts one in a slot that was busy", noRerun, func(e *evidence) {
			runAgain(e)
			now, busy := time.Now(), mark{Name: "plain", Nonce: "busy", Parent: os.Getpid()}
			e.marks = append(e.marks, busy)
			busy.Ended, busy.At = true, now.Add(time.Second)
			e.marks, e.Freezes = append(e.marks, busy), []freeze{{os.Getpid(), 1, now}}
		}},
		{"a row has gone", rowsLast, func(e *evidence) { e.Seen = map[string]bool{"7\t": true} }},
		{"a torn row has gone", "", func(e *evidence) {
			e.Seen = map[string]bool{"7\t": true}
			e.Torn = e.Seen
		}},
		{"the log ends mid-row", rowsLast, func(e *evidence) { e.log += "6\t6\t1" }},
		{"a byte of output differs", wholeOutput, func(e *evidence) { e.pack[lastRow(e, "large").outputEnd()-1]++ }},
		{"a checksum is wrong", wholeOutput, func(e *evidence) { rewrite(e, "plain", "stderr_crc32", "1") }},
		{"a checksum is missing", wholeOutput, func(e *evidence) { rewrite(e, "plain", "stdout_crc32", "") }},
		{"an interrupted attempt has its own output", "", func(e *evidence) { interrupt(e, "1") }},
		{"an interrupted attempt has another's output", wholeOutput, func(e *evidence) { interrupt(e, "0") }},
		{"a task times out", trueFailure, func(e *evidence) { rewrite(e, "plain", "status", "timeout") }},
		{"the pack is short", wholeOutput, func(e *evidence) { e.pack = e.pack[:len(e.pack)-1] }},
		{"salvo output is short", wholeOutput, func(e *evidence) { e.output = e.output[1:] }},
		{"a process is left", noProcess, func(e *evidence) {
			mark := fmt.Sprint("LITTER_OF=", os.Getpid())
			litter := exec.Command(must(os.Executable()), "litter")
			litter.Env = []string{mark}
			try(litter.Start())
			harness.Await(func() bool { e.Left = harness.Marked(mark); return len(e.Left) > 0 })
			try(litter.Process.Kill())
			_ = litter.Wait() // it was killed
		}},
		{"the job hangs", carriesOn, func(e *evidence) { e.Mishaps = []string{"no task has ended"} }},
	} {
		t.Run(test.name, func(t *testing.T) {
			e := sound
			e.marks, e.pack = slices.Clone(e.marks), bytes.Clone(e.pack)
			e.Offered, e.Accepted = maps.Clone(e.Offered), maps.Clone(e.Accepted)
			test.change(&e)
			found := check(e)
			if test.broken == "" && len(found) > 0 {
				t.Errorf("violations in a sound run: %v", found)
			}
			if test.broken != "" && !slices.ContainsFunc(found, func(v violation) bool { return v.rule == test.broken }) {
				t.Errorf("the checker holds that %s; it found %v", test.broken, found)
			}
		})
	}
}
