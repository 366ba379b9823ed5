package graph

import (
	"fmt"
	"slices"
	"testing"

	"salvo/schema"
)

// loggedJob has the task with the id n at n-1.
type loggedJob struct {
	tasks []Task
	rows  map[uint32]schema.Status
}

func (j loggedJob) Status(id uint32) schema.Status { return j.rows[id] }

func (j loggedJob) Fill(tasks []Task) error {
	for i := range tasks {
		tasks[i] = j.tasks[tasks[i].ID-1]
	}
	return nil
}

func TestNoTaskStartsOnASkipThatIsNotLogged(t *testing.T) {
	for _, skipped := range []uint32{1, 2 * fewTasks} {
		job := loggedJob{[]Task{{ID: 1, Name: "root"}}, map[uint32]schema.Status{1: schema.Failure}}
		for i := range skipped {
			job.tasks = append(job.tasks, Task{ID: i + 2, Name: fmt.Sprint("child.", i), Parents: []schema.Parent{{Pattern: "root"}}})
		}
		report := Task{ID: skipped + 2, Parents: []schema.Parent{{Pattern: "child.*", AnyEnd: true}}}
		job.tasks = append(job.tasks, report)
		gate := NewGate(job)
		defer gate.Close()
		gate.Follow(Order{Input: schema.Order{}.Append(schema.Stretch{First: 1, Last: report.ID})}, true)
		judge := func(task Task, want schema.Status) {
			t.Helper()
			if verdict, _, err := gate.Judge(&task); verdict != want || err != nil {
				t.Fatalf("task %d gets %q, %v, want %q", task.ID, verdict, err, want)
			}
		}
		children := job.tasks[1 : skipped+1]
		for _, child := range children {
			judge(child, schema.Skipped)
		}
		judge(report, schema.Blocked)
		for _, child := range children {
			job.rows[child.ID] = schema.Skipped
			gate.Ended(child.ID)
		}
		if !slices.Contains(gate.Released(), report.ID) {
			t.Fatal("the rows do not release the task that waits for them")
		}
		judge(report, "")
	}
}
