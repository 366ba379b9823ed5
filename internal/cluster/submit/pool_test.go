package submit

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"salvo/internal/cluster/pool"
	"salvo/internal/cluster/scheduler"
	"salvo/internal/node/slots"
	"salvo/internal/store/jobdir"
	"salvo/schema"
)

func TestTheBudgetHoldsOverRestartsAndSubmissions(t *testing.T) {
	queue := writeFile(t, filepath.Join(t.TempDir(), "queue"), "")
	env, calls := standIns(t, map[string]string{"sbatch": "echo $n; echo $n PD None >>" + queue, "squeue": "cat " + queue, "scancel": ""})
	dir, err := jobdir.Create(filepath.Join(t.TempDir(), "job"))
	if err != nil {
		t.Fatal(err)
	}
	plan := smallPlan(scheduler.Slurm, dir.Path)
	plan.Pool = &PoolPlan{Worker: *plan, Terms: pool.Terms{Most: 5, Budget: 2.5 * 3600, Usual: pool.Size{Cores: 1}, Time: time.Hour, IdleExit: time.Second}}
	submit := func() {
		t.Helper()
		if _, err := plan.Submit(t.Context(), env); err != nil {
			t.Fatal(err)
		}
	}
	// restart has a new Pool decide once on many long tasks.
	restart := func(when string, want int) {
		t.Helper()
		p, err := OpenPool(dir.Path, env)
		if err != nil {
			t.Fatal(err)
		}
		p.say = t.Logf
		calls()
		_, err = p.step(t.Context(), func() pool.Load {
			return pool.Load{Backlog: []slots.Pending{{Demand: slots.Demand{Resources: schema.Resources{Cores: 1}}, Waiting: 99, Each: time.Hour}}}
		})
		if got := strings.Count(strings.Join(calls(), "\n"), "workers.pool.sh"); err != nil || got != want {
			t.Fatalf("%s: %d worker jobs, want %d (%v)", when, got, want, err)
		}
	}
	// run has a worker job run for a time, and leave the queue.
	run := func(id string, lasted time.Duration) {
		t.Helper()
		inJob := []string{"SLURM_JOB_ID=" + id}
		lease, err := TakeLease(dir.Path, inJob)
		if err != nil {
			t.Fatal(err)
		}
		KeepGrant(dir.Path, lease.Key, 1, time.Now().Add(-lasted))()
		if _, err := TakeLease(dir.Path, inJob); err == nil {
			t.Errorf("worker job %s could run twice", id)
		}
		writeFile(t, queue, strings.Replace(readFile(t, queue), id+" PD None\n", "", 1))
	}

	submit()
	restart("at first", 2)
	restart("with two queued", 0)
	submit()
	restart("after another submission", 0)
	records, _ := readRecord(dir.Path)
	run(records.jobs[0].ID, 55*time.Minute)
	restart("after one has used its lease", 0)
	run(records.jobs[1].ID, time.Minute)
	restart("after one has given its lease back", 1)
}
