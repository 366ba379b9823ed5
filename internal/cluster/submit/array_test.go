package submit

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"salvo/internal/cluster/scheduler"
	"salvo/internal/store/jobdir"
)

func TestTheNextRoundKeepsTheRunningWorkerJobsAndTopsThemUp(t *testing.T) {
	dir, err := jobdir.Create(filepath.Join(t.TempDir(), "job"))
	if err != nil {
		t.Fatal(err)
	}
	env, calls := standIns(t, map[string]string{"sbatch": `[ $1 = --version ] || grep -c parsable "${0%/*}/calls"`, "squeue": "echo 2 R None; echo 2 PD Priority", "scancel": ""})
	plan := smallPlan(scheduler.Slurm, dir.Path)
	plan.Workers, plan.Resubmit, plan.Shape.Time = 5, 1, time.Hour
	if _, err := plan.Submit(t.Context(), env); err != nil {
		t.Fatal(err)
	}
	element := append(slices.Clip(env), "SLURM_JOB_ID=9", "SLURM_JOB_NODELIST=n1", "SLURM_ARRAY_JOB_ID=2")
	// Two are young, one is near its limit, one has left, and one is queued.
	for i, age := range []time.Duration{time.Minute, 20 * time.Minute, 59 * time.Minute, time.Minute} {
		key, err := GrantKey(dir.Path, element)
		if err != nil {
			t.Fatal(err)
		}
		KeepGrant(dir.Path, key, 1, time.Now())()
		writeFile(t, filepath.Join(dir.Path, jobdir.GrantsFolder, Grant{key, 1, age, time.Now(), i < 3}.name()), "")
	}
	calls()
	round := Round{Dir: dir.Path, Env: env, Stopped: true, OutOfTime: true, Progress: true, Say: t.Logf}
	if _, err := round.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	made := calls()
	if !slices.Contains(made, "scancel --state=PENDING 2") || slices.Contains(made, "scancel 2") || !strings.Contains(made[len(made)-1], "after:3") {
		t.Errorf("calls: %q", made)
	}
	if script := readFile(t, filepath.Join(dir.Path, "workers.sh")); !strings.Contains(script, "--array=1-3\n") {
		t.Errorf("the new array is:\n%s", script)
	}
	if _, err := GrantKey(dir.Path, element); !errors.Is(err, ErrReplaced) {
		t.Errorf("an element of the old array that starts now got %v", err)
	}
}

func TestARefusedRequestIsNotRepeated(t *testing.T) {
	env, _ := standIns(t, map[string]string{"sbatch": "[ $n = 1 ] && echo 1", "squeue": ""})
	plan := smallPlan(scheduler.Slurm, t.TempDir())
	for _, queue := range []string{"main", "nowhere"} {
		plan.Request.Flags = map[string][]string{"queue": {queue}}
		if _, err := plan.Submit(t.Context(), env); (err == nil) != (queue == "main") {
			t.Fatalf("%s: %v", queue, err)
		}
	}
	if last, err := LastRequest(plan.Dir); err != nil || !slices.Equal(last.Flags["queue"], []string{"main"}) {
		t.Errorf("got %v, %v", last.Flags, err)
	}
}

func TestAJobThatIsStoppingKeepsItsRunningBatchJobs(t *testing.T) {
	env, _ := standIns(t, map[string]string{"sbatch": "echo $n", "squeue": "echo 1 R None; echo 2 PD Priority", "scancel": ""})
	plan := smallPlan(scheduler.Slurm, t.TempDir())
	plan.Workers = 2
	if _, err := plan.Submit(t.Context(), env); err != nil {
		t.Fatal(err)
	}
	removed, err := CancelQueued(t.Context(), plan.Dir, env)
	if r, _ := readRecord(plan.Dir); err != nil || len(removed) != 1 || removed[0].ID != "2" || !r.cancelled {
		t.Errorf("removed %v, %v; recorded as cancelled: %t", removed, err, r.cancelled)
	}
}
