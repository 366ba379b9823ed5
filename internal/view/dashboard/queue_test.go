package dashboard

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReplayOfASubmittedJobGoesThroughTheQueue(t *testing.T) {
	f := newFixture(t)
	program, notes := standIn(t, `echo "$*" > "$notes"
		case "$*" in *maxtime*) echo "salvo: it does not fit" >&2; exit 2; esac
		echo '{"tasks":3,"batch_jobs":[{"id":"41"}]}'`)
	s := f.serve(t, program)
	if get[liveOverview](s, "/api/status").Here.InQueue {
		t.Error("a job that was never submitted replays in the queue")
	}
	if err := os.WriteFile(filepath.Join(f.Dir.Path, "batch.jobs"), []byte(`{"terms":{"scheduler":"slurm","request":{"flags":{}}}}`+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if !get[liveOverview](s, "/api/status").Here.InQueue {
		t.Error("a submitted job replays on this host")
	}
	got := s.post(`{"verb":"replay","submit":true,"id":7,"force":true}`)
	args, _ := os.ReadFile(notes)
	if want := "submit " + f.Dir.Path + " --replay --json --id=7-7 --force\n"; string(args) != want || !strings.Contains(got.body, `"batch_job":"41"`) {
		t.Errorf("ran %q, want %q; answered %d %s", args, want, got.code, got.body)
	}
	if got := s.post(`{"verb":"replay","submit":true,"maxtime":"9h"}`); got.code != http.StatusBadRequest || !strings.Contains(got.body, "not submitted: it does not fit") {
		t.Errorf("a refusal: %d %s", got.code, got.body)
	}
}
