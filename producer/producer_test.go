package producer_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"salvo/producer"
	"salvo/schema"
)

const gated = "until test -e gate; do sleep 0.02; done"

func TestResultsAndOutput(t *testing.T) {
	j := startJob(t)
	ids := j.add("name=first labels=a,b echo out; echo err >&2", "exit 7", "retries=1 test $SALVO_ATTEMPT = 2", "seq 100000")
	if !slices.Equal(ids, []uint64{1, 2, 3, 4}) {
		t.Fatalf("ids %v", ids)
	}
	// The second time, they have all ended before the call.
	for range 2 {
		results := j.results(ids...)
		if r := results[1]; r.Status != schema.Success || r.Name != "first" || !slices.Equal(r.Labels, []string{"a", "b"}) {
			t.Errorf("task 1: %+v", r)
		}
		if r := results[2]; r.Status != schema.Failure || r.Exit != 7 {
			t.Errorf("task 2: %+v", r)
		}
		if r := results[3]; r.Status != schema.Success || r.Attempt != 2 {
			t.Errorf("task 3: %+v", r)
		}
		if stdout, stderr := j.output(results[1]); stdout != "out\n" || stderr != "err\n" {
			t.Errorf("task 1 wrote %q and %q", stdout, stderr)
		}
		if stdout, _ := j.output(results[4]); strings.Count(stdout, "\n") != 100000 {
			t.Errorf("task 4 wrote %d bytes", len(stdout))
		}
	}
	if err := j.CloseJob(j.ctx); err != nil {
		t.Fatal(err)
	}
	j.ends(1)
}

func TestResultsComeAsTasksEnd(t *testing.T) {
	j := startJob(t)
	ids := j.add(gated, "true")
	for result, err := range j.Results(j.ctx, ids...) {
		if err != nil || result.ID != 2 {
			t.Fatalf("first came task %d: %v", result.ID, err)
		}
		break
	}
	cancelled, cancel := context.WithCancel(j.ctx)
	cancel()
	if err := j.failure(cancelled, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("with a cancelled context: %v", err)
	}
	j.touch("gate")
	j.results(ids...)
}

func TestResultsOfNoTask(t *testing.T) {
	j := startJob(t)
	j.add("true")
	for _, id := range []uint64{0, 2, 1 << 40} {
		if err := j.failure(j.ctx, id); err == nil || !strings.Contains(err.Error(), "no task") {
			t.Errorf("id %d: %v", id, err)
		}
	}
}

func TestResultsWaitForAReplay(t *testing.T) {
	j := startJob(t)
	j.results(j.add("test $SALVO_ATTEMPT = 2 && sleep 0.3")...)
	if text, err := j.salvo("replay").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	if r := j.results(1)[1]; r.Status != schema.Success {
		t.Errorf("attempt %d: %s", r.Attempt, r.Status)
	}
}

func TestInvalidTaskAddsNone(t *testing.T) {
	j := startJob(t)
	for task, reason := range map[string]string{
		"core=2 true": `unknown option "core"`, "": "no command", "# comment": "no command", "true\nfalse": "more than one line", "a\x00b": "NUL",
	} {
		if ids, err := j.Add(j.ctx, "true", task); len(ids) > 0 || err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%q: ids %v, error %v, want %s", task, ids, err, reason)
		}
	}
	if ids := j.add("true"); ids[0] != 1 {
		t.Errorf("the first task has id %d", ids[0])
	}
}

func TestQuotedTextStaysText(t *testing.T) {
	j := startJob(t)
	for _, text := range []string{"", "a b", "$(echo code)", "it's", "line\nbreak\r", `ends\`, "*", "\xff", "é", "#", "~"} {
		id := j.add("printf %s " + producer.Quote(text))[0]
		if stdout, _ := j.output(j.results(id)[id]); stdout != text {
			t.Errorf("%q became %q", text, stdout)
		}
	}
}

func TestConcurrentAdds(t *testing.T) {
	j := startJob(t)
	ids := make([][]uint64, 20)
	var adders sync.WaitGroup
	for n := range ids {
		adders.Go(func() {
			var err error
			if ids[n], err = j.Add(j.ctx, fmt.Sprint("echo a", n), fmt.Sprint("echo b", n)); err != nil {
				t.Error(err)
			}
		})
	}
	adders.Wait()
	results := j.results(slices.Concat(ids...)...)
	for n, pair := range ids {
		if a, b := results[pair[0]].Command, results[pair[1]].Command; a != fmt.Sprint("echo a", n) || b != fmt.Sprint("echo b", n) {
			t.Errorf("call %d got the ids of %q and %q", n, a, b)
		}
	}
}

func TestHandleOutlivesACrash(t *testing.T) {
	j := startJob(t)
	ids := j.add(gated)
	j.crash()
	ids = append(ids, j.add("echo while it is down")...)
	if err := j.failure(j.ctx, ids...); !errors.Is(err, producer.ErrStopped) {
		t.Fatalf("of a job that is not running: %v", err)
	}
	j.touch("gate")
	j.start("resume")
	ids = append(ids, j.add("echo afterwards")...)
	if !slices.Equal(ids, []uint64{1, 2, 3}) {
		t.Errorf("ids %v", ids)
	}
	j.results(ids...)
	if err := j.CloseJob(j.ctx); err != nil {
		t.Fatal(err)
	}
	j.ends(0)
}

func TestOpenNoJob(t *testing.T) {
	t.Parallel()
	if _, err := producer.Open(t.Context(), t.TempDir()); err == nil || !strings.Contains(err.Error(), "no job at") {
		t.Errorf("error %v", err)
	}
}

func TestExampleProgram(t *testing.T) {
	j := startJob(t)
	text, err := exec.CommandContext(j.ctx, "go", "run", "./example", j.dir).CombinedOutput()
	if want := "the square root of 1764 is 42\n"; err != nil || string(text) != want {
		t.Fatalf("%v: it wrote %q, want %q", err, text, want)
	}
	j.ends(0)
}

func TestTasksRunInTheProgramsFolderUnlessItNamesAnother(t *testing.T) {
	j := startJob(t)
	here, hereErr := os.Getwd()
	ids, err := j.Add(j.ctx, "pwd", "dir=example pwd")
	if err = errors.Join(hereErr, err); err != nil {
		t.Fatal(err)
	}
	ids = append(ids, j.add("pwd")...)
	results := j.results(ids...)
	for i, want := range []string{here, here + "/example", j.folder} {
		if stdout, _ := j.output(results[ids[i]]); stdout != want+"\n" {
			t.Errorf("task %d ran in %q, want %q", ids[i], stdout, want)
		}
	}
}
