package jobdir

import (
	"fmt"
	"os"
	"testing"

	"salvo/schema"
)

func TestTheCauseOfAStopSurvivesEachStepOfTheMigration(t *testing.T) {
	for reason, want := range map[string]schema.StopCause{
		"barrier check: 1 task before it did not succeed":                   schema.AtBarrier,
		"the walltime is nearly over":                                       schema.OutOfTime,
		"the maxtime of the tasks that are left would outlast the walltime": schema.OutOfTime,
		"killed":           schema.Killed,
		"tasks were added": "",
	} {
		d := newDir(t)
		must(t, os.WriteFile(d.file(runFile), fmt.Appendf(nil, `{"state":"stopped","reason":%q}`, reason), 0o600))
		check := func(wantFormat int) {
			t.Helper()
			run, err := d.Run()
			if format, _ := d.format(); err != nil || run.Cause != want || run.Reason != reason || format != wantFormat {
				t.Errorf("%q in format %d, want %d: got %+v, %v", reason, format, wantFormat, run, err)
			}
		}
		for range 2 { // the second round finds what a crash before the last step leaves
			must(t, os.WriteFile(d.file(formatFile), []byte("salvo job format 1\n"), 0o600))
			check(1)
			lock, err := d.Lock(t.Context(), "")
			must(t, err)
			lock.Release()
			check(2)
		}
	}
}

func TestNoCauseIsReadFromTheWordsOfFormat2(t *testing.T) {
	d := newDir(t)
	must(t, d.SaveRun(schema.Run{State: schema.Stopped, Reason: "write /walltime/task.log: no space left on device"}))
	if run, err := d.Run(); err != nil || run.Cause != "" {
		t.Errorf("got %+v, %v", run, err)
	}
}

func TestALockIsRefusedOnceANewerReleaseHasMigrated(t *testing.T) {
	d := newDir(t)
	must(t, os.WriteFile(d.file(formatFile), []byte("salvo job format 3\n"), 0o600))
	_, err := d.Lock(t.Context(), "")
	if wantError(t, err, "use a newer salvo"); !d.lacks(ownerFile) {
		t.Error("the lock is still held")
	}
}
