package tasklog_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"salvo/internal/store/tasklog"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func filledLog(t *testing.T, rows uint64) *logtest.Log {
	log := logtest.New(t)
	for id := range rows {
		log.Put(logtest.Row(id+101, schema.Success), "ten bytes\n", "")
	}
	log.Append()
	return log
}

// repair recovers a log, and checks that the result is sound and takes a new row.
func repair(t testing.TB, log *logtest.Log) (kept []schema.Result, damage tasklog.Damage) {
	t.Helper()
	before := read(t, log.Path)
	w, damage, err := tasklog.Recover(nil, log.Path, log.Pack, tasklog.Mark{}, func(r *schema.Result) { kept = append(kept, *r) })
	must(t, err)
	defer w.Close()
	if damage.RemovedTo != "" {
		wantAllKept(t, before, append(read(t, log.Path), read(t, damage.RemovedTo)...))
		must(t, os.Remove(damage.RemovedTo))
	} else if damage.Torn || damage.Lines+damage.NoOutput > 0 {
		t.Fatalf("nothing was kept of %+v", damage)
	}
	added := logtest.Row(1, schema.Success)
	w.Add(&added, nil)
	must(t, w.Commit())
	if diff := cmp.Diff(append(slices.Clone(kept), added), log.Rows()); diff != "" {
		t.Fatal(diff)
	}
	again, left, err := tasklog.Recover(nil, log.Path, log.Pack, tasklog.Mark{}, func(*schema.Result) {})
	must(t, err)
	defer again.Close()
	files, _ := os.ReadDir(filepath.Dir(log.Path))
	if left.Found() || !w.Mark().Intact(log.Path, log.Pack) || !w.Mark().Plausible(log.Path) ||
		damage.Kept != uint64(len(kept)) || w.Mark().Rows != damage.Kept+1 || len(files) != 2 {
		t.Fatalf("after %+v there is %+v, the mark %+v and the files %v", damage, left, w.Mark(), files)
	}
	return kept, damage
}

// wantAllKept demands that each line is still somewhere, perhaps with more cells.
func wantAllKept(t testing.TB, before, after []byte) {
	t.Helper()
	for line := range bytes.Lines(before) {
		if !bytes.Contains(after, bytes.TrimSuffix(line, []byte("\n"))) {
			t.Fatalf("%.200q is gone", line)
		}
	}
}

func TestRecoverKeepsEveryUntouchedRowAndNoOther(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		log := filledLog(t, 40)
		rows := log.Rows()
		var want []schema.Result
		edit(t, log.Path, func(data []byte) []byte {
			damaged := slices.Clone(data)
			for range rapid.IntRange(0, 3).Draw(rt, "blocks") {
				from := rapid.IntRange(0, len(data)-1).Draw(rt, "from")
				fill := rapid.SampledFrom([]string{"\x00", "\xff\n\x01\x80", "\x00\t\t7\x02"}).Draw(rt, "fill")
				copy(damaged[from:], bytes.Repeat([]byte(fill), rapid.IntRange(1, 300).Draw(rt, "size")))
			}
			damaged = damaged[:len(data)-rapid.IntRange(0, len(data)).Draw(rt, "cut")]
			at := len(tasklog.Header)
			for i, line := range slices.Collect(bytes.Lines(data))[1:] {
				// Only the newline before a row shows that its id is whole.
				if end := at + len(line); end <= len(damaged) && bytes.Equal(damaged[at-1:end], data[at-1:end]) {
					want = append(want, rows[i])
				}
				at += len(line)
			}
			return damaged
		})
		kept, _ := repair(t, log)
		if diff := cmp.Diff(want, kept, cmpopts.EquateEmpty()); diff != "" {
			rt.Fatal(diff)
		}
	})
}

func TestDamageSaysWhatWasDropped(t *testing.T) {
	const start, end = "repaired the task log: ", "; tasks left without a final row run again"
	for _, test := range []struct {
		log, pack func([]byte) []byte
		want      string
	}{
		{log: func(b []byte) []byte { return b[:len(b)-1] }, want: "kept 9 whole rows, cut off an unfinished last row"},
		{log: func(b []byte) []byte { return append(b, make([]byte, 4096)...) }, want: "kept 10 whole rows, cut off an unfinished last row"},
		{log: func(b []byte) []byte { return bytes.Replace(b, []byte("\n103\t"), []byte("\nnot a row\n103\t"), 1) },
			want: "kept 10 whole rows, dropped 1 damaged line of 10 bytes"},
		{log: func(b []byte) []byte { return b[len(tasklog.Header):] }, want: "kept 10 whole rows, restored the header"},
		{log: func(b []byte) []byte { // longer than any row may be
			return bytes.Replace(b, []byte("\n103\t"), append(make([]byte, 40<<20), "\n103\t"...), 1)
		}, want: "kept 9 whole rows, dropped 1 damaged line of 41,943,172 bytes"},
		{pack: func(b []byte) []byte { return b[:75] }, want: "kept 7 whole rows, dropped 3 rows whose output is missing"},
	} {
		log := filledLog(t, 10)
		if test.log != nil {
			edit(t, log.Path, test.log)
		} else {
			edit(t, log.Pack, test.pack)
		}
		if _, damage := repair(t, log); strings.TrimSuffix(damage.String(), "; what was taken out is in "+log.Path+".removed") != start+test.want+end {
			t.Errorf("got %q, want %q", damage, test.want)
		}
	}
	if _, damage := repair(t, filledLog(t, 3)); damage.String() != "" {
		t.Errorf("a sound log gave %q", damage)
	}
}

func TestRecoverWithoutAPackKeepsSilentTasks(t *testing.T) {
	log := filledLog(t, 3)
	log.Append(logtest.Row(7, schema.Success))
	must(t, os.Remove(log.Pack))
	if kept, _ := repair(t, log); len(kept) != 1 || kept[0].ID != 7 {
		t.Errorf("kept %+v", kept)
	}
}
