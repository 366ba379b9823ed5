package ledger

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"salvo/internal/node/slots"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestMain(m *testing.M) { logtest.Main(m) }

// job drives a window on a simulated clock, and checks each row that comes out
// against the promises of the task log.
type job struct {
	*Window
	t       rapid.TB
	now     time.Time
	workers []schema.Worker
	tasks   uint64
	log     map[uint64][]schema.Result
	final   int
	handed  map[uint64]bool // assignments
}

func newJob(t rapid.TB, config Config) *job {
	return &job{Window: New(config), t: t, now: time.Unix(1e9, 0), log: map[uint64][]schema.Result{}, handed: map[uint64]bool{}}
}

// join adds a worker on a host of the same name.
func (j *job) join(cores int) string {
	name := fmt.Sprint("n", len(j.workers)+1)
	j.workers = append(j.workers, schema.Worker{ID: name, Host: name, State: schema.WorkerActive, Capacity: schema.Resources{Cores: cores}})
	j.SetFleet(Fleet{Workers: j.workers}, j.now)
	return name
}

// lose takes a worker out of the fleet, and returns the report that says so.
func (j *job) lose(name string, crashed bool) *schema.Report {
	j.workers[slices.IndexFunc(j.workers, func(w schema.Worker) bool { return w.ID == name })].State = schema.WorkerLost
	j.SetFleet(Fleet{Workers: j.workers}, j.now)
	return &schema.Report{Gone: name, Crashed: crashed}
}

func (j *job) admit(lane Lane, copies int, task schema.Task) {
	tasks := make([]schema.Task, copies)
	for i := range tasks {
		j.tasks++
		task.ID, task.Attempt, task.Cores = j.tasks, 1, max(task.Cores, 1)
		tasks[i] = task
	}
	j.Admit(lane, tasks, nil)
}

func (j *job) cut() []schema.Assignment {
	cut, classes, _ := j.Cut(j.now)
	j.commit()
	for _, a := range cut {
		class := slots.ClassOf(a.Tasks[0].Resources)
		if j.handed[a.ID] || !slices.Contains(classes, class) {
			j.t.Fatalf("assignment %d is a repeat, or its class %d is not among %v", a.ID, class, classes)
		}
		j.handed[a.ID] = true
		for _, task := range a.Tasks {
			rows := j.log[task.ID]
			if slots.ClassOf(task.Resources) != class || task.Attempt != len(rows)+1 || len(rows) > 0 && rows[len(rows)-1].Final {
				j.t.Fatalf("%+v goes out in class %d after the rows %s", task, class, j.story(task.ID))
			}
		}
	}
	return cut
}

func (j *job) settle(report *schema.Report) {
	j.Settle(report, j.now)
	j.commit()
}

// report tells how one task of an assignment ended on a host.
func report(a schema.Assignment, index int, host string, status schema.Status, elapsed time.Duration) *schema.Report {
	result := a.Tasks[index].Result(status, "")
	result.Host, result.Elapsed = host, elapsed
	return &schema.Report{Attempts: []schema.Attempt{{Ref: schema.Ref{Assignment: a.ID, Index: index}, Result: result}}}
}

// run has a worker take assignments, and end each of their tasks alike.
func (j *job) run(worker string, status schema.Status, elapsed time.Duration, assignments ...schema.Assignment) {
	for _, a := range assignments {
		j.Claim(worker, []uint64{a.ID}, j.now)
		for i := range a.Tasks {
			j.settle(report(a, i, worker, status, elapsed))
		}
	}
}

func (j *job) pass(d time.Duration) {
	j.now = j.now.Add(d)
	j.Tick(d, j.now)
	j.commit()
}

func (j *job) commit() {
	rows := j.TakeRows(nil)
	for _, row := range rows {
		r, before, charged := row.Result, j.log[row.Result.ID], 0
		for _, earlier := range before {
			if earlier.Final {
				j.t.Fatalf("task %d has a row after its final one: %s, %s", r.ID, j.story(r.ID), r.Status)
			} else if earlier.Status != schema.Lost && earlier.Status != schema.Interrupted {
				charged++
			}
		}
		if r.Attempt != len(before)+1 || r.Retry != charged && r.Status != schema.Cancelled {
			j.t.Fatalf("task %d has attempt %d, retry %d after the rows %s", r.ID, r.Attempt, r.Retry, j.story(r.ID))
		}
		if j.log[r.ID] = append(before, r); r.Final {
			j.final++
		}
	}
	j.Committed(rows)
	if c := j.Census(); c.Tasks+int(c.Shelved) != int(j.tasks)-j.final {
		j.t.Fatalf("%+v, when %d of %d tasks have ended", c, j.final, j.tasks)
	}
}

// story returns the statuses of a task's rows.
func (j *job) story(id uint64) string {
	var statuses []schema.Status
	for _, row := range j.log[id] {
		statuses = append(statuses, row.Status)
	}
	return fmt.Sprint(statuses)
}

func (j *job) wantStory(id uint64, want string) {
	j.t.Helper()
	if got := j.story(id); got != want {
		j.t.Fatalf("task %d has the rows %s, want %s", id, got, want)
	}
}
