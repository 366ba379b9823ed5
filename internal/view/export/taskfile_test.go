package export

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"salvo/internal/input/taskfile"
	"salvo/internal/store/jobdir"
	"salvo/schema"
)

// journalOf returns the journal of a job with that task file, in frames of two tasks.
func journalOf(t *testing.T, file string) *jobdir.Journal {
	dir, err := jobdir.Create(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	journal, err := dir.WriteJournal()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { journal.Close() })
	source, batch := taskfile.NewReader(strings.NewReader(file)), make([]schema.Line, 2)
	for {
		n, err := source.Read(batch)
		if errors.Is(err, io.EOF) {
			return journal
		}
		if _, appendErr := journal.Append(batch[:n], jobdir.Token{}); err != nil || appendErr != nil {
			t.Fatal(err, appendErr)
		}
	}
}

func TestTaskFile(t *testing.T) {
	lines := []string{
		"env=A=1 maxtime=90 cmd=echo $A\n", "#SALVO barrier check\n", "echo 'a\\\nb'\n", "#SALVO barrier\n",
		"echo \xff\x1b[2J\n", "core=4 cmd=true\n", "rm -r a\x00\n",
	}
	const invalid = `# task 5 is invalid: "the line holds a NUL byte; save the file as UTF-8 text": "rm -r a\x00"` + "\n"
	journal := journalOf(t, "# a comment\r\n"+strings.Join(lines, ""))
	for _, test := range []struct {
		ids      []uint32
		terminal bool
		want     []string
	}{
		{ids: []uint32{1, 2, 3, 4, 5}, want: append(slices.Clone(lines[:6]), invalid)},
		{ids: []uint32{1, 4}, want: []string{lines[0], lines[1], lines[5]}},
		{ids: []uint32{3, 4}, want: lines[4:6]},
		{ids: []uint32{3}, terminal: true, want: []string{`echo \xff\x1b[2J` + "\n"}},
	} {
		var out strings.Builder
		err := TaskFile{W: &out, Terminal: test.terminal}.Write(journal.Reader(), roaring.BitmapOf(test.ids...))
		if want := strings.Join(test.want, ""); err != nil || out.String() != want {
			t.Errorf("%v gave %q (%v), want %q", test.ids, out.String(), err, want)
		}
	}
	if err := (TaskFile{W: io.Discard}).Write(journal.Reader(), roaring.BitmapOf(5, 6)); err == nil || !strings.Contains(err.Error(), "task 6") {
		t.Errorf("a journal that was cut short gave %v", err)
	}
}
