package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"salvo/internal/input/check"
)

func TestCheckDrawsStages(t *testing.T) {
	exit, stdout, stderr := runCheck(t, map[string]string{"f": `name=index run
sweep-array=1-300 name=align.{} depends-on=index run
sweep-array=1-300 name=qc_{} depends-on-end=align.{} run
sweep-array=1-300 name=call.{} depends-on=align.{},index run
name=merge depends-on='call.*' depends-on-end='qc*' run
#SALVO barrier check
run
name=plot depends-on='*.7' run
`}, "f")
	_, got, _ := strings.Cut(stdout, "stages:\n")
	want := strings.ReplaceAll(`  index              1 task
  '- align        300 tasks  after index
     |- qc        300 tasks  after the end of align
     '- call      300 tasks  after index, align
        '- merge     1 task  after call; after the end of qc
  ---- barrier check ----
  (no name)          1 task
  plot               1 task  after align, call
`, "'", "`")
	if diff := cmp.Diff(want, got); exit != exitSuccess || stderr != "" || diff != "" {
		t.Errorf("exit %d, stderr %q\n%s", exit, stderr, diff)
	}
}

func TestCheckResolvesParents(t *testing.T) {
	exit, stdout, stderr := runCheck(t, map[string]string{"f": `name=call.1 cores=0 run
name=a depends-on=call.1,last run
name=b depends-on-end='cal.*' run
cores=x run
name=c depends-on=c run
name=merge depends-on='call.*' run
name=call.2 run
name=last run
`}, "f")
	got, _, _ := strings.Cut(stdout, "f: 8 tasks, 5 invalid")
	want := `f:1: cores: "0" is not a whole number from 1 to 65536
f:2: depends-on: "last" names a task of line 8, but a task can depend only on those before it; change their order
f:3: depends-on-end: no earlier task has a name that matches "cal.*" (did you mean "call.*"?)
f:4: cores: "x" is not a whole number from 1 to 65536
f:5: depends-on: "c" names only this task, or a later one of its sweep; a task can depend only on those before it
`
	warning := "salvo: f:6: \"call.*\" also matches a task of line 7, which comes later and is not waited for\n"
	if diff := cmp.Diff(want, got) + cmp.Diff(warning, stderr); exit != exitFailed || diff != "" {
		t.Errorf("exit %d\n%s", exit, diff)
	}
}

func TestCheckBoundsStages(t *testing.T) {
	var file strings.Builder
	file.WriteString("name=s0.x run\n")
	for i := 1; i < 3000; i++ {
		fmt.Fprintf(&file, "name=s%d.x depends-on=s%d.x run\n", i, i-1)
	}
	files := map[string]string{"f": file.String()}
	exit, stdout, _ := runCheck(t, files, "f")
	if exit != exitSuccess || len(stdout) > 80*(shownStages+5) || !strings.HasSuffix(stdout, "  and 2,960 tasks in later stages\n") {
		t.Errorf("exit %d\n%s", exit, stdout)
	}
	var report check.Report
	_, stdout, _ = runCheck(t, files, "f", "--json")
	if err := json.Unmarshal([]byte(stdout), &report); err != nil || len(report.Stages) != check.MaxStages || report.OtherStages != 2000 {
		t.Fatalf("%d stages, and %d tasks in others (%v)", len(report.Stages), report.OtherStages, err)
	}
	if got := report.Stages[7].DependsOn; !cmp.Equal(got, []int{6}) {
		t.Errorf("stage 7 depends on %v", got)
	}
}

func TestCheckGoesOnBelowAHugeSweep(t *testing.T) {
	exit, stdout, _ := runCheck(t, map[string]string{"f": "sweep-array=1-1000000000 run {}\ncores=0 run\n"}, "f")
	if exit != exitFailed || !strings.Contains(stdout, "f: 1,000,000,001 tasks; in the 1,000,001 tasks examined, 1 invalid") {
		t.Errorf("exit %d\n%s", exit, stdout)
	}
}
