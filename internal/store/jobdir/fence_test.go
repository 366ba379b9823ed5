package jobdir

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"salvo/internal/store/fence"
	"salvo/internal/store/tally"
	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// writer holds a directory, with every file open that a coordinator has.
type writer struct {
	*Lock
	journal     *Journal
	log         *tasklog.Writer
	diagnostics *os.File
}

func openAll(t *testing.T, d *Dir) (w writer) {
	var err error
	w.Lock = lock(t, d, "17")
	w.journal, err = w.Dir().WriteJournal()
	must(t, errors.Join(err, w.journal.CatchUp()))
	_, w.log, _, err = tally.Recover(w.Dir().Files(), tally.Scope{})
	must(t, err)
	w.diagnostics, err = w.Dir().OpenDiagnostics()
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(w.journal.Close(), w.log.Close(), w.diagnostics.Close())) })
	return w
}

// writeInPlace makes no check of the lock, like a holder that was paused just after one.
func (w writer) writeInPlace(t *testing.T, text string) {
	id, err := w.journal.Append([]schema.Line{{Text: text}}, Token{})
	w.log.Add(&schema.Result{ID: id, Attempt: 1, Status: schema.Success, OutputAt: schema.Inline, StdoutBytes: int64(len(text))}, []byte(text))
	_, sayErr := w.diagnostics.WriteString(text)
	must(t, errors.Join(err, sayErr, w.log.Commit()))
}

func nothingPending() error { return nil }

func (w writer) writeByName(text string) []error {
	d := w.Dir()
	return []error{
		d.SaveSettings(Settings{UID: text}), d.SaveRun(schema.Run{Reason: text}), d.SaveRecords(schema.Run{Reason: text}, []byte(text)),
		tally.Snapshot(text).Save(d.fence, d.Files().Summary),
		d.SaveStart(Settings{UID: text}, []byte(text), nothingPending), d.SaveEnvironment(Environment{Given: []string{text}}),
	}
}

// pause stops the heartbeat, and makes the holder look like one on another node.
func (w writer) pause(t *testing.T) {
	w.stop()
	<-w.done
	silent := onAnotherNode(time.Now())
	silent.Token = w.self.Token
	leaveOwner(t, w.Dir(), silent)
}

func filesUnder(t *testing.T, folder string) map[string]string {
	files := map[string]string{}
	must(t, filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // a folder has none
		files[path] = string(data)
		return err
	}))
	return files
}

func TestAFormerHolderChangesNothing(t *testing.T) {
	for name, lose := range map[string]func(*Dir) error{
		"taken over":            func(*Dir) error { return nil },
		"owner file removed":    func(d *Dir) error { return os.Remove(d.file(ownerFile)) },
		"removed and made anew": func(d *Dir) error { _ = os.RemoveAll(d.Path); _, err := Create(d.Path); return err },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := newDir(t)
				old := openAll(t, d)
				old.writeInPlace(t, "early")
				must(t, errors.Join(old.writeByName("early")...))
				old.pause(t)
				must(t, lose(d))
				successor := openAll(t, d)
				defer successor.Release()
				successor.writeInPlace(t, "new")
				must(t, errors.Join(successor.writeByName("new")...))
				want := filesUnder(t, d.Path)

				old.writeInPlace(t, "too late")
				_, journalErr := old.Dir().WriteJournal()
				_, _, _, logErr := tally.Recover(old.Dir().Files(), tally.Scope{})
				_, asideErr := old.Dir().MoveAside()
				for i, err := range append(old.writeByName("too late"), journalErr, logErr, asideErr, old.Confirm()) {
					if !errors.Is(err, fence.ErrLost) {
						t.Errorf("write %d gave %v", i, err)
					}
				}
				old.Dir().RemoveAccess()
				old.Release()
				if got := filesUnder(t, d.Path); !maps.Equal(got, want) {
					t.Errorf("got %q\nwant %q", got, want)
				}
			})
		})
	}
}

func TestFilesAreCopiedOnlyAfterAHolderThatMayWake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDir(t)
		first := openAll(t, d)
		first.Release()
		lock(t, d, "18").Release()
		must(t, first.journal.Check())
		// This is what a takeover leaves if it is killed before its copies are made.
		must(t, os.WriteFile(d.file(unfencedFile), nil, 0o600))
		lock(t, d, "19").Release()
		if first.journal.Check() == nil || !d.lacks(unfencedFile) {
			t.Errorf("the takeover was not carried on: %q", names(t, d.Path))
		}
	})
}

func TestADirectoryIsBlankOnlyIfNoJobCanHaveWrittenInIt(t *testing.T) {
	for name, blank := range map[string]bool{
		"notes.txt": true, "batch.sh": true, journalFile: false, taskLogFile + ".gz": false, checkpointDir: false, "held-" + rand.Text(): false,
	} {
		d := newDir(t)
		must(t, os.Mkdir(d.file(name), 0o777))
		l := lock(t, d, "17")
		if l.Release(); l.Blank() != blank {
			t.Errorf("with %s, Blank is %t", name, !blank)
		}
	}
}

func TestAReplacedFileKeepsItsModeUnlessItIsPrivate(t *testing.T) {
	l := lock(t, newDir(t), "17")
	defer l.Release()
	d := l.Dir()
	for name, want := range map[string]fs.FileMode{settingsFile: 0o640, accessFile: 0o600} {
		must(t, errors.Join(os.WriteFile(d.file(name), nil, 0o600), os.Chmod(d.file(name), 0o640), d.SaveStart(Settings{}, nil, nothingPending)))
		if info, err := os.Stat(d.file(name)); err != nil || info.Mode() != want {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
}
