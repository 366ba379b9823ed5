package process

import (
	"fmt"
	"strings"
	"testing"

	"salvo/schema"
)

func limited(command string, megabytes int64) schema.Task {
	return schema.Task{Command: command, Resources: schema.Resources{Memory: megabytes << 20}}
}

func TestTaskOverItsMemoryEndsAlone(t *testing.T) {
	r := newRig(t, Config{})
	neighbour := r.background(t.Context(), limited(until("done")+"; echo fine", 50))
	// The kernel's figure tells of a task only where it is above this process's own.
	floor, _ := sumKilobytes("/proc/self/status", "VmHWM:")
	brief := floor>>20 + 100
	for _, task := range []schema.Task{
		limited("hog 300 1h", 50),
		limited(fmt.Sprintf("hog %d 0s", brief), brief-1), // for too short a time to be sampled twice
		limited("hog 60 1h | hog 60 1h | hog 60 1h", 150),
		limited("(setsid hog 300 1h &); sleep 300", 50),
	} {
		got := r.background(t.Context(), task)()
		if got.Ended != OutOfMemory || got.MaxRSS <= task.Memory || !strings.Contains(got.Reason, "memory") {
			t.Errorf("%s: got %v with a peak of %d", task.Command, got, got.MaxRSS)
		}
	}
	r.write("done", "x", 0o644)
	neighbour().wantSuccess(t, "fine\n")
}

func TestPeakBetweenSamplesCounts(t *testing.T) {
	floor, _ := sumKilobytes("/proc/self/status", "VmHWM:")
	a := &attempt{memory: floor + 50<<20}
	if a.judgeMemory(floor + 49<<20); a.outcome.Ended != Exited {
		t.Error("a peak under the limit ended the task")
	}
	if a.judgeMemory(floor + 51<<20); a.outcome.Ended != OutOfMemory {
		t.Error("a peak over the limit went unnoticed")
	}
}

func TestPeakMemoryIsRecordedWithoutALimit(t *testing.T) {
	// The kernel's figure tells of a task only where it is above this process's own.
	floor, _ := sumKilobytes("/proc/self/status", "VmHWM:")
	megabytes := floor>>20 + 100
	got := newRig(t, Config{}).run(fmt.Sprintf("hog %d 0s; true", megabytes))
	if got.wantSuccess(t, ""); got.MaxRSS < megabytes<<20 {
		t.Errorf("the peak is %d", got.MaxRSS)
	}
}

func TestWorkersOwnMemoryIsNotChargedToATask(t *testing.T) {
	own, _ := sumKilobytes("/proc/self/status", "VmRSS:")
	if own <= 4<<20 {
		t.Fatalf("this process has %d bytes, too few to show anything", own)
	}
	r := newRig(t, Config{})
	r.runTask(limited("sleep 0.15", 4)).wantSuccess(t, "")
	for _, line := range []string{"sleep 0.5", "sleep 0.5 && true", "(sleep 0.5) && true"} {
		if got := r.runShort(schema.Task{Command: line}); got.MaxRSS == 0 || got.MaxRSS >= own {
			t.Errorf("%s has a peak of %d, beside a worker of %d", line, got.MaxRSS, own)
		}
	}
}

func TestSharedPagesCountOnce(t *testing.T) {
	// Twelve subshells share one 8 MB variable.
	const command = `printf -v x %8000000s; for i in {1..12}; do (sleep 0.25; :) & done; wait; echo ${#x}`
	newRig(t, Config{}).runTask(limited(command, 80)).wantSuccess(t, "8000000\n")
}
