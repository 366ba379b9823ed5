package dashboard

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"salvo/schema"
)

// standIn writes a script in place of salvo, and names a file that it knows as $notes.
// The browser tests replay with the real one.
func standIn(t *testing.T, body string) (program, notes string) {
	t.Helper()
	program = filepath.Join(t.TempDir(), "salvo")
	if err := os.WriteFile(program, []byte("#!/bin/sh\nnotes=$0.notes\n"+body+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return program, program + ".notes"
}

func TestReplayOfAJobAtRestRunsTheCommand(t *testing.T) {
	f := newFixture(t)
	program, notes := standIn(t, `echo "$*" > "$notes"; exit 1`)
	s := f.serve(t, program)
	for fields, want := range map[string]string{
		`"cores":""`: "--failed",
		`"id":7`:     "--id=7-7",
		`"id":7,"force":true,"keep_results":true`:                   "--id=7-7 --force --keep-results",
		`"cause":"ab12","maxtime":" 90 ","memory":"2g","cores":"4"`: "--cause=ab12 --maxtime=1m30s --memory=2G --cores=4",
	} {
		got := s.post(`{"verb":"replay","here":true,` + fields + `}`)
		args, _ := os.ReadFile(notes)
		if want = "replay " + f.Dir.Path + " --scheduler=none --hosts= " + want + "\n"; got.code != http.StatusOK || string(args) != want {
			t.Errorf("%s: %d %s ran %q, want %q", fields, got.code, got.body, args, want)
		}
	}
}

func TestRefusedOrdersRunNothing(t *testing.T) {
	program, notes := standIn(t, `: > "$notes"`)
	s := newFixture(t).serve(t, program)
	for order, want := range map[string]int{
		`{"verb":"replay"}`:                                 http.StatusConflict, // not agreed to run here
		`{"verb":"pause","here":true}`:                      http.StatusConflict,
		`{"verb":"cancel","id":1}`:                          http.StatusConflict,
		`{"verb":"close"}`:                                  http.StatusBadRequest,
		`{"verb":"replay","here":true,"ids":7}`:             http.StatusBadRequest,
		`{"verb":"replay","here":true,"maxtime":"10:30"}`:   http.StatusBadRequest,
		`{"verb":"replay","here":true,"memory":"4"}`:        http.StatusBadRequest,
		`{"verb":"replay","here":true,"cores":"-1"}`:        http.StatusBadRequest,
		`{"verb":"replay","here":true,"cores":"0"}`:         http.StatusBadRequest,
		`{"verb":"replay","here":true,"cores":"999999999"}`: http.StatusBadRequest,
		`{"verb":"replay","here":true,"maxtime":"0"}`:       http.StatusBadRequest,
		`{"verb":"replay","here":true,"memory":"none"}`:     http.StatusBadRequest,
		`{"verb":"replay"`:                                  http.StatusBadRequest,
	} {
		if got := s.post(order); got.code != want {
			t.Errorf("%s: %d %s, want %d", order, got.code, got.body, want)
		}
	}
	if _, err := os.Stat(notes); err == nil {
		t.Error("a replay ran")
	}
}

func TestAQueuedJobIsCancelledButNotReplayedHere(t *testing.T) {
	f := newFixture(t)
	f.Run = func(context.Context) (schema.Run, error) { return schema.Run{State: schema.Queued}, nil }
	program, notes := standIn(t, `: > "$notes"`)
	s := f.serve(t, program)
	got := s.post(`{"verb":"replay","here":true}`)
	if _, err := os.Stat(notes); err == nil || !strings.Contains(got.body, "queued") {
		t.Errorf("replay: %d %s", got.code, got.body)
	}
	if got := s.post(`{"verb":"cancel","drain":true}`); !strings.Contains(got.body, "cancelled with drain true") {
		t.Errorf("cancel: %d %s", got.code, got.body)
	}
}

func TestAReplayThatCannotRunSaysWhy(t *testing.T) {
	program, _ := standIn(t, `echo "salvo: the disk is full" >&2; exit 2`)
	for program, want := range map[string]string{program: "the disk is full", program + ".gone": "no such file"} {
		s := newFixture(t).serve(t, program)
		got := s.post(`{"verb":"replay","here":true}`)
		here := get[liveOverview](s, "/api/status").Here
		if got.code == http.StatusOK || !strings.Contains(got.body, want) || here.Error != "" || here.Running {
			t.Errorf("want %q: %d %s, and then %+v", want, got.code, got.body, here)
		}
	}
}

func TestTheServerStopsItsReplayAndWaitsForIt(t *testing.T) {
	f := newFixture(t)
	program, notes := standIn(t, `trap 'echo stopped > "$notes"; exit 3' TERM; : > "$notes"; while sleep 0.01; do :; done`)
	s := f.serve(t, program)
	go func() { _, _ = s.replayer.start(t.Context(), nil) }()
	for _, err := os.Stat(notes); err != nil; _, err = os.Stat(notes) {
		time.Sleep(5 * time.Millisecond)
	}
	if here := get[liveOverview](s, "/api/status").Here; !here.Running || here.Host != "login1" {
		t.Errorf("the page is told %+v", here)
	}
	s.stop()
	if text, _ := os.ReadFile(notes); string(text) != "stopped\n" {
		t.Errorf("the replay noted %q", text)
	}
}
