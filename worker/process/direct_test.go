package process

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"salvo/schema"
)

// parentName is a command that prints the name of the process that started it.
const parentName = `sh -c 'cat /proc/$PPID/comm'`

func TestListsGoToBashUnlessTasksAreShort(t *testing.T) {
	r := newRig(t, Config{})
	r.run(parentName+" && sleep "+fmt.Sprint(shortTask.Seconds())).wantSuccess(t, "bash\n")
	r.run(parentName+" && true").wantSuccess(t, "bash\n")
	r.shortTasks.Store(true) // as it is now, unless the machine is overloaded
	r.run(parentName+" && true").wantSuccess(t, "salvo-list\n")
}

func TestStoppedListKeepsItsGraceAndGoesNoFurther(t *testing.T) {
	r := newRig(t, Config{Grace: patience})
	r.shortTasks.Store(true)
	ctx, stop := context.WithCancel(t.Context())
	wait := r.background(ctx, schema.Task{Command: `sh -c 'trap "sleep 0.05; echo saved; exit" TERM; echo $$ > pid; while :; do sleep 0.01; done'; echo next`})
	r.pidIn("pid")
	stop()
	if got := wait(); got.Ended != Stopped || got.stdout != "saved\n" {
		t.Errorf("got %v", got)
	}
}

func TestLimitsAndAccountsCoverAWholeList(t *testing.T) {
	r := newRig(t, Config{})
	if got := r.runShort(schema.Task{Command: "true; sleep 300 | sleep 300", MaxTime: 200 * time.Millisecond}); got.Ended != TimedOut {
		t.Errorf("got %v past the maxtime", got)
	}
	limited := func(command string, memory int64) result {
		task := schema.Task{Command: command}
		task.Memory = memory
		return r.runShort(task)
	}
	if got := limited("hog 100 20s | hog 100 20s", 180<<20); got.Ended != OutOfMemory {
		t.Errorf("got %v from stages that pass the limit together", got)
	}
	limited("sleep 0.3 && true", 4<<20).wantSuccess(t, "") // which is less than the worker has
	if got := limited("hog 300 0s; true", 0); got.MaxRSS < 300<<20 || got.UserCPU+got.SystemCPU < 5*time.Millisecond {
		t.Errorf("got %d bytes and %v for a list's first command", got.MaxRSS, got.UserCPU+got.SystemCPU)
	}
}

func TestSignalsInAList(t *testing.T) {
	r := newRig(t, Config{})
	for _, want := range []struct {
		line, stdout, stderr string
		exit                 int
		signal               syscall.Signal
	}{
		{`sh -c 'kill -KILL $$' || echo next`, "next\n", "Killed: sh -c", 0, 0},
		{`sh -c 'kill -KILL $$' && echo next`, "", "Killed: sh -c", 137, 0},
		{`sh -c 'kill 0'; echo next`, "", "", schema.NoExit, syscall.SIGTERM},
		{`sh -c 'trap "" QUIT; kill -QUIT 0'; echo next`, "next\n", "", 0, 0},
		{`sh -c 'trap "" ABRT; kill -ABRT 0'; echo next`, "", "", 134, 0},
	} {
		got := r.runShort(schema.Task{Command: want.line})
		if got.Exit != want.exit || got.Signal != want.signal || got.stdout != want.stdout || !strings.HasPrefix(got.stderr, want.stderr) {
			t.Errorf("%s: got %v", want.line, got)
		}
	}
}
