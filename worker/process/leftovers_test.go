package process

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"salvo/schema"
)

// escapes are the ways in which a process leaves the command that started it.
var escapes = map[string]string{
	"background":        "%s &",
	"no output":         "%s > /dev/null 2>&1 &",
	"own group":         "set -m; %s &",
	"own session":       "setsid %s &",
	"daemon":            "(setsid %s > /dev/null 2>&1 &);",
	"with a parent":     "setsid timeout 300 %s &",
	"no environment":    "(env -i %s &);",
	"without any trace": "(setsid env -i %s > /dev/null 2>&1 &);",
}

func TestLeftoversEndWithTheirTask(t *testing.T) {
	for name, escape := range escapes {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Config{Grace: time.Hour})
			for _, file := range []string{"first", "second"} { // found by a listing, then by its id
				command := fmt.Sprintf(escape, sleeper(file)) + until(file) + "; echo ok"
				r.background(t.Context(), schema.Task{Command: command})().wantSuccess(t, "ok\n")
				if _, exists := readProc(r.pidIn(file)); exists {
					t.Error("the leftover is still there")
				}
			}
		})
	}
}

func TestLeftoverThatNeverRestsIsEnded(t *testing.T) {
	r := newRig(t, Config{OutputLimit: 1000})
	got := r.background(t.Context(), schema.Task{Command: "setsid sh -c 'echo $$ > pid; exec yes' & " + until("pid")})()
	if got.Exit != 0 || got.Ended != Exited || alive(r.pidIn("pid")) {
		t.Errorf("got %v, or the leftover lives", got)
	}
}

func TestProcessSubstitutionFinishesItsWork(t *testing.T) {
	r := newRig(t, Config{})
	r.run("seq 5000 > >(sort -n | gzip > numbers.gz)").wantSuccess(t, "")
	r.run("gunzip < numbers.gz | tail -1").wantSuccess(t, "5000\n")
}

func TestTaskLastsAsLongAsItsWorkInTheBackground(t *testing.T) {
	r := newRig(t, Config{})
	r.write("work", "#!/bin/sh\nsleep 0.1; echo done\n", 0o755)
	r.write("hidden", "#!/bin/bash\necho x > >(cat > /dev/null; ./work)\n", 0o755)
	for _, task := range []schema.Task{
		{Command: "./work &"}, {Command: "./work & # why"}, {Command: "cd . && nohup ./work 2>&1&"}, {Command: "setsid ./work &"},
		{Command: "./work & true &"}, {Command: "(./work &)"}, {Command: "for i in 1; do ./work & done"},
		{Command: "echo | while read; do ./work & done"}, {Command: "true && { ./work & }"}, {Command: "exec > >(cat); ./work &"},
		{Command: "./work &", Shell: "/bin/sh"}, {Command: "echo x | tee >(./work) > /dev/null"}, {Command: "./hidden"},
	} {
		got := r.background(t.Context(), task)()
		if got.wantSuccess(t, "done\n"); got.Reason != "" || got.Elapsed < 100*time.Millisecond {
			t.Errorf("%s: got %v after %v", task.Command, got, got.Elapsed)
		}
	}
	for line, exit := range map[string]int{"(exit 3) &": 3, "false && { true & }": 1, "exit 4; true &": 4, `echo '&' \&`: 0} {
		if got := r.run(line); got.Exit != exit {
			t.Errorf("%s: got %v, want exit %d", line, got, exit)
		}
	}
}

func TestOutcomeNamesAFailureOfWorkThatOutlivedTheShell(t *testing.T) {
	r := newRig(t, Config{})
	for _, line := range []string{"echo x > >(sleep 0.3; exit 5)", "for i in 1; do (sleep 0.3; exit 5) & done"} {
		if got := r.run(line); !strings.HasSuffix(got.Reason, "exited with 5") {
			t.Errorf("%s: got %v", line, got)
		}
	}
}

func TestWorkInTheBackgroundIsHeldToItsMaxTime(t *testing.T) {
	r := newRig(t, Config{Grace: time.Hour})
	for _, line := range []string{"sleep 300 &", "(sleep 300 &)", "true > >(sleep 300)"} {
		if got := r.background(t.Context(), schema.Task{Command: line, MaxTime: 200 * time.Millisecond})(); got.Ended != TimedOut {
			t.Errorf("%s: got %v", line, got)
		}
	}
}

func TestOutcomeNamesTheLeftoversThatWereKilled(t *testing.T) {
	r := newRig(t, Config{})
	r.write("starter", "#!/bin/sh\nsleep 300 &\n", 0o755)
	for _, line := range []string{"sleep 300 & true", "./starter", "./starter &", "exec > >(cat); sleep 300 & true", "(setsid sleep 300 &)"} {
		got := r.background(t.Context(), schema.Task{Command: line})()
		if got.wantSuccess(t, ""); !strings.HasPrefix(got.Reason, "killed 1 leftover (") {
			t.Errorf("%s: got %v", line, got)
		}
	}
}

func TestDaemonsOfRunningTasksAreSpared(t *testing.T) {
	for name, escape := range escapes {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Config{})
			wait := r.background(t.Context(), schema.Task{Command: fmt.Sprintf(escape, sleeper("daemon")) + until("done")})
			daemon := r.pidIn("daemon")
			r.run("setsid "+sleeper("other")+" & "+until("other")).wantSuccess(t, "")
			if !alive(daemon) || alive(r.pidIn("other")) {
				t.Error("a neighbour's end did not kill exactly its own leftover")
			}
			r.write("done", "x", 0o644)
			wait().wantSuccess(t, "")
			if alive(daemon) {
				t.Error("the daemon outlived its task")
			}
		})
	}
}

func TestOrphanThatExitsIsCollectedWhileItsTaskRuns(t *testing.T) {
	r := newRig(t, Config{})
	command := "(setsid sh -c 'echo $$ > pid' &); " + until("pid") + "; while kill -0 $(< pid); do sleep 0.01; done 2> /dev/null"
	r.background(t.Context(), schema.Task{Command: command})().wantSuccess(t, "")
}

func TestLongTasksSurviveShortOnesAndDyingThreads(t *testing.T) {
	r := newRig(t, Config{})
	var waits []func() result
	for i := range 4 {
		waits = append(waits, r.background(t.Context(), schema.Task{Command: sleeper(fmt.Sprint(i))}))
		r.pidIn(fmt.Sprint(i))
	}
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for i := range 250 {
				go runtime.LockOSThread() // ends the thread that it runs on
				r.run(fmt.Sprint("/bin/echo ", i)).wantSuccess(t, fmt.Sprintln(i))
			}
		})
	}
	group.Wait()
	for i, wait := range waits {
		send(r.pidIn(fmt.Sprint(i)), syscall.SIGUSR1)
		if got := wait(); got.Signal != syscall.SIGUSR1 {
			t.Errorf("got %v", got)
		}
	}
}

// worker runs the command args[1] for the job args[0].
func worker(args []string) {
	runner := must(NewRunner(Config{Env: os.Environ(), JobUID: args[0]}))
	runner.Run(context.Background(), Spec{Task: &schema.Task{Command: args[1]}})
}

// keeper runs a worker and cleans up after it.
func keeper(args []string) {
	must(Adopt())
	_ = exec.Command("worker", args...).Run()
	EndChildren()
}

var stubbornFamily = "trap '' TERM HUP; echo $PPID > worker; echo $$ > leader; " +
	sleeper("child") + " & (setsid " + sleeper("escapee") + " &); wait"

// elsewhere is a rig without a Runner, so that nothing here cleans up for the
// workers that a test starts.
func elsewhere(t *testing.T) rig {
	return rig{Runner: &Runner{dir: t.TempDir()}, t: t, env: baseEnv()}
}

func TestKilledWorkerTakesItsGroupsAlongAndStraysAreFound(t *testing.T) {
	job := fmt.Sprint("job of ", os.Getpid())
	r := elsewhere(t)
	cmd := r.program("worker", job, stubbornFamily)
	check(cmd.Start())
	leader, child, escapee := r.pidIn("leader"), r.pidIn("child"), r.pidIn("escapee")
	if n := EndStrays(job); n != 0 {
		t.Errorf("%d processes of a living worker were ended", n)
	}

	check(cmd.Process.Kill())
	_ = cmd.Wait()
	eventually(t, "the task's group to die", func() bool { return !alive(leader) && !alive(child) })
	if n := EndStrays("another " + job); n != 0 || !alive(escapee) {
		t.Errorf("another job ended %d of this one's processes", n)
	}
	if n := EndStrays(job); n != 1 || alive(escapee) {
		t.Errorf("ended %d strays, want the one that left its group", n)
	}
}

func TestKeeperEndsAllThatAKilledWorkerLeft(t *testing.T) {
	r := elsewhere(t)
	cmd := r.program("keeper", "job", "(setsid env -i "+sleeper("hidden")+" &); "+stubbornFamily)
	check(cmd.Start())
	pids := []int{r.pidIn("leader"), r.pidIn("child"), r.pidIn("escapee"), r.pidIn("hidden")}
	send(r.pidIn("worker"), syscall.SIGKILL)
	check(cmd.Wait())
	for _, pid := range pids {
		if _, exists := readProc(pid); exists {
			t.Errorf("process %d of %v is still there", pid, pids)
		}
	}
}

func TestMarkerDoesNotShowTheJobUID(t *testing.T) {
	got := newRig(t, Config{JobUID: "private"}).run("printenv SALVO_ORIGIN")
	if got.Exit != 0 || strings.Contains(got.stdout, "private") {
		t.Errorf("got %v", got)
	}
}

func TestNeighboursAreToldApartInAChurn(t *testing.T) {
	r := newRig(t, Config{})
	var group sync.WaitGroup
	for slot := range 8 {
		group.Go(func() {
			for i := range 20 {
				// The daemon must answer after its neighbours' sweeps, and be gone after its own.
				file := fmt.Sprint(slot, "-", i)
				command := "(setsid " + sleeper(file) + " &); " + until(file) + "; sleep 0.005; kill -0 $(< " + file + ")"
				r.runTask(limited(command, int64(slot%2)<<10)).wantSuccess(t, "")
				if alive(r.pidIn(file)) {
					t.Error("a daemon outlived its task")
				}
				r.run("/bin/echo "+file).wantSuccess(t, file+"\n")
			}
		})
	}
	group.Wait()
}

func TestLeftoverCaughtInExecDoesNotWaitForNeighbours(t *testing.T) {
	r := newRig(t, Config{})
	neighbour := r.background(t.Context(), schema.Task{Command: sleeper("neighbour")})
	r.pidIn("neighbour")
	for range 40 {
		// A process shows no environment in the middle of an exec, where this chain spends its time.
		r.run("setsid "+strings.Repeat("env ", 8)+"sleep 300 & sleep 0.001; echo $! > pid").wantSuccess(t, "")
		pid := r.pidIn("pid")
		eventually(t, "the leftover to end", func() bool { return !alive(pid) })
	}
	r.Kill()
	neighbour()
}
