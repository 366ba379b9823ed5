package client

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"salvo/internal/store/tasklog/logtest"

	"github.com/google/renameio/v2"

	"salvo/broker"
	"salvo/internal/store/jobdir"
	"salvo/schema"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stoppedJob returns a job that has been started once, in its parent folder.
func stoppedJob(t *testing.T) *jobdir.Dir {
	t.Parallel()
	folder := t.TempDir()
	dir, err := jobdir.Create(filepath.Join(folder, "job"))
	must(t, err)
	journal, err := dir.WriteJournal()
	must(t, err)
	must(t, journal.Close())
	logtest.At(t, dir.Files().Log, dir.Files().Pack).Append()
	must(t, dir.SaveSettings(jobdir.Settings{UID: "uid", Folder: folder, Dir: dir.Path, Flags: map[string][]string{"open": {"true"}}}))
	must(t, dir.SaveRun(schema.Run{State: schema.Stopped, Started: time.Now(), Updated: time.Now()}))
	return dir
}

// coordinate stands in for a coordinator: it holds the job's lock, and has a real
// broker answer the calls that serve registers. stop ends it, as does the test's end.
func coordinate(t *testing.T, dir *jobdir.Dir, serve func(*broker.Broker) error) (stop func()) {
	t.Helper()
	lock, err := dir.Lock(t.Context(), "stand-in")
	must(t, err)
	b, err := broker.Open(t.Context(), broker.Config{Job: "uid", Holder: lock.Holder(), Timeout: time.Minute, Log: slog.New(slog.DiscardHandler), Store: t.TempDir()})
	must(t, err)
	stop = sync.OnceFunc(func() {
		_ = os.Remove(dir.AccessPath())
		b.Close()
		lock.Release()
	})
	t.Cleanup(stop)
	must(t, serve(b))
	must(t, renameio.WriteFile(dir.AccessPath(), b.Access().Text(), 0o600))
	return stop
}

func linesOf(texts ...string) (lines []schema.Line) {
	for i, text := range texts {
		lines = append(lines, schema.Line{Number: int64(i + 1), Text: text})
	}
	return lines
}

// journalled returns the text of each task in the job's journal.
func journalled(t *testing.T, dir *jobdir.Dir) (texts []string) {
	t.Helper()
	journal, err := dir.Journal()
	must(t, err)
	defer journal.Close()
	for reader := journal.Reader(); ; {
		frame, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return texts
		}
		must(t, err)
		for _, line := range frame.Lines(nil) {
			texts = append(texts, line.Text)
		}
	}
}
