package producer_test

import (
	"slices"
	"testing"

	"salvo/internal/store/jobdir"
	"salvo/producer"
)

func TestATaskThatRunsAgainGetsItsChildrensIDs(t *testing.T) {
	dir, err := jobdir.Create(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("SALVO_JOB_DIR", dir.Path)
	t.Setenv("SALVO_TASK_ID", "1")
	attempt := func(number string, tasks []string, want ...uint64) {
		t.Setenv("SALVO_ATTEMPT", number)
		job, err := producer.Open(t.Context(), dir.Path)
		if err != nil {
			t.Fatal(err)
		}
		defer job.Close()
		if ids, err := job.Add(t.Context(), tasks...); err != nil || !slices.Equal(ids, want) {
			t.Fatalf("attempt %s got the ids %v (%v), want %v", number, ids, err, want)
		}
	}
	attempt("1", []string{"echo a", "echo b"}, 1, 2)
	attempt("2", []string{"echo c", "echo b", "echo a"}, 3, 2, 1)
}
