package client

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"salvo/internal/store/jobdir"
	"salvo/schema"
)

// submittedJob returns a monitor of a job whose main batch job is 12
// and whose worker jobs are 13. Its squeue runs script, and notes each call.
func submittedJob(t *testing.T, script string) (monitor *Monitor, calls func() int) {
	bin := t.TempDir()
	dir, err := jobdir.Create(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(
		os.WriteFile(filepath.Join(bin, "squeue"), []byte("#!/bin/sh\necho >>\"$0.calls\"\n"+script), 0o700),
		os.WriteFile(filepath.Join(dir.Path, "batch.jobs"), []byte(`{"terms": {"scheduler": "slurm"}}
{"job": {"scheduler": "slurm", "id": "12", "role": "main", "submit_host": "login1"}}
{"job": {"scheduler": "slurm", "id": "13", "role": "workers", "submit_host": "login1"}}
`), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	return &Monitor{Dir: dir, Env: []string{"PATH=" + bin}}, func() int {
		notes, _ := os.ReadFile(filepath.Join(bin, "squeue.calls"))
		return len(notes)
	}
}

func TestStatusOfASubmittedJob(t *testing.T) {
	ended := func(state schema.State, reason, jobID string) *schema.Run {
		return &schema.Run{State: state, Reason: reason, JobID: jobID, Started: time.Now()}
	}
	for _, test := range []struct {
		squeue string
		last   *schema.Run
		want   string
	}{
		{"echo 12 PD Priority", nil, "queued: batch job 12 waits in the queue"},
		{"echo 12 PD JobHeldUser", nil, "queued: batch job 12 is held"},
		{"echo 12 R None", nil, "queued: batch job 12 is starting"},
		{"echo 13 PD Priority", nil, "stopped: not started"},
		{"exit 1", nil, "stopped: not started; it may be queued, but salvo could not ask about the batch jobs submitted on login1"},
		{"echo 12 PD Priority", ended(schema.Stopped, "walltime", "11"), "queued: batch job 12 waits in the queue"},
		{"echo 12 PD BeginTime", ended(schema.Running, "", "12"), "queued: batch job 12 waits in the queue"},
		{"echo 12 R None", ended(schema.Stopped, "halt", "12"), "stopped: halt"},
		{"echo 12 R None", ended(schema.Finished, "", "mine"), "finished: "},
		{"true", ended(schema.Running, "", "12"), "stopped: killed"},
	} {
		monitor, _ := submittedJob(t, test.squeue)
		if test.last != nil {
			if err := monitor.Dir.SaveRun(*test.last); err != nil {
				t.Fatal(err)
			}
		}
		status, err := monitor.Run(t.Context())
		if got := string(status.State) + ": " + status.Reason; err != nil || !strings.HasPrefix(got, test.want) {
			t.Errorf("%q after %+v gave %q (%v), want %q", test.squeue, test.last, got, err, test.want)
		}
	}
}

func TestAWatchAsksTheSchedulerAgainOnlyOnceTheJobHasRun(t *testing.T) {
	monitor, calls := submittedJob(t, "echo 12 PD Priority")
	for load, want := range []int{1, 1, 1, 2, 2} {
		if load == 3 {
			if err := monitor.Dir.SaveRun(schema.Run{State: schema.Finished, Started: time.Now()}); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := monitor.Run(t.Context()); err != nil || calls() != want {
			t.Fatalf("load %d: %d calls (%v), want %d", load, calls(), err, want)
		}
	}
}

func TestACoordinatorThatDoesNotAnswerOnAnotherHost(t *testing.T) {
	for _, test := range []struct {
		squeue  string
		silence time.Duration
		want    schema.State
	}{
		{"echo 12 S None", time.Second, schema.Running}, // it is behind a firewall
		{"echo 12 S None", 10 * time.Second, schema.Suspended},
		{"echo 12 R None", 10 * time.Second, schema.Running},
		{"echo 12 R None", time.Minute, schema.Silent},
	} {
		monitor, _ := submittedJob(t, test.squeue)
		lock, err := monitor.Dir.LockFor(t.Context(), jobdir.Claimant{JobID: "12", Batch: jobdir.Batch{Scheduler: "slurm", ID: "12"}})
		if err != nil {
			t.Fatal(err)
		}
		err = lock.Dir().SaveRun(schema.Run{State: schema.Running, Host: "n7", SecondsLeft: 5, Updated: time.Now().Add(-test.silence)})
		run, runErr := monitor.Run(t.Context())
		if lock.Release(); err != nil || runErr != nil || run.State != test.want || (run.SecondsLeft > 0) != (test.want == schema.Running) {
			t.Errorf("%+v gave %+v (%v, %v)", test, run, err, runErr)
		}
	}
}
