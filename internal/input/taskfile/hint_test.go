package taskfile

import (
	"strings"
	"testing"

	"salvo/schema"
)

func warningsOf(text string) (reasons []string) {
	reader, batch := NewReader(strings.NewReader(text)), make([]schema.Line, 100)
	for err := error(nil); err == nil; {
		_, err = reader.Read(batch)
	}
	for _, notice := range reader.Warnings() {
		reasons = append(reasons, notice.Error())
	}
	return reasons
}

func TestAnAssignmentThatLooksLikeAnOptionStaysOneAndIsPointedOut(t *testing.T) {
	for assignment, option := range map[string]string{
		"after=a": "depends-on=", "depends=a": "depends-on=", "depends_on=a": "depends-on=", "dependson=a": "depends-on=", "afterany=a": "depends-on-end=",
		"priority=5": "start-priority=", "nodes=2": "mpi-ranks=", "ranks=2": "mpi-ranks=", "mpi_ranks=2": "mpi-ranks=",
		"max_memory=8G": "max-memory=", "needs_db=1": "needs.NAME=", "sweep=a.csv": "sweep-table=",
	} {
		line := "name=b " + assignment + " ./x"
		if task, err := Parse(line, schema.Task{}); err != nil || task.Command != assignment+" ./x" {
			t.Errorf("%q runs %q (%v)", line, task.Command, err)
		}
		got := warningsOf(strings.Repeat("name=a ./x\n", 500) + strings.Repeat(line+"\n", 3))
		if len(got) != 1 || !strings.HasPrefix(got[0], "line 501: ") || !strings.Contains(got[0], "write "+option) {
			t.Errorf("%q gives the warnings %q", line, got)
		}
		if _, err := Parse(assignment+" cmd=./x", schema.Task{}); err == nil || !strings.Contains(err.Error(), option) {
			t.Errorf("%s before cmd= gives %v", assignment, err)
		}
	}
}

func TestOtherHints(t *testing.T) {
	for line, want := range map[string]string{
		"table=a.csv ./x {sample}": "sweep-table=", "array=1-9 ./x {}": "sweep-array=", "./x {} ::: a b": "sweep-values=", "name=a need.db=1 ./x": "needs.NAME=",
		"table=users ./dump": "", "NODES=2 ./x": "", "nodes=2; mpirun -n $nodes x": "", "cmd=priority=5 ./x": "", "./x after=a": "",
		"parallel echo {} ::: a b": "", "seed=1 ./x": "",
	} {
		if got := strings.Join(warningsOf(line), "\n"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q gives the warning %q, want one with %q", line, got, want)
		}
	}
}

func TestAnUnknownKeyWithAHyphenIsInvalid(t *testing.T) {
	for line, want := range map[string]string{
		"depend-on=a ./x": `"depends-on"`, "after-ok=a ./x": "write depends-on=", "start-priorty=high ./x": `"start-priority"`, "for-each=in/a.csv ./x": "sweep-table=",
		"no-such=1 ./x": "there are name,", "sweep-array=1-3 ./x {}": "many tasks", "run-lr=0.1/start.sh": "",
	} {
		if _, err := Parse(line, schema.Task{}); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want an error with %q", line, err, want)
		}
	}
}
