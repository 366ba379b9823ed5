package resident

import (
	"context"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"salvo/schema"
	"salvo/worker/process"
)

// evaluator runs each value as shell code, and replies with its own process id and what that printed.
const evaluator = `while IFS=$'\t' read -r tag code; do echo "$tag ok $$ $(eval "$code")"; done`

type fixture struct {
	*Executor
	t    *testing.T
	last uint64
}

func newFixture(t *testing.T, memory int64) *fixture {
	runner, err := process.NewRunner(process.Config{Dir: t.TempDir(), Env: os.Environ(), Grace: time.Second})
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{Executor: New(runner, memory), t: t}
	t.Cleanup(f.Close)
	return f
}

// call has the evaluator run code, and returns the program's process id.
func (f *fixture) call(code string, task schema.Task, spec process.Spec) (pid int, printed string, o process.Outcome) {
	f.t.Helper()
	f.last++
	task.ID, task.Attempt, task.Command, task.Resident = f.last, 1, "'"+code+"'", evaluator+task.Resident
	spec.Task, spec.Env = &task, append(spec.Env, "SALVO_TASK_ID="+strconv.Itoa(int(f.last)))
	if o = f.Run(context.Background(), spec); o.Exit != 0 || o.Err != nil {
		f.t.Fatalf("%s: %+v", code, o)
	}
	id, printed, _ := strings.Cut(strings.TrimSpace(o.Output.Tail()), " ")
	pid, _ = strconv.Atoi(id)
	return pid, printed, o
}

func alive(pid int) bool { return syscall.Kill(pid, 0) == nil }

func TestTaskNeverRunsWithAnothersSurroundings(t *testing.T) {
	f := newFixture(t, 1<<40)
	const show = `echo $A $GPU $SALVO_TASK_ID ${PWD%/*/*}`
	first, _, _ := f.call(show, schema.Task{}, process.Spec{})
	for want, differs := range map[string]struct {
		task schema.Task
		spec process.Spec
	}{
		"a /":   {task: schema.Task{Env: []string{"A=a"}, Dir: "/"}},
		"g /":   {task: schema.Task{Dir: "/"}, spec: process.Spec{Env: []string{"GPU=g"}}},
		"/":     {task: schema.Task{Dir: "/"}},
		"/proc": {task: schema.Task{Dir: "/proc/sys/fs"}},
	} {
		if pid, got, _ := f.call(show, differs.task, differs.spec); pid == first || got != want {
			t.Errorf("got %q from process %d after %d, want %q", got, pid, first, want)
		}
		if again, _, _ := f.call(show, schema.Task{}, process.Spec{}); again != first {
			t.Errorf("the first program was not kept beside the one for %q", want)
		}
	}
	if n := len(f.slots[0]); n != maxPerSlot {
		t.Errorf("the slot keeps %d programs", n)
	}
}

func TestIdleProgramGivesUpWhatAnotherTaskIsGranted(t *testing.T) {
	memory := func(n int64) schema.Task { return schema.Task{Resources: schema.Resources{Memory: n << 30}} }
	share := schema.Task{Resources: schema.Resources{GPUShare: schema.ShareOf(1, 2)}}
	for name, c := range map[string]struct {
		task        schema.Task
		gpus, other []int
		survives    bool
	}{
		"the same GPU":      {gpus: []int{0}, other: []int{0}},
		"another GPU":       {gpus: []int{0}, other: []int{1}, survives: true},
		"the other half":    {task: share, gpus: []int{0}, other: []int{0}, survives: true},
		"too much memory":   {task: memory(3)},
		"memory that fits ": {task: memory(2), survives: true},
	} {
		f := newFixture(t, 4<<30)
		pid, _, _ := f.call("", c.task, process.Spec{GPUs: c.gpus})
		c.task.Command = "kill -0 " + strconv.Itoa(pid)
		if o := f.Run(context.Background(), process.Spec{Task: &c.task, Slot: 1, GPUs: c.other}); (o.Exit == 0) != c.survives {
			t.Errorf("%s: a command's look for the idle program gave exit %d", name, o.Exit)
		}
		f.Close()
	}
}

func TestIdleProgramEndsInTime(t *testing.T) {
	f := newFixture(t, 0)
	pid, _, _ := f.call("", schema.Task{}, process.Spec{})
	if f.tidy(); len(f.slots[0]) != 1 {
		t.Fatal("a program that was just used is not kept")
	}
	f.mu.Lock()
	f.slots[0][0].idleSince = time.Now().Add(-maxIdle)
	f.mu.Unlock()
	f.tidy()
	if f.living.Wait(); alive(pid) {
		t.Error("the program is still there")
	}
}

func TestCPUGoesToTheTaskThatUsedIt(t *testing.T) {
	f := newFixture(t, 0)
	_, _, busy := f.call(`until read -ra s </proc/$BASHPID/stat; ((s[13] + s[14] >= 10)); do :; done`, schema.Task{}, process.Spec{})
	_, _, idle := f.call("sleep 0.02", schema.Task{}, process.Spec{})
	if used, after := busy.UserCPU+busy.SystemCPU, idle.UserCPU+idle.SystemCPU; used < 80*time.Millisecond || after > used/2 || busy.MaxRSS == 0 {
		t.Errorf("a task whose child used 100 ms has %v and %d bytes, and the next has %v", used, busy.MaxRSS, after)
	}
}
