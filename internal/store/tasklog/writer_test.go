package tasklog_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"salvo/internal/store/tasklog"
	"salvo/internal/store/tasklog/logtest"
	"salvo/schema"
)

func TestMain(m *testing.M) { logtest.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func edit(t testing.TB, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, change(data), 0o666))
}

func stream(t testing.TB, pack string, s tasklog.Section) string {
	t.Helper()
	p := tasklog.NewPack(pack)
	defer p.Close()
	var out bytes.Buffer
	must(t, p.Copy(&out, s))
	return out.String()
}

func TestRowsAndOutputComeBack(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		log := logtest.New(t)
		r := logtest.Row(1, schema.Success)
		r.Command, r.Name = logtest.Text().Draw(rt, "command"), logtest.Text().Draw(rt, "name")
		stdout, stderr := logtest.Text().Draw(rt, "stdout"), logtest.Text().Draw(rt, "stderr")
		want := []schema.Result{log.Put(logtest.Row(2, schema.Success), "first", ""), log.Put(r, stdout, stderr)}
		log.Append()
		if diff := cmp.Diff(want, log.Rows()); diff != "" {
			rt.Fatal(diff)
		}
		if stream(t, log.Pack, tasklog.Stdout(&want[1])) != stdout || stream(t, log.Pack, tasklog.Stderr(&want[1])) != stderr {
			rt.Fatal("the output differs")
		}
	})
}

func TestLargeOutputBesideSmall(t *testing.T) {
	log := logtest.New(t)
	large := strings.Repeat("L", 5000)
	places := make([]int64, 100)
	var wg sync.WaitGroup
	wg.Go(func() {
		for i := range places {
			places[i] = log.Reserve(int64(len(large)))
			if err := log.WriteAt([]byte(large), places[i]); err != nil {
				t.Error(err)
			}
		}
	})
	for id := range uint64(2000) {
		log.Put(logtest.Row(id+1, schema.Success), fmt.Sprintln(id+1), "")
	}
	wg.Wait()
	log.Append()
	for _, r := range log.Rows() {
		if got := stream(t, log.Pack, tasklog.Stdout(&r)); got != fmt.Sprintln(r.ID) {
			t.Fatalf("task %d has the output %q", r.ID, got)
		}
	}
	for _, at := range places {
		if stream(t, log.Pack, tasklog.Section{At: at, Size: int64(len(large))}) != large {
			t.Fatalf("the output at %d was overwritten", at)
		}
	}
}

func TestFailedCommitLeavesNoRowAndCanBeRetried(t *testing.T) {
	const limit = 4096
	for name, size := range map[string]int{"output.pack": limit, "task.log": 1} {
		t.Run(name, func(t *testing.T) {
			log := logtest.New(t)
			for id := range uint64(100) {
				log.Put(logtest.Row(id+1, schema.Success), strings.Repeat("x", size), "")
			}
			var old syscall.Rlimit
			must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
			must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: old.Max}))
			err := log.Commit()
			must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old))
			if !errors.Is(err, syscall.EFBIG) || !strings.Contains(err.Error(), name) {
				t.Fatalf("Commit gave %v", err)
			}
			if rows := log.Rows(); len(rows) > 0 || log.Mark().Rows > 0 {
				t.Fatalf("%d rows are left", len(rows))
			}
			log.Append()
			if len(log.Rows()) != 100 || !log.Mark().Intact(log.Path, log.Pack) {
				t.Fatalf("after a second try there are %d rows", len(log.Rows()))
			}
		})
	}
}

func TestScanFollowsALiveLog(t *testing.T) {
	log := logtest.New(t)
	long := logtest.Row(2, schema.Success)
	long.Command = strings.Repeat("\x01", 1<<20)
	log.Append(logtest.Row(1, schema.Success), long, logtest.Row(3, schema.Success))
	whole, err := os.ReadFile(log.Path)
	must(t, err)
	var ids []uint64
	var at int64
	for _, size := range []int{0, 20, len(tasklog.Header) + 5, 1 << 20, len(whole) - 1, len(whole), len(whole)} {
		must(t, os.WriteFile(log.Path, whole[:size], 0o666))
		at, err = tasklog.Scan(log.Path, at, func(r *schema.Result) error {
			ids = append(ids, r.ID)
			return nil
		})
		must(t, err)
	}
	if fmt.Sprint(ids, at) != fmt.Sprint([]int{1, 2, 3}, len(whole)) {
		t.Errorf("read %v up to %d of %d", ids, at, len(whole))
	}
}
