//go:build stall

package stall

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"salvo/integration/harness"
)

// stalling are the ways in which a task meets the server, whose mount is @. No two
// name one file, since Linux has the second wait for the first.
var stalling = []string{
	"@/program",
	"dir=@/folder /bin/true",
	"dir=@/other printf under-bash",
	"cd @/third && /bin/true",
	"/bin/cat < @/in",
	"/bin/echo x > @/out",
	"env=PATH=@/bin:/bin sleep 0",
	"shell=none @/plain",
	"shell=none env=PATH=@/sbin:/bin sleep 0",
	"shell=@/shell true",
	"./script",
	"@/first | cat",
	"memory=1M @/small",
	"echo x >> @/appended",
	"test -f @/tested",
	"/bin/true && @/second",
	"true; cd @/fourth; /bin/true",
	"echo x | /bin/cat > @/piped",
	"memory=1M @/little; true",
	"/bin/echo @/listed/*.csv",
	"true && /bin/cat @/later/* > joined",
}

// job is a run of salvo on a task file, beside a stalled mount.
type job struct {
	*server
	t      *testing.T
	folder string
	run    *exec.Cmd
	said   strings.Builder
}

// startJob runs each of lines after prefix, and then the lines of rest.
func startJob(t *testing.T, prefix string, lines []string, rest string, env ...string) *job {
	t.Parallel()
	j := &job{server: newServer(t), t: t, folder: t.TempDir()}
	mounted := strings.NewReplacer("@", j.dir)
	// Lists start without bash only after a short task, which the barrier waits for.
	tasks := "shell=none /bin/true\n#SALVO barrier\n" + prefix + strings.Join(lines, "\n"+prefix) + "\n" + rest
	must(t, os.WriteFile(filepath.Join(j.folder, "tasks"), []byte(mounted.Replace(tasks)), 0o644))
	must(t, os.WriteFile(filepath.Join(j.folder, "script"), []byte("#!"+j.dir+"/interpreter\n"), 0o755))
	j.run = j.salvo("run", "tasks", "-j", "24", "--grace", "1s")
	for _, entry := range env {
		j.run.Env = append(j.run.Env, mounted.Replace(entry))
	}
	j.run.Stdout, j.run.Stderr = &j.said, &j.said
	must(t, j.run.Start())
	return j
}

func (j *job) salvo(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(j.t.Context(), harness.Patience)
	j.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, os.Getenv(binaryVariable), args...)
	// A worker collects garbage often under GOGC, and each time stops all its threads.
	cmd.Dir, cmd.Env, cmd.WaitDelay = j.folder, append(os.Environ(), "SALVO_LISTEN=127.0.0.1", "GOGC=10"), harness.Patience
	return cmd
}

func (j *job) count(status string) (n int) {
	rows, _ := harness.Rows(filepath.Join(j.folder, "tasks.salvo"))
	for _, row := range rows {
		if row["status"] == status {
			n++
		}
	}
	return n
}

// awaitOthers waits until all the stalling tasks wait, and healthy others have succeeded.
func (j *job) awaitOthers() {
	j.t.Helper()
	if !harness.Await(func() bool { return int(j.requests.Load()) >= len(stalling) && j.count("success") == healthyCount+1 }) {
		j.t.Fatalf("%d tasks reached the server, and %d others succeeded", j.requests.Load(), j.count("success"))
	}
}

// wantEnd waits for the job, which must end while the server is still stalled.
func (j *job) wantEnd(status string, count int) {
	j.t.Helper()
	_ = j.run.Wait() // the rows tell
	if !j.run.ProcessState.Exited() || j.count(status) != count || j.count("lost") > 0 {
		log, _ := os.ReadFile(filepath.Join(j.folder, "tasks.salvo", "task.log"))
		j.t.Errorf("want %d tasks with the status %s; the job ended with %v\n%s\n%s", count, status, j.run.ProcessState, &j.said, log)
	}
}

const healthyCount = 200

var healthy = strings.Repeat("/bin/echo well > /dev/null\nseq 10000 | cat\n", healthyCount/2)

func TestStalledTasksRunOutOfTime(t *testing.T) {
	j := startJob(t, "maxtime=1 ", stalling, healthy)
	j.awaitOthers()
	j.wantEnd("timeout", len(stalling))
}

func TestStalledTasksCanBeCancelled(t *testing.T) {
	j := startJob(t, "name=stalls ", stalling, healthy)
	j.awaitOthers()
	must(t, j.salvo("cancel", "tasks", "--name", "stalls").Run())
	j.wantEnd("cancelled", len(stalling))
}

func TestJobWithStalledTasksStops(t *testing.T) {
	j := startJob(t, "", stalling, healthy)
	j.awaitOthers()
	must(t, j.run.Process.Signal(syscall.SIGTERM))
	j.wantEnd("interrupted", len(stalling))
}

func TestSearchForBashIsTimedToo(t *testing.T) {
	j := startJob(t, "maxtime=1 ", []string{"printf under-bash", "/bin/echo directly", "/bin/echo again"}, "shell=none /bin/true\n", "PATH=@/bin:/usr/bin:/bin")
	j.wantEnd("timeout", 3)
	j.wantEnd("success", 2)
}
