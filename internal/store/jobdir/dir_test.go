package jobdir

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/go-cmp/cmp"

	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestMain(m *testing.M) { logtest.Main(m) }

// tester is a *testing.T or a *rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantError(t tester, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func newDir(t *testing.T) *Dir {
	t.Helper()
	d, err := Create(filepath.Join(t.TempDir(), "tasks.txt"+Suffix))
	must(t, err)
	return d
}

func names(t *testing.T, folder string) (found []string) {
	t.Helper()
	entries, err := os.ReadDir(folder)
	must(t, err)
	for _, entry := range entries {
		found = append(found, entry.Name())
	}
	return found
}

func TestOpenTakesTheDirectoryOrTheFileBesideIt(t *testing.T) {
	made := newDir(t)
	t.Chdir(filepath.Dir(made.Path))
	must(t, errors.Join(os.WriteFile("tasks.txt", nil, 0o600), os.Mkdir("plain", 0o700)))
	for typed, want := range map[string]string{"tasks.txt": "tasks.txt.salvo", "tasks.txt.salvo/": "tasks.txt.salvo/", made.Path: made.Path} {
		d, err := Open(typed)
		if must(t, err); d.Path != made.Path || d.AsTyped(typed) != want {
			t.Errorf("%s: opened %s, as %s", typed, d.Path, d.AsTyped(typed))
		}
	}
	for _, typed := range []string{"plain", "missing", "tasks.txt/below"} {
		if _, err := Open(typed); !errors.Is(err, ErrNoJob) {
			t.Errorf("%s: got %v", typed, err)
		}
	}
}

func TestAnUnknownFormatIsRefusedAndLeftAlone(t *testing.T) {
	d := newDir(t)
	if text, _ := os.ReadFile(d.file(formatFile)); string(text) != "salvo job format 2\n" {
		t.Errorf("a new directory has the format %q", text)
	}
	for text, want := range map[string]string{
		"salvo job format 3\n": "use a newer salvo", "salvo job format 0\n": "names no format", "": "names no format", "A4\n": "names no format",
	} {
		must(t, os.WriteFile(d.file(formatFile), []byte(text), 0o600))
		_, err := Open(d.Path)
		wantError(t, err, want)
		_, err = Create(d.Path)
		wantError(t, err, want)
		if after, _ := os.ReadFile(d.file(formatFile)); string(after) != text {
			t.Errorf("%q became %q", text, after)
		}
	}
}

func TestCreateReplacesNoFileOfTheUser(t *testing.T) {
	for _, name := range append([]string{ownerFile}, contents...) {
		folder := t.TempDir()
		must(t, os.WriteFile(filepath.Join(folder, name), nil, 0o600))
		_, err := Create(folder)
		if wantError(t, err, name); len(names(t, folder)) != 1 {
			t.Errorf("a refused folder now holds %q", names(t, folder))
		}
	}
}

func TestMoveAsideKeepsEveryOldJobAndLeavesOtherFiles(t *testing.T) {
	d := newDir(t)
	if aside, err := d.MoveAside(); aside != "" || err != nil {
		t.Errorf("a job that never started went to %q, %v", aside, err)
	}
	must(t, os.WriteFile(d.file("notes"), nil, 0o600))
	var asides []string
	for _, round := range []string{"first", "second", "third"} { // most likely within one second
		for _, name := range contents {
			must(t, os.WriteFile(d.file(name), []byte(round), 0o600))
		}
		path, err := d.MoveAside()
		must(t, err)
		aside, err := Open(path)
		must(t, err)
		for _, name := range contents {
			if text, err := os.ReadFile(aside.file(name)); string(text) != round {
				t.Errorf("%s of the %s job holds %q, %v", name, round, text, err)
			}
		}
		if left := names(t, d.Path); !slices.Equal(left, []string{formatFile, "notes"}) || slices.Contains(asides, path) {
			t.Errorf("the %s job went to %s, and left %q", round, path, left)
		}
		asides = append(asides, path)
	}
}

func TestSettingsKeepEveryByte(t *testing.T) {
	d := newDir(t)
	if got, err := d.Settings(); err != nil || !reflect.ValueOf(got).IsZero() || d.Started() {
		t.Errorf("before the first start: %+v, %v", got, err)
	}
	filter := schema.Filter{IDs: []schema.Range{{First: 2, Last: 9}}, Failed: true, Names: schema.Globs{"a*"}}
	want := Settings{
		UID: "u", Folder: "/caf\xe9", Dir: "/d", Input: []byte("\xa3a\nb"), Flags: map[string][]string{"env": {"A=\xff", "B="}},
		Store: "/s", Unread: true, Cancelled: roaring.BitmapOf(4), CancelledUnread: roaring.BitmapOf(5), Removed: roaring.BitmapOf(3, MaxTasks),
		Replays: []Replay{{filter, true, roaring.BitmapOf(2, 6), roaring.BitmapOf(6), Limits{2, 1 << 40, time.Hour, new(schema.High)}}}, Cancels: []Cancel{{filter, 1<<64 - 1, 5, 1}},
	}
	must(t, d.SaveSettings(want))
	got, err := d.Settings()
	must(t, err)
	if diff := cmp.Diff(want, got, cmp.Comparer(func(a, b *roaring.Bitmap) bool { return a.Equals(b) })); diff != "" || !d.Started() {
		t.Errorf("-saved +read:\n%s", diff)
	}
	data, err := os.ReadFile(d.file(settingsFile))
	must(t, err)
	for size := range data {
		must(t, os.WriteFile(d.file(settingsFile), data[:size], 0o600))
		_, err := d.Settings()
		wantError(t, err, "is damaged")
	}
}

func TestAJobWithoutItsCoordinatorReadsAsKilled(t *testing.T) {
	d := newDir(t)
	check := func(state schema.State, reason string) schema.Run {
		t.Helper()
		run, err := d.Run()
		if must(t, err); run.State != state || run.Reason != reason {
			t.Fatalf("the job is %s (%s), want %s (%s)", run.State, run.Reason, state, reason)
		}
		return run
	}
	check(schema.Stopped, "not started")
	lock, err := d.Lock(t.Context(), "17")
	must(t, err)
	workers := []schema.Worker{{State: schema.WorkerActive, Running: 4}, {State: schema.WorkerLeft}}
	must(t, d.SaveRun(schema.Run{State: schema.Running, Rate: 9, Workers: workers}))
	check(schema.Running, "")
	lock.Release()
	run := check(schema.Stopped, "killed")
	if diff := cmp.Diff([]schema.Worker{{State: schema.WorkerLost}, {State: schema.WorkerLeft}}, run.Workers); diff != "" || run.Rate != 0 {
		t.Errorf("rate %v, workers -want +got:\n%s", run.Rate, diff)
	}
	must(t, d.SaveRun(schema.Run{State: schema.Finished}))
	check(schema.Finished, "")
}
