package process

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"salvo/schema"
)

func TestExitStatusAndSignal(t *testing.T) {
	r := newRig(t, Config{})
	for command, want := range map[string]Outcome{
		"exit 7":                   {Exit: 7},
		"kill -USR1 $$":            {Exit: schema.NoExit, Signal: syscall.SIGUSR1},
		"sh -c 'kill -USR1 $$'":    {Exit: schema.NoExit, Signal: syscall.SIGUSR1},
		"sh -c 'kill -KILL $$' >x": {Exit: 137, Signal: syscall.SIGKILL},
	} {
		if got := r.run(command); got.Exit != want.Exit || got.Signal != want.Signal || got.Ended != Exited {
			t.Errorf("%s: got %v, want exit %d and signal %d", command, got, want.Exit, want.Signal)
		}
	}
}

func TestLaterVariablesWin(t *testing.T) {
	r := newRig(t, Config{Env: []string{"A=job", "B=job", "C=job", "D=job"}})
	for command, shell := range map[string]string{
		"printenv A B C D E": schema.ShellNone, "D=job printenv A B C D E": "", "printenv A B C D E | cat": "",
	} {
		r.runSpec(t.Context(), Spec{
			Env:  []string{"B=slot", "C=slot", "E=slot"},
			Task: &schema.Task{Command: command, Shell: shell, Env: []string{"C=early", "C=task", "E=task"}},
		}).wantSuccess(t, "job\nslot\ntask\njob\ntask\n")
	}
	if got := r.run("printenv E"); got.Exit != 1 {
		t.Errorf("one task's variable reached the next: %v", got)
	}
}

func TestShells(t *testing.T) {
	r := newRig(t, Config{})
	r.write("data", "", 0o644)
	r.runTask(schema.Task{Shell: schema.ShellNone, Command: "/bin/echo  $HOME\t> 'x'"}).wantSuccess(t, "$HOME > 'x'\n")
	r.runTask(schema.Task{Shell: "/bin/sh", Command: "echo $0"}).wantSuccess(t, "/bin/sh\n")
	r.runTask(schema.Task{Shell: "sh", Command: "echo $0"}).wantSuccess(t, "sh\n")
	r.run("echo $0").wantSuccess(t, "bash\n")

	for _, c := range []struct {
		task   schema.Task
		exit   int
		reason string
	}{
		{schema.Task{Shell: schema.ShellNone, Command: "missing x"}, 127, "no such program: missing"},
		{schema.Task{Shell: "/bin/missing", Command: "true"}, 127, "no such program: /bin/missing"},
		{schema.Task{Shell: schema.ShellNone, Command: "./data"}, 126, "cannot run ./data: permission denied"},
		{schema.Task{Command: "echo a\x00b"}, 126, "cannot run bash: invalid argument"},
		{schema.Task{Dir: "missing", Command: "ls > " + r.path("made")}, schema.NoExit, "no such folder: missing"},
		{schema.Task{Dir: "missing", Command: "cd / && ls"}, schema.NoExit, "no such folder: missing"},
		{schema.Task{Dir: "data", Command: "ls"}, schema.NoExit, "cannot enter folder data: not a directory"},
	} {
		if got := r.runTask(c.task); got.Exit != c.exit || got.Reason != c.reason || got.Err != nil {
			t.Errorf("%q: got %v, want exit %d and %q", c.task.Command, got, c.exit, c.reason)
		}
	}
	if _, err := os.Stat(r.path("made")); err == nil {
		t.Error("a task that never started made its output file")
	}
}

func TestFolderKeepsTheNameOfItsLink(t *testing.T) {
	r := newRig(t, Config{})
	r.write("real/file", "", 0o644)
	check(os.Symlink("real", r.path("link")))
	for _, command := range []string{"pwd", "printenv PWD"} {
		r.runTask(schema.Task{Dir: "link", Command: command}).wantSuccess(t, r.path("link")+"\n")
	}
	r.Runner = must(NewRunner(Config{Dir: r.path("real"), Env: append(baseEnv(), "PWD="+r.path("link"))}))
	defer r.Close()
	if got := r.run("printenv PWD"); !strings.HasSuffix(got.stdout, "/link\n") {
		t.Errorf("got %v, want the name in PWD", got)
	}
}

func TestTaskHasNoInputAndItsOwnGroup(t *testing.T) {
	r := newRig(t, Config{})
	r.run("readlink /proc/self/fd/0").wantSuccess(t, "/dev/null\n")
	r.run("ls /proc/self/fd").wantSuccess(t, "0\n1\n2\n3\n") // 3 is the listing itself
	if p, _ := parseStat(r.run("cat /proc/self/stat").stdout); p.pid == 0 || p.group != p.pid {
		t.Errorf("process %d is in group %d", p.pid, p.group)
	}
}

func TestLongCommandsRun(t *testing.T) {
	r := newRig(t, Config{})
	for _, size := range []int{70_000, maxArgument, maxArgument + 1, 200_000, 1 << 20} {
		const rest = "x=; echo ${#x} $#; cat; exit 3"
		command := "x=" + strings.Repeat("a", size-len(rest)) + rest[2:]
		for _, shell := range []string{"", "/bin/sh"} {
			got := r.runTask(schema.Task{Command: command, Shell: shell})
			if got.Exit != 3 || got.stdout != fmt.Sprintln(size-len(rest), 0) {
				t.Errorf("%d bytes under %q: got %v", size, shell, got)
			}
		}
	}
	words := strings.Repeat(" abcdefghi", 20_000)
	r.run("/bin/echo"+words).wantSuccess(t, words[1:]+"\n")
	r.run(":"+words+"; echo $0; ls /proc/self/fd").wantSuccess(t, "bash\n0\n1\n2\n3\n")
}

func TestPinning(t *testing.T) {
	r := newRig(t, Config{})
	const command = "grep Cpus_allowed_list /proc/self/status"
	unpinned := r.run(command).stdout
	var allowed unix.CPUSet
	check(unix.SchedGetaffinity(0, &allowed))
	for cpu, tried := 0, 0; tried < min(allowed.Count(), 4); cpu++ {
		if allowed.IsSet(cpu) {
			tried++
			r.runSpec(t.Context(), Spec{Task: &schema.Task{Command: command}, CPUs: []int{cpu}}).
				wantSuccess(t, fmt.Sprintf("Cpus_allowed_list:\t%d\n", cpu))
		}
	}
	r.run(command).wantSuccess(t, unpinned)
	if got := r.runSpec(t.Context(), Spec{Task: &schema.Task{Command: command}, CPUs: []int{9999}}); !strings.HasPrefix(got.Reason, "cannot pin") {
		t.Errorf("got %v for a CPU that does not exist", got)
	}
}

func TestMaxTimeEndsAPipeline(t *testing.T) {
	r := newRig(t, Config{Grace: time.Hour})
	got := r.background(t.Context(), schema.Task{Command: "sleep 300 | cat", MaxTime: 50 * time.Millisecond})()
	if got.Ended != TimedOut || got.Signal != syscall.SIGTERM || got.Elapsed < 50*time.Millisecond {
		t.Errorf("got %v after %v", got, got.Elapsed)
	}
}

func TestKillFollowsTheGrace(t *testing.T) {
	const grace = 100 * time.Millisecond
	stubborn := schema.Task{Command: "trap '' TERM; " + sleeper("child") + " & setsid " + sleeper("escapee") + " & wait"}
	for name, c := range map[string]struct {
		grace time.Duration
		hurry func(rig)
	}{
		"by itself":     {grace, func(rig) {}},
		"grace is cut":  {time.Hour, func(r rig) { r.SetGrace(grace) }},
		"runner kills":  {time.Hour, func(r rig) { r.Kill() }},
		"runner closes": {time.Hour, func(r rig) { r.Close() }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Config{Grace: c.grace})
			ctx, cancel := context.WithCancel(t.Context())
			wait := r.background(ctx, stubborn)
			child, escapee := r.pidIn("child"), r.pidIn("escapee")
			cancel()
			c.hurry(r)
			got := wait()
			if got.Ended != Stopped || got.Signal != syscall.SIGKILL || c.grace == grace && got.Elapsed < grace {
				t.Errorf("got %v after %v", got, got.Elapsed)
			}
			if alive(child) || alive(escapee) {
				t.Error("a process outlived its task")
			}
		})
	}
}

func TestProgramsHaveTheGraceThoughTheirShellDiesAtOnce(t *testing.T) {
	for _, prefix := range []string{"", "setsid "} {
		r := newRig(t, Config{Grace: time.Hour})
		r.write("save", "trap 'sleep 0.1; echo saved; exit' TERM; echo $$ > ready; while :; do sleep 0.01; done", 0o644)
		ctx, cancel := context.WithCancel(t.Context())
		wait := r.background(ctx, schema.Task{Command: prefix + "sh save; echo never"})
		r.pidIn("ready")
		cancel()
		if got := wait(); got.Ended != Stopped || got.stdout != "saved\n" {
			t.Errorf("%q: got %v", prefix, got)
		}
	}
}

func TestSuspendedTaskSeesTerm(t *testing.T) {
	r := newRig(t, Config{Grace: time.Hour})
	ctx, cancel := context.WithCancel(t.Context())
	wait := r.background(ctx, schema.Task{Command: "trap 'exit 0' TERM; echo $$ > pid; kill -STOP $$; sleep 300"})
	pid := r.pidIn("pid")
	eventually(t, "the task to stop", func() bool { p, _ := readProc(pid); return p.state == 'T' })
	cancel()
	if got := wait(); got.Ended != Stopped || got.Exit != 0 {
		t.Errorf("got %v", got)
	}
}

func TestNothingStartsAfterAStop(t *testing.T) {
	r := newRig(t, Config{})
	r.Kill()
	r.run("echo a kill is over once done").wantSuccess(t, "a kill is over once done\n")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	cancelled := r.runSpec(ctx, Spec{Task: &schema.Task{Command: "echo ran"}})
	r.Close()
	for _, got := range []result{cancelled, r.run("echo ran")} {
		if got.Ended != Stopped || got.Exit != schema.NoExit || got.stdout != "" {
			t.Errorf("got %v", got)
		}
	}
}

func TestCPUTimeCountsKilledChildren(t *testing.T) {
	r := newRig(t, Config{Grace: time.Hour})
	ctx, cancel := context.WithCancel(t.Context())
	// Field 14 is the shell's own user time, in hundredths of a second.
	wait := r.background(ctx, schema.Task{Command: `bash -c 'until read -a f < /proc/$$/stat; ((f[13] > 5)); do :; done; echo $$ > pid; exec sleep 300' | cat`})
	r.pidIn("pid")
	cancel()
	if got := wait(); got.UserCPU < 50*time.Millisecond {
		t.Errorf("user CPU is %v, though a child used 50ms", got.UserCPU)
	}
}

func TestHundredsOfTasksRunAtOnceWithoutThreadsOrLeaks(t *testing.T) {
	const count = 300
	files := len(listIDs("/proc/self/fd"))
	r := newRig(t, Config{Grace: time.Hour})
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	for range count {
		group.Go(func() {
			if got := r.runSpec(ctx, Spec{Task: &schema.Task{Command: "sleep 300"}}); got.Signal != syscall.SIGTERM {
				t.Errorf("got %v", got)
			}
		})
	}
	eventually(t, "all to start", func() bool { trees, _ := descendants(os.Getpid(), nil); return len(trees) >= count })
	if self, _ := readProc(os.Getpid()); self.threads >= count {
		t.Errorf("%d threads wait for %d tasks", self.threads, count)
	}
	cancel()
	group.Wait()
	r.Close()
	if now := len(listIDs("/proc/self/fd")); now > files+1 { // /proc/loadavg stays open
		t.Errorf("%d descriptors are open, and were %d", now, files)
	}
}
