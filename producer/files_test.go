package producer_test

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"salvo/internal/store/tasklog"
	"salvo/producer"
	"salvo/schema"
)

func TestDamagedOutputIsAnError(t *testing.T) {
	j := startJob(t)
	result := j.results(j.add("echo right")...)[1]
	if err := os.WriteFile(filepath.Join(j.dir, "output.pack"), []byte("wrong\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	var stdout strings.Builder
	if err := j.Output(result, &stdout, io.Discard); !errors.Is(err, tasklog.ErrOutputDamaged) || stdout.Len() > 0 {
		t.Errorf("got %q and %v", &stdout, err)
	}
}

func TestAJobOfFormat1IsReadAndLeftAsItIs(t *testing.T) {
	j := &openJob{t: t, ctx: t.Context(), folder: t.TempDir()}
	withArchive := func(tar string) {
		const archive = "sed '1,/^-- job.tar.gz.base64/d' ../integration/testdata/script/format_1_finished.txtar | base64 -d | "
		if output, err := exec.Command("bash", "-c", archive+tar, j.folder).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	withArchive(`tar -xzC "$0"`)
	var err error
	if j.Job, err = producer.Open(j.ctx, filepath.Join(j.folder, "tasks.txt")); err != nil {
		t.Fatal(err)
	}
	defer j.Close()
	results := j.results(2, 3)
	stdout, _ := j.output(results[2])
	_, stderr := j.output(results[3])
	if results[2].Replay != 1 || stdout != "mended\n" || results[3].Status != schema.Failure || stderr != "no such sample\n" {
		t.Errorf("got %+v, with %q and %q", results, stdout, stderr)
	}
	withArchive(`tar -xzC "$0" --transform 's,^,before/,' && diff -r "$0"/{before/,}tasks.txt.salvo`)
}
