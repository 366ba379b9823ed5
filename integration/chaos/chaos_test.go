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
	{conduct: conduct{Name: "plain", Bytes: 100}, Cores: 1, Licences: licences},
	{conduct: conduct{Name: "large", Bytes: 200_000, Shell: true}, Cores: 2},
	{conduct: conduct{Name: "retried", FailUntil: 1}, Cores: 1, Retries: 1, Licences: 1, Priority: "high"},
	{conduct: conduct{Name: "doomed", FailUntil: 9}, Cores: 1, Retries: 1},
	{conduct: conduct{Name: "litter", Litter: true}, Cores: 1},
	{conduct: conduct{Name: "skipped"}, Cores: 1, DependsOn: []string{"doomed"}},
	{conduct: conduct{Name: "report"}, Cores: 1, DependsOnEnd: []string{"doomed", "skipped"}},
	{conduct: conduct{Name: "step.1"}, Cores: 1},
	{conduct: conduct{Name: "step.2"}, Cores: 1, DependsOn: []string{"step.1"}},
	{conduct: conduct{Name: "merge"}, Cores: 1, DependsOn: []string{"step.*"}},
	{conduct: conduct{Name: "barred"}, Cores: 1, Barrier: true},
}

// quietJob runs a real job with no fault and replays step.2, in a new current folder.
func quietJob(t *testing.T) evidence {
	t.Chdir(t.TempDir())
	try(os.Symlink(".", jobDisk)) // where tasks look for the log
	a := newAccount()
	for _, p := range quietPlans {
		a.Offered[p.Name], a.Accepted[p.Name] = p, true
	}
	run := exec.Command(binary, "run", "--job-dir", keptJob, "--scheduler", "none", "--listen", "127.0.0.1", "-j", "2", "--retry-delay", "0.01",
		"--resource", fmt.Sprint("licence=", licences))
	run.Stdin = strings.NewReader(taskLines(must(os.Executable()), quietPlans))
	if messages, _ := run.CombinedOutput(); run.ProcessState.ExitCode() != 1 {
		t.Fatalf("salvo run: %v\n%s", run.ProcessState, messages)
	}
	a.Replays = []replay{{At: time.Now(), Tasks: map[string]int{"step.2": 0}, Accepted: true}}
	again := exec.Command(binary, "replay", keptJob, "--force", "--name", "step.2", "--scheduler", "none", "--listen", "127.0.0.1")
	if messages, _ := again.CombinedOutput(); again.ProcessState.ExitCode() > 1 {
		t.Fatalf("salvo replay: %v\n%s", again.ProcessState, messages)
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
	task := exec.Command(must(os.Executable()), "task", string(must(json.Marshal(quietPlans[0].conduct))))
	task.Env = []string{"SALVO_ATTEMPT=2"}
	try(task.Run())
	e.marks = append(e.marks, must(readEvidence(".")).marks[len(e.marks):][:2]...)
}

// startFirst moves the mark of an attempt's start to just before a mark of another task's attempt.
func startFirst(e *evidence, name string, attempt int, other string, otherAttempt int, ended bool) {
	from := slices.IndexFunc(e.marks, func(m mark) bool { return m.Name == name && m.Attempt == attempt })
	start := e.marks[from]
	e.marks = slices.Delete(e.marks, from, from+1)
	to := slices.IndexFunc(e.marks, func(m mark) bool { return m.Name == other && m.Attempt == otherAttempt && m.Ended == ended })
	e.marks = slices.Insert(e.marks, to, start)
}

// forgetRerun leaves a task as if the replay had not reached it.
func forgetRerun(e *evidence, name string) {
	e.log = strings.Replace(e.log, lastRow(e, name).line, "", 1)
	e.marks = slices.DeleteFunc(e.marks, func(m mark) bool { return m.Name == name && m.Attempt == 2 })
}

// overdraw has a worker run a task that leaves no row, while another task has all licences.
func overdraw(e *evidence, worker int) {
	end := slices.IndexFunc(e.marks, func(m mark) bool { return m.Name == "plain" && m.Ended })
	e.marks = slices.Insert(e.marks, end, mark{Name: "retried", Attempt: 1, Nonce: "extra", Parent: worker})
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
			e.Offered["new"], e.Accepted["new"] = plan{conduct: conduct{Name: "new"}}, true
		}},
		{"a task whose add failed has no row", "", func(e *evidence) { e.Offered["new"] = plan{conduct: conduct{Name: "new"}} }},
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
		{"a task starts while its parent runs", parentsFirst, func(e *evidence) { startFirst(e, "step.2", 1, "step.1", 1, true) }},
		{"a task starts before one that its glob matches", parentsFirst, func(e *evidence) { startFirst(e, "merge", 1, "step.2", 1, true) }},
		{"a task starts before an end that it waits for", parentsFirst, func(e *evidence) { startFirst(e, "report", 1, "doomed", 1, true) }},
		{"a task passes a barrier", parentsFirst, func(e *evidence) { startFirst(e, "barred", 1, "large", 1, true) }},
		{"a failure's child starts and leaves no row", parentsFirst, func(e *evidence) { e.marks = append(e.marks, mark{Name: "skipped", Attempt: 1}) }},
		{"a task is skipped for nothing", trueSkip, func(e *evidence) { rewrite(e, "merge", "status", "skipped") }},
		{"a task was once skipped for nothing", trueSkip, func(e *evidence) {
			rows, _ := parseLog(e.log, "\tmerge\t")
			e.log = strings.Replace(e.log, rows[0].line, with(e, rows[0], "status", "skipped"), 1)
		}},
		{"a failure's child is not skipped", trueSkip, func(e *evidence) { rewrite(e, "skipped", "status", "success") }},
		{"a replay leaves a child's result", noneStale, func(e *evidence) { forgetRerun(e, "merge") }},
		{"a replay leaves a result below a barrier", noneStale, func(e *evidence) { forgetRerun(e, "barred") }},
		{"a child runs again beside its parent", noneStale, func(e *evidence) { startFirst(e, "merge", 2, "step.2", 2, true) }},
		{"a task starts between its parent's retries", noneStale, func(e *evidence) { startFirst(e, "report", 1, "doomed", 2, false) }},
		{"a parent is skipped after its child has run", noneStale, func(e *evidence) {
			r := lastRow(e, "skipped")
			e.log = strings.Replace(e.log, r.line, "", 1) + r.line
		}},
		{"a replay is forgotten", replayRuns, func(e *evidence) { forgetRerun(e, "step.2") }},
		{"nobody asked for a replay", noRerun, func(e *evidence) { e.Replays = nil }},
		{"a replay takes in a parent", noRerun, func(e *evidence) { rewrite(e, "step.1", "replay", "1") }},
		{"a replayed task runs yet again", noRerun, func(e *evidence) {
			e.marks = append(e.marks, mark{Name: "merge", Attempt: 3, At: time.Now(), Final: finalRow{2, 1}})
		}},
		{"two recorded runs share a licence", notOverdrawn, func(e *evidence) {
			at := slices.IndexFunc(e.marks, func(m mark) bool { return m.Name == "plain" })
			start := e.marks[at]
			e.marks = slices.Insert(slices.Delete(e.marks, at, at+1), 0, start)
			at = slices.IndexFunc(e.marks, func(m mark) bool { return m.Name == "plain" && m.Ended })
			end := e.marks[at]
			e.marks = append(slices.Delete(e.marks, at, at+1), end)
			e.OutOfTouch = map[int]bool{e.marks[0].Parent: true}
		}},
		{"a run without a row overdraws", notOverdrawn, func(e *evidence) { overdraw(e, 1) }},
		{"a frozen worker overdraws", "", func(e *evidence) {
			overdraw(e, 1)
			e.Freezes = []freeze{{Worker: 1}}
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
