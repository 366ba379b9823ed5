package tasklog_test

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"salvo/internal/store/tasklog"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

// editCells changes each line of a log, the header too.
func editCells(t testing.TB, path string, change func(cells []string) []string) {
	t.Helper()
	edit(t, path, func(data []byte) (changed []byte) {
		for line := range strings.Lines(string(data)) {
			changed = append(changed, strings.Join(change(strings.Split(strings.TrimSuffix(line, "\n"), "\t")), "\t")+"\n"...)
		}
		return changed
	})
}

func format1(cells []string) []string { return cells[:26] }

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func TestALogWithoutAColumnKeepsItsRowsOrIsRefusedUntouched(t *testing.T) {
	type row = *schema.Result
	withoutColumn := map[string]func(row){
		"line": func(r row) { r.Line = 0 }, "name": func(r row) { r.Name = "" }, "exit": func(r row) { r.Exit = schema.NoExit },
		"signal": func(r row) { r.Signal = "" }, "host": func(r row) { r.Host = "" }, "start": func(r row) { r.Start = time.Time{} },
		"seconds": func(r row) { r.Elapsed = 0 }, "user_cpu": func(r row) { r.UserCPU = 0 }, "system_cpu": func(r row) { r.SystemCPU = 0 },
		"max_rss": func(r row) { r.MaxRSS = 0 }, "cores": func(r row) { r.Cores = 1 }, "labels": func(r row) { r.Labels = nil },
		"reason": func(r row) { r.Reason = "" }, "command": func(r row) { r.Command = "" }, "output": func(r row) { r.Output = "" },
		"retry": func(r row) { r.Retry = 0 }, "memory": func(r row) { r.Memory = 0 }, "dropped_bytes": func(r row) { r.DroppedBytes = 0 },
		"stdout_crc32": func(r row) { r.StdoutSum = 0 }, "stderr_crc32": func(r row) { r.StderrSum = 0 }, "gpus": func(r row) { r.GPUs = "" },
		"next_memory": func(r row) { r.NextMemory = 0 }, "mpi_ranks": func(r row) { r.Ranks = "" }, "error_line": func(r row) { r.ErrorLine = "" },
	}
	for i, name := range tasklog.Columns() {
		t.Run(name, func(t *testing.T) {
			log, r := logtest.New(t), logtest.Row(5, schema.Failure)
			r.Name, r.Signal, r.Reason, r.Labels, r.GPUs, r.Ranks, r.ErrorLine = "n", "SIGX", "why", []string{"l"}, "2", "a:2", "err"
			r.SystemCPU, r.MaxRSS, r.Cores, r.Retry, r.Memory, r.DroppedBytes, r.NextMemory = time.Second, 2, 3, 4, 5, 6, 7
			r = log.Put(r, "out", "err")
			log.Append()
			editCells(t, log.Path, func(cells []string) []string { return slices.Delete(cells, i, i+1) })
			if withoutColumn[name] == nil {
				wantRefusal(t, log, "has no column named "+name+",")
				return
			}
			withoutColumn[name](&r)
			before := log.Rows()
			kept, damage := repair(t, log)
			if diff := cmp.Diff([]schema.Result{r, r}, append(before, kept...)); diff != "" || damage.Found() {
				t.Errorf("%v\n%s", damage, diff)
			}
		})
	}
}

func wantRefusal(t *testing.T, log *logtest.Log, want string) {
	t.Helper()
	before := read(t, log.Path)
	_, readErr := tasklog.Scan(log.Path, 0, nil)
	_, writeErr := tasklog.OpenWriter(log.Path, log.Pack)
	for _, err := range []error{readErr, writeErr} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	if !bytes.Equal(before, read(t, log.Path)) {
		t.Error("the log was changed")
	}
}

func TestAHeaderThatFitsNoRowIsRefused(t *testing.T) {
	log := filledLog(t, 3)
	edit(t, log.Path, func(data []byte) []byte { return bytes.Replace(data, []byte("\tmax_rss"), nil, 1) })
	wantRefusal(t, log, "has 31 names in its header, but 32 cells in its rows")
}

func TestRowsAndUnknownColumnsSurviveAnyArrangement(t *testing.T) {
	for name, test := range map[string]struct {
		change func(cells []string) []string
		notes  int // cells that must still say "Note"
	}{
		"a column on the right": {func(c []string) []string { return append(c, "Note") }, 4},
		"a column on the left":  {func(c []string) []string { return slices.Insert(c, 0, "Note") }, 4},
		"reversed":              {func(c []string) []string { slices.Reverse(c); return c }, 0},
		"CRLF":                  {func(c []string) []string { c[len(c)-1] += "\r"; return c }, 0},
		"trimmed line ends":     {func(c []string) []string { return []string{strings.TrimRight(strings.Join(c, "\t"), "\t")} }, 0},
		"a byte-order mark":     {func(c []string) []string { c[0] = strings.Replace(c[0], "id", "\ufeffid", 1); return c }, 0},
	} {
		log := filledLog(t, 3)
		want := log.Rows()
		editCells(t, log.Path, test.change)
		before := log.Rows()
		kept, damage := repair(t, log)
		diff, notes := cmp.Diff(slices.Concat(want, want), append(before, kept...)), bytes.Count(read(t, log.Path), []byte("Note"))
		if diff != "" || damage.Found() || notes != test.notes {
			t.Errorf("%s: %d notes; %v\n%s", name, notes, damage, diff)
		}
	}
}

func TestWideningReadsOnlyTheRowsAfterATrustedMark(t *testing.T) {
	log := filledLog(t, 5000) // more than one buffer
	editCells(t, log.Path, format1)
	mark, err := tasklog.End(log.Path)
	must(t, err)
	mark.Rows = 5000
	edit(t, log.Path, func(data []byte) []byte { return append(data, bytes.SplitAfter(data, []byte("\n"))[1]...) })
	must(t, os.WriteFile(log.Path+".new", []byte("what a crash left of the last try"), 0o666))
	want, seen := log.Rows(), 0
	w, damage, err := tasklog.Recover(nil, log.Path, log.Pack, mark, func(*schema.Result) { seen++ })
	must(t, err)
	defer w.Close()
	if seen != 1 || damage.Found() || w.Mark().Rows != 5001 || !w.Mark().Intact(log.Path, log.Pack) || !cmp.Equal(want, log.Rows()) {
		t.Errorf("saw %d rows, and left %+v and %+v", seen, damage, w.Mark())
	}
	editCells(t, log.Path, func(cells []string) []string {
		if len(cells) != len(tasklog.Columns()) {
			t.Fatalf("a line has %d cells", len(cells))
		}
		return cells
	})
}

func TestARowOfFormat1SurvivesItsHeader(t *testing.T) {
	log := filledLog(t, 3)
	editCells(t, log.Path, format1)
	edit(t, log.Path, func(data []byte) []byte { clear(data[:20]); return data })
	if kept, damage := repair(t, log); len(kept) != 3 || !damage.Header {
		t.Errorf("kept %d rows; %v", len(kept), damage)
	}
}

func TestAFollowerLearnsThatTheLogWasRewritten(t *testing.T) {
	log := filledLog(t, 3)
	editCells(t, log.Path, format1)
	var ids []uint64
	note := func(r *schema.Result) error {
		ids = append(ids, r.ID)
		return nil
	}
	mark, err := tasklog.End(log.Path)
	must(t, err)
	widened := logtest.At(t, log.Path, log.Pack)
	if _, err := tasklog.ScanAfter(log.Path, mark, note); !errors.Is(err, tasklog.ErrRewritten) {
		t.Fatalf("got %v and the rows %v", err, ids)
	}
	mark = tasklog.Mark{}
	for id := range uint64(2) {
		widened.Append(logtest.Row(id+1, schema.Success))
		mark, err = tasklog.ScanAfter(log.Path, mark, note)
		must(t, err)
	}
	if !slices.Equal(ids, []uint64{101, 102, 103, 1, 2}) {
		t.Errorf("read %v", ids)
	}
}
