package tally

import (
	"bytes"
	"os"
	"testing"

	"salvo/internal/store/tasklog"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestSnapshotIsTrustedOnlyWhileItHolds(t *testing.T) {
	zero := func(at int) func([]byte) []byte {
		return func(b []byte) []byte { b[(len(b)+at)%len(b)] = 0; return b }
	}
	half := func(b []byte) []byte { return b[:len(b)/2] }
	for name, test := range map[string]struct {
		file            func(Files) string
		change          func([]byte) []byte
		loaded, resumed uint64
	}{
		"nothing":         {func(f Files) string { return f.Log }, bytes.Clone, 101, 101},
		"an early row":    {func(f Files) string { return f.Log }, zero(400), 101, 100},
		"a late row":      {func(f Files) string { return f.Log }, zero(-150), 100, 100},
		"the later row":   {func(f Files) string { return f.Log }, zero(-5), 100, 100},
		"an empty log":    {func(f Files) string { return f.Log }, func([]byte) []byte { return nil }, 0, 0},
		"half the pack":   {func(f Files) string { return f.Pack }, half, 101, 51},
		"half a snapshot": {func(f Files) string { return f.Summary }, half, 101, 101},
		"a wrong byte":    {func(f Files) string { return f.Summary }, zero(20), 101, 101},
	} {
		t.Run(name, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			log, tally := logtest.New(t), New(Scope{})
			files := filesOf(log)
			for id := range uint64(100) {
				r := log.Put(logtest.Row(id+1, schema.Success), "out", "")
				tally.Add(&r)
			}
			if save(tally, files.Summary, log.Mark()) == nil {
				t.Fatal("saved rows that are not committed")
			}
			log.Append()
			must(save(tally, files.Summary, log.Mark()))
			log.Append(logtest.Row(101, schema.Success))
			data, err := os.ReadFile(test.file(files))
			must(err)
			must(os.WriteFile(test.file(files), test.change(data), 0o666))

			loaded, err := Load(files, Scope{})
			must(err)
			resumed, w, damage, err := Recover(files, Scope{})
			must(err)
			defer w.Close()
			after, err := Load(files, Scope{})
			must(err)
			if loaded.Counts().Done != test.loaded || resumed.Counts().Done != test.resumed ||
				after.Counts().Done != test.resumed || damage.Kept != test.resumed {
				t.Errorf("loaded %v, resumed %v, then loaded %v; %+v", loaded.Counts(), resumed.Counts(), after.Counts(), damage)
			}
			must(save(resumed, files.Summary, w.Mark()))
		})
	}
}

func save(t *Tally, path string, mark tasklog.Mark) error {
	snapshot, err := t.Snapshot(mark)
	if err != nil {
		return err
	}
	return snapshot.Save(nil, path)
}
