package dashboard

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/go-cmp/cmp"

	"salvo/internal/store/jobdir"
	"salvo/internal/store/tasklog/logtest"
	"salvo/internal/view/terminal"
	"salvo/schema"
)

func TestStatusFollowsTheJobDirectory(t *testing.T) {
	f := newFixture(t)
	s := f.serve(t, "")
	expect := func(when string, done, failed uint64) {
		t.Helper()
		if o := get[liveOverview](s, "/api/status"); o.Done != done || o.Failed != failed {
			t.Errorf("%s: %d done and %d failed, want %d and %d", when, o.Done, o.Failed, done, failed)
		}
	}
	expect("at first", 0, 0)
	f.Append(logtest.Row(1, schema.Success), logtest.Failure(2, "no\n"))
	expect("with two rows", 2, 1)
	if err := f.Dir.SaveSettings(jobdir.Settings{Replays: []jobdir.Replay{{IDs: roaring.BitmapOf(2)}}}); err != nil {
		t.Fatal(err)
	}
	expect("once a replay has reopened one", 1, 0)
	if _, err := f.Dir.MoveAside(); err != nil {
		t.Fatal(err)
	}
	expect("without a log", 0, 0)
	logtest.At(t, f.Path, f.Pack).Append(logtest.Failure(1, "no\n"))
	expect("with a fresh log", 1, 1)
}

func TestWorkersAndHostsFoldIntoNodes(t *testing.T) {
	worker := func(host string, state schema.WorkerState, cores, busy int) schema.Worker {
		return schema.Worker{Host: host, State: state, Capacity: schema.Resources{Cores: cores}, Busy: schema.Resources{Cores: busy}}
	}
	got := newNodes(&terminal.Status{
		State: schema.Running,
		Workers: []schema.Worker{
			worker("a", schema.WorkerActive, 4, 3), worker("a", schema.WorkerLost, 4, 0), worker("a", schema.WorkerActive, 2, 1),
			worker("b", schema.WorkerLost, 8, 0),
		},
		Hosts:   []terminal.Host{{Name: "a", Attempts: 9, Failed: 2}, {Name: "earlier", Attempts: 1}},
		Missing: []string{"c"},
	})
	want := []node{
		{Name: "a", State: schema.WorkerActive, Cores: 6, Busy: 4, Attempts: 9, Failed: 2},
		{Name: "b", State: schema.WorkerLost}, {Name: "c", State: missing}, {Name: "earlier", Attempts: 1},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTasksAreFilteredAndPaged(t *testing.T) {
	f := newFixture(t)
	for id := uint64(300); id > 0; id-- {
		r := logtest.Row(id, schema.Success)
		if id%100 == 0 {
			r = logtest.Failure(id, "Disk quota exceeded\n")
		} else if id == 7 {
			r.Status, r.Host = schema.Timeout, "n2"
		}
		f.Add(&r, nil)
	}
	f.Append()
	s := f.serve(t, "")
	cause := get[liveOverview](s, "/api/status").Groups[0].Key
	for _, c := range []struct {
		query string
		ids   []uint64
		more  bool
		total uint64
	}{
		{"limit=3", []uint64{1, 2, 3}, true, 300},
		{"limit=3&offset=298", []uint64{299, 300}, false, 300},
		{"offset=300", nil, false, 300},
		{"status=failed&limit=2", []uint64{7, 100}, true, 4},
		{"status=timeout", []uint64{7}, false, 1},
		{"host=n2", []uint64{7}, false, 1},
		{"status=timeout&status=failure&id=7,100&id=300", []uint64{7, 100, 300}, false, 3},
		{"host=n3,n2&host=n4", []uint64{7}, false, 1},
		{"cause=" + cause + "&offset=1", []uint64{200, 300}, false, 3},
		{"search=+QUOTA+&limit=2", []uint64{100, 200}, true, 0},
		{"search=quota&status=success", nil, false, 0},
	} {
		page := get[taskPage](s, "/api/tasks?"+c.query)
		var ids []uint64
		for _, task := range page.Tasks {
			ids = append(ids, task.ID)
		}
		if !slices.Equal(ids, c.ids) || page.More != c.more || page.Total != c.total {
			t.Errorf("%s: %v, more %t, total %d; want %+v", c.query, ids, page.More, page.Total, c)
		}
	}
	if n := len(get[taskPage](s, "/api/tasks?limit=1000").Tasks); n != maxPageSize {
		t.Errorf("a page has %d tasks", n)
	}
}

func TestBadQuestionsNameTheirFault(t *testing.T) {
	s := newFixture(t).serve(t, "")
	for path, want := range map[string]string{
		"/api/tasks?offset=-1":    "400 offset",
		"/api/tasks?status=bogus": "400 bogus",
		"/api/tasks?cause=00":     "404 no failure group",
		"/api/tasks/x":            "400 id",
		"/api/tasks/0":            "404 no such attempt",
		"/api/tasks/9/stdout":     "404 no such attempt",
		"/api/tasks/9/access":     "404 not found",
	} {
		code, words, _ := strings.Cut(want, " ")
		if got := s.send(s.request("GET", path, "")); fmt.Sprint(got.code) != code || !strings.Contains(got.body, words) {
			t.Errorf("%s: %d %s; want %s", path, got.code, got.body, want)
		}
	}
}

func TestOutputIsBoundedInThePageAndWholeInADownload(t *testing.T) {
	f := newFixture(t)
	long := "start" + strings.Repeat("日本", 100_000) + "\xff<b>end"
	first, second := logtest.Row(1, schema.Failure), logtest.Row(1, schema.Success)
	second.Attempt = 2
	f.Put(first, "", "went wrong\n")
	f.Put(second, long, "note")
	f.Append()
	s := f.serve(t, "")

	d := get[detail](s, "/api/tasks/1")
	out := d.Stdout
	if d.Attempt != 2 || len(d.Attempts) != 2 || d.Stderr.Head != "note" {
		t.Errorf("attempt %d of %v, stderr %+v", d.Attempt, d.Attempts, d.Stderr)
	}
	tail := strings.Replace(out.Tail, string(utf8.RuneError), "\xff", 1)
	if shown := len(out.Head) + len(tail); shown > int(detailRoom.output) || shown+int(out.Skipped) != len(long) ||
		!strings.HasPrefix(long, out.Head) || !strings.HasSuffix(long, tail) || out.Head == "" || tail == "" {
		t.Errorf("%d bytes shown and %d skipped are not the start and end of %d", shown, out.Skipped, len(long))
	}
	if d := get[detail](s, "/api/tasks/1?attempt=1"); d.Stderr.Head != "went wrong\n" || d.Message != "went wrong" {
		t.Errorf("the first attempt: %+v", d)
	}

	got := s.send(s.request("GET", "/api/tasks/1/stdout", ""))
	if got.code != http.StatusOK || got.body != long || !strings.HasPrefix(got.header.Get("Content-Disposition"), "attachment") {
		t.Errorf("download: %d, %d bytes, %v", got.code, len(got.body), got.header)
	}

	pack, err := os.ReadFile(f.Pack)
	if pack[len(pack)/2]++; errors.Join(err, os.WriteFile(f.Pack, pack, 0o666)) != nil { // in the part that is not shown
		t.Fatal("could not damage the pack")
	}
	if d := get[detail](s, "/api/tasks/1"); !strings.Contains(d.Stdout.Error, "damaged") || d.Stdout.Head != "" || d.Stderr.Head != "note" {
		t.Errorf("with the output damaged: %+v", d)
	}

	if err := os.Truncate(f.Pack, 100); err != nil {
		t.Fatal(err)
	}
	if d := get[detail](s, "/api/tasks/1"); !strings.Contains(d.Stdout.Error, "cut short") || d.Command == "" {
		t.Errorf("with the output lost: %+v", d)
	}
}
