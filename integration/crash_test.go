package integration

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"salvo/integration/harness"
)

// localJob is the job of tasks.txt in a folder of its own, with default flags
// and no scheduler's variables.
type localJob struct {
	t                 *testing.T
	folder, dir, mark string
}

func newLocalJob(t *testing.T, tasks string) *localJob {
	folder := t.TempDir()
	j := &localJob{t: t, folder: folder, dir: filepath.Join(folder, "tasks.txt.salvo"), mark: "LOCAL_JOB=" + rand.Text()}
	t.Cleanup(func() { harness.KillMarked(j.mark) })
	j.write("tasks.txt", tasks)
	return j
}

func (j *localJob) check(err error) {
	j.t.Helper()
	if err != nil {
		j.t.Fatal(err)
	}
}

func (j *localJob) write(name, text string) {
	j.t.Helper()
	j.check(os.WriteFile(filepath.Join(j.folder, name), []byte(text), 0o600))
}

// read returns nothing for a file that is not there yet.
func (j *localJob) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(j.folder, name))
	return string(text)
}

func (j *localJob) await(what string, holds func() bool) {
	j.t.Helper()
	if !harness.Await(holds) {
		j.t.Fatalf("waited in vain for %s:\n%s", what, j.read("messages"))
	}
}

// start runs salvo in the background, adding what it prints to the file
// messages. The function that it returns waits for the exit code.
func (j *localJob) start(args ...string) (wait func() int) {
	j.t.Helper()
	messages, err := os.OpenFile(filepath.Join(j.folder, "messages"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	j.check(err)
	defer messages.Close()
	cmd := exec.Command(binary, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = j.folder, []string{"PATH=" + os.Getenv("PATH"), j.mark}, messages, messages
	j.check(cmd.Start())
	code := make(chan int, 1)
	go func() {
		_ = cmd.Wait() // ProcessState tells
		code <- cmd.ProcessState.ExitCode()
	}()
	return func() int {
		j.t.Helper()
		j.await("the end of salvo "+args[0], func() bool { return len(code) > 0 })
		return <-code
	}
}

// finalRows returns each task's final rows, by id.
func (j *localJob) finalRows() map[string][]harness.Row {
	j.t.Helper()
	rows, err := harness.Rows(j.dir)
	j.check(err)
	final := map[string][]harness.Row{}
	for _, row := range rows {
		if row["status"] != "lost" && row["status"] != "interrupted" {
			final[row["id"]] = append(final[row["id"]], row)
		}
	}
	return final
}

// Each task notes its start in the file starts, so that the test need not take
// the log's word for what ran.
func TestRepeatedKills(t *testing.T) {
	t.Parallel()
	const tasks, cuts, failEvery = 1000, 12, 7
	var file, output strings.Builder
	for id := 1; id <= tasks; id++ {
		fmt.Fprintf(&file, "echo %d | tee -a starts; ((%[1]d %% %d))\n", id, failEvery)
		fmt.Fprintln(&output, id)
	}
	// The last task keeps the job from ending between two looks at it.
	j := newLocalJob(t, file.String()+"until test -e gate; do sleep 0.02; done\n")
	starts := func() []string { return strings.Fields(j.read("starts")) }
	var final map[string][]harness.Row
	var seen int
	expectNoRepeat := func() {
		t.Helper()
		all := starts()
		for _, id := range all[seen:] {
			if len(final[id]) > 0 {
				t.Errorf("task %s ran again after its final row", id)
			}
		}
		final, seen = j.finalRows(), len(all)
	}

	random := mathrand.New(mathrand.NewPCG(1, 2))
	for cut := range cuts {
		owner := j.read("tasks.txt.salvo/owner")
		wait := j.start("run", "tasks.txt", "-j", "4")
		if goal := min(seen+1+random.IntN(tasks/cuts), tasks); cut%4 == 3 {
			j.await("the lock, after which a job recovers", func() bool { return j.read("tasks.txt.salvo/owner") != owner })
		} else {
			j.await("more tasks to start", func() bool { return len(starts()) >= goal })
		}
		harness.KillMarked(j.mark)
		if code := wait(); code != -1 {
			t.Fatalf("start %d exited with %d before it was killed:\n%s", cut+1, code, j.read("messages"))
		}
		expectNoRepeat()
		if cut%3 == 2 {
			j.check(os.RemoveAll(filepath.Join(j.dir, "checkpoint")))
		}
	}
	if len(final) == 0 {
		t.Error("no start logged a row, so none had anything to resume")
	}

	j.write("gate", "")
	if code := j.start("run", "tasks.txt", "-j", "4")(); code != 1 {
		t.Fatalf("the last start exited with %d, want 1:\n%s", code, j.read("messages"))
	}
	expectNoRepeat()
	ran := map[string]bool{}
	for _, id := range starts() {
		ran[id] = true
	}
	for n := 1; n <= tasks; n++ {
		id, want := fmt.Sprint(n), "success"
		if n%failEvery == 0 {
			want = "failure"
		}
		if rows := final[id]; len(rows) != 1 || rows[0]["status"] != want || !ran[id] {
			t.Errorf("task %s (ran: %t) has the final rows %v, want one %s", id, ran[id], rows, want)
		}
	}
	got, err := exec.Command(binary, "output", j.dir).Output()
	if j.check(err); string(got) != output.String() {
		t.Errorf("the output is not each task's line once:\n%s", got)
	}
	j.await("every process to end", func() bool { return len(harness.Marked(j.mark)) == 0 })
}
