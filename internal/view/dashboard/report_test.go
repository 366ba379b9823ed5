package dashboard

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func (f *fixture) report(t *testing.T) (Report, reportData) {
	t.Helper()
	f.Append()
	report, err := NewReport(t.Context(), f.Source)
	if err != nil {
		t.Fatal(err)
	}
	_, text, _ := strings.Cut(report.HTML, `id="data">`)
	text, _, _ = strings.Cut(text, "<")
	var data reportData
	if err := json.Unmarshal([]byte(text), &data); err != nil {
		t.Fatal(err)
	}
	return report, data
}

func TestAReportOfNothingHasEmptyLists(t *testing.T) {
	_, data := newFixture(t).report(t)
	if data.Tasks == nil || data.Nodes == nil || data.Groups == nil || data.State != schema.Stopped {
		t.Errorf("%+v", data)
	}
}

func TestAReportListsRareCausesBesideCommonOnes(t *testing.T) {
	f := newFixture(t)
	for id := uint64(1); id <= 2000; id++ {
		f.Put(logtest.Row(id, schema.Failure), "", "common\n")
	}
	f.Put(logtest.Row(2001, schema.Success), "", "")
	f.Put(logtest.Row(2002, schema.Failure), "so far so good", "rare\n")
	report, data := f.report(t)
	if report.Failed != 2001 || report.Listed != reportTasks || len(data.Tasks) != reportTasks {
		t.Fatalf("%d of %d listed, %d in the file", report.Listed, report.Failed, len(data.Tasks))
	}
	if last := data.Tasks[reportTasks-1]; last.ID != 2002 || last.Stdout.Head != "so far so good" || last.Cause != data.Groups[1].Key {
		t.Errorf("the last task is %+v", last)
	}
	if !slices.IsSortedFunc(data.Tasks, func(a, b failedTask) int { return cmp.Compare(a.ID, b.ID) }) {
		t.Error("the tasks are not in id order")
	}
}

func TestTextCannotLeaveTheDataOfAReport(t *testing.T) {
	const text = `</script><!--<script>{{script}} {{data}} $1 & "'`
	f := newFixture(t)
	f.Name = text
	r := logtest.Row(1, schema.Failure)
	r.Command, r.Name = text, text
	f.Put(r, text, text)
	report, data := f.report(t)
	if got := data.Tasks[0]; got.Command != text || got.Stderr.Head != text || data.Dir != text {
		t.Errorf("%+v", got)
	}
	if n := strings.Count(report.HTML, "<script"); n != 2 {
		t.Errorf("%d scripts", n)
	}
}

func TestAReportIsUnder2MBWhateverTheTasksHold(t *testing.T) {
	f := newFixture(t)
	text := strings.Repeat("<\x01", 1500) // each byte takes six in JSON
	for id := uint64(1); id <= 4200; id++ {
		r := logtest.Row(id, schema.Success)
		if r.Host = fmt.Sprint(id, text[:60]); id > 600 {
			f.Put(r, "", "")
			continue
		}
		r.Status, r.Exit, r.Command, r.Name, r.Labels = schema.Failure, int(id%200), text, text, []string{text}
		f.Put(r, text, text)
	}
	report, data := f.report(t)
	if len(report.HTML) >= 2_000_000 || len(data.Tasks) == 0 || len(data.Groups) == 0 || data.MoreNodes == 0 {
		t.Errorf("%d bytes with %d tasks, %d groups and %d nodes left out", len(report.HTML), len(data.Tasks), len(data.Groups), data.MoreNodes)
	}
}
