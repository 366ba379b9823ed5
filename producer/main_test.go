package producer_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"salvo/integration/harness"
	"salvo/producer"
	"salvo/schema"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "salvo-bin")
	if err == nil {
		binary, err = harness.Build(dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

// openJob is a real job that waits for tasks, and a handle on it.
type openJob struct {
	*producer.Job
	t           *testing.T
	ctx         context.Context
	folder, dir string
	mark        string
	coordinator *exec.Cmd
	stderr      bytes.Buffer
}

func startJob(t *testing.T) *openJob {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(cancel)
	j := &openJob{t: t, ctx: ctx, folder: t.TempDir(), mark: "STORY=" + rand.Text()}
	j.dir = filepath.Join(j.folder, "job")
	t.Cleanup(func() { harness.KillMarked(j.mark) })
	j.start("run", "--open", "-j", "2", "--retry-delay", "1ms", "--job-dir")
	var err error
	if j.Job, err = producer.Open(ctx, j.dir); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(j.Close)
	return j
}

func (j *openJob) salvo(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(j.ctx, binary, append(args, j.dir)...)
	cmd.Dir, cmd.Env = j.folder, append(os.Environ(), j.mark, "SALVO_LISTEN=127.0.0.1")
	return cmd
}

// start starts a coordinator, and waits until it takes connections.
func (j *openJob) start(args ...string) {
	access := filepath.Join(j.dir, "access")
	if err := os.RemoveAll(access); err != nil {
		j.t.Fatal(err)
	}
	j.coordinator = j.salvo(args...)
	j.coordinator.Stderr = &j.stderr
	if err := j.coordinator.Start(); err != nil {
		j.t.Fatal(err)
	}
	if !harness.Await(func() bool { _, err := os.Stat(access); return err == nil }) {
		j.t.Fatal("the job did not start")
	}
}

func (j *openJob) crash() {
	harness.KillMarked(j.mark)
	j.ends(-1)
}

func (j *openJob) ends(want int) {
	j.t.Helper()
	if err := j.coordinator.Wait(); j.coordinator.ProcessState.ExitCode() != want {
		j.t.Fatalf("the job ended with %v, want exit %d:\n%s", err, want, &j.stderr)
	}
}

func (j *openJob) touch(name string) {
	if err := os.WriteFile(filepath.Join(j.folder, name), nil, 0o666); err != nil {
		j.t.Fatal(err)
	}
}

func (j *openJob) add(tasks ...string) []uint64 {
	j.t.Helper()
	ids, err := j.AddIn(j.ctx, j.folder, tasks...)
	if err != nil || len(ids) != len(tasks) {
		j.t.Fatalf("Add gave ids %v for %d tasks: %v", ids, len(tasks), err)
	}
	return ids
}

// results fails unless it gets one result a task.
func (j *openJob) results(ids ...uint64) map[uint64]schema.Result {
	j.t.Helper()
	results, count := map[uint64]schema.Result{}, 0
	for result, err := range j.Results(j.ctx, ids...) {
		if err != nil {
			j.t.Fatal(err)
		}
		results[result.ID] = result
		count++
	}
	if count != len(ids) || len(results) != len(ids) {
		j.t.Fatalf("%d results of %d tasks, want %d", count, len(results), len(ids))
	}
	return results
}

// failure returns the error that ends the results.
func (j *openJob) failure(ctx context.Context, ids ...uint64) (last error) {
	for _, err := range j.Results(ctx, ids...) {
		last = err
	}
	return last
}

func (j *openJob) output(result schema.Result) (stdout, stderr string) {
	j.t.Helper()
	var out, errOut bytes.Buffer
	if err := j.Output(result, &out, &errOut); err != nil {
		j.t.Fatal(err)
	}
	return out.String(), errOut.String()
}
